"""Random settings for a training function, and the fields that a right audit gives for them."""

from dataclasses import dataclass, replace

import numpy as np

FRAMEWORKS = ("keras", "tape", "v1", "jax", "torch", "numpy")
OPTIMIZERS = ("sgd", "momentum", "nesterov", "adam", "adamw", "rmsprop", "adagrad")
# Keras' `fit` clears gradients and matches shapes by itself.
FAULTS = ("frozen-weight", "dropped-batch", "rows-misaligned", "held-out-tail")
LOOP_FAULTS = (*FAULTS, "stale-gradients", "broadcast-loss")


@dataclass(frozen=True)
class Spec:
    framework: str
    loss: str = "mse"
    delta: float = 1.0
    reduction: str = "mean"
    optimizer: str = "sgd"
    rate: float = 0.05
    momentum: float = 0.0
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-7
    weight_decay: float = 0.0
    schedule: str = "constant"
    decay_steps: int | None = None  # None stretches the schedule over the run
    decay_rate: float = 0.99
    l2: float = 0.0
    l1: float = 0.0
    clip: str = "none"
    clip_limit: float = 1.0
    batch: int | None = 32
    shuffle: bool = True
    scales: bool = False
    features: int | None = None  # fixed in the code, where it is not None
    fault: str | None = None
    held_out: float = 0.2


def draw(seed, framework, *, faulty=False):
    random = np.random.default_rng(seed)

    def pick(*options):
        return options[random.integers(len(options))]

    def size(low, high):
        return float(f"{np.exp(random.uniform(np.log(low), np.log(high))):.2g}")

    def sometimes(chance):
        return random.random() < chance

    optimizer = pick(*OPTIMIZERS)
    if framework == "v1" and optimizer == "adamw":
        optimizer = "adam"
    spec = Spec(
        framework,
        loss=pick("mse", "mse", "mse", "mae", "huber", "huber", "rmse", "log-cosh"),
        delta=size(0.2, 5),
        optimizer=optimizer,
        rate=size(1e-3, 0.1),
        momentum=pick(0.5, 0.8, 0.9, 0.95) if optimizer in ("momentum", "nesterov") else 0.0,
        beta_1=pick(0.9, 0.9, 0.8, 0.5),
        beta_2=pick(0.9, 0.95, 0.99) if optimizer == "rmsprop" else pick(0.999, 0.999, 0.99, 0.95),
        epsilon=pick(1e-8, 1e-7, 1e-7, 1e-5, 1e-3),
        weight_decay=size(4e-3, 0.3) if optimizer == "adamw" else 0.0,
        batch=pick(None, None, 1, 4, 8, 10, 16, 25, 32, 32, 64, 100, 128, 256),
        shuffle=sometimes(0.7),
        scales=sometimes(0.2),
        features=pick(1, 2, 5, 13) if sometimes(0.25) else None,
        held_out=pick(0.1, 0.2, 0.2, 0.25, 0.3),
    )
    if spec.loss != "rmse" and sometimes(0.2):
        spec = replace(spec, reduction="sum", rate=size(3e-4, 5e-3))
    if sometimes(0.35):
        spec = replace(
            spec,
            schedule=pick("linear", "cosine", "exponential"),
            decay_steps=pick(None, None, 50, 200, 1000),
            decay_rate=pick(0.9, 0.97, 0.99, 0.999),
        )
    if optimizer != "adamw" and sometimes(0.3):
        spec = replace(spec, **{pick("l2", "l2", "l1"): size(1e-3, 0.3)})
    if sometimes(0.2):
        spec = replace(spec, clip=pick("value", "norm", "global-norm"), clip_limit=size(0.3, 5))
    if faulty:
        spec = replace(spec, fault=pick(*(FAULTS if framework == "keras" else LOOP_FAULTS)))
        # These faults need a batch of several rows, and the last a batch short of all the rows.
        if spec.batch == 1 or (spec.batch is None and spec.fault == "dropped-batch"):
            spec = replace(spec, batch=16)
    return spec


def truth(spec):
    """By field. A field that this function does not have is left out."""
    name = "sgd" if spec.optimizer in ("momentum", "nesterov") else spec.optimizer
    is_held = spec.fault == "held-out-tail"
    fields = {
        "loss": spec.loss,
        "reduction": spec.reduction,
        "optimizer": name,
        "learning_rate": spec.rate,
        "schedule": spec.schedule,
        "l2": spec.l2,
        "l1": spec.l1,
        "weight_decay": spec.weight_decay,
        "clipping": spec.clip,
        "batch_size": spec.batch or "full",
        "validation_fraction": spec.held_out if is_held else 0.0,
        "drops_last_batch": spec.fault == "dropped-batch",
        "precision": "float64" if spec.framework == "numpy" else "float32",
        "scales_targets": False,
    }
    if spec.loss == "huber":
        fields["delta"] = spec.delta
    if spec.clip != "none":
        fields["clip_limit"] = spec.clip_limit
    if name == "sgd":
        fields |= {"momentum": spec.momentum, "nesterov": spec.optimizer == "nesterov"}
    if name in ("adam", "adamw"):
        fields["beta_1"] = spec.beta_1
    if name in ("adam", "adamw", "rmsprop"):
        fields |= {"beta_2": spec.beta_2, "epsilon": spec.epsilon}
        fields["convention"] = "torch" if spec.framework in ("torch", "jax", "numpy") else "keras"
    if spec.schedule == "exponential":
        fields["decay_rate"] = spec.decay_rate
    elif spec.schedule != "constant":
        fields["spans_run"] = spec.decay_steps is None
        fields |= {"decay_steps": spec.decay_steps} if spec.decay_steps else {}
    if not spec.scales:
        fields["scaling"] = "none"
    return fields


def wrong_fields(audit, spec):
    """Those that the audit determined, and that are more than 2% off."""
    right = truth(spec)
    if audit.reduction is None and spec.reduction == "sum":  # its values are then those of a mean
        rows = spec.batch or 1
        for name in ("l2", "l1", "clip_limit", "epsilon"):
            inside_root = name == "epsilon" and right["optimizer"] == "rmsprop"
            power = 2 if inside_root and right["convention"] == "keras" else 1
            right |= {name: right[name] / rows**power} if name in right else {}
        right["learning_rate"] *= rows if right["optimizer"] == "sgd" else 1
    found = {name: getattr(audit, name) for name in right}
    return {
        name: (value, right[name])
        for name, value in found.items()
        if value is not None
        and (
            abs(value - right[name]) > 0.02 * right[name]
            if isinstance(value, float)
            else value != right[name]
        )
    }
