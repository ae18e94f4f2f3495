"""Turns hidden states into statistics, one tile of the vocabulary at a time."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from thinkin.core.model.anatomy import Head, NotFinite
from thinkin.core.model.kernels import linear, tiling_for

_BITS = 1 / math.log(2)
_GROUP = 64
# Far enough down to count for nothing, and near enough that no product becomes a denormal.
_FLOOR = -80.0


class Statistics(NamedTuple):
    """Each is [position][layer], with one more axis for tokens, targets or languages."""

    top_ids: Tensor
    top_logprobs: Tensor
    entropy: Tensor
    logprobs: Tensor
    ranks: Tensor
    kl: Tensor
    shares: Tensor


class _TopTokens:
    """A running top k. The k best tokens lie in the k groups with the highest maxima, and
    finding a group's maximum costs a tenth of sorting it."""

    def __init__(self, k: int) -> None:
        self._k = k
        self._kept: list[tuple[Tensor, Tensor, Tensor]] = []

    def add(self, logits: Tensor, start: int) -> Tensor:
        """Take in a tile, and return the maximum of each row."""
        if spare := -logits.shape[1] % _GROUP:
            logits = functional.pad(logits, (0, spare), value=-math.inf)
        groups = logits.view(len(logits), -1, _GROUP)
        peaks = groups.amax(2)
        best, chosen, values = self._best(peaks, groups)
        self._kept.append((best, chosen * _GROUP + start, values))
        if len(self._kept) == 8:
            self._merge()
        return peaks.amax(1)

    def _best(self, peaks: Tensor, groups: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows, count = peaks.shape
        best, chosen = peaks.topk(min(self._k, count), sorted=False)
        flat = chosen + torch.arange(0, rows * count, count, device=peaks.device)[:, None]
        values = groups.view(-1, _GROUP).index_select(0, flat.view(-1))
        return best, chosen, values.view(rows, -1, _GROUP)

    def _merge(self) -> None:
        peaks, starts, groups = (torch.cat(part, 1) for part in zip(*self._kept, strict=True))
        best, chosen, values = self._best(peaks, groups)
        self._kept = [(best, starts.gather(1, chosen), values)]

    def result(self) -> tuple[Tensor, Tensor]:
        self._merge()
        _, starts, groups = self._kept[0]
        logits, index = groups.flatten(1).topk(self._k)
        return starts.gather(1, index // _GROUP) + index % _GROUP, logits


def read_out(
    head: Head,
    states: Tensor,
    targets: Tensor,
    *,
    top_k: int = 1,
    ranks_and_kl: bool = False,
    attribution: Tensor | None = None,
    checkpoint: Callable[[], None] = lambda: None,
) -> Statistics:
    """Read out `states` [position][layer][width], following `targets` [position][token].

    `attribution` is [language][vocabulary]. Nothing in the loop waits for the device.
    """
    positions, layers = states.shape[:2]
    rows, vocabulary = positions * layers, len(head.weight)
    x = head.project(states).reshape(rows, -1)
    targets = targets.to(x.device)
    # A rank counts the logits above the target's, which must be known before the first tile.
    bars = _target_logits(head, x, targets) if ranks_and_kl else x.new_zeros(rows, 0).float()
    targets = targets.repeat_interleave(layers, 0)

    width = max(tiling_for(x.device).logits // rows // _GROUP, 16) * _GROUP
    width = min(width, vocabulary)
    buffers = torch.empty(2, rows * width, device=x.device)
    top = _TopTokens(top_k)
    above, target_logits = torch.zeros_like(bars), torch.zeros(targets.shape, device=x.device)
    peaks, masses, moments, crosses, shares = [], [], [], [], []
    for start in range(0, vocabulary, width):
        checkpoint()
        tile = slice(start, start + width)
        bias = None if head.bias is None else head.bias[tile]
        logits = head.finish(linear(x, head.weight[tile], bias))
        weights, scratch = buffers[:, : logits.numel()].unflatten(1, logits.shape)

        # Later tiles overwrite this until the one that holds the target has passed.
        picked = logits.gather(1, (targets - start).clamp_(0, logits.shape[1] - 1))
        target_logits = torch.where(targets >= start, picked, target_logits)
        for index in range(bars.shape[1]):
            above[:, index] += torch.gt(logits, bars[:, index, None], out=scratch).sum(1)

        # Each tile is normalised by its own maximum, in base 2, where exp is fastest.
        peaks.append(top.add(logits, start))
        bits = logits.sub_(peaks[-1][:, None]).mul_(_BITS)
        torch.exp2(torch.clamp(bits, min=_FLOOR, out=weights), out=weights)
        masses.append(weights.sum(1))
        moments.append(torch.mul(weights, bits, out=scratch).sum(1))
        if ranks_and_kl:
            final = weights.view(positions, layers, -1)[:, -1:]
            by_layer = bits.view(positions, layers, -1)
            crosses.append(by_layer.mul_(final).sum(2).view(-1))
        if attribution is not None:
            shares.append(linear(weights, attribution[:, tile].contiguous()))

    def by_cell(tiles: list[Tensor]) -> Tensor:
        return torch.stack(tiles, 1).view(positions, layers, len(tiles), *tiles[0].shape[1:])

    # Merge the tiles: `offsets` is the base-2 log-probability of each tile's best token.
    peak, mass = by_cell(peaks), by_cell(masses)
    highest = peak.amax(2, keepdim=True)
    offsets = (peak - highest) * _BITS
    log_total = (mass * offsets.exp2()).sum(2, keepdim=True).log2()
    offsets -= log_total
    scales = offsets.exp2()
    entropy = -(scales * (by_cell(moments) + mass * offsets)).sum(2)
    kl = torch.zeros_like(entropy)
    if ranks_and_kl:
        cross_entropy = -(scales[:, -1:] * (by_cell(crosses) + mass[:, -1:] * offsets)).sum(2)
        kl = (cross_entropy - cross_entropy[:, -1:]).clamp_(min=0)
        above -= (target_logits > bars).float()  # a target can round to above its own bar

    def normalised(logits: Tensor) -> Tensor:
        return logits.view(positions, layers, -1) - highest - log_total / _BITS

    top_ids, top_logits = top.result()
    result = Statistics(
        top_ids=top_ids.unflatten(0, (positions, layers)),
        top_logprobs=normalised(top_logits),
        entropy=entropy.clamp_(min=0),
        logprobs=normalised(target_logits),
        ranks=above.unflatten(0, (positions, layers)).int() + 1,
        kl=kl,
        shares=(by_cell(shares) * scales[..., None]).sum(2) if shares else kl[..., None][..., :0],
    )
    result = Statistics(*(tensor.cpu() for tensor in result))
    if not (result.entropy.isfinite().all() and result.logprobs.isfinite().all()):
        raise NotFinite
    return result


def _target_logits(head: Head, x: Tensor, targets: Tensor) -> Tensor:
    by_position = x.unflatten(0, (len(targets), -1)).float()
    product = by_position @ head.weight[targets].float().mT
    if head.bias is not None:
        product += head.bias[targets][:, None]
    return head.finish(product.to(x.dtype)).flatten(0, 1)
