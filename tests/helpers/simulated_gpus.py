"""Simulated GPUs: the CPU's arithmetic, with a device on each storage and CUDA's rules.

They hold tensors to their devices and their capacity, and `_int_mm` to CUDA's shapes. They say
nothing of speed or of CUDA's own kernels, and they see only the thread that made them.
"""

import os
import weakref
from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from thinkin.core.products.quantising import import_bitsandbytes

_CPU = torch.device("cpu")
_MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "view_as", "expand_as"}


def _device(name):
    device = torch.device("cuda", name) if type(name) is int else torch.device(name)
    return torch.device("cuda", device.index or 0) if device.type == "cuda" else device


def _where(tensor):
    if tensor.is_meta or tensor.is_mkldnn:
        return tensor.device
    return getattr(tensor.untyped_storage(), "gpu", _CPU)


def _real(device):
    return "meta" if device.type == "meta" else "cpu"


class SimulatedGpus(TorchFunctionMode):
    def __init__(self, capacities):
        super().__init__()
        self.capacities = list(capacities)
        self.used = Counter()
        """Bytes, by the GPU's index."""
        self.largest = 0
        """The bytes of the largest tensor that was made on a GPU."""

    def free(self, index):
        return self.capacities[index] - self.used[index]

    def _put(self, result, device):
        for tensor in tree_leaves(result) if device.type == "cuda" else ():
            if not isinstance(tensor, Tensor) or tensor.is_meta:
                continue
            if not hasattr(storage := tensor.untyped_storage(), "gpu"):
                if (size := storage.nbytes()) > self.free(device.index):
                    raise torch.OutOfMemoryError(f"CUDA out of memory. Tried to allocate {size}")
                storage.gpu, self.largest = device, max(self.largest, size)
                self.used[device.index] += size
                weakref.finalize(storage, self.used.subtract, {device.index: size})
        return result

    def _move(self, name, tensor, args, kwargs):
        copy, here = kwargs.pop("copy", False), _where(tensor)
        if name != "to":
            device, dtype = args[0] if args else name, None
        elif args and isinstance(args[0], Tensor):
            device, dtype = _where(args[0]), args[0].dtype
        else:
            args = [_device(a) if type(a) is int else a for a in args]
            kwargs = {k: _device(v) if type(v) is int else v for k, v in kwargs.items()}
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        device = here if device is None else _device(device)
        moved = Tensor.to(tensor, _real(device), dtype or tensor.dtype, copy=copy or device != here)
        return self._put(moved, device)

    def _compute(self, func, name, args, kwargs):
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, Tensor)]
        if name in ("__getitem__", "__setitem__"):  # indices and new values may be on the CPU
            indices = (t for t in tree_leaves(args[1]) if isinstance(t, Tensor))
            tensors = [args[0], *(t for t in indices if _where(t) != _CPU)]
        places = {_where(t) for t in tensors if t.ndim or _where(t) != _CPU}
        if len(places) > 1 and name not in _MAY_MIX:
            raise RuntimeError(f"Expected all tensors to be on the same device: {name}, {places}")
        if len(places) != 1 or (device := places.pop()).type != "cuda":
            return func(*args, **kwargs)
        if name in ("numpy", "__array__") or "onednn" in str(func) or "mkldnn." in str(func):
            raise TypeError(f"{name} is for the CPU, and the tensor is on {device}")
        if name == "_int_mm" and (len(args[0]) <= 16 or any(n % 8 for n in args[1].shape)):
            raise RuntimeError("_int_mm needs over 16 rows, and multiples of 8")
        if name == "mm" and (wider := kwargs.pop("out_dtype", None)):  # only CUDA has this
            args = [tensor.to(wider) for tensor in args]
        if name == "histc" and not args[0].is_floating_point():  # and this
            return self._put(func(args[0].float(), *args[1:], **kwargs).to(args[0].dtype), device)
        return self._put(func(*args, **kwargs), device)

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if name == "__get__" and func.__self__.__name__ in ("device", "is_cpu", "is_cuda"):
            device, field = _where(args[0]), func.__self__.__name__
            return device if field == "device" else field == f"is_{device.type}"
        if name in ("_parse_to", "device"):
            first = [torch.device("cuda", a) if type(a) is int else a for a in args[:1]]
            return func(*first, *args[1:], **kwargs)
        if name in ("to", "cpu", "cuda") and isinstance(args[0], Tensor):
            return self._move(name, args[0], args[1:], kwargs)
        if kwargs.get("device") is not None:
            device = _device(kwargs["device"])
            return self._put(func(*args, **kwargs | {"device": _real(device)}), device)
        return self._compute(func, name, args, kwargs)


@contextmanager
def simulated_gpus(*capacities):
    """A GPU for each capacity, in bytes."""
    import_bitsandbytes()  # it would look for CUDA's libraries
    gpus = SimulatedGpus(capacities)

    def index(device):
        return _device(device or 0).index

    def properties(device=0):
        a100 = {"major": 8, "minor": 0, "memory_clock_rate": 1_215_000, "memory_bus_width": 5120}
        return SimpleNamespace(total_memory=gpus.capacities[index(device)], **a100)

    stand_ins = {
        "is_available": lambda: True,
        "device_count": lambda: len(capacities),
        "current_device": lambda: 0,
        "get_device_name": lambda _=0: "Simulated GPU",
        "get_device_properties": properties,
        "mem_get_info": lambda device=0: (
            gpus.free(index(device)),
            properties(device).total_memory,
        ),
        "memory_allocated": lambda device=0: gpus.used[index(device)],
        "memory_reserved": lambda device=0: gpus.used[index(device)],
        "empty_cache": lambda: None,
        "is_current_stream_capturing": lambda: False,
    }
    with (
        patch.multiple(torch.cuda, **stand_ins),
        patch.dict(os.environ, HF_DEACTIVATE_ASYNC_LOAD="1"),  # loads in this thread
        # It assumes gigabytes.
        patch("transformers.modeling_utils.caching_allocator_warmup", lambda *_: None),
        gpus,
    ):
        yield gpus
