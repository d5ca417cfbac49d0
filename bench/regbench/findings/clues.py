"""What a recipe or a model object gives away about how a fit came to be."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from regbench.findings.objective import DeclaredObjective
from regbench_backends.recipe import Recipe, ScalingKind
from regbench_core.arrays import Array

Library = Literal["keras", "torch", "sklearn", "statsmodels"]

OF_OBJECTIVE = frozenset({"regularized", "other-loss", "broadcast-loss"})
OF_WIRING = frozenset(
    {"held-out-tail", "scaling-mismatch", "unused-columns", "column-order", "transposed"}
)


@dataclass(frozen=True)
class Declared:
    """A setting of the model's that leads away from least squares."""

    code: str
    statement: str
    advice: str
    objective: DeclaredObjective | None = (
        None  # its part of what is minimised, where that can be said
    )
    slight: bool = False  # it seldom matters, so it is not put first without evidence
    obstacle: str = "regbench has no exact answer for that."  # why `objective` is missing


@dataclass(frozen=True)
class Units:
    """The model is one layer of weights on (X − shift) / scale."""

    shift: Array | float = 0.0
    scale: Array | float = 1.0


@dataclass(frozen=True, kw_only=True)
class KnownTraining:
    optimizer: str  # as its framework spells it
    summary: str  # a sentence on the optimizer, its rate and its steps
    rate: float | None = None  # at the last step
    peak_rate: float | None = None
    momentum: float = 0.0
    time: float = 0.0  # the sum of the rates over the steps was at least this
    bounded: bool = False  # the length of a step does not grow with the gradient
    full_batch: bool = False
    squared: bool = False  # the loss was squared error


@dataclass(frozen=True, kw_only=True)
class Clues:
    framework: Library | None = None
    ruled_out: frozenset[str] = frozenset()
    suspected: Mapping[str, str] = field(default_factory=dict)  # code → what points to it
    declared: tuple[Declared, ...] = ()
    compiled: tuple[Declared, ...] = ()  # given to an optimizer that has taken no step
    unread: str = "It does not say what it minimises."  # empty where `declared` says it all
    closed_form: bool = False  # it was solved to the end, with no learning rate
    training: KnownTraining | None = None
    units: Units | None = None
    scaling: ScalingKind | None = None  # a recipe's
    standardises: bool = False  # it scales its own inputs
    inputs: tuple[str, ...] = ()  # the names by which it takes its columns
    rows: int | None = None  # that it was fitted on
    validation_losses: tuple[float, ...] = ()  # recorded in training: the last, and the least
    cutoff: float = 0.0  # its solver drops singular values under this share of the largest
    dtype: str | None = None


def of_recipe(recipe: Recipe, dtype: str | None) -> Clues:
    """The harness wires a cell itself, so only the steps or the rounding can be wrong."""
    ruled_out = OF_OBJECTIVE | OF_WIRING | {"no-intercept", "truncated"}
    if recipe.scaling in ("standard", "whiten"):  # scaled in float64, before the cast
        ruled_out |= {"precision"}
    name = {"sgd": "SGD", "adam": "Adam"}[recipe.optimizer]
    rate = f" at learning rate {recipe.learning_rate:.3g}" if recipe.learning_rate else ""
    summary = f"It was trained by {name}{rate}, for up to {recipe.epochs} epochs."
    return Clues(
        ruled_out=ruled_out,
        training=KnownTraining(optimizer=name, summary=summary),
        scaling=recipe.scaling or "standard",
        dtype=dtype,
    )


def dropout(subject: str, rate: float | None) -> Declared:
    """`rate` is given where it is the inputs of the one linear layer that are dropped."""
    return Declared(
        "regularized",
        f"{subject}, which shrinks the weights as a penalty does.",
        "Remove the dropout, unless you want shrunken coefficients.",
        DeclaredObjective(dropout=rate / (1 - rate), noise=True) if rate else None,
    )


def batch_normalization(subject: str, substitute: str) -> Declared:
    return Declared(
        "batch-normalization",
        f"{subject} It trains on each batch's own statistics and predicts from moving averages of "
        "them, so the model that predicts is not quite the one that was trained.",
        f"Replace batch normalization with {substitute}.",
    )
