"""Trains a tuned lens's translators toward the model's output, a step at a time."""

import math

import torch
from torch import Tensor
from torch.optim.adam import adam

from thinkin.core.lenses.tuned.lens import Translator
from thinkin.core.model.runner import Runner
from thinkin.core.products.floating import linear
from thinkin.data.errors import ThinkinError

_LOGITS_AT_ONCE = 1 << 24
_WEIGHT_RATE = 1.0
"""Divided by the width, since that many weights move each output."""
_BIAS_RATE = 0.1


class Training:
    """The translators learn on standardised states, so that one rate suits every layer of every
    model, however large a few of its dimensions are."""

    def __init__(self, runner: Runner, sample: Tensor) -> None:
        """`sample` is [position][layer][width]."""
        self._runner = runner
        self._depth, width = sample.shape[1] - 1, sample.shape[2]
        self.tensors = {"step": torch.zeros((), dtype=torch.long)}
        """All that is needed to resume."""
        self.settled = True
        """False while a step is partly applied."""
        for layer in range(self._depth):
            states = sample[:, layer].float()
            # Medians, since the first position's state can be a thousand times the others'.
            centre = states.quantile(0.5, dim=0)
            spread = (states - centre).abs().quantile(0.68, dim=0)
            floor = float(spread.mean()) / 10 or float(states.abs().mean()) or 1.0
            self.tensors |= {f"{layer}.centre": centre, f"{layer}.spread": spread.clamp(min=floor)}
            for name, shape in ("weight", (width, width)), ("bias", (width,)):
                for part in "", ".mean", ".square":
                    self.tensors[f"{layer}.{name}{part}"] = states.new_zeros(shape)

    @property
    def step(self) -> int:
        return int(self.tensors["step"])

    def _parts(self, layer: int) -> list[Tensor]:
        return [self.tensors[f"{layer}.{name}"] for name in ("weight", "bias", "centre", "spread")]

    def _logprobs(self, states: Tensor) -> Tensor:
        head = self._runner.anatomy.head
        return head.finish(linear(head.project(states), head.weight, head.bias)).log_softmax(-1)

    def _gradients(self, states: Tensor) -> dict[str, Tensor]:
        """Of the KL from the last layer, holding one layer's logits for a few positions."""
        gradients: dict[str, Tensor] = {}
        rows = max(_LOGITS_AT_ONCE // len(self._runner.anatomy.head.weight), 1)
        for some in states.split(rows):
            output = self._logprobs(some[:, -1].contiguous()).exp_()
            for layer in range(self._depth):
                self._runner.stop_if_cancelled()
                weight, bias, centre, spread = self._parts(layer)
                state = some[:, layer].float()
                standard = (state - centre) / spread
                translated = (state + spread * linear(standard, weight, bias)).requires_grad_()
                with torch.enable_grad():
                    (slope,) = torch.autograd.grad(self._logprobs(translated), translated, -output)
                slope = slope * spread / len(states)
                for name, part in ("weight", slope.T @ standard), ("bias", slope.sum(0)):
                    key = f"{layer}.{name}"
                    gradients[key] = gradients[key].add_(part) if key in gradients else part
        return gradients

    def advance(self, states: Tensor, steps: int) -> None:
        """One step of Adam, at a rate that falls to nothing after `steps`."""
        gradients = self._gradients(states)
        if not math.isfinite(sum(float(gradient.sum()) for gradient in gradients.values())):
            raise ThinkinError(
                "Training met numbers that are not finite. The model may overflow in this "
                "precision: load it with --dtype bfloat16 or --dtype float32."
            )
        self.settled = False
        for key, gradient in gradients.items():
            rate = _BIAS_RATE if gradient.ndim == 1 else _WEIGHT_RATE / len(gradient)
            adam(
                [self.tensors[key]],
                [gradient],
                [self.tensors[f"{key}.mean"]],
                [self.tensors[f"{key}.square"]],
                [],
                [torch.tensor(float(self.step))],
                amsgrad=False,
                beta1=0.8,
                beta2=0.99,
                lr=rate * (1 - self.step / steps),
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )
        self.tensors["step"] += 1
        self.settled = True

    def translators(self, dtype: torch.dtype) -> list[Translator]:
        """With the standardisation folded in."""
        translators: list[Translator] = []
        for weight, bias, centre, spread in map(self._parts, range(self._depth)):
            folded = spread[:, None] * weight / spread
            translators.append((folded.to(dtype), (spread * bias - folded @ centre).to(dtype)))
        return translators
