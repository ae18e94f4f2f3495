"""Keeps the likeliest tokens as the tiles of the vocabulary go by."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_SLOTS = 64


class TopTokens:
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
