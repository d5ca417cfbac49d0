"""What the right answer costs: where the time goes, the trade-offs, and a profile over datasets."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import median
from typing import Any

from regbench.report.figures.canvas import Canvas, label
from regbench.report.figures.plan import Chart, MachineResults, SameRows, dashed, spread
from regbench.report.figures.scales import LEAST_GAP, drawable, multiple
from regbench.report.figures.style import FAINT, GREY, HALO
from regbench.report.figures.timing import best
from regbench.runs.cell import Cell, grouped
from regbench.runs.wording import device, distinction, namer, origin
from regbench_core.text import joined, seconds

_MOST_ROWS = 16
_PHASE_MARKERS = {"tuning": "v", "set-up": "s", "compilation and warm-up": "D", "training": "o"}


def phases(results: MachineResults) -> Iterator[Chart]:
    return (group.chart(_phases) for group in results.by_rows(lambda cell: cell.timing.fit_s))


def trade_offs(results: MachineResults) -> Iterator[Chart]:
    groups = results.by_rows(
        lambda c: (
            c.timing.fit_s
            and c.outcome.gap is not None
            and c.outcome.verdict != "diverged"
            and not c.on_logical_cpus
            and c.timing.trusted
        )
    )
    return (group.chart(_trade_offs) for group in groups if len(group.cells) > 1)


def profile(results: MachineResults) -> Iterator[Chart]:
    if len(list(results.by_rows())) > 1 and any(cell.ranked for cell in results.judged):
        yield Chart("All datasets", results.place, partial(_profile, results))


def phase_seconds(cell: Cell) -> dict[str, float]:
    warm = median(cell.timing.fit_s)
    tuning = cell.training.tuning.seconds if cell.training.tuning else 0
    spent = (tuning, cell.timing.setup_s or 0, (cell.timing.first_fit_s or 0) - warm, warm)
    return {phase: time for phase, time in zip(_PHASE_MARKERS, spent, strict=True) if time > 0}


def best_trade_offs(cells: Sequence[Cell]) -> list[Cell]:
    """Those that no other beats on both time and gap, fastest first."""
    front: list[Cell] = []
    for cell in sorted(cells, key=lambda cell: (cell.timing.warm_s, cell.outcome.gap)):
        if not front or _gap(cell) < _gap(front[-1]):
            front.append(cell)
    return front


def slowdowns(results: MachineResults) -> dict[tuple[str, str], list[float]]:
    """By backend and device, for each dataset that it matched: its time over the best time."""
    ratios: dict[tuple[str, str], list[float]] = {
        _backend_and_device(c): [] for c in results.judged
    }
    for group in results.by_rows(lambda cell: cell.ranked):
        fastest = median(best(group.cells).timing.fit_s)
        for key, own in grouped(group.cells, _backend_and_device).items():
            ratios[key].append(median(best(own).timing.fit_s) / fastest)
    return {key: sorted(each) for key, each in ratios.items()}


def _backend_and_device(cell: Cell) -> tuple[str, str]:
    return cell.asked.backend, device(cell)


def _gap(cell: Cell) -> float:
    return max(cell.outcome.gap or 0, LEAST_GAP)


def _phases(group: SameRows, canvas: Canvas) -> None:
    bests = map(best, grouped(group.cells, lambda c: (_backend_and_device(c), origin(c))).values())
    order = sorted(bests, key=lambda cell: (not cell.ranked, median(cell.timing.fit_s)))
    cells = spread(order, _MOST_ROWS)
    if len(cells) < len(order):
        canvas.notes.append(f"{len(cells)} of {len(order)} rows are drawn.")
    for at, (phase, marker) in enumerate(_PHASE_MARKERS.items()):
        for row, cell in enumerate(cells):
            if time := phase_seconds(cell).get(phase):
                style: Any = {"marker": marker, "markersize": 6 if phase == "training" else 3.6}
                canvas.key(phase, color=GREY, linestyle="", **style)
                style |= {"color": canvas.looks[cell.asked.backend].color, **canvas.fill(cell)}
                canvas.axes.plot(time, row + 0.16 * (at - 1.5), **style)
    canvas.log("x", "time", seconds)
    words = distinction(group.cells)
    canvas.rows([f"{label(cell.asked.backend, 30)}\n{words(cell)}".strip() for cell in cells], 24)
    canvas.least_plot_width = 190


def _trade_offs(group: SameRows, canvas: Canvas) -> None:
    for cell in group.cells:
        style = canvas.pen(cell.asked.backend) | canvas.fill(cell)
        canvas.axes.plot(median(cell.timing.fit_s), drawable(_gap(cell)), zorder=3, **style)
    front = best_trade_offs(group.cells)
    times = [median(cell.timing.fit_s) for cell in front]
    gaps = drawable([_gap(cell) for cell in front])
    canvas.axes.plot(times, gaps, color=FAINT, drawstyle="steps-post")
    canvas.plot(times, gaps, "best trade-off", **HALO)
    canvas.notes.append(f"Best, from the left: {joined(list(map(namer(group.cells), front)))}.")
    canvas.log("x", "warm fit", seconds)
    canvas.gap_axis(group.results.run.info.tolerance)


def _profile(results: MachineResults, canvas: Canvas) -> None:
    groups = list(results.by_rows())
    ratios, datasets = slowdowns(results), len(groups)
    edge = 2 * max(5, *(ratio for each in ratios.values() for ratio in each))
    for dash, cells in dashed(canvas, results.judged, (device,)):
        for key in grouped(cells, _backend_and_device):
            pen, own = canvas.pen(key[0]), ratios[key]
            shares = [100 * matched / datasets for matched in range(len(own) + 1)]
            x, y = [1, *own, edge], [*shares, shares[-1]]
            canvas.axes.step(x, y, where="post", color=pen["color"], linestyle=dash)
            canvas.axes.plot(own, shares[1:], linestyle="", zorder=3, **pen)
    if never := [f"{backend} ({place})" for (backend, place), own in ratios.items() if not own]:
        canvas.notes.append(f"No ranked match: {joined(never)}.")
    backends = grouped(results.judged, lambda cell: cell.asked.backend)
    tried = Counter(name for g in groups for name in {cell.asked.backend for cell in g.cells})
    if partly := [name for name in backends if tried[name] < datasets]:
        canvas.notes.append(f"No result on some datasets: {joined(partly)}.")
    canvas.log("x", "warm fit, as a multiple of the fastest match", multiple)
    canvas.axes.set(ylim=(-4, 104), ylabel=f"datasets matched (% of {datasets})")
