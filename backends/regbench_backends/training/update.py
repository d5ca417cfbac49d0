"""The update rules, written once for NumPy arrays and for tensors, backends and the audit.

sgd       m ← μ·m − rate·g          w ← w + m
nesterov  m ← μ·m − rate·g          w ← w + μ·m − rate·g
adam      m ← β₁·m + (1 − β₁)·g     v ← β₂·v + (1 − β₂)·g²
          w ← w − rate · √(1 − β₂ᵗ) / (1 − β₁ᵗ) · m / (√v + ε)
rmsprop   v ← β₂·v + (1 − β₂)·g²    then sgd on g / √(v + ε)
adagrad   v ← v + g²                then sgd on g / √(v + ε)

These are Keras' rules, which recipes follow. A name that ends in `-torch` is PyTorch's form:
the rate stands outside the momentum, and ε is added last, after the root and its bias correction.
"""

from typing import Any, Protocol

Slots = tuple[Any, ...]  # a parameter, then its optimizer's moments


class Rule(Protocol):
    """An optimizer with its values, which may be arrays. A `Recipe` is one."""

    @property
    def optimizer(self) -> str: ...
    @property
    def momentum(self) -> Any: ...
    @property
    def beta_1(self) -> Any: ...
    @property
    def beta_2(self) -> Any: ...
    @property
    def epsilon(self) -> Any: ...


def initial_slots(rule: Rule, parameter: Any, squares: Any = 0.0) -> Slots:
    """`squares` is where v starts. Plain SGD carries no moment, which a compiled loop pays for."""
    name = rule.optimizer.removesuffix("-torch")
    if name in ("sgd", "nesterov"):
        is_plain = isinstance(rule.momentum, int | float) and not rule.momentum
        return (parameter,) if is_plain else (parameter, parameter * 0)
    return parameter, parameter * 0, parameter * 0 + squares


def update(rule: Rule, slots: Slots, gradient: Any, rate: Any, t: Any) -> Slots:
    """One step; `t` counts from 1."""
    name, as_torch = rule.optimizer.removesuffix("-torch"), rule.optimizer.endswith("-torch")
    if len(slots) == 1:
        return (slots[0] - rate * gradient,)
    w, m, *v = slots
    if v:
        squares = gradient * gradient
        v = [v[0] + squares if name == "adagrad" else _mean(v[0], squares, rule.beta_2)]
    if name == "adam":
        m = _mean(m, gradient, rule.beta_1)
        corrected = (1 - rule.beta_2**t) ** 0.5
        size = rate * corrected / (1 - rule.beta_1**t)
        epsilon = rule.epsilon * corrected if as_torch else rule.epsilon
        return w - size * m / (v[0] ** 0.5 + epsilon), m, *v
    if v:
        root = v[0] ** 0.5 + rule.epsilon if as_torch else (v[0] + rule.epsilon) ** 0.5
        gradient = gradient / root
    push = gradient if as_torch else rate * gradient
    m = rule.momentum * m - push
    step = rule.momentum * m - push if name == "nesterov" else m
    return w + (rate * step if as_torch else step), m, *v


def _mean(so_far: Any, newest: Any, memory: Any) -> Any:
    return memory * so_far + (1 - memory) * newest
