"""Chooses the floating-point matrix product and the tile sizes for the machine."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from thinkin.core.hardware.memory import capacity_of

# On AMD processors oneDNN's float32 product runs at twice the speed of the default.
_HAS_ONEDNN = (
    platform.machine() in ("x86_64", "AMD64")
    and torch.backends.mkldnn.is_available()
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
_PREPACKED_BYTES = 1_500_000_000
_PREPACKED_FOR_ROWS = 512
_WIDENED_AT_ONCE = 1 << 22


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
    """oneDNN's product has no gradient, so it serves only where none is recorded."""
    suits = _HAS_ONEDNN and x.is_cpu and x.dtype == torch.float32
    if weight.is_mkldnn or (suits and not torch.is_grad_enabled()):
        product: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
        return product
    return functional.linear(x, weight, bias)


def can_prepack(weights: Sequence[Tensor]) -> bool:
    """Whether to keep a second copy of these weights, in the order in which oneDNN reads them.

    That saves a tenth of a large product and a third of a small one. The limit goes by total
    memory, so that a machine's choice, and with it the last bit of a result, never varies.
    """
    limit = min(_PREPACKED_BYTES, capacity_of("cpu") // 16)
    suitable = all(weight.is_cpu and weight.dtype == torch.float32 for weight in weights)
    return _HAS_ONEDNN and suitable and sum(weight.nbytes for weight in weights) <= limit


def prepack(weight: Tensor) -> Tensor:
    """For `linear`, and for nothing else."""
    prepacked: Tensor = torch.ops.mkldnn._reorder_linear_weight(
        weight.contiguous(), _PREPACKED_FOR_ROWS
    )
    return prepacked


def _widening_product(x: Tensor, weight: Tensor) -> Tensor:
    """CUDA sums in float32 anyway, and can leave out the rounding to a half type."""
    return torch.mm(x, weight.T, out_dtype=torch.float32)


def _can_widen(weight: Tensor) -> bool:
    if not weight.is_cuda or weight.dtype == torch.float32:
        return False
    x = weight[:64]
    expected = x.float() @ x.float().T
    try:
        return bool((_widening_product(x, x) - expected).norm() <= 2e-5 * expected.norm())
    except RuntimeError:  # bfloat16 on a card before Ampere
        return False


class StripedProduct:
    """Multiplies by any run of whole stripes of a tall matrix: here, of the vocabulary.

    The result is float32, since rounding logits to bfloat16 moves probabilities by 0.04.
    Lower precision does not pay: with int8 or bfloat16 and the 64 leading tokens rescored, entropy
    is off by up to 0.03 bit, and three int8 products gain 7% for errors of 7e-4.
    """

    WIDTH = 4096

    def __init__(self, weight: Tensor, bias: Tensor | None, may_copy: bool) -> None:
        self._weight, self._bias = weight, bias
        prepacks = may_copy and can_prepack([weight])
        self._prepacked = list(map(prepack, weight.split(self.WIDTH))) if prepacks else []
        self._widens = _can_widen(weight)

    def __call__(self, x: Tensor, start: int, stop: int) -> Tensor:
        weight, bias = self._weight, self._bias
        if self._widens:
            product = _widening_product(x, weight[start:stop])
            return product if bias is None else product.add_(bias[start:stop])
        step = self.WIDTH if self._prepacked else stop - start
        if weight.dtype != torch.float32:
            step = _WIDENED_AT_ONCE // weight.shape[1]
        x, parts = x.float(), []
        for first in range(start, min(stop, len(weight)), step):
            rows = slice(first, min(first + step, stop))
            stripe = self._prepacked[first // step] if self._prepacked else weight[rows].float()
            parts.append(linear(x, stripe, None if bias is None else bias[rows].float()))
        return torch.cat(parts, 1) if len(parts) > 1 else parts[0]
