"""Computes a prompt's grid, starting where the user looks and reusing the last prompt's work."""

import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor

from thinkin.core.hardware.placement import LARGE_MODEL
from thinkin.core.languages.attribution import LANGUAGES
from thinkin.core.languages.map import LanguageMap
from thinkin.core.model.branches import CachedStart, common_length
from thinkin.core.model.passes import HookedPasses
from thinkin.core.model.runner import Runner, fork
from thinkin.core.model.tokenizer import Tokenizer
from thinkin.core.probes.probe import Probe
from thinkin.core.probes.query import LensQuery
from thinkin.core.readout.lens import Lens
from thinkin.core.readout.reader import Reader
from thinkin.core.readout.scoring import Question, answer, check_length, check_tokens, pose
from thinkin.core.readout.sequences import continuation
from thinkin.core.results.grid import Grid, TokenTrack
from thinkin.core.results.measures import plain_measures
from thinkin.core.results.partial import Cells, Columns, PartialGrid, cell_arrays
from thinkin.core.results.run import Array, Run, origin_fields
from thinkin.core.results.words import find_overlaps
from thinkin.data.errors import InputError

Focus = Callable[[], int | None]
"""The position that the user is looking at. None is the prompt's end."""

_SLOW_TOKENS = 128
"""With more new tokens than this, the empty grid is worth showing while the model runs."""


@dataclass
class _LastPrompt:
    """What is kept of the last prompt."""

    probe: Probe = field(default_factory=Probe)
    token_ids: list[int] = field(default_factory=list)
    cache: Any = None
    states: list[Tensor] = field(default_factory=list)
    cells: Cells = field(default_factory=dict)
    ready: Array = field(default_factory=lambda: np.zeros(0, dtype=bool))
    lens: weakref.ref[Lens] | None = None
    passes: HookedPasses | None = None
    """In place of the cache, where the network is hooked."""


class GridReader:
    def __init__(self, runner: Runner, reader: Reader, tokenizer: Tokenizer) -> None:
        self._runner, self._reader, self._tokenizer = runner, reader, tokenizer
        self._last = _LastPrompt()

    def forget(self) -> None:
        self._last = _LastPrompt()

    def release_arrays(self) -> None:
        """Stop sharing arrays with the last grid, so that its new owner may change them."""
        self._last.cells = {name: array.copy() for name, array in self._last.cells.items()}

    def stream(
        self, query: LensQuery, origin: Run, focus: Focus
    ) -> Iterator[PartialGrid | Columns]:
        """Yields the grid so far, or columns that have just been added to it."""
        question = self._question(query)
        for _ in range(query.generate):
            for step in self._stream_one(query, replace(question, words={}), origin, lambda: None):
                yield step
                if isinstance(step, PartialGrid) and step.ready[-1]:
                    break  # the other columns can wait
            assert isinstance(step, PartialGrid)
            if step.text_ends:
                break
            longer = (*query.continuation, int(step.grid.top_ids[-1, -1, 0]))
            query = msgspec.structs.replace(query, continuation=longer)
        yield from self._stream_one(query, question, origin, focus)

    def _question(self, query: LensQuery) -> Question:
        """The words follow the prompt as it was typed, whatever is generated after it."""
        tokenizer = self._tokenizer
        if query.chat:
            prompt, ids = tokenizer.chat_prompt(query.prompt)
        else:
            prompt, ids = query.prompt, tokenizer.encode_prompt(query.prompt)
        return pose(self._runner, tokenizer, prompt, ids, dict(query.words))

    @cached_property
    def _cells_first(self) -> bool:
        """Off a GPU, a large model is so slow over the words that the cells do not wait."""
        weights = self._runner.network.parameters()
        return bool(sum(weight.numel() for weight in weights if not weight.is_cuda) > LARGE_MODEL)

    @cached_property
    def _map(self) -> LanguageMap:
        return LanguageMap(
            self._tokenizer, self._runner.anatomy.head.size, self._runner.stop_if_cancelled
        )

    @cached_property
    def _attribution(self) -> Tensor:
        return torch.from_numpy(self._map.columns).to(self._runner.device)

    def _stream_one(
        self, query: LensQuery, question: Question, origin: Run, focus: Focus
    ) -> Iterator[PartialGrid | Columns]:
        grid = self._empty_grid(query, question, origin)
        ids, typed = grid.token_ids, len(question.token_ids)
        ended = bool(grid.generated) and ids[-1] in self._runner.end_tokens
        full = len(ids) >= self._runner.context_length
        partial = PartialGrid(grid, np.zeros(len(ids), dtype=bool), text_ends=ended or full)

        known, lens = self._last, weakref.ref(self._reader.lens(query.probe))
        stable = max(len(ids), len(known.token_ids)) <= self._runner.stable_length
        comparable = stable and (known.probe, known.lens) == (query.probe, lens)
        shared = common_length([ids, known.token_ids]) if comparable else 0
        self._reuse_cells(partial, known, shared)
        if len(ids) - shared > _SLOW_TOKENS:
            yield partial
        last = self._last = self._advance(known, ids, typed, shared, query.probe)
        last.cells, last.ready, last.lens = cell_arrays(grid), partial.ready, lens
        del known

        if not partial.ready.all():
            self._read_near(focus(), partial, last)
        if question.words:
            if self._cells_first:
                yield partial
            cached = len(ids) <= self._runner.stable_length
            start = last.passes or (CachedStart(typed - 1, last.cache) if cached else None)
            (scored,) = answer(self._runner, self._reader, [question], query.probe, start)
            grid.words = scored.words
            grid.overlaps = find_overlaps(grid.words)
            grid.vocabulary |= {token: self._tokenizer.text(token) for token in question.tokens()}
        yield partial
        while not partial.ready.all():
            yield self._read_near(focus(), partial, last)

    def _empty_grid(self, query: LensQuery, question: Question, origin: Run) -> Grid:
        tokenizer, size = self._tokenizer, self._runner.anatomy.head.size
        ids = question.token_ids + list(query.continuation)
        pins = list(dict.fromkeys(map(self._pinned_id, query.pins)))
        check_tokens(self._runner, (*query.continuation, *pins))
        check_length(self._runner, len(ids))
        prompt = question.prompt + tokenizer.decode(query.continuation)
        shape = len(origin.layers), len(ids)
        top_shape = *shape, min(query.top_k, size)

        def track(positions: int) -> TokenTrack:
            cells = shape[0], positions
            return TokenTrack(np.zeros(cells, np.float32), np.zeros(cells, np.int32))

        texts = {token: tokenizer.text(token) for token in (*ids, *pins)}
        plain: dict[str, Any] = {m.key: np.zeros(shape, m.unit.dtype) for m in plain_measures()}
        return Grid(
            **origin_fields(origin, vocabulary=texts),
            prompt=prompt,
            token_ids=ids,
            tokens=[texts[token] for token in ids],
            offsets=tokenizer.offsets(ids, prompt),
            generated=len(query.continuation),
            top_ids=np.zeros(top_shape, np.int32),
            top_probs=np.zeros(top_shape, np.float32),
            **plain,
            next_token=track(len(ids) - 1),
            pins={token: track(len(ids)) for token in pins},
            languages={code: np.zeros(shape, np.float32) for code in LANGUAGES if query.languages},
        )

    def _pinned_id(self, pin: int | str) -> int:
        if not isinstance(pin, str):
            return int(pin)
        ids = continuation(self._tokenizer, "\n", self._tokenizer.encode("\n"), pin)
        if len(ids) != 1:
            raise InputError(
                f"{pin!r} is {len(ids)} tokens for this model, and a pin is one. "
                "Track it as a word instead."
            )
        return ids[0]

    def _reuse_cells(self, partial: PartialGrid, known: _LastPrompt, shared: int) -> None:
        grid = partial.grid
        arrays = cell_arrays(grid)
        if not shared or not arrays.keys() <= known.cells.keys():
            return
        if known.cells["top_ids"].shape[2] != grid.top_ids.shape[2]:
            return
        # The last shared position is read again if a different token follows it now.
        count = shared if shared == len(grid.token_ids) else shared - 1
        for name, array in arrays.items():
            part = array[:, :count]
            part[:] = known.cells[name][:, : part.shape[1]]
        partial.ready[:count] = known.ready[:count]
        grid.vocabulary |= self._texts(grid.top_ids[:, partial.ready])

    def _advance(
        self, known: _LastPrompt, ids: list[int], typed: int, shared: int, probe: Probe
    ) -> _LastPrompt:
        """Run the model on what is new. `known` is left whole, in case this is cancelled."""
        if self._runner.hooked:
            passes = known.passes or HookedPasses(self._runner, ids[:typed], probe)
            states = [*passes.prompt_states, *passes.along(tuple(ids[typed:]))]
            return _LastPrompt(probe, list(ids), states=states, passes=passes)
        states = known.states[:shared]
        if len(known.states) - shared > 64 and states:
            states = list(torch.stack(states))  # lets go of the large block that they were cut from
        resumed = shared if self._runner.can_resume else 0
        cache = fork(known.cache, resumed) if self._runner.can_resume else None
        if shared < len(ids):
            new = self._runner.run(torch.tensor([ids[resumed:]]), probe, cache=cache)
            states = [*states[:resumed], *new]
        return _LastPrompt(probe, list(ids), cache, states)

    def _next_positions(self, focus: int | None, partial: PartialGrid, probe: Probe) -> Array:
        waiting, length = np.flatnonzero(~partial.ready), len(partial.ready)
        if self._runner.head_is_hooked:  # a pass at a time: a generated token, or the whole prompt
            typed = length - partial.grid.generated
            return waiting[-1:] if waiting[-1] >= typed else np.arange(typed)
        distance = np.abs(waiting - (length if focus is None else focus))
        turns = -(-len(waiting) // self._reader.positions_at_once(probe))
        return np.sort(waiting[distance.argsort(kind="stable")[: -(-len(waiting) // turns)]])

    def _read_near(self, focus: int | None, partial: PartialGrid, last: _LastPrompt) -> Columns:
        grid, ids = partial.grid, last.token_ids
        positions = self._next_positions(focus, partial, last.probe)
        statistics = self._reader.read(
            torch.stack([last.states[position] for position in positions]),
            torch.tensor([[ids[min(p + 1, len(ids) - 1)], *grid.pins] for p in positions]),
            last.probe,
            top_k=grid.top_ids.shape[2],
            ranks_and_kl=True,
            attribution=self._attribution if grid.languages else None,
        )

        def put(array: Array, values: Tensor) -> None:
            """From [position][layer]. The next token's arrays lack the last position."""
            exists = positions < array.shape[1]
            array[:, positions[exists]] = values.numpy().swapaxes(0, 1)[:, exists]

        put(grid.top_ids, statistics.top_ids)
        put(grid.top_probs, statistics.top_logprobs.exp())
        for measure in plain_measures():
            put(getattr(grid, measure.key), getattr(statistics, measure.key))
        for index, track in enumerate((grid.next_token, *grid.pins.values())):
            put(track.logprob, statistics.logprobs[..., index])
            put(track.rank, statistics.ranks[..., index])
        if grid.languages:
            shares = self._map.settle(statistics.shares.numpy(), ids, positions.tolist())
            for index, language in enumerate(grid.languages.values()):
                put(language, torch.from_numpy(shares[..., index]))
        partial.ready[positions] = True
        grid.vocabulary |= (texts := self._texts(grid.top_ids[:, positions]))
        return partial.columns(positions, texts)

    def _texts(self, ids: Array) -> dict[int, str]:
        return {token: self._tokenizer.text(token) for token in np.unique(ids).tolist()}
