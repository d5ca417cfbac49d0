"""The first, untimed calls: they load its framework, and find the dtype that it takes."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from regbench.auditing.contact import accept
from regbench.auditing.obstacles import Obstacle
from regbench.auditing.subject import OutOfCalls, Subject
from regbench.harness.workers.functions.calls import called
from regbench.harness.workers.preflight import ready
from regbench.harness.workers.task import NoResult, Task, worker_spec_of
from regbench.runs.cell import Status
from regbench_backends.from_function import FunctionTrainer
from regbench_backends.training.scaling import Scaling
from regbench_backends.training.staging import stage
from regbench_core.errors import Unsupported
from regbench_core.placement import FULL_DTYPES, Precision
from regbench_core.text import counted

_FEW_EPOCHS = (1, 16, 128)  # code such as `epoch % (epochs // 10)` cannot run just one
_SAMPLE_ROWS = 256
_OF_DTYPE = re.compile("dtype|float32|float64|double", re.IGNORECASE)
_ROUNDING = 1e-4  # what the order of a sum on several threads can change of the predictions
_UNREPEATABLE = (
    "two calls with the same rows and seeds returned different models, so no time would stand for "
    "a fit from scratch. Build the model and the optimizer inside the function, and give a fixed "
    "seed to any generator that is seeded from the clock"
)


@dataclass(frozen=True)
class Trial:
    """A call that worked."""

    trainer: FunctionTrainer
    scaling: Scaling
    epochs: int
    observed: Precision

    @property
    def given(self) -> Precision:
        return self.trainer.problem.placement.precision

    @property
    def precision(self) -> Precision:
        """float64 weights from float32 rows are no float64 fit."""
        return max(self.observed, self.given, key=lambda each: each.roundoff)


def tried(task: Task) -> Trial:
    """With rows in the dtype that the function computes in, if it takes those."""
    asked, failures = task.spec.placement.precision.dtype, list[Exception]()
    counts = (1, task.recipe.epochs) if task.recipe.epochs else _FEW_EPOCHS
    for epochs in dict.fromkeys(counts):
        trials, failures = list[Trial](), []
        for dtype in sorted(FULL_DTYPES, key=lambda name: name != asked):
            trainer, scaling = _staged(task, dtype)
            try:
                observed = called(trainer, epochs).precision_on(trainer.problem.X[:_SAMPLE_ROWS])
            except Unsupported:
                raise
            except Exception as error:
                failures.append(error)
                continue
            trials.append(Trial(trainer, scaling, epochs, observed))
            if observed.storage == dtype:
                break
        if trials:
            _require_repeatable(trials[-1])
            return trials[-1]
    _require_width(trainer)
    # A function that takes just one dtype shows its real fault in that one.
    raise min(failures, key=lambda error: bool(_OF_DTYPE.search(str(error))))


def _staged(task: Task, dtype: str) -> tuple[FunctionTrainer, Scaling]:
    X, y = task.data.mapped("X_train"), task.data.mapped("y_train")
    placement = replace(task.spec.placement, precision=Precision(dtype))
    problem, scaling = stage(X, y, task.recipe, placement)
    trainer = ready(worker_spec_of(task.spec))[0].prepare(problem, task.recipe)
    assert isinstance(trainer, FunctionTrainer)
    return trainer, scaling


def _require_repeatable(trial: Trial) -> None:
    """A model that trains on from call to call would match after any number of epochs."""
    X = trial.trainer.problem.X[:_SAMPLE_ROWS]
    with np.errstate(all="ignore"):
        one, other = (called(trial.trainer, trial.epochs).predict(X) for _ in range(2))
        if np.linalg.norm(one - other) > _ROUNDING * np.linalg.norm(one):
            raise NoResult(Status.FAILED, _UNREPEATABLE)


def _require_width(trainer: FunctionTrainer) -> None:
    """Skip the dataset if, on made-up rows too, it is the number of features that is refused."""

    def accepted(features: int | None) -> int | None:
        with suppress(Obstacle, OutOfCalls):
            return accept(Subject(trainer.function, lambda name, calls: None), features).features
        return None

    width = trainer.problem.X.shape[1]
    if not accepted(width) and (other := accepted(None)):
        raise Unsupported(
            f"the function runs on {counted(other, 'feature')}, but not on this dataset's {width}. "
            "Take the number from X.shape[1], or choose the rows with --dataset"
        )
