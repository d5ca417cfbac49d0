"""A plain NumPy loop, with a switch for each thing that real code does."""

import numpy as np


def loop(rate=0.05, batch=32, *, seed=0, momentum=0.0, factor=1.0, l2=0.0, fault=None):
    def train(X, y, epochs):
        random = np.random.default_rng(seed)
        weights, velocity, gradient = random.normal(size=X.shape[1] + 1), 0, 0
        rows = np.column_stack([X, np.ones(len(X))])
        if fault == "held-out-tail":
            rows, y = rows[: int(0.8 * len(y))], y[: int(0.8 * len(y))]
        last = len(y) - batch + 1 if fault == "dropped-batch" else len(y)
        for _ in range(epochs):
            order = random.permutation(len(y))
            targets = y if fault == "rows-misaligned" else y[order]
            for start in range(0, last, batch):
                some, wanted = rows[order[start : start + batch]], targets[start : start + batch]
                errors = some @ weights - (wanted.mean() if fault == "broadcast-loss" else wanted)
                gradient *= fault == "stale-gradients"
                gradient += factor * 2 * errors @ some / len(some)
                gradient[:-1] += 2 * l2 * weights[:-1]
                gradient[-1] *= fault != "frozen-weight"
                velocity = momentum * velocity - rate * gradient
                weights = weights + velocity
        return weights[:-1], weights[-1]

    return train


def batched(batches, slope=lambda errors: 2 * errors):
    """`batches(random, rows)` gives an epoch's."""

    def train(X, y, epochs):
        random, weights = np.random.default_rng(0), np.full(X.shape[1] + 1, 0.5)
        rows = np.column_stack([X, np.ones(len(X))])
        for _ in range(epochs):
            for batch in batches(random, len(y)):
                weights -= 0.05 * slope(rows[batch] @ weights - y[batch]) @ rows[batch] / len(batch)
        return weights[:-1], weights[-1]

    return train


sound, halved, stale = loop(), loop(factor=0.5), loop(fault="stale-gradients")
