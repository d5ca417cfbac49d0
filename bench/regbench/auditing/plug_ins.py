"""How a backend's steps differ from its recipe's, found by auditing it as a training function."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from regbench.auditing.audit import audit
from regbench.auditing.result import Audit
from regbench.auditing.subject import Train
from regbench_backends import contract
from regbench_backends.drift import deviation, drift_limit, probe_rows
from regbench_backends.on_numpy.numpy_backend import NumpyTrainer
from regbench_backends.protocol import Prepare
from regbench_backends.recipe import LastBatch, Recipe
from regbench_backends.training.staging import stage
from regbench_core.arrays import Array
from regbench_core.placement import CPU_FLOAT64, Placement
from regbench_core.text import joined, sentences

LIMIT_S = 60.0
COULD_NOT_TELL = "The audit could not tell how its steps differ."
_OTHER_LAST_BATCH: dict[LastBatch | None, str] = {
    "mean": "It weights a short last batch by its share of a whole one, where the recipe takes its "
    "mean. A replay with that one change gives its weights.",
    "weighted": "It takes the mean of a short last batch, where the recipe weights it by its share "
    "of a whole one. A replay with that one change gives its weights.",
}


class _OutOfTime(BaseException):
    """Not an `Exception`, which the audit would take for the backend's own."""


def check_backend(backend: object, *, device: str = "cpu", dtype: str | None = None) -> None:
    """Raise an `AssertionError` that names the first clause that the backend breaks.

    `backend` is a name, or a `Regressor` or estimator. Each declared dtype is tried by default.
    Where its weights are not the recipe's, an audit says how its steps differ.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    try:
        contract.check_backend(backend, device=device, dtype=dtype)
    except contract.OtherSteps as breach:
        cause = how_it_strays(breach.prepare, breach.recipe, breach.placement)
        raise AssertionError(f"{breach}. {cause}") from None


def how_it_strays(prepare: Prepare, recipe: Recipe, placement: Placement) -> str:
    """Sentences to follow an error. Nothing that the backend raises gets out of here."""
    # Staging scales, splits and orders the rows for every backend, so those cannot be its fault.
    steps = replace(recipe, scaling="none", validation_fraction=0.0, patience=None)
    steps = replace(steps, shuffle="none") if steps.shuffle == "once" else steps
    with suppress(Exception, _OutOfTime), _within(LIMIT_S) as progress:
        if _has_other_last_batch(prepare, steps, placement):
            return _OTHER_LAST_BATCH[steps.last_batch]
        for plainer in _plainer(steps):
            found = audit(
                _as_function(prepare, plainer, placement), like=plainer, progress=progress
            )
            if causes := _causes(found):
                return sentences(f"An audit{_under(plainer, steps)} found how.", *causes)
            if found.explained:
                break
    return COULD_NOT_TELL


def _has_other_last_batch(prepare: Prepare, recipe: Recipe, placement: Placement) -> bool:
    """To an audit that is a mere remark, or nothing. A backend is held to it, so it is replayed."""
    other = replace(recipe, last_batch="weighted" if recipe.last_batch == "mean" else "mean")
    given, exact = (stage(*probe_rows(), recipe, each)[0] for each in (placement, CPU_FLOAT64))
    fit = prepare(given, recipe).train()
    from_own, from_other = (
        deviation(fit, NumpyTrainer(exact, each).train(), exact) for each in (recipe, other)
    )
    return from_other < min(drift_limit(placement.precision), from_own / 100)


def _plainer(recipe: Recipe) -> list[Recipe]:
    """The audit cannot describe a weighted last batch, nor every schedule over a fault."""
    near = replace(recipe, last_batch="mean")
    return list(dict.fromkeys([near, replace(near, schedule="constant", shuffle="none")]))


def _under(audited: Recipe, recipe: Recipe) -> str:
    changed = [f"{k}={v!r}" for k, v in vars(audited).items() if v != getattr(recipe, k)]
    return f" with {joined(changed)}" if changed else ""


def _as_function(prepare: Prepare, recipe: Recipe, placement: Placement) -> Train:
    def backend(X: Array, y: Array, epochs: int) -> tuple[Array, Array | None]:
        start = stage(X, y[:, None], recipe, placement)[0]
        end = prepare(start, replace(recipe, epochs=epochs)).train() if epochs else start
        return end.weights[:, 0], end.bias if recipe.fit_intercept or end.bias.any() else None

    return backend


def _causes(found: Audit) -> list[str]:
    if not found.explained:
        return []
    unsaid = set(found.undetermined)
    if {"dropped-batch", "held-out-tail"} & {finding.code for finding in found.findings}:
        unsaid.add("validation_fraction")  # the difference in rows would repeat the finding
    messages = [finding.message for finding in found.findings]
    messages += [each.message for each in found.differences if each.field not in unsaid]
    return [
        message.replace("The new code's", "Its").replace("the new code", "the backend")
        for message in messages
    ]


@contextmanager
def _within(limit_s: float) -> Iterator[Callable[[str, int], None]]:
    """Yields a check for between calls. Where the alarm is free, it ends a call that hangs too."""
    deadline = time.monotonic() + limit_s

    def check(*_: Any) -> None:
        if time.monotonic() >= deadline:
            raise _OutOfTime

    has_alarm = hasattr(signal, "SIGALRM") and threading.current_thread() is threading.main_thread()
    if not has_alarm or signal.getsignal(signal.SIGALRM) != signal.SIG_DFL:
        yield check
        return
    signal.signal(signal.SIGALRM, check)
    signal.setitimer(signal.ITIMER_REAL, limit_s, 1)
    try:
        yield check
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
