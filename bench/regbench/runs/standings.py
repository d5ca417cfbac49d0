"""The fits that compete with each other, each backend's best of them, and their one baseline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from regbench.runs.badges import badge
from regbench.runs.cell import Cell, grouped
from regbench.runs.records import Reference, Run

_USUAL_BASELINES = ("keras", "sklearn")


def best(cells: Sequence[Cell]) -> Cell:
    """The fastest that may be ranked or, with none, the one nearest the exact answer."""
    if ranked := [cell for cell in cells if cell.ranked]:
        return min(ranked, key=lambda cell: median(cell.timing.fit_s))
    return min(cells, key=lambda c: math.inf if c.outcome.gap is None else c.outcome.gap)


@dataclass(frozen=True)
class Standings:
    """The cells that were fitted to the same rows, on one kind of machine."""

    label: str  # with the machine, where the run has several kinds
    reference: Reference
    cells: list[Cell]

    @cached_property
    def bests(self) -> list[Cell]:
        """Each backend's best cell, fastest first, and then those that cannot be ranked."""
        bests = map(best, grouped(self.cells, lambda cell: cell.asked.backend).values())
        return sorted(bests, key=lambda c: median(c.timing.fit_s) if c.ranked else math.inf)

    @cached_property
    def baseline(self) -> Cell | None:
        """The best of Keras, or else of scikit-learn, or else of the first backend with a match."""
        ranked = grouped((c for c in self.cells if c.ranked), lambda cell: cell.asked.backend)
        return next((best(ranked[n]) for n in (*_USUAL_BASELINES, *ranked) if n in ranked), None)

    def speed(self, cell: Cell) -> float | None:
        """How many times as fast as the baseline. A wrong answer has no speed."""
        if self.baseline is None or not cell.ranked:
            return None
        return median(self.baseline.timing.fit_s) / median(cell.timing.fit_s)


def standings_of(run: Run) -> list[Standings]:
    judged = [cell for cell in run.cells if cell.outcome.verdict]
    several = len({cell.provenance.machine_kind for cell in judged}) > 1
    groups = grouped(
        judged, lambda c: (c.asked.label, c.provenance.reference, c.provenance.machine_kind)
    )
    return [
        Standings(
            label + f" on {cells[0].provenance.machine}" * several, run.references[key], cells
        )
        for (label, key, _), cells in groups.items()
    ]


def leading(run: Run) -> Standings | None:
    """What a summary shows: the largest dataset, of those with the most backends right."""

    def weight(standings: Standings) -> tuple[int, int]:
        right = (cell.ranked and badge(run, cell) == "match" for cell in standings.bests)
        return sum(right), standings.reference.size

    return max(standings_of(run), key=weight, default=None)
