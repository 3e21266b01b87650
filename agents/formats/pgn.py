"""Games as PGN. Rating programs read the tags alone, so the moves are a comment."""

import re
from collections import Counter
from collections.abc import Sequence

from agents.formats.notation import parse_moves
from agents.formats.position import GameDetails, ParsedPosition
from agents.formats.results import POINTS
from agents.utils.digests import compute_digest
from envs import Game

SIGNIFICANT_BYTES = 63  # BayesElo merges players whose names share a prefix of this length.
SHORT_DIGEST_LENGTH = 8
TAG = re.compile(r'\[\s*([A-Za-z]\w*)\s+"(.*)"\s*\]')
_UNKNOWN_RESULT = "*"
_COMMENT = re.compile(r"\{([^}]*)\}")
# PGN escapes these two, but Ordo does not unescape them.
_WITHOUT_ESCAPES = str.maketrans({"\\": "/", '"': "'"})


def format_pgn_names(names: Sequence[str]) -> list[str]:
    """Names that need no escapes. Those with equal significant prefixes get a digest in front."""
    plain_names = [name.translate(_WITHOUT_ESCAPES) for name in names]
    prefixes = [name.encode()[:SIGNIFICANT_BYTES] for name in plain_names]
    counts = Counter(prefixes)
    return [
        plain_name if counts[prefix] == 1 else f"{compute_short_digest(name)} {plain_name}"
        for name, plain_name, prefix in zip(names, plain_names, prefixes, strict=True)
    ]


def compute_short_digest(name: str) -> str:
    return compute_digest(name.encode())[:SHORT_DIGEST_LENGTH]


def format_game(index: int, game: Game, moves: str, details: GameDetails) -> str:
    """The seven standard tags, in their order, and ours. The names are from `format_pgn_names`."""
    first, second, result, reason, opening = details
    termination = "normal"
    if reason.startswith("forfeit"):
        termination = "time forfeit" if reason.endswith(" time") else "rules infraction"
    return (
        f'[Event "dropfour"]\n[Site "?"]\n[Date "????.??.??"]\n[Round "{index + 1}"]\n'
        f'[White "{first}"]\n[Black "{second}"]\n[Result "{result}"]\n'
        f'[Board "{game.size}"]\n[Connect "{game.connect}"]\n[OpeningMoves "{opening}"]\n'
        f'[Termination "{termination}"]\n\n{{{moves}}} {result}\n\n'
    )


class PgnParser:
    """Collects the lines of one game after another. A game ends with its result."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self._tags: dict[str, str] = {}
        self._movetext: list[str] = []

    @property
    def is_within_game(self) -> bool:
        return bool(self._tags)

    def add_line(self, line: str) -> ParsedPosition | None:
        if tag := TAG.fullmatch(line):
            if self._movetext:
                raise ValueError("the PGN game before this line does not end with a result")
            self._tags[tag[1].lower()] = re.sub(r"\\(.)", r"\1", tag[2])
            return None
        self._movetext.append(line)
        last_word = line.replace("}", "} ").split()[-1]
        if last_word not in (*POINTS, _UNKNOWN_RESULT):
            return None
        tags = self._tags
        movetext = " ".join(self._movetext).removesuffix(last_word)
        self._tags = {}
        self._movetext = []
        return self._parse_game(tags, movetext, last_word if last_word in POINTS else None)

    def _parse_game(
        self, tags: dict[str, str], movetext: str, result: str | None
    ) -> ParsedPosition:
        numeric_tags = tags.get("connect", str(self._game.connect)), tags.get("openingmoves", "0")
        if not all(map(str.isdecimal, numeric_tags)):
            raise ValueError("the tags Connect and OpeningMoves must be whole numbers")
        connect, opening = map(int, numeric_tags)
        game = Game.parse(tags.get("board", self._game.size), connect)
        moves = _COMMENT.sub(" ", movetext).strip() or "".join(_COMMENT.findall(movetext))
        board = parse_moves(re.sub(r"\d+\.+", " ", moves), game)
        reason = tags.get("termination", "normal")
        details = GameDetails(
            first=tags.get("white", "X"),
            second=tags.get("black", "O"),
            result=result,
            reason="" if reason == "normal" else f"forfeit: {reason}",
            opening=min(opening, len(board.moves)),
        )
        return ParsedPosition(board, details=details)
