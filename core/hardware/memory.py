"""How much memory each device has, and what running out of it looks like."""

import gc
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from thinkin.data.errors import ThinkinError

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
"""By controller, which is empty in version 2: the limit, the use, and the statistics' prefix."""


class OutOfMemory(ThinkinError):
    def __init__(self, cause: str, quantize: str | None = None) -> None:
        fewer_bits = {None: "load it with --quantize 8bit, ", "8bit": "try --quantize 4bit, "}
        super().__init__(
            f"{cause} Free some memory, {fewer_bits.get(quantize, '')}or choose a smaller model."
        )


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA's allocator has a type for it. The CPU, cuBLAS and MPS have words."""
    phrases = ("out of memory", "allocate memory", "alloc_failed", "invalid buffer", "memoryerror")
    text = f"{type(error).__name__} {error}".lower()
    return isinstance(error, MemoryError) or (
        not isinstance(error, ThinkinError) and any(phrase in text for phrase in phrases)
    )


@dataclass(frozen=True)
class Memory:
    free: int
    total: int


def memory_of(device: str) -> Memory:
    """Asking a GPU makes a context on it, which holds some of its memory until the process ends."""
    if not device.startswith("cuda"):
        host = psutil.virtual_memory()
        bounds = [Memory(host.available, host.total), *_cgroup_limits()]
        return Memory(min(b.free for b in bounds), min(b.total for b in bounds))
    try:
        free, total = torch.cuda.mem_get_info(device)
    except RuntimeError:  # too full for a context, or another process has it to itself
        return Memory(0, capacity_of(device))
    reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return Memory(free + reusable, total)


def capacity_of(device: str) -> int:
    """Makes no CUDA context."""
    if device.startswith("cuda"):
        return int(torch.cuda.get_device_properties(device).total_memory)
    return memory_of(device).total


def host_is_limited() -> bool:
    """Whether a job or a container may use less than the machine has."""
    return memory_of("cpu").total < psutil.virtual_memory().total


def _cgroup_limits() -> Iterator[Memory]:
    """Slurm limits a group above the process's own, and a container sees its own as the root."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit_file, use_file, prefix = _CGROUP_FILES[controller]
        own = Path(group.lstrip("/"))
        for folder in (_CGROUP_ROOT / controller / path for path in (own, *own.parents)):
            with suppress(OSError, ValueError):  # no such group here, or its limit is "max"
                limit, used = (int((folder / name).read_text()) for name in (limit_file, use_file))
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                cached = sum(int(counts.get(f"{prefix}{k}active_file", 0)) for k in ("", "in"))
                yield Memory(max(limit - used + cached, 0), limit)


def release_unused() -> None:
    """Hands what is no longer referred to back to the system and the GPU's driver."""
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
    elif torch.backends.mps.is_available():
        torch.mps.empty_cache()
