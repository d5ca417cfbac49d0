from types import SimpleNamespace

import pytest

from regbench.harness.workers.stopwatch import MOST_SAMPLES, Stopwatch, extrapolate


def laps(script, *, repeats=None, deadline=1000.0):
    """Each fit is its user seconds, system seconds and page faults. The last goes on for ever."""
    totals, script = [0.0, 0.0, 0], list(script)

    def work():
        fit = script.pop(0) if script[1:] else script[0]
        totals[:] = [total + more for total, more in zip(totals, fit, strict=True)]

    def usage(_):
        user, system, faults = totals
        return SimpleNamespace(ru_utime=user, ru_stime=system, ru_minflt=faults, ru_majflt=0)

    watch = Stopwatch(deadline, clock=lambda: totals[0] + totals[1], usage=usage)
    return [lap for _, lap in watch.repeat(work, script[0][0], repeats, budget=1.0)]


def samples(each, **options):
    return [lap.seconds for lap in laps([(each, 0, 0)], **options)]


@pytest.mark.parametrize(
    ("script", "seconds"),
    [
        ([(0.5, 4, 10**5), (2, 0, 3)], [4.5, 2, 2]),  # warming up: outvoted
        ([(0.5, 4, 10**5)], [4.5, 4.5]),  # it always pages: confirmed
        ([(0.5, 4, 0)], [4.5]),  # threads that wait in the kernel are not paging
        ([(1, 2**n, 10**5) for n in range(2, 9)], [5, 9, 17, 33, 65]),  # never settles
    ],
)
def test_a_slow_fit_that_pages_is_never_the_only_sample(script, seconds):
    assert [lap.seconds for lap in laps(script)] == seconds


@pytest.mark.parametrize(
    ("each", "count"), [(1 / 1024, MOST_SAMPLES), (0.125, 8), (0.75, 3), (2.0, 2), (50.0, 1)]
)
def test_quick_fits_get_many_samples_and_slow_ones_few(each, count):
    assert samples(each) == [each] * count


def test_repeats_override_the_budget_but_not_the_deadline():
    assert len(samples(50.0, repeats=4)) == 4
    assert len(samples(50.0, repeats=4, deadline=130)) == 2


@pytest.mark.parametrize("fixed", [0.0, 0.5])
def test_an_estimate_counts_the_fixed_cost_once(fixed):
    asked = []

    def fit_seconds(steps):
        asked.append(steps)
        return fixed + 0.001 * steps

    assert extrapolate(fit_seconds, 10**6, enough_s=0.2) == pytest.approx(fixed + 1000)
    assert sum(asked) < 2000
