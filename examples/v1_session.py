"""Linear regression in a `tf.compat.v1` session."""

import numpy as np
import tensorflow.compat.v1 as tf


def train(X, y, epochs):
    random = np.random.default_rng(0)
    with tf.Graph().as_default(), tf.Session() as session:
        features = tf.placeholder(tf.float32, [None, X.shape[1]])
        targets = tf.placeholder(tf.float32, [None, 1])
        kernel = tf.Variable(tf.zeros([X.shape[1], 1]))
        bias = tf.Variable(tf.zeros([1]))
        loss = tf.reduce_mean(tf.square(tf.matmul(features, kernel) + bias - targets))
        step = tf.train.GradientDescentOptimizer(0.05).minimize(loss)
        session.run(tf.global_variables_initializer())
        for _ in range(epochs):
            order = random.permutation(len(X))
            for start in range(0, len(X), 32):
                batch = order[start : start + 32]
                session.run(step, {features: X[batch], targets: y[batch].reshape(-1, 1)})
        return session.run([kernel, bias])


if __name__ == "__main__":
    import regbench

    random = np.random.default_rng(0)
    X = random.standard_normal((640, 2))
    y = X @ [2.0, -1.0] + 0.5 + 0.1 * random.standard_normal(640)
    print(regbench.check(train(X, y, epochs=10), X, y, tolerance=0.1))
