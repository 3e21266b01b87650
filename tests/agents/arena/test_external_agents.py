"""Tournaments with external agents: logs, resuming, time controls and Kaggle compatibility."""

import contextlib
import io
import json
import re
import shlex
import shutil
import sys
import tarfile
import time
import venv
from pathlib import Path

import bitbully
import numpy as np
import pytest

from agents import load_agent, tournament
from agents.arena import records
from agents.arena.game_log import read_games
from agents.arena.openings import generate_random_openings
from agents.formats.pgn import format_pgn_names
from envs import Board
from tests import naive
from tests.agents.players import habits
from tests.agents.players.habits import ACT_SIGNATURE_SOURCE, RETURN_MOVE_SOURCE
from tests.conftest import STORED

FIVE_SPECS = [
    "random",
    "mcts,nodes=9",
    "alphabeta,depth=1",
    "champion,nodes=1",
    "random,name=other",
]


def list_games(directory):
    return sorted(
        (entry["first"], entry["second"], entry["moves"], entry["result"])
        for entry in read_games(directory)
    )


def get_ratings(standings):
    return {
        agent["name"]: (agent["elo"], agent["margin"], agent["wins"])
        for agent in standings["agents"]
    }


@pytest.fixture
def play_bot(tmp_path):
    """Plays `source` or `spec` against random, and returns its row of the standings."""

    def play(source=None, spec=tmp_path / "bot.py", games=2, **options):
        if source:
            (tmp_path / "bot.py").write_text(source)
        standings = tournament({"bot": spec, "random": "random"}, games, workers=1, **options)
        return next(agent for agent in standings["agents"] if agent["name"] == "bot")

    return play


def create_command_spec(tmp_path, source):
    (script := tmp_path / "e.py").write_text(f"import sys, time\n{source}")
    return "cmd:" + shlex.join([sys.executable, str(script)])


@pytest.mark.parametrize(
    "name", [*habits.VALID_AGENTS, *habits.FORFEITING_AGENTS, *habits.AGENTS_WITH_NOTES]
)
def test_agent_outcome_matches_kaggle(play_bot, tmp_path, name):
    for module in "helper.py", "colorsys.py":
        (tmp_path / module).write_text(habits.HELPER_SOURCE)
    row = play_bot(
        (habits.VALID_AGENTS | habits.FORFEITING_AGENTS | habits.AGENTS_WITH_NOTES)[name]
    )
    assert row["forfeits"] == (2 if name in habits.FORFEITING_AGENTS else 0), row["forfeit_details"]
    assert [name in note for note in row["notes"]] == (
        [True] if name in habits.AGENTS_WITH_NOTES else []
    )


def test_output_is_capped_and_streamed(play_bot, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_LOG_BYTES", 15_000)
    output_lines = []
    source = (
        ACT_SIGNATURE_SOURCE
        + "    print('\\x1b[2Jsee', obs.step, *['x' * 50] * 99, sep='\\n')\n"
        + RETURN_MOVE_SOURCE
    )
    play_bot(
        source,
        games=4,
        out=tmp_path / "results",
        on_output=lambda *arguments: output_lines.append(arguments),
    )
    (log,) = (path.read_text() for path in (tmp_path / "results/logs").iterdir())
    assert log.startswith("--- Game 1\n\\x1b[2Jsee\n0\n")
    assert log.count("lines are left out") in (1, 2)
    assert log.endswith("[This log is full.]\n")
    assert len(log) < 15_100
    assert output_lines.count(("bot", "x" * 50)) >= 99 * 12


def test_crash_reports_location(play_bot, tmp_path):
    (tmp_path / "helper.py").write_text("\n\ndef choose(obs): return obs.nothing")
    row = play_bot(habits.VALID_AGENTS["neighbour"])
    assert "AttributeError in helper.py, line 3" in row["last_forfeit"]
    assert 'bot.py", line 3, in act' in row["forfeit_details"]
    assert "kaggle_host" not in row["forfeit_details"]


def test_exit_and_timeout_report_details(play_bot, tmp_path):
    row = play_bot(
        spec=create_command_spec(
            tmp_path, "input(); print('no book', file=sys.stderr); sys.exit(3)"
        )
    )
    assert (row["last_forfeit"], row["forfeit_details"]) == (
        "forfeit: exited with status 3",
        "no book",
    )
    wrong_keyword_spec = create_command_spec(
        tmp_path, "for line in sys.stdin: print('best 4', flush=True)"
    )
    assert play_bot(spec=wrong_keyword_spec, move_time=0.5, bank=0)["forfeit_details"].endswith(
        "\nbest 4"
    )


@pytest.mark.parametrize("source", ["def act(:", "import no_such_module", "x = 1"])
def test_load_failure_creates_no_directory(play_bot, tmp_path, source):
    with pytest.raises(ValueError, match=r"bot cannot be loaded: .*(line 1|nothing to call)"):
        play_bot(source, out=tmp_path / "results")
    assert not (tmp_path / "results").exists()


def test_startup_time_is_not_counted(play_bot, tmp_path):
    reply_loop = "for line in sys.stdin: print('bestmove', 1 + len(line) % 7, flush=True)"
    slow_spec = create_command_spec(tmp_path, f"time.sleep(1.2)\n{reply_loop}")
    clock = {"move_time": 0.6, "bank": 0}
    assert "time" not in (play_bot(spec=slow_spec, **clock)["last_forfeit"] or "")
    assert (
        play_bot(
            "import time; time.sleep(0.7)\n" + ACT_SIGNATURE_SOURCE + RETURN_MOVE_SOURCE, **clock
        )["forfeits"]
        == 0
    )


def test_extended_tournament_equals_fresh_one(tmp_path):
    fresh = tournament(FIVE_SPECS, 40, out=tmp_path / "fresh", workers=1)
    extended = tmp_path / "extended"
    tournament(FIVE_SPECS[2::-1], 20, out=extended, workers=1)
    tournament(FIVE_SPECS, 40, out=extended, workers=1)
    lines = (extended / "games.jsonl").read_bytes().splitlines(keepends=True)
    (extended / "games.jsonl").write_bytes(b"".join(lines[:151]) + lines[151][:30])  # As if killed.
    standings = tournament(FIVE_SPECS, out=extended, workers=1)
    assert (standings["loaded"], standings["played"]) == (151, 249)
    assert list_games(extended) == list_games(tmp_path / "fresh")
    assert get_ratings(standings) == get_ratings(fresh)
    for agents, games, message in (
        (FIVE_SPECS[1:], 40, "random is missing"),
        (FIVE_SPECS, 20, "only grow"),
    ):
        with pytest.raises(ValueError, match=message):
            tournament(agents, games, out=extended)


def test_larger_opening_count_only_appends():
    assert generate_random_openings(4000, 1)[:200] == generate_random_openings(200, 1)
    assert generate_random_openings(4000, 1)[:300] == generate_random_openings(300, 1)


def test_extend_tournament_format_1(tmp_path):
    old = shutil.copytree(STORED / "tournament_format_1", tmp_path / "old")
    before = list_games(old)
    standings = tournament(["random", "mcts", "alphabeta"], 6, out=old, workers=1)
    assert (standings["loaded"], standings["played"]) == (4, 14)
    assert set(before) < set(list_games(old))
    assert len({moves[:4] for _, _, moves, _ in list_games(old)}) == 3


def test_different_openings_conflict(tmp_path):
    (file := tmp_path / "openings").write_text("44\n45")
    tournament(FIVE_SPECS[:2], openings=file, out=tmp_path / "results", workers=1)
    with pytest.raises(ValueError, match="its openings"):
        tournament(FIVE_SPECS[:2], out=tmp_path / "results")
    file.write_text("44\n12\n45")
    assert (
        tournament(FIVE_SPECS[:2], openings=file, out=tmp_path / "results", workers=1)["played"]
        == 2
    )


@pytest.mark.parametrize("edited", ["e.py", "helper.py", "lib/deep.py"])
def test_resume_detects_changed_source_file(play_bot, tmp_path, edited):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/deep.py").write_text("")
    (tmp_path / "helper.py").write_text("from lib import deep\n" + habits.HELPER_SOURCE)
    (tmp_path / "bot.py").write_text(habits.VALID_AGENTS["neighbour"])
    spec = (
        create_command_spec(tmp_path, "import helper") if edited == "e.py" else tmp_path / "bot.py"
    )
    for _ in range(2):
        play_bot(spec=spec, out=tmp_path / "results")
    (tmp_path / edited).write_text((tmp_path / edited).read_text() + "\nedited = True")
    with pytest.raises(ValueError, match=f"bot has changed, in .*{edited}"):
        play_bot(spec=spec, out=tmp_path / "results")


def create_archive(path, files):
    with tarfile.open(path, "w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            if text is None:
                member.type, member.linkname = tarfile.SYMTYPE, "main.py"
            member.size = len(text or "")
            tar.addfile(member, io.BytesIO((text or "").encode()))
    return path


def test_submission_plays_and_is_cleaned_up(play_bot, tmp_path):
    main = habits.VALID_AGENTS["neighbour"].replace(
        "    return", "    print(config.__raw_path__); return"
    )
    output_lines = []
    files = {"./main.py": main, "helper.py": habits.HELPER_SOURCE}
    spec = create_archive(tmp_path / "s.tar.gz", files)
    assert play_bot(spec=spec, on_output=lambda _, line: output_lines.append(line))["forfeits"] == 0
    assert not Path(output_lines[0]).parent.exists()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"bot/main.py": ""}, "no main.py at its top"),
        ({"main.py": "", "../up.py": ""}, "outside"),
        ({"main.py": "", "/root.py": ""}, "outside"),
        ({"main.py": "", "link": None}, "is a link"),
    ],
)
def test_unsafe_submission_is_rejected(tmp_path, files, message):
    with pytest.raises(ValueError, match=message):
        load_agent(create_archive(tmp_path / "s.tar.gz", files))


def test_submission_reads_its_own_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "column.txt").write_text("0")
    files = {
        "main.py": ACT_SIGNATURE_SOURCE + "    return int(open('column.txt').read())",
        "column.txt": "5",
    }
    agent = load_agent(create_archive(tmp_path / "s.tar.gz", files))
    with contextlib.closing(agent):
        assert agent(Board()) == 5


@pytest.mark.parametrize("is_program", [False, True])
def test_exit_is_detected_while_child_holds_pipes(play_bot, tmp_path, is_program):
    fork = "import os, time; os._exit(3) if os.fork() else time.sleep(60)"
    if is_program:
        row = play_bot(
            spec=create_command_spec(tmp_path, f"input(); input(); {fork}"), move_time=20, bank=0
        )
    else:
        row = play_bot(f"{ACT_SIGNATURE_SOURCE}    {fork}", move_time=20, bank=0)
    assert (row["forfeits"], row["last_forfeit"]) == (2, "forfeit: exited with status 3")


@pytest.mark.parametrize("workers", [1, 2])
def test_program_receives_quit_before_termination(tmp_path, workers):
    source = f"""
import os
log = open({str(tmp_path)!r} + f"/{{os.getpid()}}.saved", "w")
for line in sys.stdin:
    if line.startswith("move"):
        print("bestmove", min("1234567", key=line.split()[1].count), flush=True)
    if line == "quit\\n":
        time.sleep(0.3)
        print("saved", file=log, flush=True)
"""
    tournament([create_command_spec(tmp_path, source), "random"], 20, workers=workers)
    assert {path.read_text() for path in tmp_path.glob("*.saved")} == {"saved\n"}


def test_agent_runs_in_its_own_interpreter(play_bot, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "helper.py").write_text(habits.HELPER_SOURCE)
    spec = f"{tmp_path}/bot.py,python={tmp_path}/env/bin/python"
    assert play_bot(habits.VALID_AGENTS["neighbour"], spec)["forfeits"] == 0


@pytest.mark.parametrize("agent_type", ["alphabeta", "mcts"])
def test_timed_search_stops_at_deadline(agent_type, monkeypatch):
    agent = load_agent(f"{agent_type},ms=20")
    board = Board("4453")
    clock_reads = []
    monkeypatch.setattr(
        time, "perf_counter", lambda: clock_reads.append(0) or len(clock_reads) / 2000
    )
    agent(board, np.random.default_rng(0))
    assert 35 <= len(clock_reads) <= 43
    assert agent(Board("445566"), np.random.default_rng(0)) in (2, 6)


def test_ms_option_applies_to_all_agents(play_bot):
    assert (
        play_bot(
            ACT_SIGNATURE_SOURCE + "    assert config.actTimeout == 0.05\n" + RETURN_MOVE_SOURCE,
            ms=50,
            bank=9,
        )["forfeits"]
        == 0
    )
    with pytest.raises(ValueError, match="budget of its own"):
        tournament(["mcts,nodes=5", "random"], ms=50)
    options_by_name = {}
    tournament(
        ["mcts", "alphabeta", "champion"],
        2,
        ms=1,
        workers=1,
        on_progress=lambda results: options_by_name.update(
            {spec.name: spec.options for spec in results.schedule.specs}
        ),
    )
    assert list(options_by_name.values()) == [{"ms": 1}] * 3


def test_accuracy_and_last_mistakes_match_bitbully(cli):
    players = "alphabeta,depth=2,name=a", "random"
    (cli.directory / "late").write_text("\n".join(naive.generate_quiet_positions(18, 4)))
    options = "--openings", "late", "--workers", 1, "--out", "results", "--accuracy", "--json"
    out = cli("tournament", *players, *options)
    oracle = bitbully.BitBully()
    mistake_flags = {"a": [], "random": []}
    last_mistakes = {}
    for entry in read_games(cli.directory / "results"):
        for stones in range(entry["opening"], len(entry["moves"])):
            *before, played = (int(digit) - 1 for digit in entry["moves"][: stones + 1])
            scores = oracle.score_all_moves(bitbully.Board(before))
            is_mistake = np.sign(scores[played]) < np.sign(max(scores.values()))
            mistake_flags[entry[("first", "second")[stones % 2]]].append(is_mistake)
            if is_mistake:
                last_mistakes[entry["game"]] = (
                    f"Move {stones + 1}: {'XO'[stones % 2]}'s {played + 1}"
                )
    for agent in json.loads(out)["agents"]:
        agent_flags = mistake_flags[agent["name"]]
        assert (agent["mistakes"], agent["moves_judged"]) == (sum(agent_flags), len(agent_flags))
    replay_output = cli("replay", "results")
    assert last_mistakes
    assert all(description in replay_output for description in last_mistakes.values())
    losses = cli("replay", "results", "--agent", agent["name"], "--result", "loss")
    assert losses.count(" against ") == agent["losses"] > 0


def test_pgn_names_are_distinct_within_bayeselo_limit():
    names = format_pgn_names([f"{'runs/é' * 12}@{games}" for games in (1, 2)] + ["short"])
    assert len({name.encode()[:63] for name in names}) == 3
    assert names[2] == "short"


def test_pgn_names_need_no_escapes_and_stay_distinct():
    """Ordo ends a name at the first quote before a bracket, and shows each backslash."""
    names = format_pgn_names(['a"]x', 'a"]y', "a']x", "runs\\a"])
    assert not set("".join(names)) & set('"\\')
    assert (len(set(names)), names[3]) == (4, "runs/a")


def test_pgn_has_seven_tag_roster_and_game_tags(tmp_path):
    tournament(["random", "random"], 2, out=tmp_path, board="6x5", connect=5, workers=1)
    tags = re.findall(r'\[(\w+) "(.*)"\]', (tmp_path / "games.pgn").read_text())
    assert [name for name, _ in tags[:7]] == [
        "Event",
        "Site",
        "Date",
        "Round",
        "White",
        "Black",
        "Result",
    ]
    assert tags[7:9] == [("Board", "6x5"), ("Connect", "5")]
