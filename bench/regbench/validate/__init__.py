"""The exact answer, how far a fit is from it, and why."""
