"""The exact answer of each objective, against the usual solver for it at a tight tolerance."""

import tracemalloc
from functools import cache

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, QuantileRegressor, Ridge

from regbench import Objective, solve

ROWS = 100_000


@cache
def data(rows):
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, 32))
    X[:, 1:] += 0.5 * X[:, :-1]
    y = 3 + X @ random.standard_normal(32) + random.standard_t(3, rows)
    return X, y, random.exponential(size=rows)


def scipy_huber(X, y, _):
    def loss_and_gradient(line):
        errors = X @ line[1:] + line[0] - y
        slopes = np.clip(errors, -1, 1)
        return slopes @ (errors - slopes / 2) / len(y), np.append(slopes.sum(), slopes @ X) / len(y)

    options = {"ftol": 1e-15, "gtol": 1e-10}
    line = minimize(loss_and_gradient, np.zeros(33), jac=True, method="L-BFGS-B", options=options).x
    return line[1:], line[0]


def quantile_regressor(quantile):
    # Its interior-point solver is the quicker of the two on many rows.
    estimator = QuantileRegressor(quantile=quantile, alpha=0, solver="highs-ipm")
    return lambda X, y, _: estimator.fit(X, y)


CASES = {
    "weights": (Objective(), lambda X, y, weights: LinearRegression().fit(X, y, weights)),
    "L2": (Objective(l2=0.1), lambda X, y, _: Ridge(0.1 * len(X)).fit(X, y)),
    "L1": (Objective(l1=0.1), lambda X, y, _: Lasso(0.05, tol=1e-10).fit(X, y)),
    "elastic net": (
        Objective(l1=0.3, l2=0.1),
        lambda X, y, _: ElasticNet(0.25, l1_ratio=0.6, tol=1e-10).fit(X, y),
    ),
    "Huber": (Objective("huber"), scipy_huber),
    "absolute error": (Objective("mae"), quantile_regressor(0.5)),
    "quantile": (Objective("quantile", quantile=0.9), quantile_regressor(0.9)),
}


def options(name, rows):
    return {
        "objective": CASES[name][0],
        "sample_weight": data(rows)[2] if name == "weights" else None,
    }


@pytest.mark.benchmark(group="objectives, theirs")
@pytest.mark.parametrize("name", CASES)
def test_their_solver(measure, judge, name):
    X, y, weights = data(ROWS)
    rounds = 1 if CASES[name][0].loss in ("mae", "quantile") else 9
    model = measure(f"theirs {name}", lambda: CASES[name][1](X, y, weights), rounds=rounds)
    assert judge(model, X, y, **options(name, ROWS))


@pytest.mark.benchmark(group="objectives, ours")
@pytest.mark.parametrize("rows", [ROWS, 10 * ROWS])
@pytest.mark.parametrize("name", CASES)
def test_our_solver(measure, figures, name, rows):
    X, y, _ = data(rows)
    tracemalloc.start()
    solve(X, y, **options(name, rows))
    figures[f"bytes {name} {rows}"] = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    rounds = 9 if rows == ROWS else 2
    answer = measure(f"{name} {rows}", lambda: solve(X, y, **options(name, rows)), rounds=rounds)
    assert answer.certificate.holds


@pytest.mark.benchmark(group="absolute error, 10,000 × 32")
@pytest.mark.parametrize("who", ["QuantileRegressor", "solve"])
def test_absolute_error_on_fewer_rows(measure, who):
    X, y, _ = data(10_000)
    works = {
        "QuantileRegressor": (lambda: QuantileRegressor(alpha=0).fit(X, y).coef_, 1),
        "solve": (lambda: solve(X, y, objective=Objective("mae")).coef, 9),
    }
    coef = measure(f"few {who}", works[who][0], rounds=works[who][1])
    assert coef == pytest.approx(works["solve"][0](), abs=1e-7)
