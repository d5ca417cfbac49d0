"""How many epochs a function needs for a match: double them, then narrow the last interval."""

from collections.abc import Callable
from dataclasses import dataclass

from regbench.judging.verdict import Verdict
from regbench_core.text import counted, seconds

MOST_EPOCHS = 2**14
_NARROWINGS = 3  # so the number found is within an eighth of one that missed


@dataclass(frozen=True)
class Attempt:
    epochs: int
    verdict: Verdict
    gap: float
    seconds: float

    @property
    def rank(self) -> tuple[int, float, int]:
        """The best is the least. Between gaps that differ only by rounding, fewer epochs win."""
        return list(Verdict).index(self.verdict), float(f"{self.gap:.4g}"), self.epochs


@dataclass(frozen=True)
class Search:
    epochs: int
    seconds: float
    shortfall: str | None  # where no attempt matched


def search(attempt: Callable[[int], Attempt], least: int, limit_s: float) -> Search:
    """After the first, no attempt is begun that is expected to end past `limit_s`."""
    made = [attempt(least)]

    def spent() -> float:
        return sum(each.seconds for each in made)

    while (last := made[-1]).verdict is not Verdict.MATCH:
        is_out_of_time = spent() + 2 * last.seconds > limit_s
        if last.verdict is Verdict.DIVERGED or last.epochs >= MOST_EPOCHS or is_out_of_time:
            best = min(made, key=lambda each: each.rank)
            return Search(best.epochs, spent(), _shortfall(last, best, limit_s))
        made.append(attempt(2 * last.epochs))
    too_few, enough = max(least, last.epochs // 2), last.epochs
    for _ in range(_NARROWINGS):
        if enough - too_few < 2 or spent() + last.seconds > limit_s:
            break
        made.append(attempt(middle := (too_few + enough) // 2))
        is_match = made[-1].verdict is Verdict.MATCH
        too_few, enough = (too_few, middle) if is_match else (middle, enough)
    return Search(enough, spent(), None)


def _shortfall(last: Attempt, best: Attempt, limit_s: float) -> str:
    ending = ", where it diverged" if last.verdict is Verdict.DIVERGED else ""
    return (
        f"the search found no match up to {counted(last.epochs, 'epoch')}{ending}. Its bounds are "
        f"{MOST_EPOCHS:,} epochs and {seconds(limit_s)}, a tenth of --timeout. The result is the "
        f"best attempt, of {counted(best.epochs, 'epoch')}; --epochs sets another number"
    )
