"""Chooses where a model runs and in what precision, from the memory that is free."""

from dataclasses import dataclass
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
    phrases = ("out of memory", "can't allocate memory", "cannot allocate memory")
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(p in str(error).lower() for p in phrases)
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


def accelerators() -> list[str]:
    if torch.cuda.is_available():
        return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return ["mps"] if torch.backends.mps.is_available() else []


def memory_of(device: str) -> Memory:
    if device.startswith("cuda"):
        free, total = torch.cuda.mem_get_info(device)
        reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return Memory(free + reusable, total)
    host = psutil.virtual_memory()
    return Memory(host.available, host.total)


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
    """One device if the model fits on one, else all the GPUs, else those and the host's memory.

    `when_empty` plans for a machine on which nothing else is loaded.
    """
    devices = _requested_devices(spec.device)
    room = {
        name: memory.total if when_empty else memory.free
        for name in {*devices, "cpu"}
        for memory in [memory_of(name)]
    }

    def needed(dtype: str) -> float:
        each = _QUANTIZED_BYTES.get(spec.quantize or "", 4 if dtype == "float32" else 2)
        return parameters * each * (1 + _WORKING_ROOM)

    if spec.dtype:
        dtype = spec.dtype
    elif devices == ["cpu"]:
        # By total memory, so that a model's numbers do not depend on what else is running.
        dtype = "float32" if needed("float32") <= 0.8 * memory_of("cpu").total else "bfloat16"
    else:
        # float16 is more precise, but safe only for weights that were released in it.
        dtype = "float16" if stored_dtype == "float16" else "bfloat16"

    candidates = [[max(devices, key=room.__getitem__)]]
    if devices[0].startswith("cuda"):
        candidates += [devices] if spec.quantize else [devices, [*devices, "cpu"]]
    plans = [
        Placement(tuple(c), dtype, needed(dtype), sum(map(room.__getitem__, c))) for c in candidates
    ]
    return next((plan for plan in plans if plan.fits), plans[-1])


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
