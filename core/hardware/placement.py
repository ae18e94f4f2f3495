"""Chooses where a model runs and in what precision, from the memory that is free."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import torch

from thinkin.core.hardware import driver, memory
from thinkin.core.hardware.memory import OutOfMemory
from thinkin.core.hardware.parts import Part, deal, typical_parts
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.support.text import format_bytes
from thinkin.data.errors import InputError, ThinkinError

WORKING_ROOM = 0.12
"""Memory for activations and tiles, as a part of the weights'."""
LARGE_MODEL = 2e9
"""Parameters above which the CPU does not stand in for a GPU unasked."""


@dataclass(frozen=True)
class Placement:
    rooms: dict[str, int]
    """The devices and their free bytes. `cpu` after GPUs means offloading."""
    dtype: str
    needed: float
    device_map: dict[str, str]
    """Each module's device. Empty where the model does not fit."""

    @property
    def devices(self) -> tuple[str, ...]:
        return tuple(self.rooms)

    @property
    def available(self) -> int:
        return sum(self.rooms.values())

    @property
    def fits(self) -> bool:
        return bool(self.device_map)

    def matches(self, ideal: "Placement") -> bool:
        """Whether it fits with no loss of precision, and with no use of the CPU beside a GPU."""
        as_fast = "cpu" not in self.devices or ideal.devices == ("cpu",)
        return self.fits and as_fast and self.dtype == ideal.dtype


def accelerators() -> list[str]:
    if torch.cuda.is_available():
        return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return ["mps"] if torch.backends.mps.is_available() else []


def _requested_devices(device: str | None) -> list[str]:
    present = accelerators()
    if device is None:
        return present or ["cpu"]
    matching = [name for name in (*present, "cpu") if device in (name, name.partition(":")[0])]
    if not matching:
        why = ". ".join(driver.mismatch() or ()) if device.startswith("cuda") else ""
        raise InputError(
            f"There is no device {device!r} here. Choose one of "
            f"{', '.join([*present, 'cpu'])}. {why}".rstrip()
        )
    return matching


def half_type(stored_dtype: str) -> str:
    """float16 is more precise, but safe only for weights that were released in it."""
    return "float16" if stored_dtype == "float16" else "bfloat16"


def place(
    spec: ModelSpec,
    parameters: float,
    stored_dtype: str = "",
    *,
    parts: Sequence[Part] = (),
    can_offload: bool = True,
    when_empty: bool = False,
) -> Placement:
    """The first plan that fits, or else the one that comes nearest.

    `when_empty` plans for a machine on which nothing else is loaded, and makes no CUDA context.
    """
    room = cache(memory.capacity_of if when_empty else lambda name: memory.memory_of(name).free)
    half, parts = spec.dtype or half_type(stored_dtype), parts or typical_parts(parameters)
    gpus = [name for name in _requested_devices(spec.device) if name != "cpu"]
    plans = []

    def fits(devices: Sequence[str], dtype: str) -> bool:
        plans.append(_plan(parts, {name: room(name) for name in devices}, dtype, spec.quantize))
        return plans[-1].fits

    if any(fits(devices, half) for devices in _gpu_choices(spec, gpus, room, can_offload)):
        return plans[-1]
    cpu_allowed = not gpus or (spec.device is None and parameters <= LARGE_MODEL)
    if cpu_allowed and any(fits(["cpu"], spec.dtype or d) for d in ("float32", "bfloat16")):
        return plans[-1]
    return min(plans, key=lambda plan: plan.needed - plan.available)


def _gpu_choices(
    spec: ModelSpec, gpus: list[str], room: Callable[[str], int], can_offload: bool
) -> Iterator[list[str]]:
    """Best first: one GPU, the fewest that will do, and then those with the host's memory."""
    if gpus in ([], ["mps"]):
        yield from ([gpu] for gpu in gpus)
        return
    yield from ([gpu] for gpu in sorted(gpus, key=torch.cuda.memory_allocated))
    roomiest = sorted(gpus, key=room, reverse=True)
    yield from (roomiest[:count] for count in range(2, len(gpus) + 1))
    if can_offload:
        # Accelerate, which joins several GPUs, would move offloaded codes onto them.
        yield [*(roomiest[:1] if spec.quantize else roomiest), "cpu"]


def _plan(
    parts: Sequence[Part], rooms: dict[str, int], dtype: str, quantize: str | None
) -> Placement:
    sizes = [part.size(dtype, quantize) for part in parts]
    needed, first = sum(sizes) * (1 + WORKING_ROOM), next(iter(rooms))
    if len(rooms) == 1:
        return Placement(rooms, dtype, needed, {"": first} if needed <= rooms[first] else {})
    share = 1 / (1 + WORKING_ROOM)
    if "cpu" not in rooms:
        # The GPUs fill evenly, so that each has room to work. Each may waste one part's size.
        share = min(share, (sum(sizes) + len(rooms) * max(sizes)) / max(sum(rooms.values()), 1))
    limits = {name: free * share for name, free in rooms.items()}
    if "cpu" in rooms:
        blocks = [part for part in parts if part.is_block]
        limits[first] -= max((block.size(dtype, quantize) for block in blocks), default=0)
        if quantize:  # only the codes are offloaded
            staying = sum(block.kept for block in blocks) * (4 if dtype == "float32" else 2)
            limits[first] -= staying
    return Placement(rooms, dtype, needed, deal(parts, sizes, limits))


def require_room(spec: ModelSpec, placement: Placement) -> None:
    if placement.fits:
        return
    devices = placement.devices
    sentences = [
        f"{spec.name} needs about {format_bytes(placement.needed)}, and "
        f"{format_bytes(placement.available)} is free on {' + '.join(devices)}."
    ]
    if placement.needed <= placement.available:
        on_gpus = (f"{format_bytes(placement.rooms[d])} on {d}" for d in devices if d != "cpu")
        sentences.append(f"Its layers do not fit into {' and '.join(on_gpus)}.")
    if "cpu" in devices and memory.host_is_limited():
        limit = format_bytes(memory.capacity_of("cpu"))
        sentences.append(f"This job or container may use {limit}; ask for more.")
    if devices != ("cpu",) and memory.memory_of("cpu").free >= placement.needed:
        sentences.append("With --device cpu it runs on the CPU, far more slowly.")
    raise OutOfMemory(" ".join(sentences), spec.quantize)


def require_usable_gpu(spec: ModelSpec, parameters: float) -> None:
    """A large model does not go to the CPU unasked because torch cannot see the machine's GPU."""
    unasked = spec.device is None and parameters > LARGE_MODEL and not accelerators()
    if unasked and (found := driver.mismatch()):
        raise ThinkinError(f"{'. '.join(found)} Or run {spec.name} slowly, with --device cpu.")
