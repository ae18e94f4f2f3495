"""Imports torch and transformers for a process that is ours: a command or the engine."""

import gc
from functools import cache
from importlib import import_module


@cache
def import_model_libraries() -> None:
    """Call it before any model is loaded, since what exists by then is never collected.

    Collecting in the middle of these imports finds nothing, and takes a quarter of their time.
    """
    gc.disable()
    try:
        import_module("transformers.modeling_utils")
    finally:
        gc.freeze()
        gc.enable()
