"""Draws results as terminal text, for the app and the commands alike."""
