"""An agent's analysis of the positions of a study, and its move compared with the solver's."""

import random
from typing import NamedTuple

from agents.agent import Agent, Analysis, ForfeitError, analyse, is_managed
from agents.interactive.coach import Hints
from agents.players.agent_spec import AgentSpec
from envs import Board, Game
from envs.rules import outcome

ANALYSIS_SEED = 0  # As in `analyze`, so a position's result does not depend on earlier positions.


class AgentFailure(NamedTuple):
    reason: str  # One line.
    details: str = ""  # Such as a traceback.


type AgentResult = Analysis | AgentFailure


class MoveComparison(NamedTuple):
    """The proven outcomes, 1, 0 or -1, of a move and of the best alternative."""

    outcome: int
    best_outcome: int
    best_column: int

    @property
    def is_mistake(self) -> bool:
        return self.outcome < self.best_outcome


def compare_move(board: Board, column: int, hints: Hints) -> MoveComparison | None:
    """Return None unless the proven `hints` determine whether `column` is a mistake."""
    scores = {key: verdict.score for key, verdict in hints.items() if verdict.score is not None}
    if column not in scores:
        return None
    proven_columns = [key for key in board.game.centre_first if key in scores]
    best_column = max(proven_columns, key=scores.__getitem__)
    outcomes = {key: int(outcome(score)) for key, score in scores.items()}
    comparison = MoveComparison(outcomes[column], outcomes[best_column], best_column)
    has_unproven_column = len(scores) < len(board.legal_moves)
    if has_unproven_column and comparison.outcome < 1 and not comparison.is_mistake:
        return None
    return comparison


class AgentInspector:
    """Builds the agent on first use, and caches its results.

    One thread may call `analyse_board` while another calls the other methods.
    """

    def __init__(self, spec: AgentSpec) -> None:
        self.name = spec.name
        self._spec = spec
        self._agents: dict[Game, Agent] = {}
        self._results: dict[tuple[Game, str], AgentResult] = {}  # The move order may matter.

    def get_cached_result(self, board: Board) -> AgentResult | None:
        return self._results.get((board.game, board.moves))

    def analyse_board(self, board: Board) -> AgentResult:
        """An exception from the agent is returned as a failure, so that the study continues."""
        result = self.get_cached_result(board) or self._run_agent(board)
        self._results[board.game, board.moves] = result
        return result

    def close(self) -> None:
        """Terminate the agent's process, if it has one, even during a move."""
        for agent in list(self._agents.values()):
            if is_managed(agent):
                agent.close()

    def _run_agent(self, board: Board) -> AgentResult:
        try:
            if board.game not in self._agents:
                self._agents[board.game] = self._spec.build(board.game)
            agent = self._agents[board.game]
            if is_managed(agent):
                agent.get_report()  # Discards earlier output, which a forfeit would include.
            analysis = analyse(agent, board, random.Random(ANALYSIS_SEED))
            board.play(analysis.best)  # Raises for an illegal move.
        except ForfeitError as error:
            return AgentFailure(str(error), error.details)
        except Exception as error:
            return AgentFailure(" ".join(f"{type(error).__name__}: {error}".split()))
        return analysis
