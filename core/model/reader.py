"""Sends hidden states through a lens and the read-out, a bounded number at a time."""

from typing import Any

import torch
from torch import Tensor

from thinkin.core.model.kernels import tiling_for
from thinkin.core.model.readout import Statistics, read_out
from thinkin.core.model.runner import Runner
from thinkin.core.options import View
from thinkin.core.results import Run


class Reader:
    def __init__(self, runner: Runner, origin: Run) -> None:
        self._runner, self._origin = runner, origin

    def positions_at_once(self, view: View) -> int:
        return max(tiling_for(self._runner.device).rows // len(self._runner.layers(view)), 1)

    def read(self, states: Tensor, targets: Tensor, view: View, **wanted: Any) -> Statistics:
        """`wanted` holds the keywords of `read_out`."""
        head, checkpoint = self._runner.anatomy.head, self._runner.checkpoint
        count = -(-len(states) // self.positions_at_once(view))
        parts = [
            read_out(head, some, their_targets, checkpoint=checkpoint, **wanted)
            for some, their_targets in zip(
                states.tensor_split(count), targets.tensor_split(count), strict=True
            )
        ]
        return Statistics(*map(torch.cat, zip(*parts, strict=True)))
