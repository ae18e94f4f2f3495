"""Loads models, lists them, and checks that this machine can run them."""
