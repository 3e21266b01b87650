"""The agent types that a spec can refer to by name."""

import re

from agents.agent import Agent, random_agent
from agents.players.agent_spec import MAX_MS, NETWORK, AgentSpec, AgentType
from agents.search.alphabeta import DEFAULT_DEPTH, MAX_DEPTH, AlphaBeta
from agents.search.uct import DEFAULT_PLAYOUTS, MAX_PLAYOUTS, UctAgent
from agents.solver.solver import Solver

CHAMPION = "champion"


AGENT_TYPES = {
    "random": AgentType("random", lambda *_: random_agent),
    "alphabeta": AgentType(
        "alphabeta",
        lambda spec, game, _: AlphaBeta(game=game, **spec.options),
        {"depth": MAX_DEPTH, "ms": MAX_MS},
        {"depth": DEFAULT_DEPTH},
    ),
    "mcts": AgentType(
        "mcts",
        lambda spec, game, _: UctAgent(game=game, **spec.options),
        {"nodes": MAX_PLAYOUTS, "ms": MAX_MS},
        {"nodes": DEFAULT_PLAYOUTS},
    ),
    "perfect": AgentType("perfect", lambda spec, game, _: Solver(game)),
    CHAMPION: NETWORK,
}
_BUILT_IN_NAMES = frozenset(AGENT_TYPES)
SOLVER = AgentSpec("solver", AGENT_TYPES["perfect"])  # For workers that evaluate moves.


def register_agent(name: str, agent: Agent) -> None:
    """Let specs in this process name any callable of a board and a random generator."""
    if not re.fullmatch(r"\w[\w-]*", name) or name.lower() in _BUILT_IN_NAMES:
        raise ValueError(f"an agent's name is letters, digits, _ and -, and not built in: {name!r}")
    AGENT_TYPES[name.lower()] = create_callable_type(name.lower(), agent)


def create_callable_type(name: str, agent: Agent) -> AgentType:
    if not callable(agent):
        raise TypeError(f"an agent is a callable of a board and a generator, not {agent!r}")
    return AgentType(name, lambda *_: agent, function=agent)
