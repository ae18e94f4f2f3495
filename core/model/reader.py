"""Sends hidden states through a lens and the read-out, a bounded number at a time."""

from typing import Any

import torch
from torch import Tensor

from thinkin.core.model.kernels import tiling_for
from thinkin.core.model.readout import GivenLogits, Statistics, read_out
from thinkin.core.model.runner import Runner
from thinkin.core.model.tuned import TunedLens, TunedLenses
from thinkin.core.options import View
from thinkin.core.results import Run
from thinkin.data.errors import InputError


class Reader:
    def __init__(self, runner: Runner, origin: Run) -> None:
        self._runner = runner
        self._tuned = TunedLenses(runner.anatomy, origin)

    def _lens(self, view: View) -> TunedLens | None:
        if view.tuned_lens and view.sublayers:
            raise InputError(
                "A tuned lens has translators only for whole blocks. Turn off it or the sublayers."
            )
        return self._tuned.get(view.tuned_lens) if view.tuned_lens else None

    def lens_stamp(self, view: View) -> str:
        """Checks the view's tuned lens, if any. What it returns changes with the lens's files."""
        return self._tuned.stamp if self._lens(view) else ""

    def positions_at_once(self, view: View) -> int:
        return max(tiling_for(self._runner.device).rows // len(self._runner.layers(view)), 1)

    def read(self, states: Tensor, targets: Tensor, view: View, **wanted: Any) -> Statistics:
        """`wanted` holds the keywords of `read_out`. A hooked head takes `states` as one pass."""
        head, checkpoint = self._runner.anatomy.head, self._runner.checkpoint
        if lens := self._lens(view):
            states = lens.translate(states)
        if self._runner.head_is_hooked:
            return self._read_by_layer(states, targets, checkpoint=checkpoint, **wanted)
        count = -(-len(states) // self.positions_at_once(view))
        parts = [
            read_out(head, some, their_targets, checkpoint=checkpoint, **wanted)
            for some, their_targets in zip(
                states.tensor_split(count), targets.tensor_split(count), strict=True
            )
        ]
        return Statistics(*map(torch.cat, zip(*parts, strict=True)))

    def _read_by_layer(self, states: Tensor, targets: Tensor, **wanted: Any) -> Statistics:
        head = self._runner.anatomy.head
        *earlier, final = states.unbind(1)
        last = head.own_logits(final)

        def read(logits: Tensor) -> list[Tensor]:
            both = torch.stack([logits, last], 1)  # the last layer is there for the KL
            return [
                part[:, :1] for part in read_out(GivenLogits(head.size), both, targets, **wanted)
            ]

        layers = [*(read(head.own_logits(state)) for state in earlier), read(last)]
        return Statistics(*(torch.cat(parts, 1) for parts in zip(*layers, strict=True)))
