"""Starting a run, from the command line or from Python, and writing its folder whole."""
