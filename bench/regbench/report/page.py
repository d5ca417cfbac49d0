"""report.html: one file that asks for nothing else."""

import hashlib
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from regbench.report import columns
from regbench.report.answers import Answers, answers_of
from regbench.report.bests import best_rows
from regbench.report.columns import CellTable
from regbench.report.figures.gallery import Picture
from regbench.report.figures.selection import NamedChart, Selection
from regbench.report.notices import troubles_of, undrawn
from regbench.runs.misses import Miss
from regbench.runs.records import Run
from regbench.runs.wording import dataset, full_name
from regbench_core.text import counted, printable_lines, shortened


@dataclass(frozen=True)
class RunReport:
    """What the page says of one run."""

    run: Run
    said: Answers
    leading: list[NamedChart]
    misses: list[tuple[Miss, NamedChart | None]]


def render_page(
    runs: Sequence[Run], table: CellTable, charts: Selection, pictures: Mapping[str, Picture]
) -> bytes:
    environment = Environment(
        loader=PackageLoader("regbench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable_lines,
    )
    environment.filters |= {"base64": _base64, "sha256": _sha256, "shortened": shortened}
    helpers = (best_rows, troubles_of, undrawn, counted, dataset, full_name)
    environment.globals |= {helper.__name__: helper for helper in helpers}
    environment.globals |= {"pictures": pictures, "columns": columns}
    folder = files("regbench.report") / "templates"
    style, script = (Markup((folder / name).read_text("utf-8")) for name in ("page.css", "page.js"))
    reports = list(map(RunReport, runs, map(answers_of, runs), charts.leading, charts.misses))
    page = environment.get_template("page.html").render(
        reports=reports, table=table, sections=charts.sections, style=style, script=script
    )
    return page.encode()


def _printable_lines(value: object) -> object:
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return printable_lines(value)


def _base64(content: bytes) -> Markup:
    return Markup(b64encode(content).decode())


def _sha256(text: str) -> Markup:
    """How a content security policy names the one script or style that it allows."""
    return _base64(hashlib.sha256(text.encode()).digest())
