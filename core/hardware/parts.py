"""Divides a model into the parts that can each go to a device, and deals them out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import nn

_BYTES_PER_CODE = {"8bit": 1.0, "4bit": 0.5625}
"""With the 4-bit scales. The 8-bit ones are too few to count."""


@dataclass(frozen=True)
class Part:
    names: tuple[str, ...]
    """A module, and any that share its weights."""
    kept: float
    """Parameters that quantising leaves as they are."""
    quantisable: float
    is_block: bool

    def size(self, dtype: str, quantize: str | None) -> float:
        each = 4 if dtype == "float32" else 2
        return self.kept * each + self.quantisable * _BYTES_PER_CODE.get(quantize or "", each)


def typical_parts(parameters: float) -> list[Part]:
    """For a model of which only the size is known."""
    blocks = [Part((str(number),), 0, parameters * 0.97 / 40, True) for number in range(40)]
    return [Part(("embeddings",), parameters * 0.03, 0, False), *blocks]


def parts_of(network: Any) -> list[Part]:
    """The blocks come last, in order. The network may be on the meta device."""
    head = network.get_output_embeddings()
    linear = (m for m in network.modules() if type(m) is nn.Linear or type(m).__name__ == "Conv1D")
    quantisable = {id(layer.weight) for layer in linear if layer is not head}
    groups: list[tuple[list[str], dict[int, int], bool]] = []
    for name, tensors, is_block in _pieces(network, ""):
        counts = {id(tensor): tensor.numel() for tensor in tensors}
        if tied := next((group for group in groups if group[1].keys() & counts), None):
            tied[0].append(name)
            tied[1].update(counts)
        else:
            groups.append(([name], counts, is_block))
    parts = []
    for names, counts, is_block in groups:
        codes = sum(count for key, count in counts.items() if key in quantisable)
        parts.append(Part(tuple(names), sum(counts.values()) - codes, codes, is_block))
    return sorted(parts, key=lambda part: part.is_block)


def _pieces(module: nn.Module, name: str) -> Iterator[tuple[str, list[Any], bool]]:
    """Whatever holds no stack of blocks stays whole, and so does each block."""

    def whole(piece: nn.Module) -> list[Any]:
        return [*piece.parameters(), *piece.buffers()]

    prefix = f"{name}." if name else ""
    if isinstance(module, nn.ModuleList):
        yield from ((prefix + key, whole(block), True) for key, block in module.named_children())
    elif not any(isinstance(inner, nn.ModuleList) for inner in module.modules()):
        yield name, whole(module), False
    else:
        own = (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False))
        yield from ((prefix + key, [tensor], False) for key, tensor in own)
        for key, child in module.named_children():
            yield from _pieces(child, prefix + key)


def deal(
    parts: Sequence[Part], sizes: Sequence[float], rooms: Mapping[str, float]
) -> dict[str, str]:
    """Each module's device, filling the devices in turn. Empty if they cannot hold it all.

    Only blocks go to the CPU, since the read-out needs the rest at every layer.
    """
    left = dict(rooms)
    places: dict[str, str] = {}
    for part, size in zip(parts, sizes, strict=True):
        usable = (name for name in left if part.is_block or name != "cpu")
        if (device := next((name for name in usable if size <= left[name]), None)) is None:
            return {}
        left[device] -= size
        places |= dict.fromkeys(part.names, device)
    return places
