"""Chooses the matrix product and the tile sizes for the machine."""

import logging
import platform
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# On AMD processors oneDNN's float32 product runs at twice the speed of the default.
_HAS_ONEDNN = (
    platform.machine() in ("x86_64", "AMD64")
    and torch.backends.mkldnn.is_available()
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)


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


def _transposed(layer: Any, x: Tensor) -> Tensor:
    return linear(x, layer.weight.t(), layer.bias)


def _bias(layer: Any, x: Tensor) -> Tensor | None:
    return None if layer.bias is None else layer.bias.to(x.dtype)


def _int8(layer: Any, x: Tensor) -> Tensor:
    # LLM.int8 quantises activations across a whole batch, so that a token's result would depend
    # on its neighbours. Expanding the weights instead keeps each result its own.
    codes, scale = layer.weight.data, layer.weight.SCB[:, None] / 127
    # The scales stay in float32: float16 cannot hold the small ones.
    if x.is_cpu:
        weight = codes.to(x.dtype).mul_(scale)
    else:
        weight = torch.mul(codes, scale, out=torch.empty_like(codes, dtype=x.dtype))
    return linear(x, weight, _bias(layer, x))


def _four_bit(dequantize: Callable[..., Tensor], layer: Any, x: Tensor) -> Tensor:
    weight = dequantize(layer.weight.data, layer.weight.quant_state)
    return linear(x, weight.to(x.dtype), _bias(layer, x))


def install_products(network: nn.Module) -> None:
    """Route the network's linear layers through the products above."""
    layer: Any
    for layer in network.modules():
        kind = type(layer).__name__
        product: Callable[..., Tensor]
        if kind == "Linear8bitLt" and layer.weight.SCB is not None:
            product = _int8
        elif kind == "Linear4bit":
            product = partial(_four_bit, import_bitsandbytes().functional.dequantize_4bit)
        elif type(layer) is nn.Linear and type(layer.weight) is nn.Parameter:
            product = _plain
        elif kind == "Conv1D" and layer.weight.is_cpu:
            layer.weight.data = layer.weight.data.t().contiguous().t()
            product = _transposed
        else:
            continue
        # Accelerate wraps forward() to move tensors, and keeps the real one under another name.
        slot = "_old_forward" if hasattr(layer, "_old_forward") else "forward"
        setattr(layer, slot, partial(product, layer))
