"""Curves over a word list. Nothing here imports torch: a loaded model is passed in."""
