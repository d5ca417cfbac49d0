"""Judge a fit and explain it: the one entry for both `check` and the harness."""

from dataclasses import dataclass

import numpy as np

from regbench.validate.exact import Exact
from regbench.validate.findings import clues
from regbench.validate.findings.case import Case, Context
from regbench.validate.findings.diagnose import diagnose
from regbench.validate.findings.finding import Finding
from regbench.validate.judge import Judgement, Line, judge
from regbench.validate.reading import Reading, Subject, read
from regbench.validate.rows import Rows
from regbench.validate.subjects import is_pair, line_of_pair, predictor

__all__ = ["Assessment", "Context", "Finding", "assess"]


@dataclass(frozen=True)
class Assessment:
    line: Line | None  # None where the predictions are not affine
    judgement: Judgement
    findings: tuple[Finding, ...]


def assess(
    model: Line | object, rows: Rows, exact: Exact, context: Context, subject: Subject | None = None
) -> Assessment:
    """`subject` is for a model that does not take the rows' float64 chunks as they are."""
    if context.backend:
        known = clues.of_cell(context.backend, context.recipe, context.dtype)
    else:
        known = clues.of_model(model)
    if is_pair(model):
        model = line_of_pair(model, len(exact.features), len(exact.targets))
    if isinstance(model, Line):
        reading = Reading.of(model)
    else:
        subject = subject or Subject(predictor(model, len(exact.targets)))
        reading = read(subject, rows, exact, known.dtype)
    judgement = judge(exact, reading.line, context.tolerance, reading.distance)
    findings = diagnose(Case(reading, judgement, rows, exact, context, known))
    affine = not np.any(reading.curved)
    return Assessment(reading.line if affine else None, judgement, findings)
