"""Warm fits against batch size and against the size of the data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from regbench.report.figures.canvas import Canvas
from regbench.report.figures.plan import Chart, MachineResults, SameRows, dashed
from regbench.report.figures.scales import TickFormat
from regbench.runs.cell import Cell, grouped
from regbench.runs.records import Reference
from regbench.runs.wording import device, distinction, origin, precision
from regbench_core.text import counted, seconds

_MOST_BATCH_TICKS = 6
_LEAST_RANGE = 4  # of the rows, for a curve to show how time grows with them


@dataclass(frozen=True)
class SpeedMetric:
    name: str
    tick_format: TickFormat | None
    samples: Callable[[Cell, Reference], Sequence[float]]  # none if it does not apply to the cell


TIME = SpeedMetric("warm fit", seconds, lambda cell, _: cell.timing.fit_s)
THROUGHPUT = SpeedMetric(
    "rows trained on per second",
    None,
    lambda c, ref: (
        [ref.rows * c.training.epochs / time for time in c.timing.fit_s]
        if c.training.recipe and c.training.epochs  # a function may not run all its epochs
        else ()
    ),
)


def best(cells: Sequence[Cell]) -> Cell:
    """The fastest that may be ranked or, with none, the one nearest the exact answer."""
    if ranked := [cell for cell in cells if cell.ranked]:
        return min(ranked, key=lambda cell: median(cell.timing.fit_s))
    return min(cells, key=lambda c: np.inf if c.outcome.gap is None else c.outcome.gap)


def by_batch(metric: SpeedMetric, results: MachineResults) -> Iterator[Chart]:
    for group in results.by_rows(partial(_measured, metric, results)):
        if len(_batches(group)) > 1:
            yield group.chart(_by_batch, metric)


def by_size(metric: SpeedMetric, results: MachineResults) -> Iterator[Chart]:
    """A chart for each width that has several lengths, and one of all the widths together."""
    references = results.run.references
    cells = [cell for cell in results.judged if _measured(metric, results, cell)]
    widths = grouped(cells, lambda cell: _width(references[cell.provenance.reference]))
    for width, alike in widths.items():
        lengths = {references[cell.provenance.reference].rows for cell in alike}
        if max(lengths) >= _LEAST_RANGE * min(lengths):
            yield Chart(width, results.place, partial(_by_rows, results, metric, alike))
            if len(widths) == 1:
                return
    for words, alike in grouped(cells, distinction(cells, (device, precision))).items():
        if len({references[cell.provenance.reference].size for cell in alike}) > 1:
            title = f"All datasets: {words}" if words else "All datasets"
            yield Chart(title, results.place, partial(_by_values, results, metric, alike))


def _measured(metric: SpeedMetric, results: MachineResults, cell: Cell) -> bool:
    return bool(metric.samples(cell, results.run.references[cell.provenance.reference]))


def _width(reference: Reference) -> str:
    features, targets = len(reference.features), len(reference.targets)
    return f"{counted(features, 'feature')}, {counted(targets, 'target')}"


def _series(
    canvas: Canvas, points: Sequence[tuple[float, Cell, Sequence[float]]], dash: Any
) -> None:
    """One backend's medians, each with a bar over the middle half of its samples."""
    xs, cells, samples = zip(*sorted(points, key=lambda point: point[0]), strict=True)
    pen, medians = canvas.pen(cells[0].asked.backend), [median(each) for each in samples]
    canvas.axes.plot(xs, medians, color=pen["color"], linestyle=dash)
    lows, highs = np.transpose([np.quantile(each, [0.25, 0.75]) for each in samples])
    canvas.axes.vlines(xs, lows, highs, color=pen["color"], linewidth=0.8)
    for x, y, cell in zip(xs, medians, cells, strict=True):
        canvas.axes.plot(x, y, zorder=3, **pen, **canvas.fill(cell))


def _batch_rows(cell: Cell, reference: Reference) -> int:
    size = cell.asked.batch_size
    return min(size, reference.rows) if isinstance(size, int) else reference.rows


def _batches(group: SameRows) -> list[int]:
    return sorted({_batch_rows(c, group.reference) for c in group.cells if c.asked.batch_size})


def _by_batch(group: SameRows, metric: SpeedMetric, canvas: Canvas) -> None:
    reference, batches = group.reference, _batches(group)
    trained = [cell for cell in group.cells if cell.asked.batch_size]
    for dash, cells in dashed(canvas, trained, (origin, device, precision)):
        for own in grouped(cells, lambda cell: cell.asked.backend).values():
            points = [(_batch_rows(c, reference), c, metric.samples(c, reference)) for c in own]
            _series(canvas, points, dash)
    ends = batches[0], batches[-1]
    unbatched = (cell for cell in group.cells if not cell.asked.batch_size)
    for cell in map(best, grouped(unbatched, lambda cell: cell.asked.backend).values()):
        _series(canvas, [(x, cell, metric.samples(cell, reference)) for x in ends], "-")
    canvas.log("x", "batch size (rows)")
    canvas.log("y", metric.name, metric.tick_format)
    room, ticks = (ends[1] / ends[0]) ** (1 / _MOST_BATCH_TICKS), [ends[1]]
    for rows in reversed(batches):
        if ticks[-1] / rows >= room:
            ticks.append(rows)
    canvas.axes.set_xticks(ticks, ["full" if t == reference.rows else f"{t:,}" for t in ticks])
    canvas.axes.set_xlim(ends[0] / room**0.4, ends[1] * room**0.4)


def _sizes(
    results: MachineResults,
    metric: SpeedMetric,
    cells: Sequence[Cell],
    size: Callable[[Reference], int],
) -> Iterator[list[tuple[float, Cell, Sequence[float]]]]:
    """For each backend, its best cell on each dataset."""
    for own in grouped(cells, lambda cell: cell.asked.backend).values():
        bests = map(best, grouped(own, lambda cell: cell.provenance.reference).values())
        pairs = ((cell, results.run.references[cell.provenance.reference]) for cell in bests)
        yield [(size(ref), cell, metric.samples(cell, ref)) for cell, ref in pairs]


def _by_rows(
    results: MachineResults, metric: SpeedMetric, cells: list[Cell], canvas: Canvas
) -> None:
    for dash, alike in dashed(canvas, cells, (device, precision)):
        for points in _sizes(results, metric, alike, lambda reference: reference.rows):
            _series(canvas, points, dash)
    canvas.log("x", "rows fitted")
    canvas.log("y", metric.name, metric.tick_format)


def _by_values(
    results: MachineResults, metric: SpeedMetric, cells: list[Cell], canvas: Canvas
) -> None:
    for points in _sizes(results, metric, cells, lambda reference: reference.size):
        _series(canvas, points, "")  # unlike datasets do not lie on one curve
    canvas.log("x", "rows × features × targets")
    canvas.log("y", metric.name, metric.tick_format)
