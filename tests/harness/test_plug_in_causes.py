import signal
import time
from dataclasses import replace

import pytest

import regbench
from command import run_cells
from regbench.auditing import plug_ins
from regbench_backends.on_numpy.numpy_backend import NumpyTrainer


class DropsLastBatch(NumpyTrainer):
    def step(self, rows, number):
        if len(self.problem.X[rows]) == self.recipe.batch_size:
            super().step(rows, number)


def changing(**changes):
    return lambda problem, recipe: NumpyTrainer(problem, replace(recipe, **changes))


def breach_of(prepare):
    backend = type("Backend", (), {"prepare": staticmethod(prepare)})
    with pytest.raises(AssertionError, match="from the recipe's weights") as error:
        regbench.check_backend(backend, dtype="float64")
    return str(error.value)


@pytest.mark.parametrize(
    ("prepare", "cause"),
    [
        (changing(loss="half-mse"), "Its steps are half the recipe's"),
        (DropsLastBatch, "last batch of each epoch is left out"),
        (changing(last_batch="weighted"), "It weights a short last batch by its share"),
        (changing(last_batch="mean"), "It takes the mean of a short last batch"),
    ],
)
@pytest.mark.slow
def test_a_breach_of_the_contract_says_how(prepare, cause):
    assert cause in breach_of(prepare)


@pytest.mark.parametrize(
    "with_one_target",
    [NumpyTrainer, lambda problem, recipe: 1 / 0, lambda problem, recipe: time.sleep(600)],
    ids=["sound", "raises", "hangs"],
)
def test_an_audit_with_no_answer_leaves_the_error_whole(with_one_target, monkeypatch):
    def prepare(problem, recipe):
        several = problem.y.shape[1] > 1
        return (changing(loss="half-mse") if several else with_one_target)(problem, recipe)

    monkeypatch.setattr(plug_ins, "LIMIT_S", 60 if with_one_target is NumpyTrainer else 0.5)
    assert breach_of(prepare).endswith(f"from the recipe's weights. {plug_ins.COULD_NOT_TELL}")
    assert signal.getsignal(signal.SIGALRM) == signal.SIG_DFL


@pytest.mark.slow
def test_drift_in_a_run_says_how(tmp_path):
    (cell,) = run_cells(tmp_path, backend="faulty:Drifts", status=1)
    assert cell["reason"].startswith("it does not follow the recipe: drift")
    assert "Its steps are half the recipe's" in cell["reason"]


@pytest.mark.slow
def test_an_audit_that_hangs_does_not_make_the_cell_a_timeout(tmp_path):
    axes = {"backend": "faulty:DriftsAndHangsInAnAudit", "batch_size": "32,full", "status": 1}
    for cell in run_cells(tmp_path, "--timeout", "2", **axes):
        assert (cell["status"], cell["drift"] > 0.1) == ("failed", True)
        assert cell["reason"].endswith(f"is above 0.001. {plug_ins.COULD_NOT_TELL}")
