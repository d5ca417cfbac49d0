"""What each number format costs in accuracy and gains in time, against float32."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from regbench.runs.cell import Cell, grouped
from regbench.runs.noise import FitTimes, Ties
from regbench.runs.records import Run
from regbench.runs.wording import batch, namer, origin
from regbench_core.placement import Precision
from regbench_core.text import joined, sentences, times

_ALL = 100  # names in a list: leaving one out would hide a result


@dataclass(frozen=True)
class FormatPair:
    """Two cells that differ in their format alone."""

    name: str
    cell: Cell
    float32: Cell
    ties: Ties

    @property
    def is_timed(self) -> bool:
        return self.cell.ranked and self.float32.ranked

    @property
    def is_tie(self) -> bool:
        return self.ties.tied(FitTimes(self.cell), FitTimes(self.float32))

    @property
    def speed_up(self) -> float:
        return FitTimes(self.float32).median_s / FitTimes(self.cell).median_s


@dataclass(frozen=True)
class FormatAnswer:
    """For one set of rows on one device."""

    label: str
    pairs: dict[Precision, list[FormatPair]]

    def sentences(self) -> list[str]:
        return [
            sentences(f"{precision}:", _accuracy(pairs), _speed(pairs))
            for precision, pairs in self.pairs.items()
        ]


def format_answers(run: Run) -> list[FormatAnswer]:
    """Empty unless some fit ran both in float32 and in another format."""
    judged = [cell for cell in run.cells if cell.outcome.verdict]
    several = len({cell.provenance.machine_kind for cell in judged}) > 1
    groups = grouped(judged, lambda c: (c.asked.label, c.asked.device, c.provenance.machine_kind))
    answers, ties = [], Ties(run.cells)
    for (label, device, _), cells in groups.items():
        where = f"{device} of {cells[0].provenance.machine}" if several else device
        if pairs := _pairs(cells, ties):
            answers.append(FormatAnswer(f"{label} ({where})", pairs))
    return answers


def format_totals(answers: Sequence[FormatAnswer]) -> list[str]:
    """A sentence for each format, over all the datasets."""
    totals: dict[Precision, list[FormatPair]] = {}
    for answer in answers:
        for precision, pairs in answer.pairs.items():
            totals.setdefault(precision, []).extend(pairs)
    found = []
    for precision, pairs in totals.items():
        clear = [pair.speed_up for pair in pairs if pair.is_timed and not pair.is_tie]
        faster, timed = sum(ratio > 1 for ratio in clear), sum(pair.is_timed for pair in pairs)
        own, plain = _matches([p.cell for p in pairs]), _matches([p.float32 for p in pairs])
        speed = f"Of the {timed} that match in both, it speeds up {faster} and slows down "
        found.append(
            sentences(
                f"{precision}: {own} of {len(pairs)} fits match, against {plain} in float32.",
                timed and f"{speed}{len(clear) - faster}.",
            )
        )
    return found


def _pairs(cells: Sequence[Cell], ties: Ties) -> dict[Precision, list[FormatPair]]:
    def work(cell: Cell) -> tuple[object, ...]:
        provenance = cell.provenance
        return cell.asked.backend, cell.training.recipe, provenance.reference, provenance.threads

    plain = {work(cell): cell for cell in cells if cell.asked.precision == Precision()}
    others = (c for c in cells if c.asked.precision != Precision() and work(c) in plain)
    name = namer(cells, (origin, batch))
    return {
        precision: [FormatPair(name(cell), cell, plain[work(cell)], ties) for cell in alike]
        for precision, alike in grouped(others, lambda cell: cell.asked.precision).items()
    }


def _accuracy(pairs: Sequence[FormatPair]) -> str:
    own, plain = [pair.cell for pair in pairs], [pair.float32 for pair in pairs]
    lost = [pair.name for pair in pairs if _matches([pair.float32]) > _matches([pair.cell])]
    return sentences(
        f"{_matches(own)} of {len(own)} fits match, at {_gaps(own)}.",
        f"In float32, {_matches(plain)} {'does' if _matches(plain) == 1 else 'do'}, "
        f"at {_gaps(plain)}.",
        lost and _matches(own) and f"The match is lost on {joined(lost, _ALL)}.",
    )


def _matches(cells: Sequence[Cell]) -> int:
    return sum(cell.outcome.verdict == "match" for cell in cells)


def _gaps(cells: Sequence[Cell]) -> str:
    gaps = sorted(math.inf if c.outcome.gap is None else c.outcome.gap for c in cells)
    ends = dict.fromkeys(f"{gap:.2g}".replace("inf", "infinity") for gap in (gaps[0], gaps[-1]))
    return f"a gap of {' to '.join(ends)}"


def _speed(pairs: Sequence[FormatPair]) -> str:
    """Only at equal accuracy: a wrong answer that comes sooner is no gain."""
    timed = sorted((pair for pair in pairs if pair.is_timed), key=lambda pair: -pair.speed_up)
    if not timed:
        return "Times are compared only where both formats match."
    clear = [pair for pair in timed if not pair.is_tie]
    outcomes = {
        "faster on": [f"{p.name} by {times(p.speed_up)}" for p in clear if p.speed_up > 1],
        "slower on": [f"{p.name} by {times(1 / p.speed_up)}" for p in clear if p.speed_up < 1],
        "tied within noise on": [pair.name for pair in timed if pair.is_tie],
    }
    said = (f"{words} {joined(names, _ALL)}" for words, names in outcomes.items() if names)
    return f"A repeated fit is {'; '.join(said)}."
