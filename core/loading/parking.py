"""Moves a model's weights from its GPUs to host memory, and back to where they were."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from thinkin.core.api import Model
from thinkin.core.hardware import memory
from thinkin.core.hardware.placement import WORKING_ROOM

_MOVABLE = (None, "8bit", "4bit", "bitsandbytes")
"""Other formats may hold tensors that we do not know of."""
_HOST_RESERVE = 0.1
"""The part of host memory that waiting models leave free."""


@dataclass
class _Weight:
    holders: list[Tensor]
    """The tensors that share these values."""
    home: torch.device
    on_host: Tensor | None = None


def _tensors(model: Model) -> Iterator[Tensor | None]:
    network, head = model.runner.network, model.runner.anatomy.head
    yield from (head.weight, head.bias, *network.buffers())
    for weight in network.parameters():
        scales = getattr(getattr(weight, "quant_state", None), "absmax", None)
        yield from (weight, getattr(weight, "CB", None), getattr(weight, "SCB", None), scales)


class Parking:
    """The weights must not be edited while this is in use, since it may keep a copy of them."""

    def __init__(self, model: Model) -> None:
        self._model = model
        found: dict[object, _Weight] = {}
        movable = model.origin.quantize in _MOVABLE and model.runner.device.type == "cuda"
        for tensor in _tensors(model) if movable else ():
            if tensor is not None and tensor.is_cuda:
                key = tensor.device, tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype
                found.setdefault(key, _Weight([], tensor.device)).holders.append(tensor)
        self._weights = list(found.values())
        self.sizes: Counter[str] = Counter()
        """Bytes on each GPU."""
        for weight in self._weights:
            self.sizes[str(weight.home)] += weight.holders[0].nbytes

    @property
    def has_copy(self) -> bool:
        return bool(self._weights) and self._weights[-1].on_host is not None

    def _host_has_room(self) -> bool:
        host = memory.memory_of("cpu")
        return self.sizes.total() + host.total * _HOST_RESERVE <= host.free

    def can_leave(self) -> bool:
        return bool(self._weights) and (self.has_copy or self._host_has_room())

    def crowded_gpus(self) -> set[str]:
        """Those that lack room for its return."""
        free = {gpu: memory.memory_of(gpu).free for gpu in self.sizes}
        return {gpu for gpu, size in self.sizes.items() if size * (1 + WORKING_ROOM) > free[gpu]}

    def leave(self) -> None:
        self._model.forget()
        for weight in self._weights:
            if weight.on_host is None:
                weight.on_host = weight.holders[0].data.cpu()
            for holder in weight.holders:
                holder.data = weight.on_host

    def come_back(self) -> None:
        """The host's copy stays if there is room for another, so that the next turn is free."""
        keeps_copy = self._host_has_room()
        for weight in self._weights:
            values = weight.holders[0].data.to(weight.home)
            for holder in weight.holders:
                holder.data = values
            if not keeps_copy:
                weight.on_host = None
