"""The 8-bit product as one CUDA kernel, which widens each weight only after it has read it."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor


class Tile(NamedTuple):
    tokens: int
    outputs: int
    inputs: int
    warps: int


FEW_TOKENS = Tile(16, 32, 256, warps=4)
"""Bound by reading the weights, so there are many narrow tiles to keep every processor reading."""
MANY_TOKENS = Tile(128, 128, 32, warps=8)
_FEW = 48


# Triton compiles a kernel again for each kind of number, unless it is told not to.
@triton.jit(do_not_specialize=["tokens"])  # type: ignore[untyped-decorator]
def multiply(  # type: ignore[no-untyped-def]  # Triton reads annotations as its own types
    x,
    codes,
    scale,
    result,
    tokens,
    OUTPUTS: tl.constexpr,
    INPUTS: tl.constexpr,
    TILE_TOKENS: tl.constexpr,
    TILE_OUTPUTS: tl.constexpr,
    TILE_INPUTS: tl.constexpr,
) -> None:
    # Tiles that run together share their weights, which therefore leave memory once.
    token = (tl.program_id(0) * TILE_TOKENS + tl.arange(0, TILE_TOKENS)).to(tl.int64)[:, None]
    output = (tl.program_id(1) * TILE_OUTPUTS + tl.arange(0, TILE_OUTPUTS)).to(tl.int64)[None, :]
    total = tl.zeros((TILE_TOKENS, TILE_OUTPUTS), tl.float32)
    for start in range(0, INPUTS, TILE_INPUTS):
        step = start + tl.arange(0, TILE_INPUTS)
        across, down = step[None, :], step[:, None]
        values = tl.load(x + token * INPUTS + across, (token < tokens) & (across < INPUTS), 0)
        weights = tl.load(codes + output * INPUTS + down, (output < OUTPUTS) & (down < INPUTS), 0)
        total = tl.dot(values, weights.to(values.dtype), total)  # a half type holds codes exactly
    total *= tl.load(scale + output, output < OUTPUTS, 0)
    inside = (token < tokens) & (output < OUTPUTS)
    tl.store(result + token * OUTPUTS + output, total.to(result.dtype.element_ty), inside)


def in_one_kernel(x: Tensor, codes: Tensor, scale: Tensor) -> Tensor:
    result = x.new_empty(len(x), len(codes))
    tile = FEW_TOKENS if len(x) <= _FEW else MANY_TOKENS
    grid = triton.cdiv(len(x), tile.tokens), triton.cdiv(len(codes), tile.outputs)
    tensors = x.contiguous(), codes.contiguous(), scale, result
    with torch.cuda.device_of(x):  # Triton launches on the current GPU
        multiply[grid](*tensors, len(x), *codes.shape, *tile[:3], num_warps=tile.warps)
    return result
