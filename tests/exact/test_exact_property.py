"""`solve` against rational arithmetic, on problems made to be hard."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from exact.rational import rational_solve, worst_error
from regbench.exact.rows import SMALL_VALUES
from regbench.exact.solution import solve


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    features = draw(st.integers(1, 6))
    rows = features + draw(st.integers(1, 30))
    turn = np.linalg.qr(rng.standard_normal((features, features)))[0]
    flatten = np.logspace(0, -draw(st.sampled_from([0, 1, 2, 2.7, 4, 6, 8, 8.7])), features)
    X = rng.standard_normal((rows, features)) * flatten @ turn
    for column in X.T:
        kind = draw(st.sampled_from(["plain", "plain", "offset", "scaled", "whole", "flag"]))
        if kind == "offset":
            column += 10.0 ** draw(st.integers(0, 14))
        elif kind == "scaled":
            column *= 10.0 ** draw(st.integers(-30, 30))
        elif kind == "whole":
            column[:] = np.rint(100 * column)
        elif kind == "flag":
            column[:] = column > 0
    assume(np.ptp(X, axis=0).all())
    effects = rng.standard_normal(features) * 10.0 ** rng.integers(-6, 1, features)
    noise = draw(st.sampled_from([1e-9, 1e-3, 1, 1e6])) * rng.standard_normal(rows)
    y = (X - X[0]) / X.std(0) @ effects + noise + draw(st.sampled_from([0, 1, 1e9]))
    return X, y * 10.0 ** draw(st.integers(-12, 12)), draw(st.booleans()), rng


def condition(X, fit_intercept, counts):
    if fit_intercept:
        X = X - X[0]
        X = X - np.average(X, axis=0, weights=counts)
    X = X * np.sqrt(counts)[:, None]
    return np.linalg.cond(X / np.linalg.norm(X, axis=0))


def check(problem, large):
    """Repeating rows makes a problem large for `solve`, and no harder for the reference."""
    X, y, fit_intercept, rng = problem
    counts = np.ones(len(X), int)
    if large:
        counts += rng.multinomial(SMALL_VALUES // (X.shape[1] + 1), rng.dirichlet(counts))
    assume(condition(X, fit_intercept, counts) < 1e9)
    order = np.repeat(np.arange(len(X)), counts)
    if rng.random() < 0.5:
        rng.shuffle(order)
    solution = solve(X[order], y[order], fit_intercept)
    assert not solution.dependent
    assert worst_error(solution, rational_solve(X, y, fit_intercept, counts)) < 1e-12


@pytest.mark.parametrize(
    ("large", "examples"),
    [
        (False, 200),
        (True, 50),
        pytest.param(False, 10_000, marks=pytest.mark.slow),
        pytest.param(True, 2_000, marks=pytest.mark.slow),
    ],
)
def test_twelve_digits_wherever_the_condition_is_under_1e9(large, examples):
    seeded = settings(max_examples=examples, derandomize=True, deadline=None, database=None)
    seeded(given(problems())(lambda problem: check(problem, large)))()
