"""Routes a network's linear layers through the best products for the machine."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from thinkin.core.products.floating import can_prepack, linear, prepack
from thinkin.core.products.int8 import Method, by_expanding, choose_method
from thinkin.core.products.int8_prepacked import prepack_weight
from thinkin.core.products.quantising import import_bitsandbytes

_REUSED_BYTES = 31 << 20


def _live(layer: Any, x: Tensor) -> Tensor:
    """By the weight as it is now."""
    if isinstance(layer, nn.Linear):
        return linear(x, layer.weight, layer.bias)
    return cast(Tensor, type(layer).forward(layer, x))


def _prepacked(weight: Tensor, layer: Any, x: Tensor) -> Tensor:
    return _live(layer, x) if torch.is_grad_enabled() else linear(x, weight, layer.bias)


def _gelu(_: Any, x: Tensor) -> Tensor:
    """GPT-2's activation in one pass, where transformers takes eight."""
    return functional.gelu(x, approximate="tanh")


def _matrix(layer: Any) -> Tensor | None:
    """An ordinary linear layer's weight, as [outputs][inputs]."""
    if type(layer).__name__ == "Conv1D":
        return cast(Tensor, layer.weight.t())
    plain = type(layer) is nn.Linear and type(layer.weight) is nn.Parameter
    return cast(Tensor, layer.weight) if plain else None


def _codes(layer: Any) -> Tensor:
    """Offloaded codes are brought to their scales' device."""
    return cast(Tensor, layer.weight.data.to(layer.weight.SCB.device))


def _eight_bit(method: Method, proved_for: torch.dtype, layer: Any, x: Tensor) -> Tensor:
    rows, scale = x.reshape(-1, x.shape[-1]), layer.weight.SCB / 127
    if x.dtype != proved_for or x.requires_grad or not len(rows):
        result = by_expanding(rows, _codes(layer), scale)
    else:
        result = method.product(
            rows, getattr(layer.weight, "prepacked", None) or _codes(layer), scale
        )
    result = result.view(*x.shape[:-1], layer.out_features)
    return result if layer.bias is None else result.add_(layer.bias)


def _four_bit(dequantize: Callable[..., Tensor], layer: Any, x: Tensor) -> Tensor:
    weight = dequantize(layer.weight.data.to(x.device), layer.weight.quant_state)
    return linear(x, weight.to(x.dtype), None if layer.bias is None else layer.bias.to(x.dtype))


def install_products(network: nn.Module) -> None:
    # Freeing one large block teaches glibc to reuse blocks up to that size. Otherwise it hands
    # each tile back to the system, and faulting the next one in takes a fifth of a grid's time.
    torch.empty(_REUSED_BYTES, dtype=torch.uint8)
    head = getattr(network, "get_output_embeddings", lambda: None)()  # the read-out prepacks it
    matrices = {layer: _matrix(layer) for layer in network.modules() if layer is not head}
    prepacking = can_prepack([matrix for matrix in matrices.values() if matrix is not None])
    dtype = getattr(network, "dtype", torch.float32)
    proved: dict[tuple[torch.device, torch.Size], Method] = {}
    layer: Any
    for layer in network.modules():
        kind = type(layer).__name__
        product: Callable[..., Tensor]
        if kind == "Linear8bitLt" and layer.weight.SCB is not None:
            if (case := (layer.weight.SCB.device, layer.weight.shape)) not in proved:
                proved[case] = choose_method(_codes(layer), layer.weight.SCB / 127, dtype)
            if proved[case].prepacked:
                prepack_weight(layer.weight)
            product = partial(_eight_bit, proved[case], dtype)
        elif kind == "Linear4bit":
            product = partial(_four_bit, import_bitsandbytes().functional.dequantize_4bit)
        elif prepacking and (matrix := matrices.get(layer)) is not None:
            product = partial(_prepacked, prepack(matrix))
        elif kind == "NewGELUActivation":
            product = _gelu
        elif kind == "Linear" and _matrix(layer) is not None:
            product = _live
        else:
            continue
        setattr(layer, _slot(layer), partial(product, layer))


def drop_copies(network: nn.Module) -> None:
    """Every product then reads the layer's own weight, so that an edit counts."""
    for layer in network.modules():
        if getattr(getattr(layer, _slot(layer)), "func", None) is _prepacked:
            setattr(layer, _slot(layer), partial(_live, layer))


def _slot(layer: nn.Module) -> str:
    """Accelerate wraps forward() to move tensors, and keeps the real one under another name."""
    return "_old_forward" if hasattr(layer, "_old_forward") else "forward"
