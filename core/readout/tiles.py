"""Turns hidden states into statistics, one tile of the vocabulary at a time."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from thinkin.core.model.anatomy import Head, NotFinite
from thinkin.core.products.floating import StripedProduct, linear, tiling_for
from thinkin.core.readout.top_tokens import TopTokens

_BITS = 1 / math.log(2)


class Statistics(NamedTuple):
    """Each is [position][layer], with one more axis for tokens, targets or languages."""

    top_ids: Tensor
    top_logprobs: Tensor
    entropy: Tensor
    logprobs: Tensor
    ranks: Tensor
    kl: Tensor
    shares: Tensor


class GivenLogits(NamedTuple):
    """Stands in for the head where the states are logits already."""

    size: int

    def project(self, states: Tensor) -> Tensor:
        return states

    def tile(self, x: Tensor, start: int, stop: int) -> Tensor:
        return x[:, start:stop].clone(memory_format=torch.contiguous_format)

    def pick(self, x: Tensor, targets: Tensor) -> Tensor:
        return x.gather(2, targets[:, None].expand(-1, x.shape[1], -1))


def read_out(
    head: Head | GivenLogits,
    states: Tensor,
    targets: Tensor,
    *,
    top_k: int = 1,
    ranks_and_kl: bool = False,
    attribution: Tensor | None = None,
    stop_if_cancelled: Callable[[], None] = lambda: None,
) -> Statistics:
    """Read out `states` [position][layer][width], following `targets` [position][token].

    `attribution` is [language][vocabulary]. Nothing in the loop waits for the device.
    """
    reduction = _Reduction(head, states, targets, top_k, ranks_and_kl, attribution)
    for start in range(0, head.size, reduction.width):
        stop_if_cancelled()
        reduction.add_tile(start)
    result = Statistics(*(tensor.cpu() for tensor in reduction.merge()))
    if not (result.entropy.isfinite().all() and result.logprobs.isfinite().all()):
        raise NotFinite
    return result


class _Reduction:
    """Sums over each tile of the vocabulary, and then over the tiles. A row is one cell.

    A tile's `bits` are its logits less its own peak, in base 2, where exp is fastest, and its
    `weights` are 2 to those.
    """

    def __init__(
        self,
        head: Head | GivenLogits,
        states: Tensor,
        targets: Tensor,
        top_k: int,
        ranks_and_kl: bool,
        attribution: Tensor | None,
    ) -> None:
        self._head, self._ranks_and_kl, self._attribution = head, ranks_and_kl, attribution
        positions, layers = states.shape[:2]
        self._cells: tuple[int, int] = positions, layers
        rows = positions * layers
        self._x = x = head.project(states).reshape(rows, -1)
        targets = targets.to(x.device)
        self._targets = targets.repeat_interleave(layers, 0)
        # A rank counts the logits above the target's, which must be known before the first tile.
        self._bars: Tensor = x.new_zeros(rows, 0).float()
        if ranks_and_kl:
            self._bars = head.pick(x.unflatten(0, self._cells), targets).flatten(0, 1)

        stripes = max(tiling_for(x.device).logits // rows // StripedProduct.WIDTH, 1)
        self.width = min(stripes * StripedProduct.WIDTH, head.size)
        self._columns = self._targets % self.width
        self._scratch = torch.empty(rows * self.width, device=x.device)
        self._top = TopTokens(top_k, rows, x.device)
        self._tiles: dict[str, list[Tensor]] = defaultdict(list)

    def add_tile(self, start: int) -> None:
        tiles, stop = self._tiles, start + self.width
        logits = self._head.tile(self._x, start, stop)
        scratch = self._scratch[: logits.numel()].view_as(logits)
        tiles["target"].append(logits.gather(1, self._columns.clamp(max=logits.shape[1] - 1)))
        tiles["peak"].append(peak := self._top.add(logits, start))

        bits = _to_bits(logits, peak[:, None])
        weights = torch.exp2(bits, out=scratch)
        tiles["mass"].append(weights.sum(1))
        if self._attribution is not None:
            tiles["share"].append(linear(weights, self._attribution[:, start:stop].contiguous()))
        if self._ranks_and_kl:
            final = weights.view(*self._cells, -1)[:, -1:]
            tiles["cross"].append((final @ bits.view(*self._cells, -1).mT).view(-1))
        tiles["moment"].append(weights.mul_(bits).sum(1))

        # The last count may overwrite the tile, which is much faster than writing elsewhere.
        bars = _to_bits(self._bars.clone(), peak[:, None]).T
        for number, bar in enumerate(bars, start=1):
            into = bits if number == len(bars) else scratch
            tiles["above"].append(torch.gt(bits, bar[:, None], out=into).sum(1))

    def merge(self) -> Statistics:
        peak, mass = self._by_cell("peak"), self._by_cell("mass")
        highest = peak.amax(2, keepdim=True)
        offsets = (peak - highest) * _BITS
        log_total = (mass * offsets.exp2()).sum(2, keepdim=True).log2()
        offsets -= log_total  # now the base-2 log-probability of each tile's best token
        scales = offsets.exp2()

        def logprobs(logits: Tensor) -> Tensor:
            return logits.view(*self._cells, -1) - highest - log_total / _BITS

        entropy = -(scales * (self._by_cell("moment") + mass * offsets)).sum(2)
        kl, shares = torch.zeros_like(entropy), entropy.new_zeros(*self._cells, 0)
        if self._ranks_and_kl:
            cross = -(scales[:, -1:] * (self._by_cell("cross") + mass[:, -1:] * offsets)).sum(2)
            kl = (cross - cross[:, -1:]).clamp_(min=0)
        if self._attribution is not None:
            shares = (self._by_cell("share") * scales[..., None]).sum(2)
        top_ids, top_logits = self._top.result()
        own_tiles = self._targets // self.width
        target_logits = torch.stack(self._tiles["target"]).gather(0, own_tiles[None])[0]
        own_peaks = peak.flatten(0, 1).gather(1, own_tiles)
        return Statistics(
            top_ids=top_ids.unflatten(0, self._cells),
            top_logprobs=logprobs(top_logits),
            entropy=entropy.clamp_(min=0),
            logprobs=logprobs(target_logits),
            ranks=self._above(target_logits, own_peaks).unflatten(0, self._cells).int() + 1,
            kl=kl,
            shares=shares,
        )

    def _by_cell(self, name: str) -> Tensor:
        """[position][layer][tile]"""
        tiles = torch.stack(self._tiles[name], 1)
        return tiles.view(*self._cells, *tiles.shape[1:])

    def _above(self, target_logits: Tensor, own_peaks: Tensor) -> Tensor:
        """[row][target]: how many tokens are likelier."""
        if not self._ranks_and_kl:
            return self._bars
        counts: Tensor = torch.stack(self._tiles["above"]).view(-1, *self._bars.T.shape).sum(0).T
        # A target can round to above its own bar.
        itself = _to_bits(target_logits.clone(), own_peaks) > _to_bits(self._bars, own_peaks)
        return counts - itself.float()


def _to_bits(logits: Tensor, peaks: Tensor) -> Tensor:
    return logits.sub_(peaks).mul_(_BITS)
