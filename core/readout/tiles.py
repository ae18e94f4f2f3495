"""HeldModels hidden states into statistics, one tile of the vocabulary at a time."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from thinkin.core.model.anatomy import Head, NotFinite
from thinkin.core.products.floating import StripedProduct, linear, tiling_for

_BITS = 1 / math.log(2)
_SLOTS = 64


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


class _TopTokens:
    """A running top k. The k best tokens lie in the k groups with the highest maxima, and
    finding a group's maximum costs a tenth of sorting it."""

    def __init__(self, k: int, rows: int, device: torch.device) -> None:
        self._k, self._used = k, 0
        self._group = 128 if k <= 16 else 32  # k groups are copied from each tile
        self._rows = torch.arange(rows, device=device)
        # Slots for groups, written in place: fresh memory would cost more than the work does.
        slots = k * max(_SLOTS // k, 2)
        self._peaks = torch.empty(slots, rows, device=device)
        self._starts = torch.empty(slots, rows, dtype=torch.long, device=device)
        self._values = torch.empty(slots, rows, self._group, device=device)

    def add(self, logits: Tensor, start: int) -> Tensor:
        """Take in a tile, and return the maximum of each row."""
        if spare := -logits.shape[1] % self._group:
            logits = functional.pad(logits, (0, spare), value=-math.inf)
        peaks = logits.view(len(logits), -1, self._group).amax(2)
        count = peaks.shape[1]
        best, chosen = (part.T for part in peaks.topk(min(self._k, count), sorted=False))
        if self._used + len(best) > len(self._peaks):
            self._keep_best()
        slots = slice(self._used, self._used + len(best))
        self._peaks[slots], self._starts[slots] = best, chosen * self._group + start
        groups = (chosen + self._rows * count).flatten()
        into = self._values[slots].view(-1, self._group)
        torch.index_select(logits.view(-1, self._group), 0, groups, out=into)
        self._used = slots.stop
        return best.amax(0)

    def _keep_best(self) -> None:
        kept = min(self._k, self._used)
        chosen = self._peaks[: self._used].topk(kept, dim=0, sorted=False).indices
        flat = (chosen * len(self._rows) + self._rows).flatten()
        for store in self._peaks, self._starts, self._values:
            store[:kept] = store.flatten(0, 1).index_select(0, flat).view_as(store[:kept])
        self._used = kept

    def result(self) -> tuple[Tensor, Tensor]:
        self._keep_best()
        group = self._group
        logits, index = self._values[: self._used].transpose(0, 1).flatten(1).topk(self._k)
        return self._starts.T.gather(1, index // group) + index % group, logits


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
    positions, layers = states.shape[:2]
    rows, vocabulary = positions * layers, head.size
    x = head.project(states).reshape(rows, -1)
    targets = targets.to(x.device)
    # A rank counts the logits above the target's, which must be known before the first tile.
    bars = x.new_zeros(rows, 0).float()
    if ranks_and_kl:
        bars = head.pick(x.unflatten(0, (positions, layers)), targets).flatten(0, 1)
    targets = targets.repeat_interleave(layers, 0)

    stripes = max(tiling_for(x.device).logits // rows // StripedProduct.WIDTH, 1)
    width = min(stripes * StripedProduct.WIDTH, vocabulary)
    buffer = torch.empty(rows * width, device=x.device)
    top = _TopTokens(top_k, rows, x.device)
    columns = targets % width
    peaks, masses, moments, crosses, shares, picks, counts = [], [], [], [], [], [], []
    for start in range(0, vocabulary, width):
        stop_if_cancelled()
        logits = head.tile(x, start, start + width)
        scratch = buffer[: logits.numel()].view_as(logits)

        picks.append(logits.gather(1, columns.clamp(max=logits.shape[1] - 1)))

        # Each tile is normalised by its own maximum, in base 2, where exp is fastest.
        peaks.append(top.add(logits, start))
        bits = _to_bits(logits, peaks[-1][:, None])
        weights = torch.exp2(bits, out=scratch)
        masses.append(weights.sum(1))
        if attribution is not None:
            shares.append(linear(weights, attribution[:, start : start + width].contiguous()))
        if ranks_and_kl:
            final = weights.view(positions, layers, -1)[:, -1:]
            crosses.append((final @ bits.view(positions, layers, -1).mT).view(-1))
        moments.append(weights.mul_(bits).sum(1))

        # The last count may overwrite the tile, which is much faster than writing elsewhere.
        for number, bar in enumerate(_to_bits(bars.clone(), peaks[-1][:, None]).T, start=1):
            last = number == bars.shape[1]
            counts.append(torch.gt(bits, bar[:, None], out=bits if last else scratch).sum(1))
        del logits, bits  # so that the next tile takes the same memory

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
    target_logits = torch.stack(picks).gather(0, targets[None] // width)[0]
    kl, above = torch.zeros_like(entropy), bars
    if ranks_and_kl:
        cross_entropy = -(scales[:, -1:] * (by_cell(crosses) + mass[:, -1:] * offsets)).sum(2)
        kl = (cross_entropy - cross_entropy[:, -1:]).clamp_(min=0)
        above = torch.stack(counts).view(len(picks), -1, rows).sum(0).T
        # A target can round to above its own bar.
        own_peaks = peak.view(rows, -1).gather(1, targets // width)
        above -= (_to_bits(target_logits.clone(), own_peaks) > _to_bits(bars, own_peaks)).float()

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


def _to_bits(logits: Tensor, peaks: Tensor) -> Tensor:
    return logits.sub_(peaks).mul_(_BITS)
