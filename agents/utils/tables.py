"""CSV formatting."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

_FORMULA_PREFIXES = ("=", "+", "-", "@")


def format_csv(rows: Sequence[Mapping[str, Any]], columns: Sequence[str] = ()) -> str:
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, columns or list(rows[0]), extrasaction="ignore")
    writer.writeheader()
    writer.writerows({key: _escape_formula(cell) for key, cell in row.items()} for row in rows)
    return buffer.getvalue()


def _escape_formula(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_PREFIXES)
    return f"'{cell}" if is_formula else cell
