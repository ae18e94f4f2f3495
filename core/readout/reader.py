"""Sends hidden states through a lens and the read-out, a bounded number at a time."""

from typing import Any

import torch
from torch import Tensor

from thinkin.core.lenses.tuned.lens import TunedLens, TunedLenses
from thinkin.core.model.runner import Runner
from thinkin.core.probes.query import Probe
from thinkin.core.products.floating import tiling_for
from thinkin.core.readout.tiles import GivenLogits, Statistics, read_out
from thinkin.core.results.run import Run
from thinkin.data.errors import InputError


class Reader:
    def __init__(self, runner: Runner, origin: Run) -> None:
        self._runner = runner
        self._tuned = TunedLenses(runner.anatomy, origin)

    def _lens(self, probe: Probe) -> TunedLens | None:
        if probe.tuned_lens and probe.sublayers:
            raise InputError(
                "A tuned lens has translators only for whole blocks. Turn off it or the sublayers."
            )
        return self._tuned.get(probe.tuned_lens) if probe.tuned_lens else None

    def lens_stamp(self, probe: Probe) -> str:
        """Checks the view's tuned lens, if any. What it returns changes with the lens's files."""
        return self._tuned.stamp if self._lens(probe) else ""

    def positions_at_once(self, probe: Probe) -> int:
        return max(tiling_for(self._runner.device).rows // len(self._runner.layers(probe)), 1)

    def read(self, states: Tensor, targets: Tensor, probe: Probe, **wanted: Any) -> Statistics:
        """`wanted` holds the keywords of `read_out`. A hooked head takes `states` as one pass."""
        head, stop_if_cancelled = self._runner.anatomy.head, self._runner.stop_if_cancelled
        if lens := self._lens(probe):
            states = lens.translate(states)
        if self._runner.head_is_hooked:
            return self._read_by_layer(
                states, targets, stop_if_cancelled=stop_if_cancelled, **wanted
            )
        count = -(-len(states) // self.positions_at_once(probe))
        parts = [
            read_out(head, some, their_targets, stop_if_cancelled=stop_if_cancelled, **wanted)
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
