"""Models, the lens, word scoring, studies and results."""
