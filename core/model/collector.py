"""Copies the residual stream out of one forward pass, through hooks."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from torch import Tensor, nn

from thinkin.core.model.anatomy import (
    AttentionOutput,
    NotFinite,
    UnsupportedModel,
    first_input,
    stream_of,
)
from thinkin.core.model.hooks import with_hooks


class _Collected(Exception):
    """Leaves the forward pass once the last block has run: the read-out replaces the head."""


class Collector:
    def __init__(
        self,
        blocks: Sequence[nn.Module],
        attention: Sequence[AttentionOutput],
        states: Tensor,
        keep: Tensor | None,
        at_layer: Callable[[int, Tensor], Tensor],
    ) -> None:
        """Fills `states` [kept][row][width], which with `attention` has two rows to a block.

        `at_layer` sees the stream first. What it returns is kept, and the model goes on with it.
        """
        self._blocks, self._attention, self._states = blocks, attention, states
        self._keep = slice(None) if keep is None else keep.to(states.device)
        self._at_layer = at_layer
        self._collected: set[int] = set()

    def run(self, forward: Callable[[], Any], *, to_the_end: bool) -> Any:
        """Returns what `forward` does, or None if it is left after the last block."""
        before: list[tuple[nn.Module, Any]] = [(self._blocks[0], self._before_first)]
        after: list[tuple[nn.Module, Any]] = [
            (block, partial(self._after_block, layer))
            for layer, block in enumerate(self._blocks, start=1)
        ]
        for number, (part, factor) in enumerate(self._attention):
            before.append((self._blocks[number], partial(self._before_attention, 2 * number + 1)))
            after.append((part, partial(self._after_attention, 2 * number + 1, factor)))
        if not to_the_end:
            after.append((self._blocks[-1], _leave))
        output = None
        with suppress(_Collected):
            output = with_hooks(forward, before=before, after=after)
        if len(self._collected) <= len(self._blocks):
            raise UnsupportedModel("some of its blocks were skipped, or compiled without hooks")
        # Checked here too: under a mask a NaN spreads to earlier tokens, which a cache would keep.
        if not self._states[:, -1].isfinite().all():
            raise NotFinite
        return output

    def _kept(self, stream: Tensor) -> Tensor:
        return stream.reshape(-1, stream.shape[-1]).to(self._states.device)[self._keep]

    def _collect(self, layer: int, stream: Tensor) -> Tensor:
        stream = self._at_layer(layer, stream)
        self._states[:, 2 * layer if self._attention else layer] = self._kept(stream)
        self._collected.add(layer)
        return stream

    def _before_first(self, _: nn.Module, args: Any, kwargs: Any) -> tuple[Any, Any]:
        stream = self._collect(0, first_input(args, kwargs))
        if args:
            return (stream, *args[1:]), kwargs
        return args, kwargs | {"hidden_states": stream}

    def _after_block(self, layer: int, *call: Any) -> Any:
        output = call[-1]
        stream = self._collect(layer, stream_of(output))
        return stream if isinstance(output, Tensor) else (stream, *output[1:])

    def _before_attention(self, row: int, _: nn.Module, args: Any, kwargs: Any) -> None:
        self._states[:, row] = self._kept(first_input(args, kwargs))

    def _after_attention(self, row: int, factor: float, *call: Any) -> None:
        self._states[:, row] += factor * self._kept(stream_of(call[-1]))


def _leave(*_: Any) -> None:
    raise _Collected
