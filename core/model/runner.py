"""Runs the model's blocks and collects the residual stream."""

import copy
import inspect
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import DynamicCache

from thinkin.core.model.anatomy import (
    Anatomy,
    AttentionOutput,
    NotFinite,
    find_attention_outputs,
    first_input,
    stream_of,
)
from thinkin.core.options import View
from thinkin.core.results import Array
from thinkin.data.errors import InputError

_UNBOUNDED = 1 << 30
_WINDOWS = (
    "sliding_window",
    "window_size",
    "attention_chunk_size",
    "index_topk",
    "keep_window_size",
)
"""Settings that limit how many tokens attention sees."""


class _Collected(Exception):
    """Leaves the forward pass once the last block has run: the read-out replaces the head."""


def probe_ids(network: Any, length: int) -> Tensor:
    """One row of arbitrary, fixed token ids."""
    size = min(network.config.get_text_config().vocab_size, 5000)
    ids = (torch.arange(length) * 7919 + 1009) % (size - size // 4) + size // 4
    device = network.get_input_embeddings().weight.device
    return ids[None].to("cpu" if device.type == "meta" else device)


def fork(cache: Any, length: int, copies: int = 1) -> Any:
    """A cache of the first `length` positions that can grow and leave the original as it is."""
    if cache is None or not length:
        return DynamicCache()
    forked = copy.copy(cache)
    forked.layers = [copy.copy(layer) for layer in cache.layers]
    if surplus := cache.get_seq_length() - length:
        forked.crop(-surplus)
    if copies > 1:
        forked.batch_repeat_interleave(copies)
    return forked


class Runner:
    def __init__(self, network: Any, anatomy: Anatomy) -> None:
        self.network = network
        self.anatomy = anatomy
        self.device = anatomy.head.weight.device
        self.checkpoint: Callable[[], None] = lambda: None
        """Called between blocks and between tiles. It cancels the work by raising."""
        self.can_resume = False
        """Whether a cached start gives the same states as a whole run. Set by the proofs."""
        self.can_pack = False
        """Whether branches can share a row under a mask. Set by the proofs."""
        self._input_device = probe_ids(network, 1).device
        keywords = inspect.signature(network.forward).parameters
        self._cache_keyword = "cache" if "cache" in keywords else "past_key_values"

        config = network.config.get_text_config()
        self.context_length = _smallest(config, "max_position_embeddings", "max_seq_len")
        self.window = _smallest(config, *_WINDOWS)
        rope = getattr(config, "rope_parameters", None) or {}
        self.stable_length = _UNBOUNDED
        """Past this length LongRoPE changes the earlier positions too, so nothing is shared."""
        if rope.get("rope_type") == "longrope":
            self.stable_length = rope.get("original_max_position_embeddings") or _smallest(
                config, "original_max_position_embeddings"
            )

    @property
    def end_tokens(self) -> tuple[int, ...]:
        ends = getattr(getattr(self.network, "generation_config", None), "eos_token_id", None)
        return (ends,) if isinstance(ends, int) else tuple(ends or ())

    def layers(self, view: View) -> Array:
        depth = len(self.anatomy.blocks)
        return np.arange(2 * depth + 1) / 2 if view.sublayers else np.arange(depth + 1)

    @cached_property
    def _attention_outputs(self) -> list[AttentionOutput]:
        probe = probe_ids(self.network, 4)
        run = partial(self.network, input_ids=probe, use_cache=False)
        return find_attention_outputs(self.anatomy.blocks, run)

    def run(
        self,
        tokens: Tensor,
        view: View,
        *,
        cache: Any = None,
        keep: Tensor | None = None,
        **inputs: Tensor,
    ) -> Tensor:
        """The stream at `keep`, an index into the flattened tokens, as [kept][layer][width]."""
        blocks, head = self.anatomy.blocks, self.anatomy.head
        states = torch.empty(
            tokens.numel() if keep is None else len(keep),
            len(self.layers(view)),
            self.anatomy.width,
            dtype=head.state_dtype,
            device=self.device,
        )
        index = slice(None) if keep is None else keep.to(self.device)
        stride = 2 if view.sublayers else 1
        shift = self._shift_vector(view)

        def kept(stream: Tensor) -> Tensor:
            return stream.reshape(-1, stream.shape[-1]).to(self.device)[index]

        def collect(layer: int, stream: Tensor) -> Tensor:
            self.checkpoint()
            if view.shift and view.shift.layer == layer:
                stream = stream + shift.to(stream)
            states[:, layer * stride] = kept(stream)
            if layer == len(blocks):
                raise _Collected
            return stream

        def before_first(_: nn.Module, args: Any, kwargs: Any) -> tuple[Any, Any]:
            stream = collect(0, first_input(args, kwargs))
            if args:
                return (stream, *args[1:]), kwargs
            return args, kwargs | {"hidden_states": stream}

        def after_block(layer: int, _: nn.Module, __: Any, output: Any) -> Any:
            stream = collect(layer, stream_of(output))
            return stream if isinstance(output, Tensor) else (stream, *output[1:])

        def after_attention(block: int, factor: float, _: nn.Module, __: Any, output: Any) -> None:
            states[:, 2 * block + 1] = states[:, 2 * block] + factor * kept(stream_of(output))

        parts = self._attention_outputs if view.sublayers else []
        with ExitStack() as hooks, suppress(_Collected):
            hooks.enter_context(blocks[0].register_forward_pre_hook(before_first, with_kwargs=True))
            for layer, block in enumerate(blocks, start=1):
                hooks.enter_context(block.register_forward_hook(partial(after_block, layer)))
            for number, (part, factor) in enumerate(parts):
                hook = partial(after_attention, number, factor)
                hooks.enter_context(part.register_forward_hook(hook))
            self.network(
                input_ids=tokens.to(self._input_device),
                use_cache=cache is not None,
                **({} if cache is None else {self._cache_keyword: cache}),
                **{name: tensor.to(self._input_device) for name, tensor in inputs.items()},
            )
        # Checked here too: under a mask a NaN spreads to earlier tokens, which a cache would keep.
        if not states[:, -1].isfinite().all():
            raise NotFinite
        return states

    def _shift_vector(self, view: View) -> Tensor:
        depth, width = len(self.anatomy.blocks), self.anatomy.width
        if view.shift and (len(view.shift.vector) != width or not 0 <= view.shift.layer <= depth):
            raise InputError(
                f"The shift does not fit this model, which has layers 0 to {depth} and width "
                f"{width}. Measure the direction on this model."
            )
        return torch.tensor(view.shift.vector if view.shift else ())


def _smallest(config: Any, *names: str) -> int:
    values = (getattr(config, name, None) for name in names)
    return min((v for v in values if isinstance(v, int) and v > 0), default=_UNBOUNDED)
