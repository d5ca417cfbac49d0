"""Which cells may share a chart, and a chart that is not drawn yet."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from regbench.drawing import GREY, label
from regbench.report.figures.canvas import Canvas
from regbench.report.figures.style import DASHES
from regbench.runs.cell import Cell, grouped
from regbench.runs.records import Reference, Run
from regbench.runs.wording import FACETS, Facet, dataset, distinction, hardware, precision
from regbench_core.text import counted, joined, sentences

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Chart:
    subject: str  # what tells it from others of its kind; its files are named after this
    data: str  # the data in words, to follow "Linear regression on"
    results: "MachineResults"
    cells: Sequence[Cell]
    draw: Callable[[Canvas], None]

    @property
    def shows_a_miss(self) -> bool:
        return any(cell.verdict_or_status != "match" for cell in self.cells)

    @property
    def setting(self) -> str:
        """The data and the hardware, so that the chart can stand alone."""
        ran = [cell for cell in self.cells if cell.outcome.verdict]
        formats = joined(list(dict.fromkeys(map(precision, ran))), 6)
        machine = ran and f"{hardware(self.results.run, ran)}, {formats}."
        place = self.results.place and f"From the run {self.results.place}."
        return sentences(f"Linear regression on {self.data}.", machine, place)


@dataclass(frozen=True)
class MachineResults:
    """A run, cut down to the cells of one kind of machine. No chart mixes two of these."""

    place: str  # empty when the report has only one
    run: Run

    @property
    def judged(self) -> list[Cell]:
        return [cell for cell in self.run.cells if cell.outcome.verdict]

    def by_rows(self, keep: Callable[[Cell], object] = bool) -> Iterator["SameRows"]:
        groups = grouped(
            filter(keep, self.judged), lambda cell: (cell.asked.label, cell.provenance.reference)
        )
        for (name, key), cells in groups.items():
            yield SameRows(self, name, self.run.references[key], cells)

    def chart(self, subject: str, cells: Sequence[Cell], draw: Callable[[Canvas], None]) -> Chart:
        """A chart that may span datasets."""
        rows = {
            cell.asked.label: self.run.references.get(cell.provenance.reference) for cell in cells
        }
        (name, reference), *others = rows.items()
        one = dataset(label(name, 100), reference) if reference else label(name, 100)
        return Chart(subject, counted(len(rows), "dataset") if others else one, self, cells, draw)


@dataclass(frozen=True)
class SameRows:
    """Cells of one kind of machine that were fitted to the same rows."""

    results: MachineResults
    label: str
    reference: Reference
    cells: list[Cell]

    def chart(self, draw: Callable[..., None], *arguments: object, detail: str = "") -> Chart:
        """`draw` will be given this group, the arguments and a canvas."""
        subject = f"{self.label}: {detail}" if detail else self.label
        data = dataset(label(self.label, 100), self.reference) + f", target {detail}" * bool(detail)
        return Chart(subject, data, self.results, self.cells, partial(draw, self, *arguments))


def by_machine(runs: Sequence[Run]) -> list[MachineResults]:
    return [results for run in runs for results in _split(run, named=len(runs) > 1)]


def _split(run: Run, *, named: bool) -> Iterator[MachineResults]:
    # A cell that never ran has no machine, and goes with the first that did.
    first = next(filter(None, (cell.provenance.machine_kind for cell in run.cells)), "")
    kinds = grouped(run.cells, lambda cell: cell.provenance.machine_kind or first)
    for cells in kinds.values():
        machine = next(filter(None, (c.provenance.machine for c in cells)), run.info.machine.name)
        place = f"{run.name} on {machine}" if named or len(kinds) > 1 else ""
        yield MachineResults(place, replace(run, cells=tuple(cells)))


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """At most so many, evenly from the first to the last."""
    if len(items) <= most:
        return list(items)
    return [items[round(at * (len(items) - 1) / max(1, most - 1))] for at in range(most)]


def _setting_order(cell: Cell) -> tuple[object, ...]:
    """So that a setting has the same dashes from one chart to the next."""
    asked, training = cell.asked, cell.training
    size = asked.batch_size if isinstance(asked.batch_size, int) else math.inf
    origin = training.recipe is None, training.tuning is not None
    return *origin, asked.device, asked.precision.tf32, asked.precision.dtype, size


def dashed(
    canvas: Canvas, cells: Sequence[Cell], facets: Sequence[Facet] = FACETS, most: int = len(DASHES)
) -> Iterator[tuple[Any, list[Cell]]]:
    """The cells by setting, each setting with a dash pattern that joins the key."""
    settings = list(grouped(sorted(cells, key=_setting_order), distinction(cells, facets)).items())
    if len(settings) > most:
        canvas.notes.append(f"{most} of {len(settings)} settings are drawn.")
    for dash, (words, alike) in zip(DASHES, spread(settings, most), strict=False):
        if len(settings) > 1:
            canvas.key(words or "direct solver", color=GREY, linestyle=dash)
        yield dash, alike
