"""Judge a fit and explain it: the one entry for both `check` and the harness."""

from dataclasses import dataclass

from regbench.validate.exact import Exact
from regbench.validate.findings.finding import Finding
from regbench.validate.judge import Judgement, Line, judge
from regbench.validate.rows import Rows
from regbench_backends.recipe import Recipe

__all__ = ["Assessment", "Context", "Finding", "assess"]


@dataclass(frozen=True, kw_only=True)
class Context:
    tolerance: float = 0.01
    recipe: Recipe | None = None
    dtype: str | None = None
    backend: str | None = None


@dataclass(frozen=True)
class Assessment:
    line: Line | None
    judgement: Judgement
    findings: tuple[Finding, ...]


def assess(model: Line | object, rows: Rows, exact: Exact, context: Context) -> Assessment:
    assert isinstance(model, Line)
    return Assessment(model, judge(exact, model, context.tolerance), ())
