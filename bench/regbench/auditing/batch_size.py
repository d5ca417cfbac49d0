"""The most rows that a function takes in one step."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from regbench.auditing.catalogue import REDUCTIONS, batchings, neighbours
from regbench.auditing.contact import MANY_ROWS
from regbench.auditing.description import Description, Holdout
from regbench.auditing.evidence import misses, reproduces
from regbench.auditing.inquiry import Inquiry
from regbench.auditing.probe import Observation
from regbench.auditing.search import refitted, search
from regbench.auditing.threshold import last_holding


def find_batch_size(
    inquiry: Inquiry, fewest: int, most: int, rivals: Sequence[Description] = ()
) -> None:
    """`fewest` rows are known to take one step. If `most` do, the batch is taken to be all rows."""
    feed = inquiry.best.form.feed
    if feed.batch:  # so small that the fewest rows showed it
        rows = max(n for n in range(1, 4 * fewest) if feed.used(n) <= feed.batch)
        inquiry.known = replace(inquiry.known, one_step_rows=rows)
        return
    too_few = [replace(each, start=each.weights) for each in inquiry.contact.too_few]
    if not (inquiry.known.has_few_rows or inquiry.known.is_sized) and _drops_short_batches(inquiry):
        inquiry.add(*too_few)
        return
    test = _OneStep(inquiry, rivals)
    rows = last_holding(test.holds, fewest, most, _likely(inquiry, most))
    inquiry.known = replace(
        inquiry.known, one_step_rows=None if rows == most else rows, is_full_batch=rows == most
    )
    form = test.accounts[0].form
    feed = next(batchings(form.feed, inquiry.known))
    inquiry.best = replace(test.accounts[0], form=replace(form, feed=feed))
    inquiry.add(*test.longer)


def _drops_short_batches(inquiry: Inquiry) -> bool:
    """Then the fewest rows that train are the batch. One row short of three takes two steps."""
    fewest, best = inquiry.contact.smallest, inquiry.best
    probe = inquiry.built(
        replace(fewest, layout=inquiry.even_layout, rows=3 * fewest.rows - 1, error=1.5)
    )
    evidence = inquiry.evidence.added(inquiry.observe(probe))
    used = best.form.feed.used(fewest.rows)
    for shuffled, (batch, last) in product(
        (False, True), ((used, "dropped"), (used - 1, "always-dropped"))
    ):
        if found := refitted(
            best, best.form.fed(batch=batch, last=last, shuffled=shuffled), evidence
        ):
            inquiry.best, inquiry.evidence = found, evidence
            inquiry.known = replace(inquiry.known, one_step_rows=fewest.rows)
            return True
    return False


def _likely(inquiry: Inquiry, most: int) -> list[int]:
    if inquiry.known.is_full_batch:
        return [most]
    kept = Holdout(inquiry.known.tail or 0).used
    return [most, *(n for n in range(1, 200) if kept(n) < kept(n + 1) and kept(n) in (16, 32, 64))]


class _OneStep:
    """More rows also show what their losses are divided by, so every answer to that is kept."""

    def __init__(self, inquiry: Inquiry, rivals: Sequence[Description]) -> None:
        self.inquiry, self.longer = inquiry, list[Observation]()
        feed = inquiry.best.form.feed
        # On three rows one scaler can pass for another, at another rate.
        scaled = [each for each in rivals if each.form.feed.scaler != feed.scaler]
        self.accounts = [*self._accounts(), *scaled]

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
        used = first.form.feed.used(rows)
        # Under a sum, several steps add up to nearly one, so that needs the more telling probe.
        inquiry.best = next(
            (a for a in self.accounts if a.form.feed.reduction.kind == "sum"), first
        )
        rivals = [
            replace(each, form=each.form.fed(batch=max(size, 1)))
            for each in dict.fromkeys((inquiry.best, first))
            for size in (used - 1, used // 2)
        ]
        shape = replace(inquiry.contact.smallest, layout=inquiry.even_layout, rows=rows)
        probes = [inquiry.built(replace(shape, error=1.5)), *inquiry.draws([shape], 12)]
        others = [each for each in self.accounts[:2] if each is not inquiry.best]
        seen = inquiry.observe(inquiry.most_telling(probes, [*rivals, *others])[0])
        evidence = inquiry.evidence.added(seen)
        left = [found for each in self.accounts if (found := refitted(each, each.form, evidence))]
        if not left and self._is_nearly_one_step(seen, rivals):
            found = search(first, neighbours(first.form, inquiry.known), evidence, inquiry.known)
            feed = found.form.feed  # a freer one could pass for any number of steps
            if not (
                feed.batch or feed.freedom > first.form.feed.freedom or feed.pairing == "misaligned"
            ) and reproduces(found, evidence):
                inquiry.best, inquiry.evidence = found, evidence
                left = self._accounts()
        if left:
            self.accounts = left
            if rows <= MANY_ROWS:  # more would only slow every later replay
                inquiry.evidence = evidence
        else:
            self.longer.append(seen)
        return bool(left)

    def _is_nearly_one_step(self, seen: Observation, two_steps: list[Description]) -> bool:
        """Then it may be the description of the step that is wrong, and not their number."""
        alone = self.inquiry.evidence.of(seen)
        one, two = (
            min(misses(each, alone)[0].of_movement for each in some)
            for some in (self.accounts, two_steps)
        )
        return bool(one < two / 3)
