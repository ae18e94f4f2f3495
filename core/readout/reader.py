"""Sends hidden states through a lens and the read-out, a bounded number at a time."""

from typing import Any

import torch
from torch import Tensor

from thinkin.core.model.runner import Runner
from thinkin.core.plugins import LENSES
from thinkin.core.probes.probe import Probe
from thinkin.core.products.floating import tiling_for
from thinkin.core.readout.lens import Lens, find_lens, stamp_of
from thinkin.core.readout.tiles import GivenLogits, Statistics, read_out
from thinkin.core.results.run import Run
from thinkin.data.errors import InputError


class Reader:
    def __init__(self, runner: Runner, origin: Run) -> None:
        self._runner, self._origin = runner, origin
        self._lenses: dict[type[Lens], tuple[str, Lens]] = {}
        """The last one of each kind that was asked for, with the stamp of its files."""

    def lens(self, probe: Probe) -> Lens:
        """The same object for as long as its files stay as they are."""
        source = find_lens(probe.lens)
        kind, stamp = LENSES[source.kind], source.name + stamp_of(source)
        if probe.sublayers and not kind.reads_sublayers:
            raise InputError(
                f"The {source.kind} lens is only for whole blocks. Turn off it or the sublayers."
            )
        if self._lenses.get(kind, ("",))[0] != stamp:
            self._lenses.pop(kind, None)  # frees its memory first
            self._lenses[kind] = stamp, kind(source, self._runner, self._origin)
        return self._lenses[kind][1]

    def positions_at_once(self, probe: Probe) -> int:
        return max(tiling_for(self._runner.device).rows // len(self._runner.layers(probe)), 1)

    def read(self, states: Tensor, targets: Tensor, probe: Probe, **wanted: Any) -> Statistics:
        """`wanted` holds the keywords of `read_out`. A hooked head takes `states` as one pass."""
        head, stop_if_cancelled = self._runner.anatomy.head, self._runner.stop_if_cancelled
        earlier = states[:, :-1]
        if earlier.shape[1] and (translated := self.lens(probe).translate(earlier)) is not earlier:
            states = torch.cat([translated.to(states), states[:, -1:]], 1)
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
