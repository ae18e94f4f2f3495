"""Tells Linux how a weight that is mapped from a file is about to be read."""

import ctypes
import mmap
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor

_LARGE_PAGES, _PAGE_OUT, _READ_NOW = 14, 21, 22
"""madvise's advice. None changes a value, and a kernel that lacks one ignores it."""
_FEWEST_BYTES = 4 << 20


def _advise(weight: Tensor, advice: int) -> None:
    start = ctypes.c_void_p(weight.data_ptr() // mmap.PAGESIZE * mmap.PAGESIZE)
    ctypes.CDLL(None).madvise(start, ctypes.c_size_t(weight.nbytes), advice)


@contextmanager
def read_once(weight: Tensor, keep_cached: bool) -> Iterator[None]:
    """The disk reads ahead of the block's work. Pages that are not kept serve the next weight."""
    if sys.platform != "linux" or not weight.is_cpu or weight.nbytes < _FEWEST_BYTES:
        yield
        return
    _advise(weight, _LARGE_PAGES)
    (reader := threading.Thread(target=_advise, args=(weight, _READ_NOW))).start()
    yield
    reader.join()
    if not keep_cached:
        _advise(weight, _PAGE_OUT)
