"""What the app knows and remembers, apart from how it is drawn."""
