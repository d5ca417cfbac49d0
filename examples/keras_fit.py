"""Linear regression with Keras' `compile` and `fit`."""

import keras
import numpy as np


def train(X, y, epochs):
    model = keras.Sequential([keras.Input((X.shape[1],)), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.05), "mse")
    model.fit(X, y, batch_size=32, epochs=epochs, verbose=0)
    return model


if __name__ == "__main__":
    import regbench

    random = np.random.default_rng(0)
    X = random.standard_normal((640, 2))
    y = X @ [2.0, -1.0] + 0.5 + 0.1 * random.standard_normal(640)
    print(regbench.check(train(X, y, epochs=10), X, y, tolerance=0.1))
