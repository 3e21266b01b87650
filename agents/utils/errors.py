"""Usage errors, and suggestions for misspelt names."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator

MIN_SIMILARITY = 0.7  # A lower cutoff matches "epsilon" to "slope".
# What textbooks and other libraries call our settings.
SYNONYMS = {
    "alpha": "learning_rate",
    "episodes": "games",
    "eps": "random_moves",
    "epsilon": "random_moves",
    "lr": "learning_rate",
}


class UsageError(ValueError):
    """An invalid option, setting or agent spec. The CLI reports it as a usage error."""


class JobCancelledError(Exception):
    """Cancels a job whose result is no longer needed."""


def suggest_names(name: str, known_names: Iterable[str]) -> list[str]:
    """The known names that `name` is a synonym, a prefix or a likely misspelling of."""
    names = {known.lstrip("-").replace("-", "_"): known for known in known_names}
    key = name.lstrip("-").replace("-", "_").lower()
    if SYNONYMS.get(key) in names:
        return [names[SYNONYMS[key]]]
    matches = difflib.get_close_matches(key, names, n=1, cutoff=MIN_SIMILARITY)
    matches = matches or [name for name in names if len(key) > 2 and name.startswith(key)]
    return [names[match] for match in matches]


def create_unknown_name_error(category: str, name: str, known_names: Iterable[str]) -> UsageError:
    """The error for a misspelt name, with the closest match in `known_names`."""
    names = list(known_names)
    suggestions = suggest_names(name, names)
    if suggestions:
        hint = f"did you mean {suggestions[0]!r}?"
    elif names:
        hint = f"choose from {', '.join(names)}"
    else:
        hint = "there are none"
    return UsageError(f"unknown {category} {name!r}: {hint}")


@contextlib.contextmanager
def require_extra(extra: str, message: str) -> Iterator[None]:
    """Convert the ImportError of an optional dependency to an error that names its `extra`."""
    try:
        yield
    except ImportError:
        raise ValueError(f"{message}: install dropfour's `{extra}` extra") from None
