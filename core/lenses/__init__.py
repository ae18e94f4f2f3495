"""The lenses, each with its files and its training."""
