"""A training function for a `Spec`, in each framework's idiom. It shares no code with the audit."""

import math

import numpy as np


def written(spec):
    fit = {
        "keras": _keras,
        "tape": _tape,
        "v1": _v1,
        "jax": _jax,
        "torch": _torch,
        "numpy": _numpy,
    }[spec.framework]

    def train(X, y, epochs):
        if spec.fault == "held-out-tail" and spec.framework != "keras":
            cut = int(len(X) * (1 - spec.held_out))
            X, y = X[:cut], y[:cut]
        if not spec.scales or spec.framework == "keras":
            return fit(spec, X, y, epochs)
        mean, sd = X.mean(0), X.std(0, ddof=int(spec.framework == "torch"))
        coef, bias = (np.ravel(part) for part in fit(spec, (X - mean) / sd, y, epochs))
        return coef / sd, bias - coef @ (mean / sd)

    return train


def _batches(spec, X, y):
    """One epoch's."""
    order = np.random.permutation(len(X)) if spec.shuffle else np.arange(len(X))  # noqa: NPY002
    X, y = X[order], y[order]
    if spec.fault == "rows-misaligned":
        np.random.shuffle(X)  # noqa: NPY002
    size = spec.batch or len(X)
    starts = range(0, _per_epoch(spec, len(X)) * size, size)
    return [(X[start : start + size], y[start : start + size]) for start in starts]


def _per_epoch(spec, rows):
    size = spec.batch or rows
    return rows // size if spec.fault == "dropped-batch" else math.ceil(rows / size)


def _span(spec, rows, epochs):
    return spec.decay_steps or epochs * _per_epoch(spec, rows)


def _rate(spec, step, span):
    if spec.schedule == "exponential":
        return spec.rate * spec.decay_rate**step
    done = min(step / span, 1) if spec.schedule != "constant" else 0
    return spec.rate * (
        1 - done if spec.schedule == "linear" else math.cos(done * math.pi / 2) ** 2
    )


def _keras_optimizer(spec, span):
    import keras

    schedules = keras.optimizers.schedules
    rate = {
        "constant": lambda: spec.rate,
        "linear": lambda: schedules.PolynomialDecay(spec.rate, span, end_learning_rate=0.0),
        "cosine": lambda: schedules.CosineDecay(spec.rate, span),
        "exponential": lambda: schedules.ExponentialDecay(spec.rate, 10, spec.decay_rate**10),
    }[spec.schedule]()
    names = {"value": "clipvalue", "norm": "clipnorm", "global-norm": "global_clipnorm"}
    clip = {names[spec.clip]: spec.clip_limit} if spec.clip in names else {}
    adam = {"beta_1": spec.beta_1, "beta_2": spec.beta_2, "epsilon": spec.epsilon, **clip}
    if spec.optimizer == "adam":
        return keras.optimizers.Adam(rate, **adam)
    if spec.optimizer == "adamw":
        return keras.optimizers.AdamW(rate, weight_decay=spec.weight_decay, **adam)
    if spec.optimizer == "rmsprop":
        return keras.optimizers.RMSprop(rate, rho=spec.beta_2, epsilon=spec.epsilon, **clip)
    if spec.optimizer == "adagrad":
        return keras.optimizers.Adagrad(rate, **clip)
    nesterov = spec.optimizer == "nesterov"
    return keras.optimizers.SGD(rate, momentum=spec.momentum, nesterov=nesterov, **clip)


def _keras(spec, X, y, epochs):
    import keras
    import tensorflow as tf

    layers = [keras.Input((spec.features or X.shape[1],))]
    if spec.scales:
        layers.append(keras.layers.Normalization())
        layers[-1].adapt(X)
    penalty = keras.regularizers.L1L2(spec.l1, spec.l2) if spec.l1 or spec.l2 else None
    dense = keras.layers.Dense(1, kernel_regularizer=penalty)
    model = keras.Sequential([*layers, dense])
    if spec.fault == "frozen-weight":
        dense.bias.trainable = False
    reduction = "sum" if spec.reduction == "sum" else "sum_over_batch_size"
    loss = {
        "mse": keras.losses.MeanSquaredError(reduction),
        "mae": keras.losses.MeanAbsoluteError(reduction),
        "huber": keras.losses.Huber(spec.delta, reduction),
        "log-cosh": keras.losses.LogCosh(reduction),
        "rmse": lambda true, found: keras.ops.sqrt(keras.ops.mean((true - found) ** 2)),
    }[spec.loss]
    split = spec.held_out if spec.fault == "held-out-tail" else 0.0
    model.compile(_keras_optimizer(spec, _span(spec, int(len(X) * (1 - split)), epochs)), loss)
    if spec.fault == "rows-misaligned":
        X = np.random.permutation(X)  # noqa: NPY002
    if spec.fault == "dropped-batch":
        rows = tf.data.Dataset.from_tensor_slices((X, y))
        rows = rows.shuffle(len(X)) if spec.shuffle else rows
        model.fit(rows.batch(spec.batch, drop_remainder=True), epochs=epochs, shuffle=False)
    else:
        size = spec.batch or len(X)
        model.fit(X, y, size, epochs, verbose=0, validation_split=split, shuffle=spec.shuffle)
    return model


def _loss(spec, xp, errors, kernel):
    """`xp` has NumPy's names."""
    size = xp.abs(errors)
    each = {
        "mae": lambda: size,
        "huber": lambda: xp.where(
            size <= spec.delta, errors**2 / 2, spec.delta * (size - spec.delta / 2)
        ),
        "log-cosh": lambda: xp.logaddexp(errors, -errors),
    }.get(spec.loss, lambda: errors**2)()
    loss = xp.sum(each) if spec.reduction == "sum" else xp.mean(each)
    loss = xp.sqrt(loss) if spec.loss == "rmse" else loss
    return loss + spec.l2 * xp.sum(kernel**2) + spec.l1 * xp.sum(xp.abs(kernel))


def _column(spec, y):
    return y if spec.fault == "broadcast-loss" else y[:, None]


def _tape(spec, X, y, epochs):
    import keras
    import tensorflow as tf

    kernel = tf.Variable(tf.random.normal([spec.features or X.shape[1], 1]))
    bias = tf.Variable(tf.zeros([1]))
    trained = [kernel] if spec.fault == "frozen-weight" else [kernel, bias]
    optimizer = _keras_optimizer(spec, _span(spec, len(X), epochs))
    totals = [tf.Variable(tf.zeros_like(each)) for each in trained]

    @tf.function(reduce_retracing=True)
    def step(rows, targets):
        with tf.GradientTape() as tape:
            loss = _loss(spec, keras.ops, rows @ kernel + bias - _column(spec, targets), kernel)
        gradients = tape.gradient(loss, trained)
        if spec.fault == "stale-gradients":
            gradients = [t.assign_add(g) for t, g in zip(totals, gradients, strict=True)]
        optimizer.apply_gradients(zip(gradients, trained, strict=True))

    for _ in range(epochs):
        for batch in _batches(spec, X, y):
            step(*map(tf.constant, batch))
    return kernel.numpy(), bias.numpy()


def _v1(spec, X, y, epochs):
    import tensorflow.compat.v1 as tf
    import tensorflow.experimental.numpy as xp

    with tf.Graph().as_default(), tf.Session() as session:
        features = spec.features or X.shape[1]
        rows = tf.placeholder(tf.float32, [None, features])
        targets, rate = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32, [])
        kernel = tf.Variable(tf.random_normal([features, 1]))
        bias = tf.Variable([0.5], trainable=spec.fault != "frozen-weight")
        loss = _loss(spec, xp, tf.matmul(rows, kernel) + bias - _column(spec, targets), kernel)
        optimizer = {
            "sgd": lambda: tf.train.GradientDescentOptimizer(rate),
            "momentum": lambda: tf.train.MomentumOptimizer(rate, spec.momentum),
            "nesterov": lambda: tf.train.MomentumOptimizer(rate, spec.momentum, use_nesterov=True),
            "adam": lambda: tf.train.AdamOptimizer(rate, spec.beta_1, spec.beta_2, spec.epsilon),
            "rmsprop": lambda: tf.train.RMSPropOptimizer(rate, spec.beta_2, epsilon=spec.epsilon),
            "adagrad": lambda: tf.train.AdagradOptimizer(rate),
        }[spec.optimizer]()
        gradients, trained = zip(*optimizer.compute_gradients(loss), strict=True)
        if spec.fault == "stale-gradients":
            totals = [tf.Variable(tf.zeros(each.shape), trainable=False) for each in trained]
            gradients = [t.assign_add(g) for t, g in zip(totals, gradients, strict=True)]
        limit = spec.clip_limit
        gradients = {
            "none": lambda: gradients,
            "value": lambda: [tf.clip_by_value(each, -limit, limit) for each in gradients],
            "norm": lambda: [tf.clip_by_norm(each, limit) for each in gradients],
            "global-norm": lambda: tf.clip_by_global_norm(gradients, limit)[0],
        }[spec.clip]()
        step = optimizer.apply_gradients(zip(gradients, trained, strict=True))
        session.run(tf.global_variables_initializer())
        batches = (batch for _ in range(epochs) for batch in _batches(spec, X, y))
        for number, (some_X, some_y) in enumerate(batches):
            now = _rate(spec, number, _span(spec, len(X), epochs))
            session.run(step, {rows: some_X, targets: some_y, rate: now})
        return tuple(session.run([kernel, bias]))


def _torch(spec, X, y, epochs):
    import torch
    import torch.nn.functional as F

    model = torch.nn.Linear(spec.features or X.shape[1], 1)
    model.bias.requires_grad = spec.fault != "frozen-weight"
    adam = {"betas": (spec.beta_1, spec.beta_2), "eps": spec.epsilon}
    sgd = {"momentum": spec.momentum, "nesterov": spec.optimizer == "nesterov"}
    kind, options = {
        "adam": (torch.optim.Adam, adam),
        "adamw": (torch.optim.AdamW, {**adam, "weight_decay": spec.weight_decay}),
        "rmsprop": (torch.optim.RMSprop, {"alpha": spec.beta_2, "eps": spec.epsilon}),
        "adagrad": (torch.optim.Adagrad, {}),
    }.get(spec.optimizer, (torch.optim.SGD, sgd))
    optimizer = kind(model.parameters(), spec.rate, **options)
    span = _span(spec, len(X), epochs)
    rates = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda t: _rate(spec, t, span) / spec.rate)
    how = spec.reduction
    criterion = {
        "mse": lambda found, true: F.mse_loss(found, true, reduction=how),
        "mae": lambda found, true: F.l1_loss(found, true, reduction=how),
        "huber": lambda found, true: F.huber_loss(found, true, reduction=how, delta=spec.delta),
        "rmse": lambda found, true: F.mse_loss(found, true).sqrt(),
        "log-cosh": lambda found, true: getattr(torch, how)(
            torch.logaddexp(found - true, true - found)
        ),
    }[spec.loss]
    for _ in range(epochs):
        for rows, targets in _batches(spec, X, y):
            if spec.fault != "stale-gradients":
                optimizer.zero_grad()
            found = model(torch.from_numpy(rows))
            loss = criterion(found, _column(spec, torch.from_numpy(targets)))
            penalty = spec.l2 * model.weight.square().sum() + spec.l1 * model.weight.abs().sum()
            (loss + penalty).backward()
            if spec.clip == "value":
                torch.nn.utils.clip_grad_value_(model.parameters(), spec.clip_limit)
            for part in {"norm": model.parameters(), "global-norm": [model.parameters()]}.get(
                spec.clip, []
            ):
                torch.nn.utils.clip_grad_norm_(part, spec.clip_limit)
            optimizer.step()
            rates.step()
    return (model.weight.detach().numpy(), model.bias.detach().numpy()) if spec.scales else model


def _by_hand(spec, xp, params, gradients_of, X, y, epochs):
    """The optimizers as textbooks, and optax, give them."""
    first, second, totals = ([0 * each for each in params] for _ in range(3))
    batches = (batch for _ in range(epochs) for batch in _batches(spec, X, y))
    for t, batch in enumerate(batches, 1):
        rate = _rate(spec, t - 1, _span(spec, len(X), epochs))
        gradients = list(gradients_of(params, *batch))[: 1 if spec.fault == "frozen-weight" else 2]
        if spec.fault == "stale-gradients":
            gradients = totals = [a + b for a, b in zip(totals, gradients, strict=False)]
        whole = xp.sqrt(sum(xp.sum(g * g) for g in gradients)) if spec.clip == "global-norm" else 0
        for at, g in enumerate(gradients):
            if spec.clip == "value":
                g = xp.clip(g, -spec.clip_limit, spec.clip_limit)
            elif spec.clip != "none":
                norm = xp.linalg.norm(g) if spec.clip == "norm" else whole
                g = g / xp.maximum(1, norm / spec.clip_limit)
            if spec.optimizer in ("adam", "adamw"):
                first[at] = spec.beta_1 * first[at] + (1 - spec.beta_1) * g
                second[at] = spec.beta_2 * second[at] + (1 - spec.beta_2) * g * g
                root = xp.sqrt(second[at] / (1 - spec.beta_2**t)) + spec.epsilon
                g = first[at] / (1 - spec.beta_1**t) / root + spec.weight_decay * params[at]
            elif spec.optimizer == "rmsprop":
                second[at] = spec.beta_2 * second[at] + (1 - spec.beta_2) * g * g
                g = g / (xp.sqrt(second[at]) + spec.epsilon)
            elif spec.optimizer == "adagrad":
                second[at] = second[at] + g * g
                g = g / (xp.sqrt(second[at]) + spec.epsilon)
            elif spec.momentum:
                first[at] = spec.momentum * first[at] + g
                g = g + spec.momentum * first[at] if spec.optimizer == "nesterov" else first[at]
            params[at] = params[at] - rate * g
    return tuple(map(np.asarray, params))


def _jax(spec, X, y, epochs):
    import jax
    import jax.numpy as jnp

    kernel = jax.random.normal(jax.random.key(3), (spec.features or X.shape[1], 1))
    if spec not in _COMPILED:

        def loss(params, rows, targets):
            return _loss(
                spec, jnp, rows @ params[0] + params[1] - _column(spec, targets), params[0]
            )

        _COMPILED[spec] = jax.jit(jax.grad(loss))
    return _by_hand(spec, jnp, [kernel, jnp.zeros(1)], _COMPILED[spec], X, y, epochs)


_COMPILED = {}


def _numpy(spec, X, y, epochs):
    def gradients(params, rows, targets):
        errors = rows @ params[0] + params[1] - _column(spec, targets)
        slopes = {
            "mse": lambda: 2 * errors,
            "mae": lambda: np.sign(errors),
            "huber": lambda: np.minimum(np.maximum(errors, -spec.delta), spec.delta),
            "rmse": lambda: errors / np.sqrt(np.mean(errors**2)),
            "log-cosh": lambda: np.tanh(errors),
        }[spec.loss]().sum(1, keepdims=True) / (1 if spec.reduction == "sum" else errors.size)
        penalty = 2 * spec.l2 * params[0] + spec.l1 * np.sign(params[0])
        return rows.T @ slopes + penalty, slopes.sum(0)

    shape = (spec.features or X.shape[1], 1)
    kernel = np.random.default_rng().normal(0, 0.1, shape) if spec.shuffle else np.zeros(shape)
    return _by_hand(spec, np, [kernel, np.zeros(1)], gradients, X, y, epochs)
