"""How a backend's steps differ from its recipe's, found by auditing it as a training function."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from regbench.auditing.audit import audit
from regbench.auditing.result import Audit
from regbench.auditing.subject import Train
from regbench_backends import contract
from regbench_backends.protocol import Prepare
from regbench_backends.recipe import Recipe
from regbench_backends.training.staging import stage
from regbench_core.arrays import Array
from regbench_core.placement import Placement

LIMIT_S = 60.0
COULD_NOT_TELL = "The audit could not tell how its steps differ."
_LAST_BATCH = {
    ("mean", "sum"): "It weights a short last batch by its share of a whole one, where the "
    "recipe counts it as much as a whole one.",
    ("weighted", "mean"): "It counts a short last batch as much as a whole one, where the recipe "
    "weights it by its share.",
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
    # Staging scales and splits the rows for every backend, so those cannot be its fault.
    shuffle = "epoch" if recipe.shuffle == "epoch" else "none"
    steps = replace(recipe, scaling="none", validation_fraction=0.0, patience=None)
    steps = replace(steps, shuffle=shuffle)  # type: ignore[arg-type]
    try:
        with _within(LIMIT_S) as progress:
            found = audit(_as_function(prepare, steps, placement), like=steps, progress=progress)
        return " ".join(_causes(found, steps)) or COULD_NOT_TELL
    except (Exception, _OutOfTime):
        return COULD_NOT_TELL


def _as_function(prepare: Prepare, recipe: Recipe, placement: Placement) -> Train:
    def backend(X: Array, y: Array, epochs: int) -> tuple[Array, Array | None]:
        start = stage(X, y[:, None], recipe, placement)[0]
        end = prepare(start, replace(recipe, epochs=epochs)).train() if epochs else start
        return end.weights[:, 0], end.bias if recipe.fit_intercept or end.bias.any() else None

    return backend


def _causes(found: Audit, recipe: Recipe) -> Iterator[str]:
    if not found.explained:
        return
    causes = [finding.message for finding in found.findings]
    codes = {finding.code for finding in found.findings}
    said = {"validation_fraction"} if codes & {"dropped-batch", "held-out-tail"} else set()
    known = (each for each in found.differences if each.field not in {*found.undetermined, *said})
    causes += [each.message for each in known]
    # To an audit this is a mere remark, or nothing. A backend is held to it.
    is_even = not any(each.field == "learning_rate" for each in found.differences)
    if is_even and recipe.batch_size != "full" and not found.drops_last_batch:
        causes += filter(None, [_LAST_BATCH.get((str(recipe.last_batch), str(found.reduction)))])
    if causes:
        yield "An audit of the backend found how."
    for cause in causes:
        yield cause.replace("The new code's", "Its").replace("the new code", "the backend")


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
