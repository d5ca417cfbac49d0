import json
from functools import cache

import numpy as np
import pytest
from loops import loop

import regbench
from regbench import Recipe
from regbench.auditing.audit import concluded
from regbench.auditing.faults import CODES


@cache
def audited(**switches):
    return regbench.audit(loop(**switches))


def beside(new, old):
    return concluded(new, old, frozenset())


def test_a_sound_loop_is_described_in_fields_and_in_words():
    found = audited(momentum=0.8, l2=0.02, batch=20)
    assert found
    assert (found.loss, found.reduction, found.optimizer) == ("mse", "mean", "sgd")
    assert (found.learning_rate, found.momentum, found.l2) == (0.05, 0.8, 0.02)
    assert (found.batch_size, found.shuffles, found.precision) == (20, True, "float64")
    assert "SGD with learning rate 0.05 and momentum 0.8" in str(found)
    assert json.loads(json.dumps(found.as_dict()))["passed"] is True


@pytest.mark.parametrize("code", CODES)
def test_a_fault_is_named_alone_with_evidence_and_a_remedy(code):
    found = audited(fault=code)
    assert (found.explained, bool(found)) == (True, False)
    [finding] = found.findings
    assert finding.code == code
    assert "a replay with this fault gives" in finding.message
    assert finding.remedy.startswith("#")
    assert (found.learning_rate, found.batch_size) == (0.05, 32)


@pytest.mark.slow
def test_the_remedy_points_at_the_line():
    def train(X, y, epochs):
        weights = np.zeros(X.shape[1])
        for _ in range(epochs):
            for at in range(len(X) // 16):
                rows, targets = X[16 * at : 16 * at + 16], y[16 * at : 16 * at + 16]
                weights -= 0.1 * (rows @ weights - targets) @ rows / 16
        return weights, None

    found = regbench.audit(train)
    [finding] = found.findings
    line = train.__code__.co_firstlineno + 3
    assert f"line {line}:\n#     for at in range(len(X) // 16):" in finding.remedy
    assert found.fit_intercept is False  # and that is no frozen weight


def test_a_loop_that_never_applies_its_gradients():
    found = regbench.audit(loop(rate=0.0))
    assert [finding.code for finding in found.findings] == ["frozen-weight"]
    assert found.loss is None


@pytest.mark.slow
def test_a_split_that_is_meant_can_be_allowed():
    train = loop(fault="held-out-tail")
    assert regbench.assert_trains(train, allow="held-out-tail").validation_fraction == 0.2
    recipe = Recipe(learning_rate=0.05, validation_fraction=0.2)
    assert beside(audited(fault="held-out-tail"), recipe)
    with pytest.raises(regbench.UsageError, match="did you mean 'held-out-tail'"):
        regbench.audit(train, allow="held-out")


@pytest.mark.slow
def test_other_initial_weights_and_another_shuffle_are_no_difference():
    assert "trains like train" in str(regbench.assert_trains(loop(seed=1), like=loop(seed=2)))


def test_a_halved_loss_halves_the_steps():
    with pytest.raises(AssertionError, match="The new code's steps are half the old one's"):
        regbench.assert_trains(loop(factor=0.5), like=loop())


@pytest.mark.parametrize(
    ("changes", "fields"),
    [
        ({}, []),
        ({"learning_rate": 0.1, "loss": "half-mse"}, []),
        ({"learning_rate": None}, []),
        ({"learning_rate": 0.052}, ["learning_rate"]),
        ({"momentum": 0.1}, ["momentum"]),
        ({"optimizer": "adam"}, ["optimizer"]),
        ({"loss": "huber"}, ["loss"]),
        ({"schedule": "linear"}, ["schedule"]),
        ({"l2": 0.001}, ["l2"]),
        ({"batch_size": 33}, ["batch_size"]),
        ({"scaling": "features"}, ["scaling"]),
        ({"validation_fraction": 0.1}, ["validation_fraction"]),
        ({"fit_intercept": False}, ["fit_intercept"]),
    ],
)
def test_against_a_recipe(changes, fields):
    found = beside(audited(), Recipe(**{"learning_rate": 0.05, **changes}))
    assert [difference.field for difference in found.differences] == fields


def test_a_fault_of_the_old_code_is_a_difference():
    [difference] = beside(audited(), audited(fault="stale-gradients")).differences
    assert "stale-gradients" in difference.message


@pytest.mark.slow
def test_nothing_trains_like_what_is_not_explained():
    def solved(X, y, epochs):
        return np.linalg.lstsq(X, y)[0], None

    found = beside(audited(), regbench.audit(solved))
    assert not found
    assert "was not shown to train like solved" in str(found)
