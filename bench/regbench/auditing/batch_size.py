"""The most rows that a function takes in one step."""

from dataclasses import replace
from itertools import product

from regbench.auditing.catalogue import REDUCTIONS, batchings, neighbours
from regbench.auditing.description import Description, Holdout
from regbench.auditing.evidence import misses
from regbench.auditing.inquiry import Inquiry
from regbench.auditing.probe import Observation
from regbench.auditing.search import refitted, reproduces, search
from regbench.auditing.threshold import last_holding


def find_batch_size(inquiry: Inquiry, fewest: int, most: int) -> None:
    """`fewest` rows are known to take one step. If `most` do, the batch is taken to be all rows."""
    feed = inquiry.best.form.feed
    if feed.batch:  # so small that the fewest rows showed it
        rows = max(n for n in range(1, 4 * fewest) if feed.used(n) <= feed.batch)
        inquiry.known = replace(inquiry.known, one_step_rows=rows)
        return
    test = _OneStep(inquiry)
    rows = last_holding(test.holds, fewest, most, _likely(inquiry, fewest, most))
    inquiry.best, is_full = test.accounts[0], rows == most
    inquiry.known = replace(
        inquiry.known, one_step_rows=None if is_full else rows, is_full_batch=is_full
    )
    form = inquiry.best.form
    inquiry.best = replace(
        inquiry.best, form=replace(form, feed=next(batchings(form.feed, inquiry.known)))
    )
    too_few = (replace(each, start=each.weights) for each in inquiry.contact.too_few)
    inquiry.add(*test.longer, *(too_few if fewest == inquiry.contact.smallest.rows else ()))


def _likely(inquiry: Inquiry, fewest: int, most: int) -> list[int]:
    if most > 16 * fewest > 10_000:
        return [most] * 3
    if fewest > 4:  # short batches are dropped, so a second step may need twice the rows
        return [fewest, 2 * fewest - 1, 2 * fewest - 2]
    kept = Holdout(inquiry.known.tail or 0).used
    return [most, *(n for n in range(1, 200) if kept(n) < kept(n + 1) and kept(n) in (16, 32, 64))]


class _OneStep:
    """More rows also show what their losses are divided by, so every answer to that is kept."""

    def __init__(self, inquiry: Inquiry) -> None:
        self.inquiry, self.longer = inquiry, list[Observation]()
        self.accounts = self._accounts()

    def _accounts(self) -> list[Description]:
        inquiry = self.inquiry
        best, tail = inquiry.best, inquiry.known.tail
        holdouts = [
            best.form.feed.holdout,
            *(Holdout(tail, rounds_up=up) for up in (False, True) if tail),
        ]
        forms = dict.fromkeys(
            best.form.fed(reduction=reduction, holdout=holdout)
            for reduction, holdout in product((best.form.feed.reduction, *REDUCTIONS), holdouts)
        )
        return [found for form in forms if (found := refitted(best, form, inquiry.evidence))] or [
            best
        ]

    def holds(self, rows: int) -> bool:
        inquiry, first = self.inquiry, self.accounts[0]
        inquiry.best = first
        used = first.form.feed.used(rows)
        rivals: list[Description] = [
            replace(first, form=first.form.fed(batch=max(size, 1)))
            for size in (used - 1, used // 2)
        ]
        layout = "mirrored" if inquiry.known.may_scale else "alike"
        shape = replace(inquiry.contact.smallest, layout=layout, rows=rows)  # type: ignore[arg-type]
        probes = [inquiry.built(replace(shape, error=1.5)), *inquiry.draws([shape], 8)]
        seen = inquiry.observe(inquiry.most_telling(probes, [*rivals, *self.accounts[1:2]])[0])
        evidence = inquiry.evidence.added(seen)
        left = [found for each in self.accounts if (found := refitted(each, each.form, evidence))]
        if not left and self._is_nearly_one_step(seen, rivals):
            found = search(first, neighbours(first.form, inquiry.known), evidence, inquiry.known)
            if not found.form.feed.batch and reproduces(found, evidence):
                inquiry.best, inquiry.evidence = found, evidence
                left = self._accounts()
        if left:
            self.accounts, inquiry.evidence = left, evidence
        else:
            self.longer.append(seen)
        return bool(left)

    def _is_nearly_one_step(self, seen: Observation, two_steps: list[Description]) -> bool:
        """Then it may be the description of the step that is wrong, and not their number."""
        alone = self.inquiry.evidence.of(seen)
        one, two = (
            min(misses(each, alone).of_movement[0] for each in some)
            for some in (self.accounts, two_steps)
        )
        return bool(one < two / 3)
