"""Node limits and cancellation for `Solver`. Early positions on large boards are intractable."""

import contextlib
from collections.abc import Callable, Iterator

from agents.solver.solver import Solver
from agents.utils.errors import JobCancelledError
from envs.game import STANDARD, Game


class NodeLimitError(Exception):
    pass


@contextlib.contextmanager
def limit_nodes(
    solver: Solver, game: Game, nodes: int, is_stale: Callable[[], bool] = lambda: False
) -> Iterator[None]:
    """Exit the block after `nodes` more nodes; with 0, at the solver's first progress callback.

    The standard game has an opening book, so any limit but 0 is ignored for it. JobCancelledError
    is raised once `is_stale` returns True.
    """
    max_total_nodes = solver.nodes + nodes
    is_limited = game is not STANDARD or nodes == 0
    previous_callback = solver.on_progress

    def check_limits(total_nodes: int) -> None:
        if is_stale():
            raise JobCancelledError
        if is_limited and total_nodes > max_total_nodes:
            raise NodeLimitError

    solver.on_progress = check_limits
    try:
        with contextlib.suppress(NodeLimitError):
            yield
    finally:
        solver.on_progress = previous_callback
