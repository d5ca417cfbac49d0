"""The simplest description that reproduces the evidence, and the others that do so too."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial

from regbench.auditing.catalogue import Known, first_forms, neighbours
from regbench.auditing.description import Description, Form, Reduction
from regbench.auditing.evidence import Evidence, reproduces, short_part
from regbench.auditing.fitting import Fitted, Fitter
from regbench.auditing.passes import passes

# What one more value must gain before the search follows it. Rounds without progress ask for
# more, which leads back to simpler forms and so out of a wrong branch.
_COSTS_OF_A_PART = (10, 40, 10, 100, 10, 40, 100, 20)
_FITTED_IN_A_ROUND = 10
ROUNDS_TO_FIND, _ROUNDS_TO_MEND = 16, 5
_AS_SIMPLE = 0.35  # a form that is this much less simple is still a rival


def refitted(
    near: Description, form: Form, evidence: Evidence, held: Collection[str] = ()
) -> Description | None:
    """The form with values that reproduce the evidence, if some are found. `held` values stay."""
    if form == near.form and reproduces(near, evidence):
        return near
    short = short_part(evidence, replace(near, form=form))
    found = near if form == near.form else Fitter(form, short).guess(near, held)
    found = Fitter(form, short).fit(found, held).description
    if not reproduces(found, short):
        return None
    if short is evidence or reproduces(found, evidence):
        return found
    found = Fitter(form, evidence).fit(found, held).description
    return found if reproduces(found, evidence) else None


def search(
    near: Description,
    forms: Iterable[Form],
    evidence: Evidence,
    known: Known,
    rounds: int = _ROUNDS_TO_MEND,
) -> Description:
    """Best first, one change at a time. Where nothing reproduces, the nearest that was found."""
    tried: dict[Form, Fitted] = {}
    followed: set[Form] = set()
    first, idle, lowest = near, 0, float("inf")
    fitted_count = _FITTED_IN_A_ROUND
    for _ in range(rounds):
        for fitted, is_right in _fits(near, list(forms), evidence, fitted_count):
            if is_right:
                return simplest(fitted.description, evidence, known)
            form = fitted.description.form
            if form in tried and fitted.cost < 0.9 * tried[form].cost:
                followed.discard(form)  # with better values, it leads somewhere else
            tried[form] = min(fitted, tried.get(form, fitted), key=_cost)
        best = min(tried.values(), key=_score)
        idle, lowest = 0 if _score(best) < 0.97 * lowest else idle + 1, _score(best)
        waiting = [fitted for form, fitted in tried.items() if form not in followed]
        if idle >= len(_COSTS_OF_A_PART) or not waiting:
            break
        # A rough fit can rank the right change low. So at the first standstill more are fitted.
        fitted_count = _FITTED_IN_A_ROUND * (5 if idle == 1 and not known.is_sized else 1)
        if idle == 1 and not known.is_sized:
            near, forms = best.description, neighbours(best.description.form, known)
            continue
        if idle in (2, 4) and rounds == ROUNDS_TO_FIND:
            # Choose the loss and the optimizer anew: beside the parts found, or stale gradients.
            near = replace(first, values={"learning_rate": 1e-3})
            base = replace(best.description.form, feed=first.form.feed)
            forms = first_forms(base if idle == 2 else replace(first.form, stale="raw"), known)
            continue
        near = min(waiting, key=partial(_score, idle=idle)).description
        followed.add(near.form)
        forms = neighbours(near.form, known)
    # Small gains from added parts would only dress a wrong description up.
    plainest = min(tried.values(), key=lambda f: f.cost * (1 + f.description.form.complexity / 15))
    return plainest.description


def search_by_length(near: Description, evidence: Evidence, known: Known) -> Description | None:
    """Explain the first step, then two, and so on. Few parts matter to few steps, so this takes
    another way than `search`, and often arrives where that was misled.
    """
    forms = list(first_forms(near.form, known))
    forms += [form.fed(shuffled=True) for form in forms if form.feed.batch]
    for steps in (1, 2, 3, 5, 12):
        part = short_part(evidence, near, steps)
        if steps == 1 or not reproduces(near, part):
            near = search(near, forms, part, known)
        if not reproduces(near, part):
            return None
        forms = [near.form, *neighbours(near.form, known)]
    return near if reproduces(near, evidence) else None


def _fits(
    near: Description, forms: list[Form], evidence: Evidence, count: int
) -> Iterator[tuple[Fitted, bool]]:
    """The most promising first. Only what passes the short probes is fitted to the long."""
    short = short_part(evidence, near)
    # A sample of orders can bear a description out, but is too loose to find one.
    first = evidence.observations[0].probe
    forms = [form for form in forms if passes(first, form.feed).is_complete]
    rough = [_roughly(near, form, short) for form in forms]
    if short is not evidence and reproduces(near, short):  # the long ones must choose
        limit = min(each.misfit for each in rough) + short.weights.size
        fitters = [Fitter(e.description.form, evidence) for e in rough if e.misfit < limit]
        rough, short = [each.fit(each.guess(near), rounds=0) for each in fitters], evidence
    rough.sort(key=lambda each: _score(each) - (each.cost - each.misfit) * 0.8)
    for each in rough[:count]:
        form = each.description.form
        fitted = Fitter(form, short).thorough_fit(each.description)
        if short is not evidence:
            rounds = 12 * reproduces(fitted.description, short)
            fitted = Fitter(form, evidence).fit(fitted.description, rounds=rounds)
        yield fitted, reproduces(fitted.description, evidence)
    if short is evidence:  # these are fitted no further, but the search may come back to them
        yield from ((each, False) for each in rough[count:])


def _roughly(near: Description, form: Form, short: Evidence) -> Fitted:
    """The first few steps are smooth in the values, so they lead the way to the rest."""
    fitter = Fitter(form, short)
    guess = fitter.guess(near)
    led = Fitter(form, short_part(short, guess, steps=3)).fit(guess, rounds=2).description
    return fitter.fit(
        min((fitter.fit(each, rounds=0) for each in (guess, led)), key=_cost).description, rounds=1
    )


def simplest(found: Description, evidence: Evidence, known: Known) -> Description:
    simpler = [
        form
        for form in neighbours(found.form, known)
        if form.complexity < found.form.complexity - 1e-9
    ]
    for form in sorted(simpler, key=lambda form: form.complexity):
        if other := _if_near(found, form, evidence):
            return simplest(other, evidence, known)
    return found


def rival_forms(found: Description, evidence: Evidence, known: Known) -> list[Description]:
    """Other forms, about as simple, that the evidence does not rule out."""
    limit = found.form.complexity + _AS_SIMPLE
    forms = [
        form
        for form in neighbours(found.form, known)
        if form.complexity <= limit
        and form.feed.freedom <= found.form.feed.freedom
        and form.feed.reduction in (Reduction("mean"), Reduction("sum"), found.form.feed.reduction)
    ]
    return [other for form in forms if (other := _if_near(found, form, evidence))]


def _if_near(found: Description, form: Form, evidence: Evidence) -> Description | None:
    """A few rounds show that most forms are far off, and save the rest of their fit."""
    short = short_part(evidence, found)
    rough = _roughly(found, form, short)
    if rough.misfit > 3 * short.weights.size:
        return None
    return refitted(rough.description, form, evidence)


def _cost(fitted: Fitted) -> float:
    return fitted.cost


def _score(fitted: Fitted, idle: int = 0) -> float:
    return fitted.cost + _COSTS_OF_A_PART[idle] * fitted.description.form.complexity
