"""Every file of a report."""

from collections.abc import Sequence

from regbench.report.columns import table_of
from regbench.report.figures.gallery import draw_sections
from regbench.report.page import render_page
from regbench.report.rows import named_apart
from regbench.report.tables import summary_csv, summary_latex, summary_markdown
from regbench.runs.records import Run


def build_report(runs: Sequence[Run], *, pdf: bool = False) -> dict[str, bytes]:
    """Contents by name, relative to the folder that they go in."""
    runs = named_apart(runs)
    table = table_of(runs)
    sections = draw_sections(runs, ["svg", "png", "pdf"] if pdf else ["svg", "png"])
    return {
        "report.html": render_page(runs, table, sections),
        "summary.csv": summary_csv(runs),
        "summary.md": summary_markdown(table),
        "summary.tex": summary_latex(table),
    } | {
        f"figures/{picture.name}.{extension}": content
        for section in sections
        for picture in section.pictures
        for extension, content in picture.files.items()
    }
