"""What a function's task leaves open is settled before the cell is timed: dtype and epochs."""

import gc
import os
import sys
import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regbench.harness.workers.functions.calls import called
from regbench.harness.workers.functions.search import Attempt, search
from regbench.harness.workers.functions.trial import Trial, tried
from regbench.harness.workers.task import Task
from regbench.judging.distance import distances
from regbench.judging.probing import Predictions, read
from regbench.judging.verdict import judge
from regbench.runs.cell import Cell, Status
from regbench_core.arrays import Array
from regbench_core.placement import Precision

_SEARCH_SHARE = 0.1  # of the timeout


@dataclass(frozen=True)
class Settled:
    task: Task  # in the dtype of the rows that the function is given
    precision: Precision  # as observed
    shortfall: str | None = None

    def noted_on(self, cell: Cell) -> Cell:
        task, reason = self.task, cell.reason
        if cell.status == Status.OK:
            reason = "; ".join(filter(None, [self.shortfall, reason])) or None
        training = replace(
            cell.training,
            epochs=task.recipe.epochs,
            tuning=task.tuning,
            scaling=task.recipe.scaling,
        )
        asked = replace(cell.asked, precision=self.precision)
        return replace(cell, asked=asked, reason=reason, training=training)


def settle(task: Task) -> Settled:
    case = task.spec.case
    if case.threads and hasattr(os, "sched_setaffinity"):
        # Its framework is not known yet. TensorFlow and JAX size their pools by these cores.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: case.threads])
    trial = tried(task)
    gc.collect()
    gc.freeze()  # as after the drift probe, now that its framework has been imported
    cell = replace(task.spec.cell, asked=replace(task.spec.cell.asked, precision=trial.given))
    task, shortfall = replace(task, spec=replace(task.spec, cell=cell)), None
    if task.tuning:
        found = search(partial(_attempt, task, trial), trial.epochs, _SEARCH_SHARE * case.timeout)
        spent, shortfall = task.tuning.seconds + found.seconds, found.shortfall
        tuning = replace(task.tuning, seconds=spent, reached=not shortfall)
        task = replace(task, recipe=replace(task.recipe, epochs=found.epochs), tuning=tuning)
    if jax := sys.modules.get("jax"):
        jax.clear_caches()  # so that the first fit pays for compiling
    return Settled(task, trial.precision, shortfall)


def _attempt(task: Task, trial: Trial, epochs: int) -> Attempt:
    """Judged as the cell will be, but with no search for causes."""
    started, scaling, exact = time.perf_counter(), trial.scaling, task.exact
    returned, rows = called(trial.trainer, epochs), task.data.parts(task.recipe).fitted

    def predict(X: Array) -> Array:
        return returned.predict(scaling.features(X)) * scaling.y_scale + scaling.y_mean

    with np.errstate(all="ignore"):
        probed = read(Predictions(predict), rows, exact, trial.precision.compute)
        far = probed.distance if exact.is_least_squares else distances(exact, probed.line, rows)
        judgement = judge(exact, probed.line, task.tolerance, far)
    return Attempt(epochs, judgement.verdict, judgement.gap, time.perf_counter() - started)
