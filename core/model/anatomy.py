"""Finds a model's blocks and its path to the logits by watching it run."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import torch
from accelerate.utils import align_module_device
from torch import Tensor, nn

from thinkin.core.model.hooks import with_hooks
from thinkin.core.products.floating import StripedProduct
from thinkin.data.errors import InputError, ThinkinError

_BANNED = -1e9
"""Stands for the minus infinity with which a hook rules out a token."""


class UnsupportedModel(InputError):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"This model cannot be read with a logit lens: {reason}. "
            "Choose a decoder-only causal language model with one residual stream."
        )


class NotFinite(ThinkinError):
    def __init__(self) -> None:
        super().__init__(
            "The model's activations are not finite, so there is no result to show. It may "
            "overflow in this precision: load it with --dtype bfloat16 or --dtype float32."
        )


@dataclass(frozen=True)
class Head:
    """logits = cap · tanh(scale · (project(state) · weightᵀ + bias) / cap)"""

    steps: tuple[nn.Module, ...]
    """What runs between the last block and the head: a norm, a projection, both or neither."""
    output_layer: nn.Module
    state_dtype: torch.dtype
    input_scale: float
    weight: Tensor
    bias: Tensor | None
    scale: float
    cap: float | None
    may_copy: bool
    """Whether speed is worth a second copy of the weight, and nobody can change the first."""

    @cached_property
    def product(self) -> StripedProduct:
        return StripedProduct(self.weight, self.bias, self.may_copy)

    @property
    def size(self) -> int:
        return len(self.weight)

    def project(self, states: Tensor) -> Tensor:
        states = states.to(self.state_dtype)
        for step in self.steps:
            states = step(states)
        if self.input_scale != 1:
            states = states * self.input_scale
        return states.to(self.weight.device, self.weight.dtype)

    def tile(self, x: Tensor, start: int, stop: int) -> Tensor:
        """The logits of projected states, for a run of the vocabulary."""
        return self.finish(self.product(x, start, stop))

    def pick(self, x: Tensor, targets: Tensor) -> Tensor:
        """The logits of projected states [position][layer] for `targets` [position][token]."""
        product = x.float() @ self.weight[targets].float().mT
        if self.bias is not None:
            product += self.bias[targets][:, None]
        return self.finish(product)

    def own_logits(self, states: Tensor) -> Tensor:
        """For one pass's [position][width], through the model's modules, so that hooks count."""
        product = self.output_layer(self.project(states[None].clone()))[0, :, : self.size]
        return self.finish(product.to(self.weight.device, copy=True)).clamp_(min=_BANNED)

    def finish(self, product: Tensor) -> Tensor:
        """Turn the head's product into float32 logits. May overwrite it."""
        logits = product.float()
        if self.cap is None:
            return logits if self.scale == 1 else logits.mul_(self.scale)
        capped = logits.mul_(self.scale / self.cap).tanh_()
        return capped * self.cap if capped.requires_grad else capped.mul_(self.cap)


@dataclass(frozen=True)
class Anatomy:
    blocks: tuple[nn.Module, ...]
    head: Head
    width: int
    """Of the residual stream."""

    def uncopied(self) -> "Anatomy":
        """With a head that reads the model's own weight, so that an edit counts."""
        return replace(self, head=replace(self.head, may_copy=False))


@dataclass
class _Call:
    module: nn.Module
    input: Tensor | None
    output: Any


def stream_of(value: Any) -> Tensor:
    """A module's main output, which some families wrap in a tuple."""
    stream: Tensor = value[0] if isinstance(value, tuple | list) and value else value
    return stream


def first_input(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return args[0] if args else kwargs.get("hidden_states")


def _recorded(modules: Iterable[nn.Module], run: Callable[[], Any]) -> tuple[Any, list[_Call]]:
    """What `run` returns, and the modules' calls in the order in which they end."""
    calls: list[_Call] = []

    def record(module: nn.Module, args: Any, kwargs: Any, output: Any) -> None:
        # Copies, since a model may go on to change these in place.
        given, made = (
            value.clone() if isinstance(value, Tensor) else None
            for value in (first_input(args, kwargs), stream_of(output))
        )
        calls.append(_Call(module, given, made))

    return with_hooks(run, after=[(module, record) for module in modules]), calls


class _Reached(Exception):
    pass


class _UpToHead(nn.Module):
    """Runs a module that has the head inside it, and returns what the head would be given."""

    def __init__(self, wrapper: nn.Module, output_layer: nn.Module) -> None:
        super().__init__()
        self.wrapper, self.output_layer = wrapper, output_layer

    def forward(self, states: Tensor) -> Tensor:
        def leave(_: nn.Module, args: Any, __: Any) -> None:
            nonlocal states
            states = args[0]
            raise _Reached

        with suppress(_Reached):
            with_hooks(partial(self.wrapper, states), before=[(self.output_layer, leave)])
        return states


def _find_blocks(network: nn.Module, order: list[nn.Module]) -> tuple[nn.Module, ...]:
    """The largest stack that runs on text, which a vision tower or cross-attention does not."""
    ran = set(order)
    stacks = (
        tuple(block for block in stack if block in ran)
        for stack in network.modules()
        if isinstance(stack, nn.ModuleList)
    )
    blocks = max(
        stacks, key=lambda s: sum(p.numel() for b in s for p in b.parameters()), default=()
    )
    if not blocks or tuple(module for module in order if module in blocks) != blocks:
        raise UnsupportedModel("it has no stack of blocks that each run once")
    return blocks


def _find_steps(calls: list[_Call], output_layer: nn.Module) -> list[nn.Module]:
    """The modules that lead to the head. `calls` starts with the last block's."""
    last = calls[0]
    tail = [call for call in calls[1:] if last.module not in {*call.module.modules()}]
    nested = {module for call in tail for module in [*call.module.modules()][1:]}
    steps: list[nn.Module] = []
    for call in (call for call in tail if call.module not in nested):
        if call.module is output_layer:
            break
        if output_layer in {*call.module.modules()}:
            return [*steps, _UpToHead(call.module, output_layer)]
        # Anything else, such as a pooler, is a side road.
        if call.output is not None and call.output.shape[:-1] == last.output.shape[:-1]:
            steps.append(call.module)
    return steps


def discover(network: Any, sample: Tensor) -> Anatomy:
    """`sample` is one row of token ids."""
    output_layer = network.get_output_embeddings()
    output, calls = _recorded(
        network.modules(), partial(network, input_ids=sample, use_cache=False)
    )
    logits = output.logits
    if logits.isnan().any():
        raise NotFinite
    vocabulary_size = logits.shape[-1]
    order = [call.module for call in calls]
    if not isinstance(output_layer, nn.Linear) or output_layer not in order:
        raise UnsupportedModel("it has no linear head")
    blocks = _find_blocks(network, order)
    calls_from_last = calls[order.index(blocks[-1]) :]
    last, head_call = calls_from_last[0], calls[order.index(output_layer)]
    if last.output is None or last.output.shape[:-1] != sample.shape or head_call.input is None:
        raise UnsupportedModel("its blocks do not pass on one vector for each token")
    steps, before_head = _find_steps(calls_from_last, output_layer), None
    with suppress(TypeError):  # a step needs more than the stream
        before_head = nn.Sequential(*steps)(last.output)
    if not isinstance(before_head, Tensor) or before_head.shape != head_call.input.shape:
        raise UnsupportedModel("its path from the last block to the head is not understood")

    # An offloaded weight is an empty shell until it is brought to its device.
    with align_module_device(output_layer):
        weight = output_layer.weight.data[:vocabulary_size]
        bias = None if output_layer.bias is None else output_layer.bias.data[:vocabulary_size]
    scale, cap = _measure_after_head(network, output_layer, sample)
    head = Head(
        steps=tuple(steps),
        output_layer=output_layer,
        state_dtype=last.output.dtype,
        input_scale=_least_squares([before_head], head_call.input)[0][0],
        weight=weight,
        bias=bias,
        scale=scale,
        cap=cap,
        may_copy=not getattr(network, "is_quantized", False),
    )
    return Anatomy(blocks, head, last.output.shape[-1])


def _least_squares(parts: list[Tensor], whole: Tensor) -> tuple[list[float], float]:
    """The factors by which the parts best add up to the whole, and the relative error."""
    columns = torch.stack([part.cpu().double().flatten() for part in parts], dim=1)
    target = whole.cpu().double().flatten()
    factors = torch.linalg.pinv(columns) @ target
    error = float((columns @ factors - target).norm() / target.norm())
    resolution = torch.finfo(whole.dtype).eps * 4
    return [1.0 if abs(f - 1) < resolution else f for f in factors.tolist()], error


def _measure_after_head(
    network: Any, output_layer: nn.Module, sample: Tensor
) -> tuple[float, float | None]:
    """Pass a tiny and a huge number off as the head's output: they reveal any scale and cap."""
    tiny, huge = 2.0**-12, 2.0**20

    def substitute(*call: Any) -> Tensor:
        known = torch.full_like(call[-1], tiny, dtype=torch.float32)
        known[..., 1] = huge
        return known

    run = partial(network, input_ids=sample[:, :1], use_cache=False)
    logits = with_hooks(run, after=[(output_layer, substitute)]).logits
    low, high = logits[0, 0, :2].tolist()
    scale = low / tiny
    return scale, None if math.isclose(high / huge, scale, rel_tol=0.1) else high


AttentionOutput = tuple[nn.Module, float]
"""The part of a block whose output is attention's addition to the stream, and its factor."""


def find_attention_outputs(
    blocks: tuple[nn.Module, ...], run: Callable[[], object]
) -> list[AttentionOutput]:
    """In each block, the first of the two parts whose outputs add up to the block's change."""
    _, calls = _recorded([*blocks, *(part for block in blocks for part in block.children())], run)
    found = []
    for block in blocks:
        whole = next(call for call in calls if call.module is block)
        assert whole.input is not None
        # On a split model the input is seen before it is moved to the block's device.
        change = whole.output - whole.input.to(whole.output.device)
        parts = [
            call
            for call in calls
            if call.module in {*block.children()}
            and call.output is not None
            and call.output.numel() == change.numel()
            and sum(other.module is call.module for other in calls) == 1
        ]
        fits = [
            (*_least_squares([first.output, second.output], change), first.module)
            for first, second in combinations(parts, 2)
        ]
        rounding = torch.finfo(change.dtype).eps * float(
            whole.output.float().norm() / change.float().norm()
        )
        best = min(fits, key=lambda fit: fit[1], default=None)
        if best is None or not best[1] < 1e-4 + 2 * rounding or min(best[0]) < 1e-3:
            raise InputError(
                "This model's blocks do not add attention and an MLP to the stream as two "
                "separate parts, so it can be read only after whole blocks."
            )
        found.append((best[2], best[0][0]))
    return found
