"""Put the rules to a fit, and report a cause only when it beats all its rivals together."""

from dataclasses import replace

import numpy as np

from regbench.validate.findings.case import Case
from regbench.validate.findings.finding import Finding
from regbench.validate.findings.hypothesis import Hypothesis, weigh
from regbench.validate.findings.rules import (
    broadcast_loss,
    collinear,
    column_order,
    constant_target,
    diverged,
    held_out_tail,
    ill_conditioned,
    no_intercept,
    noise,
    not_converged,
    not_linear,
    other_loss,
    precision,
    regularized,
    scaling_mismatch,
    truncated,
    unexplained,
    unused_columns,
)
from regbench.validate.judge import Verdict

_RIVALS = (
    diverged,
    not_converged,
    noise,
    no_intercept,
    regularized,
    broadcast_loss,
    other_loss,
    held_out_tail,
    scaling_mismatch,
    column_order,
    unused_columns,
    precision,
    truncated,
    unexplained,
)
_CONVINCING = 0.7  # the posterior probability from which a cause is reported
_POSSIBLE = 0.1
_CLUE_ODDS = 30
_HOPELESS = 1e20  # a gap that only a blow-up gives


def diagnose(case: Case) -> tuple[Finding, ...]:
    """The cause of the gap, if there is a gap, among what else the user should know."""
    verdict, findings = case.judgement.verdict, [constant_target.finding(case)]
    if verdict is Verdict.MATCH:
        findings.append(ill_conditioned.finding(case))
    else:
        with np.errstate(all="ignore"):  # far-fetched hypotheses overflow, and then lose
            findings.append(_with_clue(case, _cause(case)))
    if verdict in (Verdict.MATCH, Verdict.CLOSE):
        findings.append(collinear.finding(case))
    return tuple(filter(None, findings))


def _cause(case: Case) -> Finding:
    if case.judgement.gap > _HOPELESS:
        return diverged.finding(case)
    if certain := not_linear.finding(case) or precision.finding(case):
        return certain
    stray_intercept = not case.exact.fit_intercept and abs(case.intercept) > case.allowed
    if stray_intercept or not case.distance:
        return unexplained.finding(case)
    scores, best = _weigh_rivals(case)
    total = np.logaddexp.reduce(list(scores.values()))
    chances = {code: float(np.exp(score - total)) for code, score in scores.items()}
    leader = max(scores, key=scores.__getitem__)
    # A recipe leaves few causes, and they share their remedy.
    needed = 0.5 if case.context.recipe else _CONVINCING
    if leader != unexplained.CODE and chances[leader] >= needed:
        hypothesis, candidate = best[leader]
        return hypothesis.finding(candidate)
    if case.judgement.verdict is Verdict.DIVERGED and diverged.CODE in scores:
        return diverged.finding(case)
    del chances[unexplained.CODE]
    return unexplained.finding(
        case,
        rejected=[code for code, chance in chances.items() if not chance >= _POSSIBLE],
        rivals=[code for code, chance in chances.items() if chance >= _POSSIBLE],
    )


def _weigh_rivals(case: Case) -> tuple[dict[str, float], dict[str, tuple[Hypothesis, int]]]:
    """Each cause's log posterior, up to a constant, and its best hypothesis and candidate."""
    scores, best = {}, {}
    for rule in _RIVALS:
        if rule.CODE in case.clues.ruled_out:
            continue
        hypotheses = list(rule.hypotheses(case))
        weighed = [weigh(case, hypothesis) for hypothesis in hypotheses]
        logs = np.nan_to_num([score for score, _ in weighed], nan=-np.inf, neginf=-np.inf)
        odds = _CLUE_ODDS if rule.CODE in case.clues.suspected else 1
        scores[rule.CODE] = float(np.logaddexp.reduce(logs) + np.log(odds))
        if hypotheses:
            top = int(logs.argmax())
            best[rule.CODE] = hypotheses[top], weighed[top][1]
    return scores, best


def _with_clue(case: Case, finding: Finding) -> Finding:
    """Clues to other causes are given too: a second fault can hide behind the first."""
    parts = [finding.message]
    for code, clue in case.clues.suspected.items():
        parts.append(clue if code == finding.code else f"Note also: {clue}")
    if len(case.exact.targets) > 1:
        parts.insert(0, f"For {case.judgement.worst_target!r}, the worst target:")
    return replace(finding, message=" ".join(parts))
