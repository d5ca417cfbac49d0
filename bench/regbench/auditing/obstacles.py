"""What can keep a function from being audited, each with what to change."""

import traceback
from pathlib import Path

from regbench.auditing.subject import CallFailed
from regbench.models.calling import gist
from regbench_core.errors import UsageError


class Obstacle(Exception):
    """The message says what happened, and then what to change."""


UNREPEATABLE = (
    "Two calls with the same rows and the same seeds returned different weights, so no call can "
    "be replayed. Build the model and the optimizer inside the function, so that no call carries "
    "on from the last, and give a fixed seed to any generator that is seeded from the clock or "
    "the system."
)
IGNORES_TARGETS = (
    "The weights that it returns are the same whatever y is. Check that it trains on the X and y "
    "that it is handed, and not on global variables."
)
IGNORES_EPOCHS = (
    "The weights that it returns are the same whatever `epochs` is. If it trains, pass `epochs` "
    "on to its loop or to `fit`. If it solves for the weights directly, it takes no steps to "
    "describe, and `regbench.check` judges its result."
)
NEVER_FINITE = (
    "It returned NaN or infinity on small, standardised rows. Its learning rate may be too high "
    "for any data, or it may divide by zero. `regbench.check` on your own rows may tell which."
)
NO_FIRST_STEP = (
    "It trains in two epochs, but one epoch gave no usable step on any number of rows. Check that "
    "its loop runs `epochs` times, and not once fewer, and that no schedule starts at a rate of 0."
)
OUT_OF_CALLS = "The audit used all its calls before a description was confirmed."


def what_happened(failure: CallFailed) -> str:
    error = failure.__cause__
    assert error is not None
    if isinstance(error, UsageError):
        return f"its result could not be read: {error}"
    called = traceback.extract_tb(error.__traceback__)[1:2]
    return f"it raised {raised(error, Path(called[0].filename).stem if called else '')}"


def raised(error: BaseException, module: str) -> str:
    """The error in one line, with the deepest line of the user's module that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).stem == module]
    place = f" at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
    return f"{type(error).__name__}{place}: {gist(error).rstrip('.')}"
