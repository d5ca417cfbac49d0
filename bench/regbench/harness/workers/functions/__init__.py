"""Inside a worker: all that is particular to a plain `train(X, y, epochs)` function."""
