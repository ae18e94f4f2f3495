"""Runs a network: its anatomy, its tokenizer and its residual stream."""
