"""Linear regression with a `GradientTape` step."""

import numpy as np
import tensorflow as tf


def train(X, y, epochs):
    kernel = tf.Variable(tf.random.normal([X.shape[1], 1]))
    bias = tf.Variable(tf.zeros([1]))
    rows = (X.astype(np.float32), y.astype(np.float32).reshape(-1, 1))
    batches = tf.data.Dataset.from_tensor_slices(rows).shuffle(len(X)).batch(32)

    @tf.function(input_signature=batches.element_spec)
    def step(features, targets):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(features @ kernel + bias - targets))
        for variable, gradient in zip(
            [kernel, bias], tape.gradient(loss, [kernel, bias]), strict=True
        ):
            variable.assign_sub(0.05 * gradient)

    for features, targets in batches.repeat(epochs):
        step(features, targets)
    return kernel.numpy(), bias.numpy()


if __name__ == "__main__":
    import regbench

    random = np.random.default_rng(0)
    X = random.standard_normal((640, 2))
    y = X @ [2.0, -1.0] + 0.5 + 0.1 * random.standard_normal(640)
    print(regbench.check(train(X, y, epochs=10), X, y, tolerance=0.1))
