"""Working out what a training function does, by replaying descriptions of it in NumPy."""
