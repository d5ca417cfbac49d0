"""Whether a closed form, on any device, beats gradient descent on all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from regbench.runs.cell import Cell, grouped
from regbench.runs.noise import FitTimes, Ties, from_scratch
from regbench.runs.records import Reference, Run
from regbench.runs.wording import shape
from regbench_core.text import counted, joined, sentences, times

_COSTS: dict[str, Callable[[Cell], FitTimes]] = {
    "For a repeated fit": FitTimes,
    "For a single fit, with tuning, set-up and compilation": from_scratch,
}


@dataclass(frozen=True)
class MethodComparison:
    """The fastest match of each kind, on the same rows."""

    reference: Reference
    closed: FitTimes
    trained: FitTimes
    is_tie: bool

    @property
    def closed_form_wins(self) -> bool:
        return self.closed.median_s < self.trained.median_s and not self.is_tie

    def __str__(self) -> str:
        first, second = sorted((self.closed, self.trained), key=lambda fits: fits.median_s)
        margin = "and" if self.is_tie else f"{times(second.median_s / first.median_s)} as fast as"
        return f"{shape(self.reference)} ({_named(first.cell)}, {margin} {_named(second.cell)})"


def closed_form_answer(run: Run) -> list[str]:
    """Empty unless the run asked for a GPU, and has a match of each kind on some rows."""
    if not any(cell.asked.device.is_gpu for cell in run.cells):
        return []
    ranked = [cell for cell in run.cells if cell.ranked]
    groups = grouped(ranked, lambda c: (c.provenance.machine_kind, c.asked.precision.storage))
    answer = []
    for (_, dtype), alike in groups.items():
        where = f" ({dtype}, on {alike[0].provenance.machine})" if len(groups) > 1 else ""
        for lead, cost in _COSTS.items():
            if comparisons := _comparisons(run, alike, cost):
                answer.append(_sentence(lead + where, comparisons))
    return answer


def _comparisons(
    run: Run, cells: Sequence[Cell], cost: Callable[[Cell], FitTimes]
) -> list[MethodComparison]:
    found, ties = [], Ties(run.cells)
    for key, alike in grouped(cells, lambda cell: cell.provenance.reference).items():
        order = sorted(map(cost, alike), key=lambda fits: fits.median_s)
        closed = [fits for fits in order if fits.cell.asked.is_closed_form]
        trained = [fits for fits in order if not fits.cell.asked.is_closed_form]
        if closed and trained:
            tie = ties.tied(closed[0], trained[0])
            found.append(MethodComparison(run.references[key], closed[0], trained[0], tie))
    return sorted(found, key=lambda comparison: comparison.reference.size)


def _sentence(lead: str, comparisons: Sequence[MethodComparison]) -> str:
    wins = [str(each) for each in comparisons if each.closed_form_wins]
    ties = [str(each) for each in comparisons if each.is_tie]
    losses = [str(each) for each in comparisons if not (each.closed_form_wins or each.is_tie)]
    most = len(comparisons)
    return sentences(
        f"{lead}, a direct solver beats all gradient descent on {len(wins) or 'none'} of "
        f"{counted(most, 'dataset')}{': ' * bool(wins)}{joined(wins, most)}.",
        ties and f"They tie within noise on {joined(ties, most)}.",
        losses and f"Gradient descent is faster on {joined(losses, most)}.",
    )


def _named(cell: Cell) -> str:
    return f"{cell.asked.backend} on {cell.asked.device}"
