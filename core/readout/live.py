"""Keeps what is known of a network true, whatever a user who holds it does to it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import torch

from thinkin.core.hardware.memory import OutOfMemory, is_out_of_memory
from thinkin.core.model.anatomy import discover
from thinkin.core.model.hooks import has_global_hooks, hooked_modules, without_hooks
from thinkin.core.model.runner import Runner, trial_ids
from thinkin.core.model.tokenizer import Tokenizer
from thinkin.core.probes.probe import Probe
from thinkin.core.products.routing import drop_copies, install_products
from thinkin.core.readout.grids import GridReader
from thinkin.core.readout.proofs import prove, prove_steps
from thinkin.core.readout.reader import Reader
from thinkin.core.results.run import Run
from thinkin.core.support.swapping import surely
from thinkin.data.errors import InputError

_Result = TypeVar("_Result")


def _in_inference(work: Callable[[], _Result], training: Sequence[Any] = ()) -> _Result:
    """With no gradients and, in the `training` modules, no dropout.

    cuDNN's attention, the default on an H100, stalls to make a plan for each new length.
    """

    def switch(gradients: bool, cudnn: bool, dropout: bool) -> None:
        torch.set_grad_enabled(gradients)
        torch.backends.cuda.enable_cudnn_sdp(cudnn)
        for module in training:
            module.training = dropout

    def switched() -> _Result:
        switch(False, False, False)
        return work()

    before = torch.is_grad_enabled(), torch.backends.cuda.cudnn_sdp_enabled(), True
    return surely(switched, partial(switch, *before))


def _devices_of(network: Any) -> str:
    """Accelerate leaves a shell for an offloaded weight, and offloaded codes are on the CPU."""
    names = sorted({str(weight.device) for weight in network.parameters()})
    away = {"meta", "cpu"} if {*names} - {"meta", "cpu"} else {"meta"}
    working = [name for name in names if name not in away]
    return " + ".join(working if working == names else [*working, "offloaded"])


def _structure_of(network: Any) -> list[object]:
    """All that the anatomy and the proofs depend on. Values are not in it: they are read live."""
    head = network.get_output_embeddings()
    tensors = (getattr(head, name, None) for name in ("weight", "bias"))
    return [
        *network.modules(),
        *((t.data_ptr(), t.shape, t.dtype) for t in tensors if t is not None),
        {(weight.device, weight.dtype) for weight in network.parameters()},
        network.config.to_dict(),
    ]


@dataclass(frozen=True)
class Examined:
    """What is known of the network while its structure stays as it is."""

    runner: Runner
    origin: Run
    reader: Reader
    grids: GridReader


class LiveNetwork:
    def __init__(self, network: Any, tokenizer: Tokenizer, **provenance: Any) -> None:
        """`provenance` holds the fields of a `Run` that no edit can change."""
        self._network, self._tokenizer, self._provenance = network, tokenizer, provenance
        self._structure: list[object] | None = None
        """As it was last examined. None until a user holds the network."""
        self._trainable = [weight for weight in network.parameters() if weight.requires_grad]
        install_products(network.eval().requires_grad_(False))
        self._examined = self._around(_in_inference(self._examine))

    @property
    def is_held(self) -> bool:
        """Whether a user can have changed it. A global hook needs no handle."""
        return self._structure is not None or has_global_hooks()

    def hand_over(self) -> Any:
        if self._structure is None:
            runner = self._examined.runner
            drop_copies(self._network)
            runner.anatomy = runner.anatomy.uncopied()
            for weight in self._trainable:
                weight.requires_grad_(True)
            # These are learnt by watching a run, which an ablation or a wrapper would mislead.
            self._trial(partial(prove_steps, runner))
            with suppress(InputError):
                self._trial(lambda: runner.attention_outputs)
            self._structure = _structure_of(self._network)
        return self._network

    def now(self) -> Examined:
        if self.is_held:
            if (structure := _structure_of(self.hand_over())) != self._structure:
                runner = self._trial(self._examine)
                runner.can_step = self._examined.runner.can_step
                self._examined = self._around(runner)
                self._structure = structure
            self._examined.runner.hooked = hooked_modules(self._network)
        return self._examined

    def forget(self) -> None:
        self._examined = self._around(self._examined.runner, self._examined.origin)

    def work(self, task: Callable[[], _Result]) -> _Result:
        """Runs the task in inference, and explains running out of memory."""
        training = [m for m in self._network.modules() if m.training] if self.is_held else []
        try:
            return _in_inference(task, training)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            self._examined.grids.forget()
            origin = self._examined.origin
            cause = f"{origin.model} ran out of memory on {origin.device}."
            raise OutOfMemory(f"{cause} A shorter prompt needs less.", origin.quantize) from error

    def _trial(self, task: Callable[[], _Result]) -> _Result:
        return self.work(partial(without_hooks, self._network, task))

    def _examine(self) -> Runner:
        anatomy = discover(self._network, trial_ids(self._network, 4))
        runner = Runner(self._network, anatomy if self._structure is None else anatomy.uncopied())
        prove(runner)
        return runner

    def _around(self, runner: Runner, origin: Run | None = None) -> Examined:
        origin = origin or Run(
            **self._provenance,
            dtype=str(self._network.dtype).removeprefix("torch."),
            device=_devices_of(self._network),
            layers=runner.layers(Probe()),
        )
        reader = Reader(runner, origin)
        return Examined(runner, origin, reader, GridReader(runner, reader, self._tokenizer))
