"""Columns and rows that can be read, but would make a model that nobody meant."""

import re
from collections.abc import Sequence

import numpy as np

from regbench_datasets.dataset import Array
from regbench_datasets.errors import DataError, quoted
from regbench_datasets.files.table import ColumnError
from regbench_datasets.selection import fold

_DATE = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}\b|\d{4}-\d\d$|\d{1,2}:\d\d\b"
    r"|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}\b|[A-Za-z]{3,9} \d{1,2}, \d{4}\b"
)
_QUANTITY = re.compile(r"[-+(]?([A-Z]{3} |[A-Z]{0,2}[$€£¥₹] ?|)[-+]?\d[\d.,]*\)?(\D*)")
_INDEX = re.compile(r"Unnamed: 0|__index_level_\d+__")
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|index|idx|key|no\.?|nr\.?|#|row[\W_]?(id|names?|number)?)"
    r"|.*[a-z](Id|ID)"
)
_FEW_LEVELS = 4  # so few could all be categories, even in a handful of rows
_FEW_ROWS = 4  # in so few, one row can be the sum of the rest by chance


def check_meaning(name: str, levels: Sequence[str], place: str) -> None:
    """Dates and amounts have an order and a size, which dummies would throw away."""
    amounts = [_QUANTITY.fullmatch(level) for level in levels]
    if all(map(_DATE.match, levels)):
        what = "a date or a time"
    elif all(amounts) and len({amount.groups() for amount in amounts if amount}) == 1:
        what = "a number with a unit or in an unknown format"
    else:
        return
    problem = f"column {quoted(name)}, {place}: {quoted(levels[0])} is {what}"
    raise ColumnError(problem, f"write it as a plain number, {_text_or_exclude(name)}")


def check_text(name: str, levels: Sequence[str], rows: int, place: str) -> None:
    check_meaning(name, levels, place)
    if len(levels) == rows > 2 or len(levels) > max(_FEW_LEVELS, rows / 2):
        raise ColumnError(
            f"column {quoted(name)} looks like an identifier: {len(levels):,} different texts in "
            f"{rows:,} rows, from {quoted(levels[0])} in {place}",
            _text_or_exclude(name),
        )
    seen: dict[str, str] = {}
    for level in levels:
        if (twin := seen.setdefault(fold(level).rstrip("."), level)) != level:
            raise ColumnError(
                f"column {quoted(name)} has both {quoted(twin)} and {quoted(level)}",
                f"spell them alike, or keep them apart with --text {quoted(name)}",
            )


def check_numbers(name: str, values: Array, place: str) -> None:
    if _INDEX.fullmatch(name):
        what = "the row index that pandas or R saves"
    elif (
        _ID_NAME.fullmatch(name)
        and (values == np.round(values)).all()
        and len(np.unique(values)) == len(values)
    ):
        what = "an identifier"
    else:
        return
    raise ColumnError(
        f"column {quoted(name)} looks like {what}, from {values[0]:.15g} in {place}",
        f"leave it out with --exclude {quoted(name)}, or list it with --feature to use it",
    )


def check_totals(last: Array, sums: Array, rows: int, place: str) -> None:
    """`sums` are those of the numeric columns, with the `last` row among them."""
    if rows > _FEW_ROWS and last.all() and np.allclose(2 * last, sums, rtol=1e-6, atol=0):
        raise DataError(f"{place} holds the totals of the rows above it; delete it")


def _text_or_exclude(name: str) -> str:
    return (
        f"leave it out with --exclude {quoted(name)}, or read it as categories with "
        f"--text {quoted(name)}"
    )
