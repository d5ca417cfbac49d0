"""One chart: a title, notes, one pair of axes and a key."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any, Literal

import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from regbench.report.figures.scales import TickFormat, log_limits, log_ticks
from regbench.report.figures.style import FONT_SIZE, GREY, MATCH_COLOR, Look
from regbench.runs.cell import Cell
from regbench_core.text import printable, shortened

_WIDTH, _LINE = 300, 11.5  # points, as are all lengths here
_KEY_ROOM = 28  # beside the text of an entry in the key


@cache
def text_width(text: str) -> float:
    font = FontProperties(size=FONT_SIZE)
    measure = text_to_path.get_text_width_height_descent
    return max(measure(line, font, ismath=False)[0] for line in text.split("\n"))


def label(text: str, most: int = 44) -> str:
    return shortened(printable(text), most)


class Canvas:
    def __init__(self, looks: Mapping[str, Look]) -> None:
        self.looks = looks
        self.figure = Figure()
        # Under the title, with the notes as a title of its own.
        self._body = self.figure.add_subfigure(self.figure.add_gridspec()[0])
        self.axes = self._body.add_subplot()
        self.axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        self.axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        self.plot_height, self.least_plot_width = 160.0, 170.0
        self._names_width = 0.0
        self.notes: list[str] = []
        self._backends: set[str] = set()
        self._keys: dict[str, dict[str, Any]] = {}

    def key(self, text: str, **style: Any) -> None:
        self._keys[label(text, 54)] = style

    def plot(self, x: ArrayLike, y: ArrayLike, key: str, **style: Any) -> None:
        self.axes.plot(x, y, **style)
        self.key(key, **style)

    def pen(self, backend: str) -> dict[str, Any]:
        """The backend's colour and marker, which join the key."""
        self._backends.add(backend)
        return asdict(self.looks[backend])

    def fill(self, cell: Cell) -> dict[str, Any]:
        """Wherever time is shown, a cell that may not be ranked is hollow."""
        if cell.training.whitened:
            self.notes.append("Some rows were whitened in set-up, which is most of a solve.")
        if cell.timing.single_fit:
            self.notes.append("Some long fits were timed once, as a first fit.")
        if cell.ranked:
            return {}
        why = "match, but tuning fell short" if cell.outcome.verdict == "match" else "not a match"
        why = why if cell.timing.trusted else "time not trusted"
        why = "logical CPUs, not ranked" if cell.on_logical_cpus else why
        self.key(f"hollow: {why}", color=GREY, marker="o", markerfacecolor="white", linestyle="")
        return {"markerfacecolor": "white"}

    def gap_axis(self, tolerance: float, ceiling: float = math.inf) -> None:
        """Make y the gap, shaded where it is within the tolerance."""
        self.axes.axhline(tolerance, color="#7fa9cc", linewidth=0.7, zorder=1.8)
        self.log("y", "gap", ceiling=max(ceiling, tolerance))
        shade: dict[str, Any] = {"color": MATCH_COLOR, "alpha": 0.55}
        self.axes.axhspan(self.axes.get_ylim()[0], tolerance, linewidth=0, zorder=0, **shade)
        self.key(f"within tolerance ({tolerance:g})", linewidth=7, **shade)

    def log(
        self,
        side: Literal["x", "y"],
        name: str,
        tick_format: TickFormat | None = None,
        ceiling: float = math.inf,
    ) -> None:
        """Make an axis logarithmic, around all that has been drawn so far."""
        axis = self.axes.xaxis if side == "x" else self.axes.yaxis
        least = self.axes.dataLim.minposx if side == "x" else self.axes.dataLim.minposy
        limits = log_limits([least, min(ceiling, axis.get_data_interval()[1])])
        self.axes.set(**{f"{side}lim": limits, f"{side}label": name})
        self.axes.set(**{f"{side}scale": "log"})
        ticks = log_ticks(*limits, tick_format)
        axis.set_ticks(list(ticks), list(ticks.values()))
        axis.set_minor_locator(NullLocator())

    def rows(self, names: Sequence[str], height: float = 15) -> None:
        """Make the y axis a list, with item i at y = i, from the top."""
        self.axes.set_yticks(range(len(names)), names)
        self.axes.set_ylim(len(names) - 0.5, -0.5)
        self.axes.grid(False, axis="y")
        for row in range(1, len(names)):
            self.axes.axhline(row - 0.5, color="#dcdfe3", linewidth=0.5, zorder=0.5)
        self.plot_height, self._names_width = height * len(names), max(map(text_width, names))

    def finish(self, title: str) -> None:
        """Write the title, notes and key, on a figure that is large enough for them."""
        width = max(_WIDTH, self._names_width + self.least_plot_width + 30)
        titles = textwrap.wrap(label(title, 120), int(width / 6.6))
        unique = map(printable, dict.fromkeys(self.notes))
        notes = [line for note in unique for line in textwrap.wrap(note, int(width / 4.7))]
        self.figure.suptitle("\n".join(titles), x=6 / width, ha="left", size=9, weight="bold")
        if notes:
            self._body.suptitle(
                "\n".join(notes), x=6 / width, ha="left", size=FONT_SIZE, color=GREY
            )
        lines = len(titles) + len(notes) + self._add_key(width) + 4.5  # the x axis and the margins
        self.figure.set_size_inches(width / 72, (self.plot_height + _LINE * lines) / 72)
        # Run once: as the figure's own engine, it would run again for every format that is saved.
        ConstrainedLayoutEngine(w_pad=6 / 72, h_pad=4 / 72).execute(self.figure)

    def _add_key(self, width: float) -> int:
        """Backends first, in as many columns as fit. Returns the number of rows."""
        drawn = (name for name in self.looks if name in self._backends)
        keys = {label(name): self.pen(name) | {"linestyle": ""} for name in drawn} | self._keys
        if not keys:
            return 0
        widths = [text_width(text) + _KEY_ROOM for text in keys]
        fitting = (
            n for n in range(1, len(keys) + 1) if sum(map(max, np.array_split(widths, n))) < width
        )
        columns = max(fitting, default=1)
        handles = [Line2D([], [], **style) for style in keys.values()]
        self.figure.legend(handles, list(keys), loc="outside lower left", ncols=columns)
        return math.ceil(len(keys) / columns)
