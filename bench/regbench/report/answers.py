"""What a run says, in sentences: what matched, what did not and why, and what went wrong."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from regbench.runs.advice import Advice, advise, cautions
from regbench.runs.break_even import gpu_answer
from regbench.runs.cell import Cell, Status, grouped
from regbench.runs.closed_forms import closed_form_answer
from regbench.runs.formats import FormatAnswer, format_answers
from regbench.runs.records import Run
from regbench.runs.wording import OUTCOMES, how_function_ran, namer, origin
from regbench_core.text import counted, joined

_ONE_AND_MANY = {
    "close": ("is close", "are close"),
    "off": ("is off", "are off"),
    "diverged": ("diverged", "diverged"),
    "timeout": ("timed out", "timed out"),
    "failed": ("failed", "failed"),
    "skipped": ("was skipped", "were skipped"),
}


@dataclass(frozen=True)
class MismatchGroup:
    """Cells of one dataset with the same verdict and the same first finding."""

    label: str
    sentence: str
    why: str


@dataclass(frozen=True)
class Answers:
    headline: str
    cautions: list[str]
    matched: str
    mismatches: list[MismatchGroup]
    advice: list[Advice]
    functions: list[tuple[str, str]]  # a dataset, and how a user's function ran on it
    gpu: list[str]
    closed_forms: list[str]
    formats: list[FormatAnswer]


def answers_of(run: Run) -> Answers:
    gpu = gpu_answer(run) or ["No cell asked for a GPU, so this run does not say."]
    return Answers(
        _headline(run),
        cautions(run),
        _matched(run),
        _mismatches(run),
        advise(run),
        [(cell.asked.label, how) for cell in run.cells if (how := how_function_ran(cell))],
        gpu,
        closed_form_answer(run),
        format_answers(run),
    )


def _headline(run: Run) -> str:
    counts = Counter[str](cell.verdict_or_status for cell in run.cells)
    ran, matches = len(run.cells) - counts["skipped"], counts["match"]
    cells = f"{counted(ran, 'cell')}{' that ran' if counts['skipped'] else ''}"
    if not ran:
        first = "No cell ran."
    elif ran == 1:
        first = f"The one cell that ran {'matches' if matches else 'misses'} the exact answer."
    elif matches == ran:
        first = f"All {cells} match the exact answer."
    else:
        first = f"{matches:,} of {cells} {'matches' if matches == 1 else 'match'} the exact answer."
    rest = [
        f"{counts[word]:,} {_verb(word, counts[word])}" for word in _ONE_AND_MANY if counts[word]
    ]
    return f"{first} {joined(rest, len(rest))}." if rest else first


def _verb(word: str, count: int) -> str:
    return _ONE_AND_MANY[word][count > 1]


def _is_match(cell: Cell) -> bool:
    return cell.outcome.verdict == "match"


def _matched(run: Run) -> str:
    ran = [cell for cell in run.cells if cell.status != Status.SKIPPED]
    backends = grouped(ran, lambda cell: cell.asked.backend)
    always = [name for name, own in backends.items() if all(map(_is_match, own))]
    rule = (
        f"A match has a gap of at most {run.info.tolerance:g} on the rows that were fitted, "
        "and no significant coefficient far off."
    )
    who = f"In every cell that ran, {joined(always, 12)} matched. " if always else ""
    origins = grouped((cell for cell in ran if origin(cell)), origin)
    if len(origins) > 1:
        shares = (
            f"{sum(map(_is_match, own)):,} of {len(own):,} {kind}{'s' * own[0].asked.is_function}"
            for kind, own in origins.items()
        )
        who += f"Of the cells that trained, {joined(list(shares))} matched. "
    # The verdict judges predictions, which can be right while the coefficients are not.
    loose = [c for c in ran if _is_match(c) and c.outcome.findings]
    codes = joined(list(dict.fromkeys(f.code for cell in loose for f in cell.outcome.findings)))
    despite = f" There are findings on {counted(len(loose), 'matching cell')} too: {codes}."
    return who + rule + (despite if loose else "")


def _mismatches(run: Run) -> list[MismatchGroup]:
    mismatches = []
    for label, cells in grouped(run.cells, lambda cell: cell.asked.label).items():
        name = namer(cells)
        missed = [cell for cell in cells if cell.verdict_or_status not in ("match", "skipped")]
        for (word, _), alike in grouped(missed, _verdict_and_cause).items():
            who = joined(list(map(name, alike)))
            first = alike[0]
            ending = f"{_gaps(alike, run.info.tolerance)}." if first.status == Status.OK else ":"
            sentence = f"{who} {_verb(word, len(alike))}{ending}"
            why = _why(first)
            if len(set(map(_why, alike))) > 1:
                why = f"For {name(first)}: {why}"
            mismatches.append((OUTCOMES.index(word), MismatchGroup(label, sentence, why)))
    return [group for _, group in sorted(mismatches, key=lambda pair: -pair[0])]


def _verdict_and_cause(cell: Cell) -> tuple[str, str]:
    findings = cell.outcome.findings
    return cell.verdict_or_status, findings[0].code if findings else ""


def _why(cell: Cell) -> str:
    if cell.status != Status.OK:
        return cell.reason or ""
    return cell.outcome.findings[0].message if cell.outcome.findings else ""


def _gaps(cells: Sequence[Cell], tolerance: float) -> str:
    gaps = sorted(cell.outcome.gap for cell in cells if cell.outcome.gap is not None)
    ends = dict.fromkeys(f"{gap:.2g}" for gap in gaps[:1] + gaps[-1:])
    if not gaps:
        return ""
    vetoed = cells[0].verdict_or_status == "off" and gaps[-1] <= 10 * tolerance
    return f", at a gap of {' to '.join(ends)}{', because a coefficient is wrong' * vetoed}"
