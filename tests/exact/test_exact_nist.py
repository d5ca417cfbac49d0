"""`solve` against NIST's certified values."""

import json
from importlib.resources import files

import numpy as np
import pytest

from exact.rational import rational_solve, worst_error
from regbench.exact.rows import SMALL_VALUES, ArrayRows
from regbench.exact.solution import solve
from regbench.exact.solver import solve_rows
from regbench_core.objective import Objective
from regbench_datasets import load

CERTIFIED = json.loads((files("regbench_datasets") / "data/nist/certified.json").read_text())
pytestmark = pytest.mark.parametrize("name", CERTIFIED)


def assert_certified(name, key, intercept, slopes):
    found = [*intercept, *slopes] if CERTIFIED[name]["intercept"] else slopes
    # Filip's powers of x lose the rest of its digits when they are rounded to float64.
    error = 1e-7 if name == "filip" else 1e-13
    np.testing.assert_allclose(found, np.array(CERTIFIED[name][key], float), rtol=error)


@pytest.mark.parametrize("large", [False, True])
def test_coefficients(name, large):
    data = load(f"nist-{name}")
    copies = SMALL_VALUES // data.X.size + 1 if large else 1
    X, y = np.repeat(data.X, copies, axis=0), np.repeat(data.y, copies, axis=0)
    solution = solve(X, y, data.fit_intercept)
    assert solution.rank == len(CERTIFIED[name]["estimates"])
    assert_certified(name, "estimates", solution.intercept, solution.coef[0])


def test_nothing_is_lost_beyond_the_rounding_of_the_data(name):
    data = load(f"nist-{name}")
    problem = data.X, data.y[:, 0], data.fit_intercept
    assert worst_error(solve(*problem), rational_solve(*problem)) < 1e-15


def test_standard_errors_and_sigma(name):
    data = load(f"nist-{name}")
    exact = solve_rows(ArrayRows.of(data.X, data.y), Objective(fit_intercept=data.fit_intercept))
    if name == "wampler2":  # certified as 0, but its decimal y is rounded when it is read
        assert exact.sigma[0] < 1e-16 * data.y.max()
        assert (exact.std_errors < 1e-13 * np.abs(exact.coef)).all()
        return
    assert_certified(name, "std_errors", exact.intercept_std_errors, exact.std_errors[0])
    sigma = float(CERTIFIED[name]["residual_sd"])
    np.testing.assert_allclose(exact.sigma, sigma, rtol=1e-7 if name == "filip" else 1e-13)
