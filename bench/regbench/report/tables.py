"""The table of cells as CSV, Markdown and LaTeX."""

import csv
import io
from collections.abc import Sequence
from dataclasses import astuple

from regbench.report.rows import FIELDS, rows_of
from regbench.runs.records import Run


def summary_csv(runs: Sequence[Run]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(FIELDS)
    writer.writerows(map(_no_formula, astuple(row)) for row in rows_of(runs))
    return text.getvalue().encode()


def _no_formula(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value
