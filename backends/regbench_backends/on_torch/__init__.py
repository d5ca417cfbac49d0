"""PyTorch, and the backends that run on it."""
