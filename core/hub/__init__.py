"""Names models, and finds and fetches their files."""
