"""Every file of a report."""

from collections.abc import Sequence

from jinja2 import Template

from regbench.report.rows import rows_of
from regbench.report.tables import summary_csv
from regbench.runs.records import Run

_PAGE = """<!doctype html><meta charset="utf-8"><title>regbench</title><table>
{% for row in rows %}<tr><td>{{ row.id }}<td>{{ row.verdict or row.status }}{% endfor %}</table>"""


def build_report(runs: Sequence[Run], *, pdf: bool = False) -> dict[str, bytes]:
    """Contents by name, relative to the folder that they go in."""
    page = Template(_PAGE, autoescape=True).render(rows=rows_of(runs))
    return {"report.html": page.encode(), "summary.csv": summary_csv(runs)}
