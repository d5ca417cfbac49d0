"""Inside a worker: time one cell."""

import time
from dataclasses import replace
from functools import partial
from statistics import median

from regbench.harness.workers.contention import CpuTotals, Pace
from regbench.harness.workers.functions.calls import around_fit
from regbench.harness.workers.memory import HostPeak
from regbench.harness.workers.preflight import probe, ready, require_affordable
from regbench.harness.workers.scoring import curve_of, scored
from regbench.harness.workers.stopwatch import Stopwatch
from regbench.harness.workers.task import Task, worker_spec_of
from regbench.runs.cell import Cell, Curve, Outcome, Provenance, Status, Timing, Training
from regbench_backends.drift import drift_limit
from regbench_backends.protocol import Problem, Stop, Trainer
from regbench_backends.registry import BUILT_IN
from regbench_backends.training.scaling import Scaling
from regbench_backends.training.staging import require_observed, stage


def measure(task: Task) -> Cell:
    spec = task.spec
    case, placement, device = spec.case, spec.placement, spec.placement.device
    watch = Stopwatch(deadline=time.perf_counter() + 0.9 * case.timeout)
    backend, framework = ready(worker_spec_of(spec))

    probed = probe(task)
    if probed.drift is not None and not probed.drift <= drift_limit(placement.precision):
        return _drifted(spec.cell, probed.drift)
    require_affordable(task, backend, probed)

    framework.start_afresh(device)
    foreign = spec.cell.asked.backend not in BUILT_IN
    peak, pace, before = HostPeak(), Pace(), CpuTotals.now(with_children=foreign)
    (trainer, problem, scaling), setup_s = watch.time(lambda: _set_up(task))
    watch = replace(watch, around=partial(around_fit, trainer))
    pace.read()
    fit, first_fit_s = watch.time(trainer.train)
    pace.read()
    require_observed(fit, placement)
    samples = []
    for fit, sample in watch.repeat(trainer.train, first_fit_s, case.repeats, case.budget):  # noqa: B007
        samples.append(sample)
        pace.read()
    after = CpuTotals.now(with_children=foreign)
    cut_short = len(samples) < (case.repeats or 1)
    timing = Timing(
        setup_s=setup_s,
        first_fit_s=first_fit_s,
        fit_s=tuple(samples),
        busy_cores=after.busy_cores_since(before),
        queued=after.queued_since(before),
        pace_s=tuple(pace.readings),
        peak_host_bytes=None if after.children > before.children else peak.above_idle(),
        peak_device_bytes=framework.peak_bytes(device),
    )
    watch = Stopwatch(watch.deadline)
    del trainer  # and its copy of the rows on the device
    if device.is_gpu and not backend.support.feeds_batches:

        def transfer() -> None:
            for array in (problem.X, problem.y):
                framework.upload(array, device)

        timing = replace(timing, transfer_s=median(watch.time(transfer)[1] for _ in range(3)))
    steps = Training(epochs=int(fit.epochs), steps=int(fit.steps), stop=Stop(fit.stop))
    return Cell(
        asked=replace(spec.cell.asked, precision=replace(placement.precision, tf32=probed.in_tf32)),
        status=Status.OK,
        reason=f"the timeout left room for {len(samples)} warm fits" if cut_short else None,
        outcome=replace(scored(task, fit, scaling), drift=probed.drift),
        training=steps if backend.support.takes_steps else Training(),
        timing=timing,
        provenance=Provenance(
            xla=bool(fit.xla),
            replicas=fit.replicas,
            threads=framework.threads(),
            device_name=framework.devices()[device],
        ),
    )


def trace(task: Task) -> Curve | None:
    """The untimed fit. It is a call of its own, so that its timeout costs the curve alone."""
    trainer, _, scaling = _set_up(task)
    return curve_of(task, trainer.train(trace=True), scaling)


def _set_up(task: Task) -> tuple[Trainer, Problem, Scaling]:
    X, y = task.data.mapped("X_train"), task.data.mapped("y_train")
    problem, scaling = stage(X, y, task.recipe, task.spec.placement)
    del X, y  # unmapped before the backend makes copies of its own
    backend = ready(worker_spec_of(task.spec))[0]
    return backend.prepare(problem, task.recipe), problem, scaling


def _drifted(cell: Cell, drift: float) -> Cell:
    if not drift < float("inf"):
        reason = "it returned NaN or infinity on the drift probe, where the recipe is stable"
        return replace(cell, status=Status.FAILED, reason=reason)
    limit = drift_limit(cell.asked.precision)
    reason = f"it does not follow the recipe: drift {drift:.2g} is above {limit:.2g}"
    return replace(cell, status=Status.FAILED, reason=reason, outcome=Outcome(drift=drift))
