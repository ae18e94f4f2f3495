"""Multiplies by bitsandbytes' 8-bit weights, so that no token's result depends on another token.

LLM.int8, bitsandbytes' own product, picks outlier columns across a whole batch, and is not used.
Each product here takes `x` [token][input], `codes` [output][input] and `scale` [output].
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import torch
from torch import Tensor

from thinkin.core.hardware.memory import is_out_of_memory
from thinkin.core.products.floating import linear, tiling_for
from thinkin.core.products.int8_prepacked import PrepackedCodes

_PIECES = 3
"""Two move a probability of SmolLM2 by 5e-3, and three by 2e-5."""
_STEP = 254
"""What rounding leaves is within ±1/2, which this stretches to int8's range."""
_FEWEST_CPU_WEIGHTS = 1 << 21
"""A smaller matrix stays in the cache when it is expanded, and splitting would only add work."""
_TRIAL_TOKENS = (1, 7, 70)
"""Enough to take each way through each product."""


def by_expanding(x: Tensor, codes: Tensor, scale: Tensor) -> Tensor:
    """The plain product, which works everywhere and against which the others are proved."""
    if not x.is_cpu or x.dtype == torch.float16:
        # The scales stay in float32: float16 cannot hold the small ones, nor the unscaled sums.
        weight = torch.mul(codes, scale[:, None], out=torch.empty_like(codes, dtype=x.dtype))
        return linear(x, weight)
    # A few rows at a time, so that the expanded weights never leave the cache.
    rows = max(tiling_for(x.device).logits // codes.shape[1], 256)
    parts = [linear(x, some.to(x.dtype)) for some in codes.split(rows)]
    return (torch.cat(parts, -1) if len(parts) > 1 else parts[0]).mul_(scale)


def by_pieces(x: Tensor, codes: Tensor | PrepackedCodes, scale: Tensor) -> Tensor:
    """Writes each token as a sum of int8 pieces, and multiplies those as integers."""
    result = x.new_empty(len(x), len(scale))
    turns = -(-len(x) // (128 if x.is_cpu else 1024))  # bounds the memory of the sums
    for tokens, into in zip(x.tensor_split(turns), result.tensor_split(turns), strict=True):
        pieces, unit = _split(tokens)
        sums = _integer_product(pieces.flatten(0, 1), codes).unflatten(0, pieces.shape[:2])
        total = sums[-1]
        for number in reversed(range(_PIECES - 1)):
            total = sums[number].add_(total, alpha=1 / _STEP)
        torch.mul(total.mul_(unit), scale, out=into)
    return result


def _split(x: Tensor) -> tuple[Tensor, Tensor]:
    """[piece][token][input], and what 1 in a token's first piece stands for."""
    unit = x.abs().amax(1, keepdim=True).float().clamp_(min=1e-30) / 127
    rest = x / unit
    pieces = torch.empty(_PIECES, *x.shape, dtype=torch.int8, device=x.device)
    for number, piece in enumerate(pieces, start=1):
        piece.copy_(rounded := rest.round())
        if number < _PIECES:
            rest.sub_(rounded).mul_(_STEP)
    return pieces, unit


def _integer_product(rows: Tensor, codes: Tensor | PrepackedCodes) -> Tensor:
    """Summed exactly, and then rounded to float32."""
    if isinstance(codes, PrepackedCodes):
        return codes.sums(rows)
    # CUDA needs a multiple of 8 rows, and a CPU is fastest on a multiple of 16.
    padded = torch.nn.functional.pad(rows, (0, 0, 0, -len(rows) % 16))
    return torch._int_mm(codes, padded.T).T[: len(rows)].float()


class Method(NamedTuple):
    product: Callable[[Tensor, Any, Tensor], Tensor]
    prepacked: bool = False


def _candidates(device: torch.device, dtype: torch.dtype, weights: int) -> Iterator[Method]:
    """Best first. Nothing is timed, so that a machine's choice never varies."""
    if device.type == "cuda":
        if dtype != torch.float32:  # Triton would round it to TF32
            with suppress(ImportError):  # Triton comes with torch's CUDA builds
                from thinkin.core.products.int8_triton import in_one_kernel

                yield Method(in_one_kernel)
        yield Method(by_pieces)
    elif device.type == "cpu" and weights >= _FEWEST_CPU_WEIGHTS and has_integer_product():
        yield from (Method(by_pieces, prepacked=True), Method(by_pieces))


def has_integer_product() -> bool:
    """Without AVX-512 VNNI, torch multiplies integers in a plain loop."""
    return bool(torch.backends.mkldnn.is_available() and torch.cpu._is_vnni_supported())


def choose_method(codes: Tensor, scale: Tensor, dtype: torch.dtype) -> Method:
    """The best one that agrees with the plain product on these weights."""
    for method in _candidates(codes.device, dtype, codes.numel()):
        try:
            if _agrees(method, codes, scale, dtype):
                return method
        except Exception as error:  # an old card, an odd shape, no compiler for Triton
            if is_out_of_memory(error):
                raise
    return Method(by_expanding)


def _agrees(method: Method, codes: Tensor, scale: Tensor, dtype: torch.dtype) -> bool:
    seeded = torch.Generator().manual_seed(0)
    x = torch.randn(max(_TRIAL_TOKENS), codes.shape[1], generator=seeded)
    x[1] = x[1].sign()  # the largest pieces, on which a narrow accumulator would saturate
    x[2, 0] = 1000  # real activations have such outliers
    x = x.to(codes.device, dtype)
    expected = by_expanding(x.float(), codes, scale)
    allowed = (2e-5 + torch.finfo(dtype).eps) * expected.norm(dim=1)
    given = PrepackedCodes(codes.clone()) if method.prepacked else codes
    errors = (method.product(x[:n], given, scale) - expected[:n] for n in _TRIAL_TOKENS)
    return all(bool((error.norm(dim=1) <= allowed[: len(error)]).all()) for error in errors)
