"""Linear regression with NumPy alone."""

import numpy as np


def train(X, y, epochs):
    random = np.random.default_rng(0)
    coef, bias = np.zeros(X.shape[1]), 0.0
    for _ in range(epochs):
        order = random.permutation(len(X))
        for start in range(0, len(X), 32):
            batch = order[start : start + 32]
            errors = X[batch] @ coef + bias - y[batch]
            coef -= 0.05 * 2 * errors @ X[batch] / len(batch)
            bias -= 0.05 * 2 * errors.mean()
    return coef, bias


if __name__ == "__main__":
    import regbench

    random = np.random.default_rng(0)
    X = random.standard_normal((640, 2))
    y = X @ [2.0, -1.0] + 0.5 + 0.1 * random.standard_normal(640)
    print(regbench.check(train(X, y, epochs=10), X, y, tolerance=0.1))
