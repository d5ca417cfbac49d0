"""The kinds of figure, in the page's order, and drawing a bounded number of each."""

import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib.style

from regbench.report.figures import costs, curves, devices, fits, formats, grids, timing
from regbench.report.figures.canvas import Canvas
from regbench.report.figures.coefficients import coefficients
from regbench.report.figures.plan import Chart, MachineResults, by_machine, spread
from regbench.report.figures.style import RC, Look, looks
from regbench.runs.records import Run

MOST_SUBJECTS, MOST_CHARTS = 6, 12  # of one kind; a subject has a chart for each run and machine
# With no date in them, equal records give equal files.
_SAVING: dict[str, dict[str, Any]] = {
    "svg": {"metadata": dict.fromkeys(["Date", "Creator", "Format", "Type"])},
    "png": {"dpi": 200},
    "pdf": {"metadata": {"CreationDate": None}},
}


@dataclass(frozen=True)
class ChartKind:
    name: str  # starts its files' names, and keys its caption in templates/captions.html
    heading: str
    plan: Callable[[MachineResults], Iterable[Chart]]


KINDS = (
    ChartKind("verdicts", "Verdicts", grids.verdicts),
    ChartKind("digits", "Digits against certified values", grids.digits),
    ChartKind("cpu-gpu", "CPU against GPU", devices.speed_ups),
    ChartKind("format-gap", "Accuracy of each format", formats.gaps),
    ChartKind("format-speed", "Speed of each format", formats.speeds),
    ChartKind("time-batch", "Time against batch size", partial(timing.by_batch, timing.TIME)),
    ChartKind(
        "throughput-batch",
        "Throughput against batch size",
        partial(timing.by_batch, timing.THROUGHPUT),
    ),
    ChartKind("time-size", "Time against data size", partial(timing.by_size, timing.TIME)),
    ChartKind(
        "throughput-size",
        "Throughput against data size",
        partial(timing.by_size, timing.THROUGHPUT),
    ),
    ChartKind("profile", "Performance profile", costs.profile),
    ChartKind("phases", "Set-up, compilation and training", costs.phases),
    ChartKind("accuracy-time", "Accuracy against time", costs.trade_offs),
    ChartKind("gap-epochs", "Gap against epochs", curves.gap_by_epoch),
    ChartKind("gap-time", "Gap against time", curves.gap_by_time),
    ChartKind("loss", "Loss", partial(curves.errors, "mse")),
    ChartKind("mae", "Mean absolute error", partial(curves.errors, "mae")),
    ChartKind("lines", "Data and fitted lines", fits.lines),
    ChartKind("progress", "The line over the epochs", fits.progress),
    ChartKind("predicted", "Predicted against actual", fits.predictions),
    ChartKind("residuals", "Residuals", fits.residuals),
    ChartKind("coefficients", "Coefficients", coefficients),
)


@dataclass(frozen=True)
class Picture:
    name: str  # of its files, without the extension
    description: str
    width_pt: float
    files: dict[str, bytes]  # by extension


@dataclass(frozen=True)
class Section:
    kind: ChartKind
    pictures: list[Picture]
    left_out: list[str]


def draw_sections(runs: Sequence[Run], extensions: Sequence[str]) -> list[Section]:
    machines, pens = (
        by_machine(runs),
        looks(cell.asked.backend for run in runs for cell in run.cells),
    )
    sections = []
    with drawing():
        for kind in KINDS:
            planned = [chart for results in machines for chart in kind.plan(results)]
            charts, pictures = chosen(planned), []
            for name, chart in zip(_file_names(kind, charts), charts, strict=True):
                canvas = drawn(chart, pens)
                files = {extension: _saved(canvas, extension) for extension in extensions}
                words = f"{kind.heading}. {chart.title}. {' '.join(dict.fromkeys(canvas.notes))}"
                pictures.append(Picture(name, words, 72 * canvas.figure.get_figwidth(), files))
            if pictures:
                rest = (chart for chart in planned if chart not in charts)
                left_out = [f"{c.title} ({c.place})" if c.place else c.title for c in rest]
                sections.append(Section(kind, pictures, left_out))
    return sections


@contextmanager
def drawing() -> Iterator[None]:
    """Our settings in place of the user's matplotlibrc, until the block ends."""
    with matplotlib.style.context(["default", RC]), warnings.catch_warnings():
        # SVG leaves such a letter to the viewer's fonts; PNG and PDF show a box.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def chosen(charts: Sequence[Chart]) -> list[Chart]:
    """Subjects with a miss come first. A subject's charts from different machines are adjacent."""
    titles = list(dict.fromkeys(chart.title for chart in charts))
    missed = {chart.title for chart in charts if chart.shows_a_miss}
    kept = spread([title for title in titles if title in missed], MOST_SUBJECTS)
    kept += spread([title for title in titles if title not in missed], MOST_SUBJECTS - len(kept))
    adjacent = [c for title in titles if title in kept for c in charts if c.title == title]
    return adjacent[:MOST_CHARTS]


def drawn(chart: Chart, pens: Mapping[str, Look]) -> Canvas:
    canvas = Canvas(pens)
    if chart.place:
        canvas.notes.append(chart.place)
    chart.draw(canvas)
    canvas.finish(chart.title)
    return canvas


def _saved(canvas: Canvas, extension: str) -> bytes:
    buffer = io.BytesIO()
    canvas.figure.savefig(buffer, format=extension, **_SAVING[extension])
    return buffer.getvalue()


def _file_names(kind: ChartKind, charts: Sequence[Chart]) -> list[str]:
    """Only letters and digits of the user's text reach a path."""
    names: list[str] = []
    for chart in charts:
        words = re.findall("[a-z0-9]+", f"{chart.title[:60]} {chart.place[:40]}".lower())
        name = stem = "-".join(words if words[:1] == [kind.name] else [kind.name, *words])
        while name in names:
            name = f"{stem}_{len(names) + 1}"
        names.append(name)
    return names
