"""What is computed, its summaries, and how it is saved and opened."""
