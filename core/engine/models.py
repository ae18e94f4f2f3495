"""Holds the engine's models. Those that do not fit a GPU together wait in host memory."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from thinkin.core.api import Model
from thinkin.core.hardware.memory import is_out_of_memory, release_unused
from thinkin.core.hardware.precision import comparable
from thinkin.core.hub.downloads import Download
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.loading.loader import load_model
from thinkin.core.loading.parking import Parking
from thinkin.core.support.progress import Progress, Report

Peers = tuple[ModelSpec, ...]


@dataclass
class _Held:
    model: Model
    loaded_as: ModelSpec
    """With the precision that its comparison asked for."""
    parking: Parking
    waiting: bool = False


class HeldModels:
    def __init__(self, on_leave: Callable[[ModelSpec], None]) -> None:
        """`on_leave` drops whatever else refers to a model that is leaving its device."""
        self._on_leave = on_leave
        self._held: dict[ModelSpec, _Held] = {}
        """The least recently used comes first."""
        self._wanted_as: dict[tuple[ModelSpec, Peers], ModelSpec] = {}

    def is_ready(self, spec: ModelSpec, peers: Peers | None = None) -> bool:
        """Whether it is on its device and, given `peers`, known to be in their precision."""
        held = self._held.get(spec)
        if held is None or held.waiting:
            return False
        return peers is None or held.loaded_as == self._wanted(spec, peers)

    def _wanted(self, spec: ModelSpec, peers: Peers) -> ModelSpec:
        if (spec, peers) not in self._wanted_as:
            self._wanted_as[spec, peers] = comparable(spec, peers)
        return self._wanted_as[spec, peers]

    def use(self, spec: ModelSpec) -> Model:
        self._held[spec] = self._held.pop(spec)
        return self._held[spec].model

    def bring(
        self, spec: ModelSpec, peers: Peers, report: Report, confirm: Callable[[Download], None]
    ) -> None:
        """Makes a model ready, from host memory if it waits there and else from its files."""
        wanted = self._wanted(spec, peers)
        if spec in self._held:
            if self._held[spec].loaded_as == wanted and self._bring_back(spec, report):
                return
            self._drop(spec)
        model = load_model(wanted, report, confirm, partial(self.make_room, spec), self._free_host)
        self._held[spec] = _Held(model, wanted, Parking(model))
        self._wanted_as.clear()  # a peer that could not be asked about may be here now

    def _bring_back(self, spec: ModelSpec, report: Report) -> bool:
        held = self._held[spec]
        report(Progress("Moving to the GPU"))
        while crowded := held.parking.crowded_gpus():
            if not self.make_room(spec, crowded):
                return False  # another program has taken the memory, so it is placed anew
        try:
            held.parking.come_back()
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            return False
        held.waiting = False
        return True

    def make_room(self, kept: ModelSpec, devices: Collection[str] = ()) -> bool:
        """Takes the least recently used other model off its device, or off one of `devices`."""
        for spec, held in self._held.items():
            there = not devices or not {*devices}.isdisjoint(held.model.origin.device.split(" + "))
            if spec != kept and not held.waiting and there:
                break
        else:
            return False
        if held.parking.can_leave():
            self._on_leave(spec)
            held.waiting = True
            held.parking.leave()
            release_unused()
        else:
            del held
            self._drop(spec)
        return True

    def _free_host(self) -> bool:
        spec = next((spec for spec, held in self._held.items() if held.waiting), None)
        if spec is not None:
            self._drop(spec)
        return spec is not None

    def _drop(self, spec: ModelSpec) -> None:
        self._on_leave(spec)
        del self._held[spec]
        release_unused()
