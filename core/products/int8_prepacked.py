"""Keeps 8-bit codes in the order in which oneDNN reads them, in the memory that they had.

In rows, oneDNN copies them at every product, which doubles the time of a few tokens. Its own
prepacking takes 20 s for a 13B model, and a second copy. Its order is only a transposition within
each block of 64 rows, so that is done here in 1 s, and oneDNN is pointed at the result.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from thinkin.core.support.swapping import surely

_BLOCK = 64
_CACHE_LINE = 64
_BLOCKS_AT_ONCE = 8
_ZERO = 128
"""oneDNN takes activations as unsigned bytes, in which this stands for 0."""
_METADATA = frozenset(
    ("shape", "dtype", "device", "ndim", "is_meta", "is_cpu", "is_cuda", "requires_grad", "size")
) | {"dim", "numel", "nbytes", "element_size", "is_floating_point", "requires_grad_", "__hash__"}


def _total_bytes(shape: torch.Size) -> int:
    """The codes, and after them an int32 for each row."""
    return shape.numel() + 4 * shape[0]


def empty_codes(shape: torch.Size) -> Tensor:
    """With room to be prepacked in place. NumPy asks for huge pages, which are faster to touch."""
    raw = np.empty(_total_bytes(shape) + _CACHE_LINE, np.int8)
    start = -raw.ctypes.data % _CACHE_LINE
    # Zeroing has each core fault in pages of its own. Filling by rows has all wait on one.
    whole = torch.from_numpy(raw[start : start + _total_bytes(shape)]).zero_()
    return whole[: shape.numel()].view(shape)


class PrepackedCodes:
    """Takes over `codes` if they are from `empty_codes`, and copies any others."""

    def __init__(self, codes: Tensor) -> None:
        (rows, inputs), layout = codes.shape, _layout(codes.shape)
        if codes.storage_offset() or codes.untyped_storage().nbytes() != _total_bytes(codes.shape):
            codes = empty_codes(codes.shape).copy_(codes)
        self.shuffled = codes
        """The codes' memory in their shape, but not in their order."""
        self._memory = codes.as_strided((_total_bytes(codes.shape),), (1,)).view(torch.int32)
        blocks = codes.view(torch.int32).view(-1, _BLOCK, inputs // 4)
        for some in blocks.split(_BLOCKS_AT_ONCE):
            some.view(-1).copy_(some.mT.clone(memory_format=torch.contiguous_format).view(-1))
        self._tensor = _onednn_tensor(self._memory, (inputs, rows), layout)
        self._ones, self._zeros = torch.ones(rows).float(), torch.zeros(rows, dtype=torch.long)
        # By the rows' sums oneDNN takes `_ZERO` off again, in integers.
        self._memory[-rows:] = -self._multiply(torch.ones(1, inputs, dtype=torch.uint8), 0)[0]

    def _multiply(self, rows: Tensor, zero: int) -> Tensor:
        weights = self._tensor, self._ones, self._zeros
        sums: Tensor = torch.ops.onednn.qlinear_pointwise(
            rows, 1.0, zero, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return sums

    def sums(self, rows: Tensor) -> Tensor:
        """`rows @ codes.T`, of int8 rows."""
        return self._multiply(rows.view(torch.uint8) ^ _ZERO, _ZERO)

    def in_rows(self) -> Tensor:
        codes = empty_codes(self.shuffled.shape)
        blocks = self.shuffled.view(torch.int32).view(len(codes) // _BLOCK, -1, _BLOCK).mT
        codes.view(torch.int32).view(blocks.shape).copy_(blocks)
        return codes


@cache
def _layout(shape: torch.Size) -> bytes:
    """oneDNN's description of its order. Whether that is ours is for a proof to show."""
    theirs = torch.ops.onednn.qlinear_prepack(torch.zeros(shape, dtype=torch.int8), [48, shape[1]])
    if any(n % _BLOCK for n in shape) or torch.ops.mkldnn._nbytes(theirs) != _total_bytes(shape):
        raise ValueError(f"oneDNN pads a matrix of {shape}")
    return bytes(torch.ops.mkldnn._get_mkldnn_serialized_md(theirs).tolist())


def _onednn_tensor(memory: Tensor, shape: tuple[int, int], layout: bytes) -> Tensor:
    """A view of `memory`. Only torch's stable C interface can make one."""
    library, handle, pair = ctypes.CDLL(torch._C.__file__), ctypes.c_void_p(), ctypes.c_int64 * 2
    if library.aoti_torch_create_tensor_from_blob_v2(
        ctypes.c_void_p(memory.data_ptr()),
        ctypes.c_int64(2),
        pair(*shape),
        pair(1, 0),
        ctypes.c_int64(0),
        library.aoti_torch_dtype_int8(),
        library.aoti_torch_device_type_cpu(),
        0,
        ctypes.byref(handle),
        library.aoti_torch_layout__mkldnn(),
        layout,
        ctypes.c_int64(len(layout)),
    ):
        raise RuntimeError("torch cannot make a oneDNN tensor of this memory")
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
    capsule = signature(("PyCapsule_New", ctypes.pythonapi))(handle, None, None)
    tensor: Tensor = torch._C._aoti.alloc_tensor_by_stealing_from_void_ptr(capsule)
    return tensor


def prepack_weight(weight: Any) -> None:
    """Gives an `Int8Params` the attribute `prepacked`, until its values are read or written."""
    weight.prepacked = PrepackedCodes(weight.data)
    weight.data = weight.CB = weight.prepacked.shuffled
    weight.__class__ = _self_restoring(weight.__class__)


@cache
def _self_restoring(ordinary: Any) -> type:
    def restore(weight: Any) -> Any:
        codes = weight.prepacked.in_rows()

        def swap() -> None:
            weight.__class__ = ordinary
            weight.data = weight.CB = codes
            vars(weight).pop("prepacked", None)

        surely(swap, swap)  # half of it would leave the codes shuffled
        return weight

    class Int8Params(ordinary):  # type: ignore[misc]  # libraries know it by this name
        CB = property(
            lambda self: restore(self).CB, lambda self, v: setattr(restore(self), "CB", v)
        )

        @classmethod
        def __torch_function__(cls, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
            for value in () if name in _METADATA else tree_leaves((args, kwargs)):
                if isinstance(value, cls):
                    restore(value)
            with torch._C.DisableTorchFunctionSubclass():
                return func(*args, **kwargs or {})

    return Int8Params
