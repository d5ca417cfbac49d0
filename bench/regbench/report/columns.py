"""The table as people read it, shared by the page, Markdown and LaTeX."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from regbench.report.rows import SummaryRow, rows_of
from regbench.runs.records import Run
from regbench.runs.wording import OUTCOMES
from regbench_core.placement import Precision
from regbench_core.text import seconds, times


@dataclass(frozen=True)
class TableColumn:
    heading: str
    value: Callable[[SummaryRow], Any]
    words: Callable[[Any], str] = str
    order: Callable[[Any], float] | None = None  # None sorts as text
    numeric: bool = False
    mark: Callable[[SummaryRow], str] = lambda row: ""

    def text(self, row: SummaryRow) -> str:
        return "" if (value := self.value(row)) is None else self.words(value) + self.mark(row)

    def sort_key(self, row: SummaryRow) -> float | None:
        value = self.value(row)
        return None if value is None or self.order is None else self.order(value)


def _number(
    heading: str, value: Callable[[SummaryRow], Any], words: Callable[[Any], str]
) -> TableColumn:
    return TableColumn(heading, value, words, float, numeric=True)


_RUN, _MACHINE = (
    TableColumn("Run", lambda row: row.run),
    TableColumn("Machine", lambda row: row.machine),
)
_COLUMNS = (
    TableColumn("Dataset", lambda row: row.label),
    TableColumn("Backend", lambda row: row.backend),
    TableColumn("Verdict", lambda row: row.verdict or row.status, order=OUTCOMES.index),
    TableColumn("Device", lambda row: row.device),
    _number("Replicas", lambda row: row.replicas, str),
    TableColumn("Dtype", lambda row: Precision(row.dtype, row.tf32)),
    TableColumn(
        "Batch", lambda row: row.batch_size, str, lambda b: 1e18 if b == "full" else int(b), True
    ),
    TableColumn("XLA", lambda row: row.xla or None, lambda _: "on"),
    TableColumn("Recipe", lambda row: row.recipe),
    _number("Epochs", lambda row: row.epochs or None, "{:,}".format),
    _number("Gap", lambda row: row.gap, "{:.2g}".format),
    _number("Digits", lambda row: row.digits, "{:.1f}".format),
    _number("Test RMSE", lambda row: row.test_rmse, "{:.4g}".format),
    _number("Test R²", lambda row: row.test_r2, "{:.4g}".format),
    _number("First fit", lambda row: row.first_fit_s, seconds),
    TableColumn(
        "Warm fit", lambda row: row.warm_s, seconds, float, True, lambda row: row.warm_mark
    ),
    _number("Speed vs keras", lambda row: row.speed_vs_keras, times),
)


@dataclass(frozen=True)
class CellTable:
    columns: list[TableColumn]
    rows: list[SummaryRow]

    def choices(self, column: TableColumn) -> list[str]:
        return list(dict.fromkeys(map(column.text, self.rows)))


def table_of(runs: Sequence[Run]) -> CellTable:
    """Without the columns that are empty, and with the run and machine where they differ."""
    rows = rows_of(runs)
    kinds = {row.machine_kind for row in rows} - {""}
    columns = [*[_RUN] * (len(runs) > 1), *[_MACHINE] * (len(kinds) > 1), *_COLUMNS]
    return CellTable([c for c in columns if not rows or any(map(c.text, rows))], rows)
