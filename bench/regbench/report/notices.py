"""Cells that gave no result, listed by their reason, and data that is not drawn."""

from dataclasses import dataclass

from regbench.runs.cell import Status, grouped
from regbench.runs.records import Run
from regbench_core.text import counted, joined, shortened

_MOST_TEXT, _MOST_LOG, _MOST_NAMES = 1500, 2000, 8


@dataclass(frozen=True)
class Notice:
    cells: str
    text: str
    log: str  # its end


def troubles_of(run: Run) -> dict[Status, list[Notice]]:
    """By status, failures first. A cell that is ok has a reason when it was cut short."""
    notices: dict[Status, list[Notice]] = {}
    for status in (Status.FAILED, Status.TIMEOUT, Status.SKIPPED, Status.OK):
        own = (cell for cell in run.cells if cell.status == status and cell.reason)
        for reason, cells in grouped(own, lambda cell: cell.reason or "").items():
            names = f"{counted(len(cells), 'fit')}: {joined([cell.id for cell in cells])}"
            notice = Notice(names, shortened(reason, _MOST_TEXT), cells[0].log[-_MOST_LOG:])
            notices.setdefault(status, []).append(notice)
    return notices


def undrawn(run: Run) -> str:
    """The private datasets that have no bins to be drawn in place of their rows."""
    private = (data for data in run.references.values() if data.binned_rows)
    names = (data.dataset for data in private if not any(data.prediction_bins))
    return joined(list(dict.fromkeys(names)), _MOST_NAMES)
