"""`explore --agent`, in line mode and on the analysis board."""

import json
import re
import threading

import bitbully
import psutil
import pytest

from agents.agent import Analysis, Analyst, Verdict
from agents.cli.screen.play import create_study_screen
from agents.interactive.agent_inspector import AgentInspector
from agents.interactive.coach import Coach
from agents.interactive.study import Study
from agents.interactive.wording import describe_agent_result
from agents.players.specs import read_specs
from envs import Board, Game
from tests.agents.cli.test_screen import run_with_pilot, wait_until
from tests.conftest import STORED

SMALL_NETWORK = STORED / "run_format_2"  # For 4x4.
WIN, DRAW, LOSS = (Verdict.from_score(score) for score in (3, 0, -3))
ESTIMATE = Verdict(0.9)


@pytest.mark.parametrize(
    ("verdicts", "ending"),
    [
        ([LOSS, DRAW, WIN, LOSS], ", a mistake: it loses, and 3 wins."),
        ([DRAW, ESTIMATE, ESTIMATE, WIN], ", a mistake: it draws, and 4 wins."),
        ([Verdict.from_score(1), WIN, ESTIMATE, LOSS], ", which keeps the win."),
        ([DRAW, LOSS, DRAW, LOSS], ", which keeps the draw."),
        ([LOSS, Verdict.from_score(-1), LOSS, LOSS], "; every move loses."),
        ([DRAW, ESTIMATE, LOSS, LOSS], "; the position is unsolved."),
        ([Verdict(-1.0), WIN, WIN, WIN], "; the position is unsolved."),
    ],
)
def test_only_proven_outcomes_classify_a_move(verdicts, ending):
    board = Board(game=Game(4, 4))
    sentence = describe_agent_result("bot", Analysis(0, {}), board, dict(enumerate(verdicts)))
    assert sentence == f"bot plays 1{ending}"


def test_line_mode_matches_analyze_and_bitbully(cli):
    agent = "alphabeta,depth=1"
    oracle = bitbully.BitBully()
    mistake_flags = []
    for moves in "44444333", "4436":
        output = cli("explore", moves, "--agent", agent)
        analysis = json.loads(cli("analyze", agent, moves, "--json"))
        values = re.findall(r"^[> ] \d: .*  ([-+]\d\.\d\d)  ", output, re.M)
        assert list(map(float, values)) == pytest.approx(analysis["columns"], abs=0.006)
        assert re.findall(r"^> (\d)", output, re.M) == [str(analysis["best"])]
        scores = oracle.score_all_moves(bitbully.Board([int(move) - 1 for move in moves]))
        outcomes = {column + 1: (score > 0) - (score < 0) for column, score in scores.items()}
        mistake_flags.append(outcomes[analysis["best"]] < max(outcomes.values()))
        assert ("a mistake" in output) == mistake_flags[-1]
    assert set(mistake_flags) == {False, True}


def test_network_sets_board_and_rejects_other_records(cli):
    assert "\n1 2 3 4\n" in cli("explore", "33", "--agent", f"{SMALL_NETWORK},nodes=1")
    record = STORED / "tournament_format_3" / "games.jsonl"
    output, (error,) = cli.run("explore", record, "--agent", SMALL_NETWORK, status=2)
    assert output == ""
    assert "plays 4x4 connect 4, not" in error


def test_external_agent_continues_after_forfeit_and_is_closed(cli, monkeypatch):
    (cli.directory / "bot.py").write_text(
        "import os\n"
        "def act(observation):\n"
        "    with open(os.path.dirname(__file__) + '/pid', 'w') as file:\n"
        "        file.write(str(os.getpid()))\n"
        "    return 6 // (observation.step - 4) // 3"
    )
    (cli.directory / "positions").write_text("4453\n44536\n")
    inspectors = []  # A reference prevents the finaliser from closing the agent.
    analyse_board = AgentInspector.analyse_board

    def record_inspector(inspector, board):
        inspectors.append(inspector)
        return analyse_board(inspector, board)

    monkeypatch.setattr(AgentInspector, "analyse_board", record_inspector)
    output = cli("explore", "positions", "--agent", "bot.py")
    assert "bot.py forfeits: crashed with ZeroDivisionError in bot.py, line 5" in output
    assert "Traceback" in output
    assert "bot.py plays 3" in output
    assert "exact" not in output
    assert not psutil.pid_exists(int((cli.directory / "pid").read_text()))


class BlockingAnalyst(Analyst):
    """Prefers column 7. It waits for `may_reply` at 4453, and raises at 44."""

    def __init__(self):
        self.may_reply = threading.Event()
        self.requests = []

    def analyse(self, board, rng=None):
        self.requests.append(board.moves)
        if board.moves == "4453":
            self.may_reply.wait()
            return Analysis(0, {})
        if board.moves == "44":
            raise RuntimeError("[bold]no model")
        return Analysis(6, {column: Verdict(column / 10) for column in board.legal_moves})


def test_screen_handles_slow_failing_and_mistaken_agent():
    agent = BlockingAnalyst()
    (spec,) = read_specs({"[red]net": agent})
    study = Study(Board("4453"), opening_length=4)
    screen = create_study_screen(study, Coach(), None, inspector=AgentInspector(spec))

    def get_visible_text():
        panel = screen.query_one("#agent")
        assert screen.query_one("#panel").region.contains_region(panel.region)
        lines = [panel.render_line(y).text for y in range(panel.size.height)]
        return " ".join(" ".join(lines).split())

    async def check_screen(screen, pilot):
        await wait_until(pilot, lambda: agent.requests)
        await pilot.press("left")
        await wait_until(pilot, lambda: screen.view.hints)
        assert get_visible_text() == "[red]net is thinking…"
        agent.may_reply.set()
        await wait_until(pilot, lambda: "and 3 wins." in get_visible_text())
        assert "6 W 19 +0.50 >7? L 2 +0.60 [red]net plays 7, a mistake" in get_visible_text()
        await pilot.press("left")
        await wait_until(pilot, lambda: "RuntimeError: [bold]no model" in get_visible_text())
        await pilot.press("right")
        await pilot.resize_terminal(40, 15)
        await wait_until(pilot, lambda: get_visible_text().endswith(">7? L 2 +0.60"))
        assert agent.requests == ["4453", "445", "44"]

    run_with_pilot(screen, check_screen)
