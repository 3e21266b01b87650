"""Agent sources with idioms of published agents, by outcome under kaggle-environments 1.33.3."""

RETURN_MOVE_SOURCE = "    return obs['board'].index(0)\n"
ACT_SIGNATURE_SOURCE = "def act(obs, config):\n"

VALID_AGENTS = {
    "timeouts": ACT_SIGNATURE_SOURCE
    + "    assert (config.agentTimeout, config.actTimeout) == (60, 2)\n"
    + RETURN_MOVE_SOURCE,
    "episode": ACT_SIGNATURE_SOURCE
    + "    assert (config.episodeSteps, config.runTimeout) == (1000, 1200)\n"
    + RETURN_MOVE_SOURCE,
    "raw_path": ACT_SIGNATURE_SOURCE
    + "    assert 'raw_path' in open(config['__raw_path__']).read()\n"
    + RETURN_MOVE_SOURCE,
    "ranges": ACT_SIGNATURE_SOURCE
    + "    range(config.timeout), range(config.actTimeout)\n"
    + RETURN_MOVE_SOURCE,
    "dataclass": "from __future__ import annotations\nfrom dataclasses import dataclass\n"
    "@dataclass\nclass Node:\n    visits: int = 0\n"
    + ACT_SIGNATURE_SOURCE
    + "    Node()\n"
    + RETURN_MOVE_SOURCE,
    "first_step": ACT_SIGNATURE_SOURCE
    + "    global seat\n    if obs.step < 2:\n        seat = obs.mark\n"
    "    assert seat == obs.mark\n" + RETURN_MOVE_SOURCE,
    "attribute": ACT_SIGNATURE_SOURCE
    + "    obs.mark = 7\n    assert obs['mark'] == 7\n"
    + RETURN_MOVE_SOURCE,
    "one_argument": "def act(obs):\n" + RETURN_MOVE_SOURCE,
    "main_guard": ACT_SIGNATURE_SOURCE
    + RETURN_MOVE_SOURCE
    + "if __name__ == '__main__':\n    raise SystemExit\n",
    "object": "class Bot:\n  def __call__(self, obs, config):\n"
    + RETURN_MOVE_SOURCE
    + "bot = Bot()\n",
    "copies": "import copy, pickle\n"
    + ACT_SIGNATURE_SOURCE
    + "    for other in copy.deepcopy(obs), copy.copy(obs), pickle.loads(pickle.dumps(obs)):\n"
    "        other.mark = 7\n        assert other['mark'] == 7 != obs.mark\n" + RETURN_MOVE_SOURCE,
    "argparse": "import argparse\nargparse.ArgumentParser().parse_args()\n"
    + ACT_SIGNATURE_SOURCE
    + RETURN_MOVE_SOURCE,
    "own_path": "import os, sys\n"
    + ACT_SIGNATURE_SOURCE
    + "    sys.path.append(os.path.dirname(config['__raw_path__']))\n    import helper\n"
    + RETURN_MOVE_SOURCE,
    "neighbour": "import helper\n" + ACT_SIGNATURE_SOURCE + "    return helper.choose(obs)\n",
}
FORFEITING_AGENTS = {
    "crash": ACT_SIGNATURE_SOURCE + "    return 1 / 0\n",
    "text": ACT_SIGNATURE_SOURCE + "    return '3'\n",
    "too_far": ACT_SIGNATURE_SOURCE + "    return 7\n",
}
# These forfeit on Kaggle. Here they continue, with a note that contains the dictionary key.
AGENTS_WITH_NOTES = {
    "int64": "import numpy\n"
    + ACT_SIGNATURE_SOURCE
    + "    return numpy.int64(obs.board.index(0))\n",
    "during a move": ACT_SIGNATURE_SOURCE + "    import helper\n" + RETURN_MOVE_SOURCE,
    "installed module": "import colorsys\n"
    + ACT_SIGNATURE_SOURCE
    + "    return colorsys.choose(obs)\n",
    "byte order mark": "\ufeff" + ACT_SIGNATURE_SOURCE + RETURN_MOVE_SOURCE,
    "__file__": "HERE = __file__\n" + ACT_SIGNATURE_SOURCE + RETURN_MOVE_SOURCE,
}
HELPER_SOURCE = "def choose(obs):\n" + RETURN_MOVE_SOURCE
