"""One machine's workers. They are reused, and keyed by what a process cannot change."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from regbench.auditing.plug_ins import COULD_NOT_TELL, LIMIT_S
from regbench.harness.host.description import machine_to_ourselves, this_host
from regbench.harness.host.gpus import device_order
from regbench.harness.host.naming import private_name
from regbench.harness.source_digest import own_digest, plug_in_digest
from regbench.harness.workers.functions.settling import settle
from regbench.harness.workers.measure import measure, trace
from regbench.harness.workers.preflight import (
    cause_of_drift,
    describe,
    kept_device_bytes,
    probe,
    require_device,
)
from regbench.harness.workers.process import Worker
from regbench.harness.workers.task import MachineOffer, NoResult, Task, WorkerSpec, worker_spec_of
from regbench.runs.cell import Cell, Status
from regbench_backends.drift import probe_recipe
from regbench_backends.framework import Framework
from regbench_backends.protocol import Support
from regbench_backends.registry import BUILT_IN, FRAMEWORKS, framework_of
from regbench_core.errors import UsageError
from regbench_core.machine import free_memory, total_memory, usable_cores
from regbench_core.placement import CPU, Device

Result = TypeVar("Result")

_IMPORT_S = 120  # TensorFlow takes half a minute without compiled bytecode
_KEPT_BYTES = 2**29  # frameworks keep what they once held; past this, start a fresh worker
_MOST_WORKERS = 8


class WorkerPool:
    def __init__(self, memory_limit: int | None = None) -> None:
        self._memory_limit = memory_limit
        self._workers: dict[tuple[str, Device, int | None, int], Worker] = {}
        self._supports = {name: listing.support for name, listing in BUILT_IN.items()}
        self._drift_causes: dict[object, str] = {}

    def offer(self, specs: Iterable[WorkerSpec]) -> list[MachineOffer]:
        supports, refusals = {}, {}
        for spec in specs:
            try:
                self._require(spec)
            except NoResult as error:  # any but a refusal is met again, and recorded, by each cell
                if error.status == Status.SKIPPED:
                    refusals[spec] = error.reason
            supports[spec.backend] = self._support(spec)
        own = own_digest()
        digests = {name: own + plug_in_digest(name) for name in supports}
        self.offered = MachineOffer(this_host(), supports, digests, refusals, private_name())
        return [self.offered]

    def _require(self, spec: WorkerSpec) -> None:
        if spec.backend not in self._supports:  # a plug-in, which only a worker may import
            support = self.ask(describe, spec)
            if framework_of(support).keras_backend:
                self._worker(spec).close()  # that import may have loaded Keras on another backend
            self._supports[spec.backend] = support
        installed = framework_of(self._support(spec)).is_installed()
        if not (spec.backend in BUILT_IN and spec.device == CPU and installed):
            self.ask(require_device, spec)

    def _support(self, spec: WorkerSpec) -> Support:
        return self._supports.get(spec.backend, Support())

    def ask(self, function: Callable[[WorkerSpec], Result], spec: WorkerSpec) -> Result:
        with machine_to_ourselves():
            return self._worker(spec).call(function, spec, _IMPORT_S, self._limit())

    def run(self, tasks: Iterable[Task]) -> Iterator[Cell]:
        return map(self.run_one, tasks)

    def run_one(self, task: Task) -> Cell:
        planned, spec, host = task.spec, worker_spec_of(task.spec), self.offered.host
        with machine_to_ourselves():
            cell = self._in_each_process(task)
        whole, cut_short = self.offered.fingerprints(planned, task.data, task.tolerance)
        uneventful = cell.status in (Status.OK, Status.SKIPPED) and spec.backend in BUILT_IN
        recipe = task.recipe if planned.support.takes_steps else None
        tuning = cell.training.tuning if planned.support.is_function else task.tuning
        return replace(
            cell,
            log="" if uneventful else cell.log,
            training=replace(cell.training, recipe=recipe, tuning=tuning),
            provenance=replace(
                cell.provenance,
                machine=host.machine.name,
                machine_kind=host.kind,
                reference=task.data.rows_key(task.recipe),
                fingerprint=cut_short if cell.status == Status.OK and cell.reason else whole,
            ),
        )

    def _in_each_process(self, task: Task) -> Cell:
        """Measure in as many workers as the case asks for, and in a fresh one if in doubt."""
        case, first = task.spec.case, self._in_process(task, 0)
        untraced = replace(task, spec=replace(task.spec, case=replace(case, trace=False)))
        last, timings = first, [first.timing]
        while last.status == Status.OK and not first.timing.single_fit:
            if len(timings) < case.processes:
                last = self._in_process(untraced, len(timings))
            elif len(timings) == 1 and not first.timing.trusted:
                self._worker(worker_spec_of(task.spec)).close()
                last = self._in_process(untraced, 0)
            else:
                break
            timings += [last.timing] * (last.status == Status.OK)
        if last.status == Status.FAILED:  # running out of time costs a repeat, and not the cell
            return last
        shown, *others = sorted(timings, key=lambda timing: timing.pages)
        return replace(first, timing=replace(shown, other_processes=tuple(others)))

    def _in_process(self, task: Task, number: int) -> Cell:
        spec = worker_spec_of(task.spec)
        worker = self._worker(spec, number)
        cell = replace(self._measured(worker, task), log=worker.take_log())
        cell = self._with_cause_of_drift(worker, task, cell)
        if cell.status == Status.FAILED or self._is_bloated(worker, spec):
            worker.close()
        return cell

    def _measured(self, worker: Worker, task: Task) -> Cell:
        planned, case, limit = task.spec, task.spec.case, self._limit()
        try:
            worker.call(describe, worker_spec_of(planned), _IMPORT_S, limit)
            worker.take_log()
            if planned.support.is_function:
                return self._measured_function(worker, task)
            if worker.idle_bytes is None:  # CUDA's context and libraries come with the first fit
                worker.call(probe, task, case.timeout, limit)
                worker.idle_bytes = worker.resident_bytes()
            deadline = time.monotonic() + case.timeout
            cell = worker.call(measure, task, case.timeout, limit)
        except NoResult as error:
            return replace(planned.cell, status=error.status, reason=error.reason)
        except UsageError as error:
            return replace(planned.cell, status=Status.FAILED, reason=str(error))
        wants_curve = case.trace and planned.support.takes_steps and cell.training.curve is None
        if not (cell.status == Status.OK and wants_curve):
            return cell
        left, reason = deadline - time.monotonic(), "the timeout left no room for a curve"
        try:
            if left > 1.5 * (cell.timing.first_fit_s or 0):
                curve = worker.call(trace, task, left, limit)
                traced = replace(cell.training, curve=curve, log_every=case.log_every)
                return replace(cell, training=traced)
        except (NoResult, UsageError) as error:
            timed_out = isinstance(error, NoResult) and error.status == Status.TIMEOUT
            reason = reason if timed_out else f"the fit for the curve failed: {error}"
        return replace(cell, reason=cell.reason or reason)

    def _measured_function(self, worker: Worker, task: Task) -> Cell:
        timeout = task.spec.case.timeout
        settled = worker.call(settle, task, timeout, self._limit())
        worker.idle_bytes = worker.idle_bytes or worker.resident_bytes()
        return settled.noted_on(worker.call(measure, settled.task, timeout, self._limit()))

    def _with_cause_of_drift(self, worker: Worker, task: Task, cell: Cell) -> Cell:
        """The audit is a call of its own, so that its crash or timeout costs the cause alone."""
        has_drifted = cell.status == Status.FAILED and cell.outcome.drift is not None
        if not has_drifted or cell.asked.backend in BUILT_IN:
            return cell
        key = cell.asked.backend, probe_recipe(task.recipe), task.spec.placement
        if key not in self._drift_causes:
            limit_s = min(LIMIT_S, task.spec.case.timeout)
            try:
                self._drift_causes[key] = worker.call(cause_of_drift, task, limit_s, self._limit())
            except (NoResult, UsageError):
                self._drift_causes[key] = COULD_NOT_TELL
        return replace(cell, reason=f"{cell.reason}. {self._drift_causes[key]}")

    def _is_bloated(self, worker: Worker, spec: WorkerSpec) -> bool:
        if not worker.alive or worker.idle_bytes is None:
            return False
        kept = worker.resident_bytes() - worker.idle_bytes
        if spec.device.is_gpu:
            try:
                kept = max(kept, worker.call(kept_device_bytes, spec, _IMPORT_S, self._limit()))
            except (NoResult, UsageError):
                return True
        return kept > _KEPT_BYTES

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def _limit(self) -> int:
        held = sum(worker.resident_bytes() for worker in self._workers.values() if worker.alive)
        return self._memory_limit or int(0.9 * min(free_memory() + held, total_memory()))

    def _worker(self, spec: WorkerSpec, number: int = 0) -> Worker:
        framework = framework_of(self._support(spec))
        # A plug-in may change anything in its process, so it shares with none.
        sharing = framework.name if spec.backend in BUILT_IN else f"plug-in {spec.backend}"
        key = (sharing, spec.device, spec.threads, number)
        worker = self._workers.pop(key, None)
        if spec.device.is_gpu:  # in exclusive mode, a card takes only one process
            for other in [other for other in self._workers if other[1].is_gpu]:
                self._workers.pop(other).close()
        if worker is None or not worker.alive:
            worker = Worker(_environment(spec, framework))
        self._workers[key] = worker  # last, so the first is the one unused for longest
        if len(self._workers) > _MOST_WORKERS * (1 + max(key[3] for key in self._workers)):
            self._workers.pop(next(iter(self._workers))).close()
        return worker


def _environment(spec: WorkerSpec, framework: Framework) -> dict[str, str]:
    environment = {**os.environ, "CUDA_DEVICE_ORDER": device_order()}
    # Dask's nanny sets this. Each large array then goes back to the system, which slows a fit.
    environment.pop("MALLOC_TRIM_THRESHOLD_", None)
    for each in FRAMEWORKS.values():
        environment |= each.environment(spec.device, spec.threads or usable_cores())
    if not spec.device.is_gpu:
        environment["CUDA_VISIBLE_DEVICES"] = "-1"
    if framework.keras_backend:
        environment["KERAS_BACKEND"] = framework.keras_backend
    return environment
