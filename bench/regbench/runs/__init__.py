"""Records, the run folder, and what follows from records alone."""
