"""The tuned lens, in the tuned-lens project's format."""
