"""Runs the model's blocks and collects the residual stream."""

import copy
import inspect
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import DynamicCache

from thinkin.core.model.anatomy import (
    Anatomy,
    AttentionOutput,
    find_attention_outputs,
)
from thinkin.core.model.collector import Collector
from thinkin.core.model.hooks import without_hooks
from thinkin.core.probes.probe import Probe
from thinkin.core.results.run import Array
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


_CACHES = ("cache", "past_key_values", "cache_params", "state")
"""What families call the memory that one pass hands to the next."""

_WHOLE_TOKENS, _SLICE_TOKENS = 2048, 1024
"""A longer row runs in slices, since a mask over all of it would take quadratic memory."""


def trial_ids(network: Any, length: int) -> Tensor:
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
        self.stop_if_cancelled: Callable[[], None] = lambda: None
        """Called between blocks and between tiles. It cancels the work by raising."""
        self.can_resume = False
        """Whether a cached start gives the same states as a whole run. Set by the proofs."""
        self.can_pack = False
        """Whether branches can share a row under a mask. Set by the proofs."""
        self.can_step = False
        """Whether the model's own cache lets a token run alone. Set by the proofs."""
        self.hooked: set[nn.Module] = set()
        """The modules that run a user's code."""
        self._input_device = trial_ids(network, 1).device
        keywords = inspect.signature(network.forward).parameters
        self._cache_keyword = "cache" if "cache" in keywords else "past_key_values"
        self._last_logits = {"logits_to_keep": 1} if "logits_to_keep" in keywords else {}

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

    def layers(self, probe: Probe) -> Array:
        depth = len(self.anatomy.blocks)
        return np.arange(2 * depth + 1) / 2 if probe.sublayers else np.arange(depth + 1)

    @property
    def head_is_hooked(self) -> bool:
        head = self.anatomy.head
        parts = (*head.steps, head.output_layer) if self.hooked else ()
        return any(module in self.hooked for part in parts for module in part.modules())

    @cached_property
    def attention_outputs(self) -> list[AttentionOutput]:
        run = partial(self.network, input_ids=trial_ids(self.network, 4), use_cache=False)
        return without_hooks(
            self.network, partial(find_attention_outputs, self.anatomy.blocks, run)
        )

    def run(
        self,
        tokens: Tensor,
        probe: Probe,
        *,
        cache: Any = None,
        keep: Tensor | None = None,
        **inputs: Tensor,
    ) -> Tensor:
        """The stream at `keep`, an index into the flattened tokens, as [kept][layer][width]."""
        length = tokens.shape[1] + (0 if cache is None else cache.get_seq_length())
        divisible = self.can_resume and not inputs and length <= self.stable_length
        if divisible and length > _WHOLE_TOKENS and tokens.shape[1] > _SLICE_TOKENS:
            return self._run_in_slices(
                tokens, probe, DynamicCache() if cache is None else cache, keep
            )
        keywords: dict[str, Any] = {
            name: tensor.to(self._input_device) for name, tensor in inputs.items()
        }
        keywords |= {} if cache is None else {self._cache_keyword: cache}
        positions = inputs.get("position_ids", torch.arange(length - tokens.shape[1], length))
        keywords["use_cache"] = cache is not None
        return self._pass(tokens, probe, positions, keep, keywords)[0]

    def _run_in_slices(
        self, tokens: Tensor, probe: Probe, cache: Any, keep: Tensor | None
    ) -> Tensor:
        keep = torch.arange(tokens.numel()) if keep is None else keep
        rows, columns = keep // tokens.shape[1], keep % tokens.shape[1]
        states = self._empty_states(len(keep), probe)
        for number, some in enumerate(tokens.split(_SLICE_TOKENS, 1)):
            inside = columns // _SLICE_TOKENS == number
            places = rows[inside] * some.shape[1] + columns[inside] % _SLICE_TOKENS
            states[inside.to(self.device)] = self.run(some, probe, cache=cache, keep=places)
        return states

    def run_through(
        self, tokens: list[int], probe: Probe, cache: Any = None, start: int = 0
    ) -> tuple[Tensor, Any]:
        """One pass of `generate()`, to the model's output. Its own cache holds `start` tokens."""
        settings = getattr(self.network, "generation_config", None)
        steps = self.can_step and getattr(settings, "use_cache", None) is not False
        keywords = self._last_logits | (cache or {}) | {"use_cache": steps}
        positions = torch.arange(start, start + len(tokens))
        row = torch.tensor([tokens])
        states, output = self._pass(row, probe, positions, None, keywords, to_the_end=True)
        last = self.anatomy.blocks[-1]
        if any(last in {*module.modules()} for module in self.hooked - {last}):
            self._check_output(states[:, -1], output.logits[0, -1])
        kept = ({name: output[name]} for name in _CACHES if output.get(name) is not None)
        return states, next(kept, None) if steps else None

    def _check_output(self, states: Tensor, logits: Tensor) -> None:
        """A hook around the whole stack can change the output in a way that no layer shows."""
        ours, theirs = self.anatomy.head.own_logits(states)[-1], logits.float().to(self.device)
        error = (ours.softmax(0) - theirs.softmax(0)).abs().max()
        if error > 1e-4 + 8 * torch.finfo(states.dtype).eps:
            raise InputError(
                "A hook around the whole model changes its output, which the lens cannot follow at "
                "the other layers. Put the hook on the final norm or the head."
            )

    def _empty_states(self, count: int, probe: Probe) -> Tensor:
        shape = count, len(self.layers(probe)), self.anatomy.width
        return torch.empty(shape, dtype=self.anatomy.head.state_dtype, device=self.device)

    def _pass(
        self,
        tokens: Tensor,
        probe: Probe,
        positions: Tensor,
        keep: Tensor | None,
        keywords: dict[str, Any],
        *,
        to_the_end: bool = False,
    ) -> tuple[Tensor, Any]:
        """The states and, if the pass goes on after the last block, the model's output."""

        def at_layer(layer: int, stream: Tensor) -> Tensor:
            self.stop_if_cancelled()
            for intervention in probe.interventions:
                places = positions.to(stream.device).expand_as(tokens)
                stream = intervention.apply(stream, layer, places)
            return stream

        states = self._empty_states(tokens.numel() if keep is None else len(keep), probe)
        attention = self.attention_outputs if probe.sublayers else []
        collector = Collector(self.anatomy.blocks, attention, states, keep, at_layer)
        forward = partial(self.network, input_ids=tokens.to(self._input_device), **keywords)
        return states, collector.run(forward, to_the_end=to_the_end)


def _smallest(config: Any, *names: str) -> int:
    values = (getattr(config, name, None) for name in names)
    return min((v for v in values if isinstance(v, int) and v > 0), default=_UNBOUNDED)
