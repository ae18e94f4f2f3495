"""Chooses where a model runs and in what precision, from the memory that is free."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import psutil
import torch

from thinkin.core.spec import ModelSpec
from thinkin.core.text import format_bytes
from thinkin.data.errors import InputError, ThinkinError

if TYPE_CHECKING:
    from thinkin.core.model.runner import Runner

_QUANTIZED_BYTES = {"8bit": 1.08, "4bit": 0.62}
_WORKING_ROOM = 0.12
"""Memory for activations and tiles, as a part of the weights'."""


class OutOfMemory(ThinkinError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause} Load it with --quantize 8bit or 4bit, shorten the prompt, free some memory, "
            "or choose a smaller model."
        )


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA's allocator has a type for it. The CPU, cuBLAS, MPS and a split have words."""
    phrases = ("out of memory", "allocate memory", "alloc_failed", "invalid buffer size", "gpu ram")
    return isinstance(error, MemoryError) or (
        not isinstance(error, ThinkinError) and any(p in str(error).lower() for p in phrases)
    )


@dataclass(frozen=True)
class Memory:
    free: int
    total: int


@dataclass(frozen=True)
class Placement:
    devices: tuple[str, ...]
    """More than one where the model is split. `cpu` after GPUs means offloading."""
    dtype: str
    needed: float
    available: float

    @property
    def fits(self) -> bool:
        return self.needed <= self.available

    def matches(self, ideal: "Placement") -> bool:
        """Whether it fits with no loss of precision and no more use of the CPU than the ideal."""
        as_fast = self.devices.count("cpu") <= ideal.devices.count("cpu")
        return self.fits and as_fast and self.dtype == ideal.dtype


def accelerators() -> list[str]:
    if torch.cuda.is_available():
        return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return ["mps"] if torch.backends.mps.is_available() else []


def memory_of(device: str) -> Memory:
    """Asking a GPU makes a context on it, which holds some of its memory until the process ends."""
    if not device.startswith("cuda"):
        host = psutil.virtual_memory()
        return Memory(host.available, host.total)
    try:
        free, total = torch.cuda.mem_get_info(device)
    except RuntimeError:  # too full for a context, or another process has it to itself
        return Memory(0, _capacity(device))
    reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return Memory(free + reusable, total)


def _capacity(device: str) -> int:
    if device.startswith("cuda"):
        return int(torch.cuda.get_device_properties(device).total_memory)
    return memory_of(device).total


def _requested_devices(device: str | None) -> list[str]:
    present = accelerators()
    if device is None:
        return present or ["cpu"]
    matching = [name for name in (*present, "cpu") if device in (name, name.partition(":")[0])]
    if not matching:
        raise InputError(
            f"There is no device {device!r} here. Choose one of {', '.join([*present, 'cpu'])}."
        )
    return matching


def place(
    spec: ModelSpec, parameters: float, stored_dtype: str = "", *, when_empty: bool = False
) -> Placement:
    """The first plan that fits, or else the one that comes nearest.

    `when_empty` plans for a machine on which nothing else is loaded, and makes no CUDA context.
    """
    room = cache(_capacity if when_empty else lambda device: memory_of(device).free)
    plans = []
    for devices, dtype in _choices(spec, stored_dtype):
        each = _QUANTIZED_BYTES.get(spec.quantize or "", 4 if dtype == "float32" else 2)
        needed = parameters * each * (1 + _WORKING_ROOM)
        plans.append(Placement(devices, dtype, needed, sum(map(room, devices))))
        if plans[-1].fits:
            return plans[-1]
    return min(plans, key=lambda plan: plan.needed - plan.available)


def _choices(spec: ModelSpec, stored_dtype: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """Devices and a dtype, best first: one GPU, all the GPUs, those and the host, the CPU."""
    devices = _requested_devices(spec.device)
    # float16 is more precise, but safe only for weights that were released in it.
    half = spec.dtype or ("float16" if stored_dtype == "float16" else "bfloat16")
    if devices == ["mps"]:
        yield ("mps",), half
        return
    if devices != ["cpu"]:
        yield from (((gpu,), half) for gpu in sorted(devices, key=torch.cuda.memory_allocated))
        yield tuple(devices), half
        if not spec.quantize:  # bitsandbytes cannot offload quantised weights
            yield (*devices, "cpu"), half
    if spec.device in (None, "cpu"):
        yield from ((("cpu",), spec.dtype or dtype) for dtype in ("float32", "bfloat16"))


def require_room(spec: ModelSpec, placement: Placement) -> None:
    if not placement.fits:
        raise OutOfMemory(
            f"{spec.name} needs about {format_bytes(placement.needed)}, and "
            f"{format_bytes(placement.available)} is free on {' + '.join(placement.devices)}."
        )


def memory_limits(placement: Placement) -> dict[int | str, int]:
    """Accelerate's `max_memory` for a split model."""
    return {
        (name if name == "cpu" else torch.device(name).index): int(
            memory_of(name).free / (1 + _WORKING_ROOM)
        )
        for name in placement.devices
    }


def batch_tokens(runner: "Runner") -> int:
    """How many tokens to run at once."""
    if runner.device.type != "cuda":
        return 1024
    anatomy = runner.anatomy
    # Keys, values and states at each layer, and one block's activations, at two bytes each.
    per_token = 2 * anatomy.width * (3 * len(anatomy.blocks) + 24)
    affordable = max(memory_of(str(runner.device)).free // 2 // per_token, 256)
    # A power of two, so that a small change in free memory leaves the batches as they are.
    return min(1 << (affordable.bit_length() - 1), 16384)
