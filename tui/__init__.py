"""The Textual app and the commands."""
