import ast
import pickle
import random
import shlex
import subprocess
import sys
import tomllib

import pytest

from agents import load_agent, play_game
from agents.agent import random_agent
from agents.players.export import collect_sources, create_kaggle_submission
from agents.players.external.process import TimeControl, split_command
from agents.players.specs import read_spec
from envs import Board
from tests.conftest import ROOT


def format_script_spec(script):
    return "cmd:" + shlex.join([sys.executable, str(script)])


@pytest.fixture
def build_python_agent(tmp_path):
    built_agents = []

    def build(source, clock=None):
        path = tmp_path / "my agent.py"
        path.write_text(source)
        built_agents.append(read_spec(str(path)).build(time_control=clock))
        return built_agents[-1]

    yield build
    for agent in built_agents:
        agent.close()


def test_kaggle_observation_and_stdout_isolation(build_python_agent):
    agent = build_python_agent(
        "import os\n"
        "def helper(): return 0\n"
        "def act(obs, config):\n"
        "    print('bestmove 1'); os.write(1, b'bestmove 1\\n' * 99999)\n"
        "    assert obs['mark'] == 2 and (config.rows, config.columns, config.inarow) == (6,7,4)\n"
        "    assert obs.board == [0] * 28 + [0, 2, 0, 0, 0, 0, 0] + [0, 1, 1, 0, 0, 0, 0]\n"
        "    return 5\n"
    )
    assert agent(Board("223"), random.Random()) == 5


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return 7", "answered 7"),
        ("return None", "answered None"),
        ("return 0", "column 0 is full"),
        ("return 1 / 0", "crashed with ZeroDivisionError"),
        ("raise SystemExit", "exited"),
        ("return (", "crashed with SyntaxError"),
    ],
)
def test_forfeit_reason(build_python_agent, body, reason):
    game = play_game(
        build_python_agent(f"def act(obs, config):\n    {body}"),
        random_agent,
        Board("111111"),
        random.Random(),
    )
    assert (game.result, game.moves) == ("0-1", "111111")
    assert reason in game.reason


def test_time_bank_depletes_and_resets_per_game(tmp_path):
    script = tmp_path / "slow.py"
    script.write_text(
        "import sys, time\n"
        "for line in sys.stdin:\n"
        "    if line.startswith('move'):\n"
        "        time.sleep(1); print('bestmove 1', flush=True)\n"
    )
    agent = read_spec(format_script_spec(script)).build(time_control=TimeControl(0.1, 1.65))
    for _ in range(2):
        game = play_game(agent, lambda board, rng: 1, Board(), random.Random())
        assert (game.moves, game.reason) == ("12", "forfeit: ran out of time")


def test_python_agent_is_seeded(build_python_agent):
    agent = build_python_agent(
        "import random\ndef act(obs):\n"
        "    return random.choice([c for c in range(7) if not obs.board[c]])"
    )
    games = [
        play_game(agent, random_agent, Board(), random.Random(seed)).moves for seed in (1, 2, 1)
    ]
    assert games[0] == games[2] != games[1]


def test_engine_matches_in_process_agent():
    engine = load_agent(
        "cmd:" + shlex.join([sys.executable, "-m", "agents.cli", "engine", "champion,nodes=9"])
    )
    in_process_agent = load_agent("champion,nodes=9")
    games = [
        play_game(agent, in_process_agent, Board("12"), random.Random()).moves
        for agent in (engine, in_process_agent)
    ]
    engine.close()
    assert games[0] == games[1]


def test_kaggle_export_is_self_contained(tmp_path):
    (tmp_path / "submission.py").write_text(
        create_kaggle_submission(read_spec("champion,nodes=50"))
    )
    code = (
        "import sys; sys.modules.update(dict.fromkeys("
        "['agents', 'envs', 'nnet', 'dropfour_jit',"
        " 'gymnasium', 'pettingzoo', 'orjson', 'click']));"
        "names = {}; exec(open('submission.py').read(), names);"
        "last = [v for v in names.values() if callable(v)][-1];"
        f"print(last({{'board': {Board('4453').grid().ravel().tolist()}}}, {{}}))"
    )
    answer = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert int(answer) == load_agent("champion,nodes=50")(Board("4453"))


@pytest.mark.parametrize("delay", [0, 0.02])
def test_extra_reply_is_ignored(tmp_path, delay):
    script = tmp_path / "duplicate_replies.py"
    script.write_text(
        "import sys, time\n"
        "for line in sys.stdin:\n"
        "    if line.startswith('move'): print('bestmove 1', flush=True)\n"
        f"    time.sleep({delay}); print('bestmove 7', flush=True)\n"
    )
    original = load_agent(format_script_spec(script))
    agent = pickle.loads(pickle.dumps(original))
    games = {
        play_game(agent, lambda board, rng: 1, Board(), random.Random()).moves for _ in range(5)
    }
    agent.close()
    assert games == {"1212121"}


def test_split_windows_command():
    words = split_command(r"""  "C:\Program Files\e.exe" --book=D:\it's#1 "" """, is_windows=True)
    assert words == [r"C:\Program Files\e.exe", r"--book=D:\it's#1", ""]


def test_exported_modules_target_python_3_11():
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text())
    targets = pyproject["tool"]["ruff"]["per-file-target-version"]
    patterns = " ".join(pattern for pattern, target in targets.items() if target == "py311")
    paths = subprocess.check_output(["bash", "-c", f"ls {patterns}"], cwd=ROOT, text=True).split()
    sources = collect_sources()
    assert sources.keys() - set(paths) == {"agents/__init__.py", "envs/__init__.py"}  # Replaced.
    for name, source in sources.items():
        ast.parse(source, name, feature_version=(3, 11))
