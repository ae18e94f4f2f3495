"""Chooses the matrix product and the tile sizes for the machine."""

import logging
import platform
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import psutil
import torch
from torch import Tensor, nn
from torch.nn import functional

# On AMD processors oneDNN's float32 product runs at twice the speed of the default.
_HAS_ONEDNN = (
    platform.machine() in ("x86_64", "AMD64")
    and torch.backends.mkldnn.is_available()
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
_PACKED_BYTES = 1_500_000_000
_PACKED_FOR_ROWS = 512
_REUSED_BYTES = 31 << 20


@dataclass(frozen=True)
class Tiling:
    rows: int
    """Hidden states that are read out together."""
    logits: int
    """Logits held at a time."""


def tiling_for(device: torch.device) -> Tiling:
    """A CPU's tile stays in its cache. A GPU's is large enough to hide the launch of a kernel."""
    return Tiling(512, 1 << 20) if device.type == "cpu" else Tiling(4096, 1 << 26)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if _HAS_ONEDNN and x.is_cpu and x.dtype == torch.float32 and not x.requires_grad:
        product: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
        return product
    return functional.linear(x, weight, bias)


def can_pack(weights: Sequence[Tensor]) -> bool:
    """Whether to keep a second copy of these weights, in the order in which oneDNN reads them.

    That saves a tenth of a large product and a third of a small one. The limit goes by total
    memory, so that a machine's choice, and with it the last bit of a result, never varies.
    """
    limit = min(_PACKED_BYTES, psutil.virtual_memory().total // 16)
    suitable = all(weight.is_cpu and weight.dtype == torch.float32 for weight in weights)
    return _HAS_ONEDNN and suitable and sum(weight.nbytes for weight in weights) <= limit


def pack(weight: Tensor) -> Tensor:
    """For `linear`, and for nothing else."""
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _PACKED_FOR_ROWS)
    return packed


class StripedProduct:
    """Multiplies by any run of whole stripes of a tall matrix: here, of the vocabulary."""

    WIDTH = 4096

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self._weight, self._bias = weight, bias
        self._packed = list(map(pack, weight.split(self.WIDTH))) if can_pack([weight]) else []

    def __call__(self, x: Tensor, start: int, stop: int) -> Tensor:
        def product(weight: Tensor, first: int) -> Tensor:
            bias = None if self._bias is None else self._bias[first : first + weight.shape[0]]
            return linear(x, weight, bias)

        if not self._packed:
            return product(self._weight[start:stop], start)
        firsts = range(start, min(stop, len(self._weight)), self.WIDTH)
        parts = [product(self._packed[first // self.WIDTH], first) for first in firsts]
        return torch.cat(parts, 1) if len(parts) > 1 else parts[0]


def import_bitsandbytes() -> Any:
    """Import it without `kernels`, through which it would fetch and run code from the Hub."""
    present = sys.modules.get("kernels")
    sys.modules["kernels"] = None  # type: ignore[assignment]
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)  # it would complain
    try:
        import bitsandbytes
    finally:
        del sys.modules["kernels"]
        if present:
            sys.modules["kernels"] = present
    return bitsandbytes


def _plain(layer: Any, x: Tensor) -> Tensor:
    return linear(x, layer.weight, layer.bias)


def _packed(weight: Tensor, layer: Any, x: Tensor) -> Tensor:
    return linear(x, weight, layer.bias)


def _gelu(_: Any, x: Tensor) -> Tensor:
    """GPT-2's activation in one pass, where transformers takes eight."""
    return functional.gelu(x, approximate="tanh")


def _matrix(layer: Any) -> Tensor | None:
    """An ordinary linear layer's weight, as [outputs][inputs]."""
    if type(layer).__name__ == "Conv1D":
        return cast(Tensor, layer.weight.t())
    plain = type(layer) is nn.Linear and type(layer.weight) is nn.Parameter
    return cast(Tensor, layer.weight) if plain else None


def _bias(layer: Any, x: Tensor) -> Tensor | None:
    return None if layer.bias is None else layer.bias.to(x.dtype)


def _int8(layer: Any, x: Tensor) -> Tensor:
    # LLM.int8 quantises activations across a whole batch, so that a token's result would depend
    # on its neighbours. Expanding the weights instead keeps each result its own.
    codes, scale, bias = layer.weight.data, layer.weight.SCB / 127, _bias(layer, x)
    if not x.is_cpu or x.dtype == torch.float16:
        # The scales stay in float32: float16 cannot hold the small ones, nor the unscaled sums.
        weight = torch.mul(codes, scale[:, None], out=torch.empty_like(codes, dtype=x.dtype))
        return linear(x, weight, bias)
    # A few rows at a time, so that the expanded weights never leave the cache.
    pieces = codes.split(max(tiling_for(x.device).logits // codes.shape[1], 256))
    parts = [linear(x, piece.to(x.dtype)) for piece in pieces]
    product = (torch.cat(parts, -1) if len(parts) > 1 else parts[0]).mul_(scale)
    return product if bias is None else product.add_(bias)


def _four_bit(dequantize: Callable[..., Tensor], layer: Any, x: Tensor) -> Tensor:
    weight = dequantize(layer.weight.data, layer.weight.quant_state)
    return linear(x, weight.to(x.dtype), _bias(layer, x))


def install_products(network: nn.Module) -> None:
    """Route the network's linear layers through the products above."""
    # Freeing one large block teaches glibc to reuse blocks up to that size. Otherwise it hands
    # each tile back to the system, and faulting the next one in takes a fifth of a grid's time.
    torch.empty(_REUSED_BYTES, dtype=torch.uint8)
    head = getattr(network, "get_output_embeddings", lambda: None)()  # the read-out packs it
    matrices = {layer: _matrix(layer) for layer in network.modules() if layer is not head}
    packing = can_pack([matrix for matrix in matrices.values() if matrix is not None])
    layer: Any
    for layer in network.modules():
        kind = type(layer).__name__
        product: Callable[..., Tensor]
        if kind == "Linear8bitLt" and layer.weight.SCB is not None:
            product = _int8
        elif kind == "Linear4bit":
            product = partial(_four_bit, import_bitsandbytes().functional.dequantize_4bit)
        elif packing and (matrix := matrices.get(layer)) is not None:
            product = partial(_packed, pack(matrix))
        elif kind == "NewGELUActivation":
            product = _gelu
        elif kind == "Linear" and _matrix(layer) is not None:
            product = _plain
        else:
            continue
        # Accelerate wraps forward() to move tensors, and keeps the real one under another name.
        slot = "_old_forward" if hasattr(layer, "_old_forward") else "forward"
        setattr(layer, slot, partial(product, layer))
