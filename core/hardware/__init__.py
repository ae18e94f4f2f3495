"""The machine's devices and memory, and where a model goes on them."""
