"""A run's cells: causes that fit the recipe, and remedies that are options of `regbench run`."""

import shlex
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from regbench.exact.rows import ArrayRows
from regbench.exact.solver import solve_rows
from regbench.judging.line import Line
from regbench.models.assess import Context, assess
from regbench.tuning.tuner import tuned
from regbench_backends.on_numpy.numpy_backend import NumpyTrainer
from regbench_backends.recipe import Recipe
from regbench_backends.training.staging import stage
from regbench_core.placement import Placement
from wrong_models import base, lstsq, uncentred


def assessed(model, X, y, **context):
    rows = ArrayRows.of(X, y)
    return assess(model, rows, solve_rows(rows), Context(dtype="float32", **context))


def run(X, y, recipe):
    problem, scaling = stage(X, y[:, None], recipe, Placement())
    fit = NumpyTrainer(problem, recipe).train()
    line = Line(*scaling.restore(fit.weights, fit.bias))
    return assessed(line, X, y, recipe=recipe, backend="numpy")


def far_target():
    X, y = base()
    return X, 1e6 + y / y.std()


@pytest.mark.parametrize(
    ("data", "fields", "code"),
    [
        (uncentred, {"learning_rate": 0.01, "scaling": "none"}, "diverged"),
        (uncentred, {"learning_rate": 1e-5, "scaling": "none", "init": "glorot"}, "not-converged"),
        (uncentred, {"learning_rate": 0.001, "epochs": 20, "optimizer": "adam"}, "not-converged"),
        (base, {"learning_rate": 0.01, "epochs": 30, "batch_size": "full"}, "not-converged"),
        (
            base,
            {"learning_rate": 0.3, "epochs": 9, "batch_size": 256, "momentum": 0.9},
            "not-converged",
        ),
        (base, {"learning_rate": 0.1, "shuffle": "epoch"}, "noise"),
        (base, {"learning_rate": 0.05, "schedule": "linear", "batch_size": 125}, "noise"),
        (
            far_target,
            {"learning_rate": 0.1, "scaling": "features", "batch_size": "full"},
            "precision",
        ),
    ],
)
def test_a_cells_remedy_is_options_that_give_a_match(data, fields, code):
    X, y = data()
    recipe = Recipe(**fields).with_defaults()
    (finding,) = run(X, y, recipe).findings
    assert finding.code == code
    words = shlex.split(finding.remedy)
    changes = {
        option.removeprefix("--").replace("-", "_"): None if value == "auto" else value
        for option, value in zip(words[::2], words[1::2], strict=True)
    }
    after = run(X, y, tuned(X, y[:, None], replace(recipe, **changes)).recipe)
    assert (after.judgement.verdict, after.findings) == ("match", ())


def test_a_cell_never_gets_a_cause_that_its_recipe_rules_out():
    X, y = uncentred()
    ridge = Ridge(alpha=200).fit(X, y)
    recipe = Recipe(learning_rate=0.1, batch_size="full").with_defaults()
    faulty = {
        "regularized": (ridge.coef_, ridge.intercept_),
        "no-intercept": (np.linalg.lstsq(X, y)[0], 0),
        "scaling-mismatch": lstsq((X - X.mean(0)) / X.std(0), y),
        "held-out-tail": lstsq(X[:210], y[:210]),
    }
    for code, pair in faulty.items():
        assert assessed(pair, X, y).findings[0].code == code
        for context in ({"recipe": recipe, "backend": "tape"}, {"backend": "sklearn"}):
            assert assessed(pair, X, y, **context).findings[0].code == "unexplained"
    assert assessed(ridge, X, y, backend="my.models:Ridge").findings[0].code == "regularized"


def test_a_matching_line_needs_no_pass_over_the_rows():
    X, y = uncentred()
    exact = solve_rows(ArrayRows.of(X, y))
    assert assess(lstsq(X, y), None, exact, Context()).judgement.verdict == "match"


def test_findings_do_not_depend_on_how_the_rows_are_chunked():
    X, y = uncentred()
    rows = ArrayRows.of(X, y)

    class Chunked(ArrayRows):
        def __iter__(self):
            return ((self.X[at : at + 7], self.y[at : at + 7]) for at in range(0, len(X), 7))

    coef, intercept = lstsq(X[:210], y[:210])
    chunked = Chunked(rows.X, rows.y, rows.features, rows.targets)
    found = assess(lambda X: X @ coef + intercept, chunked, solve_rows(rows), Context())
    assert "first 210 of the 300 rows" in found.findings[0].message
