"""Training as it went: the gap and the errors, epoch by epoch."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from regbench.report.figures.canvas import Canvas
from regbench.report.figures.plan import Chart, Part, Scene, dashed, stagger
from regbench.report.figures.scales import LEAST_GAP, drawable
from regbench.report.figures.style import DASHES, GREY
from regbench.report.text import distinction
from regbench.runs.records import Cell
from regbench.runs.speed import grouped
from regbench.runs.wording import seconds

Error = Literal["mse", "mae"]
_ERROR_NAMES = {"mse": "MSE (target's units, squared)", "mae": "MAE (target's units)"}


def gap_by_epoch(part: Part) -> Iterator[Chart]:
    return (scene.chart(_gap, False) for scene in part.scenes(_traced))


def gap_by_time(part: Part) -> Iterator[Chart]:
    timed = part.scenes(lambda cell: _traced(cell) and cell.fit_s and cell.epochs)
    return (scene.chart(_gap, True) for scene in timed)


def errors(error: Error, part: Part) -> Iterator[Chart]:
    return (scene.chart(_errors, error) for scene in part.scenes(_traced))


def _traced(cell: Cell) -> bool:
    return bool(cell.curve and cell.curve.epochs)


def _gap(scene: Scene, timed: bool, canvas: Canvas) -> None:
    for dash, cells in dashed(canvas, scene.cells, most=3):
        for at, cell in enumerate(cells):
            assert cell.curve
            x, style = np.array(cell.curve.epochs, float), canvas.pen(cell.backend)
            if timed and cell.warm_s and cell.epochs:
                x *= cell.warm_s / cell.epochs
                style |= canvas.fill(cell)
            gaps = np.maximum(drawable(cell.curve.gap), LEAST_GAP)[x > 0]
            every = stagger(at, len(cells)) if len(gaps) > 2 else None
            canvas.axes.plot(x[x > 0], gaps, linestyle=dash, markevery=every, **style)
    canvas.tolerance(scene.part.run.info.tolerance)
    canvas.log("y", "gap")
    if timed:
        canvas.log("x", "time (share of epochs × warm fit)", seconds)
    else:
        canvas.log("x", "epochs")


def _errors(scene: Scene, error: Error, canvas: Canvas) -> None:
    """One setting, since the dashes are needed to tell training from validation."""
    settings = grouped(scene.cells, distinction(scene.cells))
    words, cells = min(settings.items(), key=lambda item: item[1][0].tuning is not None)
    if len(settings) > 1:
        canvas.notes.append(f"One of {len(settings)} settings: {words}.")
    for dash, rows in zip(DASHES, ("train", "validation", "test"), strict=False):
        for at, cell in enumerate(cells):
            assert cell.curve
            if not (values := getattr(cell.curve, f"{rows}_{error}", ())):
                continue
            x, style = np.array(cell.curve.epochs, float), canvas.pen(cell.backend)
            every = stagger(at, len(cells)) if len(values) > 2 else None
            y = drawable(values)[x > 0]
            canvas.axes.plot(x[x > 0], y, linestyle=dash, markevery=every, **style)
            canvas.key(f"{rows} rows", color=GREY, linestyle=dash)
    canvas.log("x", "epochs")
    low, high = canvas.axes.dataLim.intervaly
    if high > 10 * low:
        canvas.log("y", _ERROR_NAMES[error])
    else:
        canvas.axes.set_ylabel(_ERROR_NAMES[error])
