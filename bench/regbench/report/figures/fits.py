"""Fits set against the rows, one target to a chart."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb

from regbench.report.figures.canvas import Canvas, label
from regbench.report.figures.plan import Chart, Part, Scene, dashed, spread
from regbench.report.figures.scales import drawable
from regbench.report.figures.style import DASHES, FAINT, INK
from regbench.report.text import namer, origin
from regbench.runs.records import Cell, Matrix, Reference, Sample, Snapshot, Vector
from regbench.runs.speed import grouped
from regbench.validate.judge import Line
from regbench_backends.protocol import Array

_MOST_TARGETS, _MOST_POINTS = 3, 300
_DOTS: dict[str, Any] = {"marker": "o", "markersize": 2.6, "markeredgewidth": 0, "linestyle": ""}


def lines(part: Part) -> Iterator[Chart]:
    return per_target(part, _lines, lambda scene: _is_a_line(scene.reference))


def progress(part: Part) -> Iterator[Chart]:
    return per_target(part, _progress, lambda s: _is_a_line(s.reference) and _filmed(s))


def predictions(part: Part) -> Iterator[Chart]:
    return per_target(part, _predictions, lambda scene: _scored(scene.reference).X)


def residuals(part: Part) -> Iterator[Chart]:
    return per_target(part, _residuals, lambda scene: _scored(scene.reference).X)


def per_target(
    part: Part, draw: Callable[[Scene, int, Canvas], None], has_data: Callable[[Scene], object]
) -> Iterator[Chart]:
    for scene in filter(has_data, part.scenes(lambda c: c.coef and c.verdict != "diverged")):
        names, worst = scene.reference.targets, _furthest(scene.cells).worst_target
        chosen = sorted(range(len(names)), key=lambda k: names[k] != worst)[:_MOST_TARGETS]
        among = f", one of {len(names)} targets" if len(names) > len(chosen) else ""
        for target in sorted(chosen):
            detail = label(names[target]) + among if len(names) > 1 else ""
            yield scene.chart(draw, target, detail=detail)


def _is_a_line(reference: Reference) -> bool:
    return len(reference.features) == 1 and bool(reference.train_sample.X)


def _filmed(scene: Scene) -> list[tuple[Cell, tuple[Snapshot, ...]]]:
    return [(c, c.curve.snapshots) for c in scene.cells if c.curve and c.curve.snapshots]


def _scored(reference: Reference) -> Sample:
    return reference.test_sample if reference.test_sample.X else reference.train_sample


def _furthest(cells: list[Cell]) -> Cell:
    return max(cells, key=lambda cell: (cell.verdict == "off", cell.gap or 0))


def furthest_of_each(cells: list[Cell]) -> list[Cell]:
    return [_furthest(own) for own in grouped(cells, lambda cell: cell.backend).values()]


def _predict(coef: Matrix | None, intercept: Vector | None, X: Array, target: int) -> Array:
    assert coef
    line = Line(np.array(coef), np.array(intercept or 0.0))
    return drawable(line.predict(X)[:, target])


def _points(sample: Sample, target: int, rows: int, kind: str) -> tuple[Array, Array, str]:
    X, y = np.array(spread(sample.X, _MOST_POINTS)), np.array(spread(sample.y, _MOST_POINTS))
    share = f"{len(X):,} of {rows:,}" if len(X) < rows else f"{rows:,}"
    return X, y[:, target], f"{share} {kind} rows"


def _backdrop(scene: Scene, target: int, canvas: Canvas) -> Array:
    """Draw the rows and the exact line, and return a grid of x across them."""
    reference = scene.reference
    X, y, words = _points(reference.train_sample, target, reference.rows, "training")
    canvas.plot(X[:, 0], y, words, color="#a3a8ae", **_DOTS)
    grid = np.linspace(X.min(0), X.max(0), 61)
    exact = _predict(reference.coef, reference.intercept, grid, target)
    canvas.plot(grid[:, 0], exact, "exact", color=INK, linewidth=5, alpha=0.22)
    canvas.axes.set(
        xlabel=label(reference.features[0], 32), ylabel=label(reference.targets[target], 32)
    )
    return grid


def _lines(scene: Scene, target: int, canvas: Canvas) -> None:
    grid, reference = _backdrop(scene, target, canvas), scene.reference
    if reference.true_coef:
        true = _predict(reference.true_coef, reference.true_intercept, grid, target)
        canvas.plot(grid[:, 0], true, "true", color=INK, linestyle=DASHES[2], zorder=2.5)
    low, high = canvas.axes.set_ylim(canvas.axes.get_ylim())  # a wild fit must not flatten the rows
    closed = [cell for cell in scene.cells if not cell.recipe]
    trained = [cell for cell in scene.cells if cell.recipe]
    settings = [*dashed(canvas, trained, (origin,)), (DASHES[0], closed)]
    drawn = [(dash, cell) for dash, cells in settings for cell in furthest_of_each(cells)]
    for at, (dash, cell) in enumerate(drawn):
        fitted = _predict(cell.coef, cell.intercept, grid, target)
        every = [(2 * at + 1) * len(grid) // (2 * len(drawn))]
        style = canvas.pen(cell.backend)
        canvas.axes.plot(grid[:, 0], fitted, linestyle=dash, markevery=every, **style)
        if not low <= fitted[every[0]] <= high:
            canvas.notes.append("Some fits lie outside the view.")


def _progress(scene: Scene, target: int, canvas: Canvas) -> None:
    grid = _backdrop(scene, target, canvas)[[0, -1]]
    cell, snapshots = min(_filmed(scene), key=lambda pair: pair[0].tuning is not None)
    canvas.notes.append(f"{namer(scene.cells)(cell)}: {cell.verdict}.")
    shown, color = spread(snapshots, 5), np.array(to_rgb(canvas.looks[cell.backend].color))
    for at, snapshot in enumerate(shown, 1):
        share = at / len(shown)
        shade = tuple(1 - (1 - color) * (0.25 + 0.75 * share))
        y = _predict(snapshot.coef, snapshot.intercept, grid, target)
        style = {"color": shade, "linewidth": 0.8 + 1.6 * share}
        canvas.plot(grid[:, 0], y, f"epoch {snapshot.epoch:,}", **style)


def _scatter(
    scene: Scene, target: int, canvas: Canvas, place: Callable[[Array, Array], tuple[Array, Array]]
) -> None:
    """The exact answer and the fit furthest from it, at `place(actual, predicted)`."""
    reference, cell = scene.reference, _furthest(scene.cells)
    if reference.test_sample.X:
        X, y, words = _points(reference.test_sample, target, reference.test_rows, "test")
    else:
        X, y, words = _points(reference.train_sample, target, reference.rows, "training")
    canvas.notes.append(f"{words}{'' if reference.test_rows else '; there are no test rows'}.")
    exact = _predict(reference.coef, reference.intercept, X, target)
    canvas.plot(*place(y, exact), "exact", color=FAINT, **_DOTS | {"markersize": 5.5})
    fitted, name = _predict(cell.coef, cell.intercept, X, target), namer(scene.cells)(cell)
    look = canvas.looks[cell.backend]
    style = _DOTS | vars(look) | {"markersize": 0.68 * look.markersize}
    canvas.plot(*place(y, fitted), f"{name}: {cell.verdict}", **style)


def _predictions(scene: Scene, target: int, canvas: Canvas) -> None:
    _scatter(scene, target, canvas, lambda actual, predicted: (actual, predicted))
    ends, name = canvas.axes.dataLim.intervalx.copy(), label(scene.reference.targets[target], 22)
    canvas.plot(ends, ends, "predicted = actual", color=INK, linewidth=0.7)
    canvas.axes.set(xlabel=f"actual {name}", ylabel=f"predicted {name}")


def _residuals(scene: Scene, target: int, canvas: Canvas) -> None:
    _scatter(scene, target, canvas, lambda actual, predicted: (predicted, actual - predicted))
    canvas.axes.axhline(0, color=INK, linewidth=0.7)
    name = label(scene.reference.targets[target], 22)
    canvas.axes.set(xlabel=f"predicted {name}", ylabel="actual − predicted")
