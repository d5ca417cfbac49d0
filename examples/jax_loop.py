"""Linear regression with JAX."""

import jax
import jax.numpy as jnp
import numpy as np


def loss(weights, features, targets):
    coef, bias = weights
    return jnp.mean((features @ coef + bias - targets) ** 2)


@jax.jit
def step(weights, features, targets):
    gradients = jax.grad(loss)(weights, features, targets)
    return jax.tree.map(lambda weight, gradient: weight - 0.05 * gradient, weights, gradients)


def train(X, y, epochs):
    random = np.random.default_rng(0)
    weights = jnp.zeros(X.shape[1]), jnp.zeros(())
    for _ in range(epochs):
        order = random.permutation(len(X))
        for start in range(0, len(X), 32):
            batch = order[start : start + 32]
            weights = step(weights, X[batch], y[batch])
    return jax.block_until_ready(weights)


if __name__ == "__main__":
    import regbench

    random = np.random.default_rng(0)
    X = random.standard_normal((640, 2))
    y = X @ [2.0, -1.0] + 0.5 + 0.1 * random.standard_normal(640)
    print(regbench.check(train(X, y, epochs=10), X, y, tolerance=0.1))
