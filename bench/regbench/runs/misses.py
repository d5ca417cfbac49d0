"""The fits that have something wrong with them, grouped so that each cause is told once."""

import math
import re
from dataclasses import dataclass

from regbench.findings.finding import Finding
from regbench.findings.rules import truncated
from regbench.runs.badges import PREDICTIONS_ONLY, badge, excesses
from regbench.runs.cell import Cell, grouped
from regbench.runs.records import Run
from regbench.runs.rerun import rerun
from regbench.runs.wording import OUTCOMES, namer
from regbench_core.text import counted, joined, quoted, sentences

_MOST_NAMES = 6


@dataclass(frozen=True, eq=False)
class Miss:
    """Cells of one dataset with the same verdict, causes and remedies."""

    label: str
    cells: list[Cell]
    badge: str
    names: str
    sentence: str  # how far off they are
    command: str  # one that applies the remedy; empty where the remedy is not options

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.cells[0].outcome.findings


def misses_of(run: Run) -> list[Miss]:
    """Worst first. A match is among them if it has a finding, or wrong coefficients."""

    def likeness(cell: Cell) -> tuple[object, ...]:
        causes = tuple((finding.code, finding.remedy) for finding in cell.outcome.findings)
        # Backends with a recipe take the same steps. No two others are known to be alike.
        return badge(run, cell), causes, cell.training.recipe is None and cell.asked.backend

    misses = []
    judged = (cell for cell in run.cells if cell.outcome.verdict)
    for label, cells in grouped(judged, lambda cell: cell.asked.label).items():
        name = namer(cells)
        wrong = (cell for cell in cells if cell.outcome.findings or badge(run, cell) != "match")
        for alike in grouped(wrong, likeness).values():
            word, names = badge(run, alike[0]), joined(list(map(name, alike)), _MOST_NAMES)
            differ = len({cell.outcome.findings for cell in alike}) > 1
            sentence = sentences(
                _of_coefficients(run, alike[0])
                if word == PREDICTIONS_ONLY
                else _distance(alike, word, run.info.tolerance),
                differ and f"The details are those of {name(alike[0])}.",
            )
            remedies = [finding.remedy for finding in alike[0].outcome.findings]
            command = rerun(run, alike, remedies or _stricter(run, alike[0]))
            misses.append(Miss(label, alike, word, names, sentence, command))
    return sorted(misses, key=lambda miss: -OUTCOMES.index(miss.cells[0].verdict_or_status))


def _of_coefficients(run: Run, cell: Cell) -> str:
    reference, coef = run.references[cell.provenance.reference], cell.outcome.coef
    errors = excesses(cell, reference)
    if cell.outcome.findings or not coef or errors.max() <= 1:
        return "The predictions match the exact ones, but a coefficient is wrong by over 10%."
    target, column = divmod(int(errors.argmax()), len(reference.features))
    return (
        f"The predictions match the exact ones, but {quoted(reference.features[column])} has the "
        f"coefficient {coef[target][column]:.3g} where {reference.coef[target][column]:.3g} is "
        "exact. That moves the predictions by less than a match allows."
    )


def _stricter(run: Run, cell: Cell) -> list[str]:
    """A gap under 1 / √rows holds every coefficient within a standard error."""
    tolerance = 0.9 / math.sqrt(run.references[cell.provenance.reference].rows)
    is_tuned = cell.training.tuning is not None and tolerance < run.info.tolerance
    return [f"--tolerance {tolerance:.2g}"] * is_tuned


def _distance(cells: list[Cell], word: str, tolerance: float) -> str:
    if not (gaps := sorted(cell.outcome.gap for cell in cells if cell.outcome.gap is not None)):
        return "The predictions are not finite."
    span = " to ".join(dict.fromkeys(f"{gap:.2g}" for gap in (gaps[0], gaps[-1])))
    vetoed = word == "off" and gaps[-1] <= 10 * tolerance
    but = " The gap is small, but a coefficient is badly wrong." * vetoed
    return f"The gap is {span}, and a match allows {tolerance:g}.{but}"


def about_scikit_learn(run: Run) -> str:
    """Says so where its misses are shown to come from a default: by a finding, or by tol=0."""
    without = {
        (cell.provenance.reference, cell.asked.precision): cell
        for cell in run.cells
        if cell.asked.backend == "sklearn-tol0" and cell.outcome.verdict
    }
    blamed, digits = 0, []
    for cell in run.cells:
        if cell.asked.backend != "sklearn" or not cell.outcome.verdict:
            continue
        other = without.get((cell.provenance.reference, cell.asked.precision))
        mended = other and badge(run, other) == "match" and badge(run, cell) != "match"
        cuts = (f.message for f in cell.outcome.findings if f.code == truncated.CODE)
        if mended or any(re.search("tol=.*its default", message) for message in cuts):
            blamed += 1
            digits += [other.outcome.digits] if other and other.outcome.digits is not None else []
    if not blamed:
        return ""
    remedy = "tol=0 keeps them, and the backend sklearn-tol0 runs it that way."
    if len(digits) == blamed:
        span = " to ".join(dict.fromkeys(f"{d:.1f}" for d in (min(digits), max(digits))))
        remedy = f"With tol=0 (sklearn-tol0) it gets {span} correct digits on the same data."
    return (
        f"A default is the cause of scikit-learn's wrong coefficients in {counted(blamed, 'fit')}: "
        f"LinearRegression takes singular values under tol=1e-6 of the largest for zero. {remedy}"
    )
