"""The most rows that a function takes in one step."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from regbench.auditing.catalogue import REDUCTIONS, batchings, neighbours
from regbench.auditing.contact import MANY_ROWS
from regbench.auditing.description import Description, Holdout
from regbench.auditing.evidence import Evidence, misses, reproduces
from regbench.auditing.inquiry import Inquiry
from regbench.auditing.probe import Observation, Probe
from regbench.auditing.search import refitted, search
from regbench.auditing.threshold import last_holding


def find_batch_size(
    inquiry: Inquiry, fewest: int, most: int, rivals: Sequence[Description] = ()
) -> None:
    """`fewest` rows are known to take one step. If `most` do, the batch is taken to be all rows."""
    feed = inquiry.best.form.feed
    if feed.batch:  # so small that the fewest rows showed it
        inquiry.known = replace(inquiry.known, one_step_rows=feed.one_step_rows)
        return
    too_few = [replace(each, start=each.weights) for each in inquiry.contact.too_few]
    may_drop = fewest > 2 + inquiry.known.may_scale and not inquiry.known.is_sized
    if may_drop and _drops_short_batches(inquiry):
        inquiry.add(*too_few)
        return
    test = _OneStep(inquiry, rivals)
    rows = last_holding(test.holds, fewest, most, _likely(inquiry, most))
    inquiry.known = replace(
        inquiry.known, one_step_rows=None if rows == most else rows, is_full_batch=rows == most
    )
    # Rows that are alike cannot show a tail that was measured to be unused.
    held = (each for each in test.accounts if inquiry.known.tail and each.form.feed.holdout)
    account = next(held, test.accounts[0])
    form = account.form
    feed = next(batchings(form.feed, inquiry.known))
    inquiry.best = replace(account, form=replace(form, feed=feed))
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
        best, tail = self.inquiry.best, self.inquiry.known.tail
        tails = [Holdout(tail, rounds_up=up) for up in (False, True) if tail]
        # On a handful of rows, a random split may happen to leave out the first ones.
        own = best.form.feed.holdout
        scattered = [replace(own, where="random")] if own and own.where == "first" else []
        forms = dict.fromkeys(
            best.form.fed(reduction=reduction, holdout=holdout)
            for reduction in (best.form.feed.reduction, *REDUCTIONS)
            if reduction.replicas == 1 or best.form.feed.pairing != "misaligned"
            for holdout in (own, *tails, *scattered)
        )
        found = (refitted(best, form, self.inquiry.evidence) for form in forms)
        return [each for each in found if each] or [best]

    def holds(self, rows: int) -> bool:
        inquiry, several = self.inquiry, self._in_several_steps(rows)
        seen = inquiry.observe(self._probe(rows, several))
        evidence, alone = inquiry.evidence.added(seen), inquiry.evidence.of(seen)
        one, more = (
            min(misses(each, alone)[0].of_movement for each in some)
            for some in (self.accounts, several)
        )
        if rows > MANY_ROWS and one < more / 3:  # such sums round too much to ask for more
            return True
        left = [found for each in self.accounts if (found := refitted(each, each.form, evidence))]
        if not left and one < more / 3:  # it may be the step that is wrong, and not their number
            left = self._mended(evidence)
        # Where the gradient hardly changes, several steps on a mean pass for one on a sum.
        plainest = min((each.form.complexity for each in left), default=math.inf)
        is_several = any(
            e.form.complexity < plainest and not e.form.feed.shuffled and reproduces(e, alone)
            for e in several
        )
        if is_several or not left:
            self.longer.append(seen)
            return False
        self.accounts, inquiry.evidence = left, evidence
        return True

    def _in_several_steps(self, rows: int) -> list[Description]:
        """The first of each reduction that matters, with two batches and with a row to each."""
        kinds = {each.form.feed.reduction.kind: each for each in reversed(self.accounts)}
        plain = [kinds[kind] for kind in ("mean", "sum") if kind in kinds] or self.accounts[:1]
        used = plain[0].form.feed.used(rows)
        sizes = {max(size, 1) for size in (used - 1, *(math.ceil(used / n) for n in (2, 3, 4, 8)))}
        sizes |= {1} if used <= 64 else set()
        return [
            replace(each, form=each.form.fed(batch=size))
            for each in plain
            for size in sorted(sizes, reverse=True)
        ]

    def _probe(self, rows: int, several: list[Description]) -> Probe:
        """It must tell one step from several, whichever of them is true."""
        inquiry, first = self.inquiry, self.accounts[0]
        shape = replace(inquiry.contact.smallest, layout=inquiry.even_layout, rows=rows)
        probes = [inquiry.built(replace(shape, error=1.5)), *inquiry.draws([shape], 12)]
        two_steps = [each for each in several if each.form.feed.batch == several[0].form.feed.batch]
        # Steps that overshoot and come back can end just where the first did, so all are rivals.
        scores = inquiry.telling(probes, first, [*several, *self.accounts[1:]])
        for truth in dict.fromkeys((*two_steps, several[-1])):
            scores = scores + inquiry.telling(probes, truth, self.accounts)
        return probes[int(scores.argmax())]

    def _mended(self, evidence: Evidence) -> list[Description]:
        inquiry, first = self.inquiry, self.accounts[0]
        found = search(first, neighbours(first.form, inquiry.known), evidence, inquiry.known)
        feed = found.form.feed  # a freer one could pass for any number of steps
        is_freer = feed.freedom > first.form.feed.freedom or feed.pairing == "misaligned"
        if feed.batch or is_freer or not reproduces(found, evidence):
            return []
        inquiry.best, inquiry.evidence = found, evidence
        return self._accounts()
