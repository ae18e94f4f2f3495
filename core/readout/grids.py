"""Computes a prompt's grid, starting where the user looks and reusing the last prompt's work."""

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
from thinkin.core.model.branches import Start, common_length
from thinkin.core.model.passes import Passes
from thinkin.core.model.runner import Runner, fork
from thinkin.core.model.tokenizer import Tokenizer
from thinkin.core.probes.query import LensQuery, Probe
from thinkin.core.readout.reader import Reader
from thinkin.core.readout.scoring import Question, answer, check_length, check_tokens, pose
from thinkin.core.readout.sequences import continuation
from thinkin.core.results.grid import Grid, TokenTrack
from thinkin.core.results.partial import Cells, Columns, PartialGrid, cell_arrays
from thinkin.core.results.run import Array, Run, origin_fields
from thinkin.core.results.words import find_overlaps
from thinkin.data.errors import InputError

Focus = Callable[[], int | None]
"""The position that the user is looking at. None is the prompt's end."""

_SLOW_TOKENS = 128
"""With more new tokens than this, the empty grid is worth showing while the model runs."""


@dataclass
class _Memory:
    """What is kept of the last prompt."""

    probe: Probe = field(default_factory=Probe)
    token_ids: list[int] = field(default_factory=list)
    cache: Any = None
    states: list[Tensor] = field(default_factory=list)
    cells: Cells = field(default_factory=dict)
    ready: Array = field(default_factory=lambda: np.zeros(0, dtype=bool))
    lens_stamp: str = ""
    passes: Passes | None = None
    """In place of the cache, where the network is hooked."""


class GridReader:
    def __init__(self, runner: Runner, reader: Reader, tokenizer: Tokenizer, origin: Run) -> None:
        self._runner, self._reader, self._tokenizer = runner, reader, tokenizer
        self._origin = origin
        self._memory = _Memory()

    def forget(self) -> None:
        self._memory = _Memory()

    def release_arrays(self) -> None:
        """Stop sharing arrays with the last grid, so that its new owner may change them."""
        self._memory.cells = {name: array.copy() for name, array in self._memory.cells.items()}

    def stream(
        self, query: LensQuery, focus: Focus = lambda: None
    ) -> Iterator[PartialGrid | Columns]:
        """Yields the grid so far, or columns that have just been added to it."""
        query.check()
        question = self._question(query)
        for _ in range(query.generate):
            for step in self._stream_one(query, replace(question, words={}), lambda: None):
                yield step
                if isinstance(step, PartialGrid) and step.ready[-1]:
                    break  # the other columns can wait
            assert isinstance(step, PartialGrid)
            ids = step.grid.token_ids
            ended = step.grid.generated and ids[-1] in self._runner.end_tokens
            if ended or len(ids) >= self._runner.context_length:
                break
            longer = (*query.continuation, int(step.grid.top_ids[-1, -1, 0]))
            query = msgspec.structs.replace(query, continuation=longer)
        yield from self._stream_one(query, question, focus)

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
        self, query: LensQuery, question: Question, focus: Focus
    ) -> Iterator[PartialGrid | Columns]:
        grid = self._empty_grid(query, question)
        ids, typed = grid.token_ids, len(question.token_ids)
        partial = PartialGrid(grid, np.zeros(len(ids), dtype=bool))

        known, lens_stamp = self._memory, self._reader.lens_stamp(query.probe)
        stable = max(len(ids), len(known.token_ids)) <= self._runner.stable_length
        comparable = (known.probe, known.lens_stamp) == (query.probe, lens_stamp) and stable
        shared = common_length([ids, known.token_ids]) if comparable else 0
        self._reuse_cells(partial, known, shared)
        if len(ids) - shared > _SLOW_TOKENS:
            yield partial
        memory = self._memory = self._advance(known, ids, typed, shared, query.probe)
        memory.cells, memory.ready, memory.lens_stamp = cell_arrays(grid), partial.ready, lens_stamp
        del known

        if not partial.ready.all():
            self._read_near(focus(), partial, memory)
        if question.words:
            if self._cells_first:
                yield partial
            cached = len(ids) <= self._runner.stable_length
            start = memory.passes or (Start(typed - 1, memory.cache) if cached else None)
            grid.words = answer(self._runner, self._reader, [question], query.probe, start)[0][0]
            grid.overlaps = find_overlaps(grid.words)
            grid.vocabulary |= {token: self._tokenizer.text(token) for token in question.tokens()}
        yield partial
        while not partial.ready.all():
            yield self._read_near(focus(), partial, memory)

    def _empty_grid(self, query: LensQuery, question: Question) -> Grid:
        tokenizer, size = self._tokenizer, self._runner.anatomy.head.size
        ids = question.token_ids + list(query.continuation)
        pins = list(dict.fromkeys(map(self._pinned_id, query.pins)))
        check_tokens(self._runner, (*query.continuation, *pins))
        check_length(self._runner, len(ids))
        prompt = question.prompt + tokenizer.decode(query.continuation)
        layers = self._runner.layers(query.probe)
        shape = len(layers), len(ids)
        top_shape = *shape, min(query.top_k, size)

        def track(positions: int) -> TokenTrack:
            cells = len(layers), positions
            return TokenTrack(np.zeros(cells, np.float32), np.zeros(cells, np.int32))

        texts = {token: tokenizer.text(token) for token in (*ids, *pins)}
        return Grid(
            **origin_fields(self._origin, layers=layers, vocabulary=texts),
            prompt=prompt,
            token_ids=ids,
            tokens=[texts[token] for token in ids],
            offsets=tokenizer.offsets(ids, prompt),
            generated=len(query.continuation),
            top_ids=np.zeros(top_shape, np.int32),
            top_probs=np.zeros(top_shape, np.float32),
            entropy=np.zeros(shape, np.float32),
            kl=np.zeros(shape, np.float32),
            next_token=track(len(ids) - 1),
            pins={token: track(len(ids)) for token in pins},
            languages={code: np.zeros(shape, np.float32) for code in LANGUAGES if query.languages},
            lens=query.probe.lens_name,
            shift=query.probe.shift,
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

    def _reuse_cells(self, partial: PartialGrid, known: _Memory, shared: int) -> None:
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
        self, known: _Memory, ids: list[int], typed: int, shared: int, probe: Probe
    ) -> _Memory:
        """Run the model on what is new. `known` is left whole, in case this is cancelled."""
        if self._runner.hooked:
            passes = known.passes or Passes(self._runner, ids[:typed], probe)
            states = [*passes.prompt_states, *passes.along(tuple(ids[typed:]))]
            return _Memory(probe, list(ids), states=states, passes=passes)
        states = known.states[:shared]
        if len(known.states) - shared > 64 and states:
            states = list(torch.stack(states))  # lets go of the large block that they were cut from
        resumed = shared if self._runner.can_resume else 0
        cache = fork(known.cache, resumed) if self._runner.can_resume else None
        if shared < len(ids):
            new = self._runner.run(torch.tensor([ids[resumed:]]), probe, cache=cache)
            states = [*states[:resumed], *new]
        return _Memory(probe, list(ids), cache, states)

    def _next_positions(self, focus: int | None, partial: PartialGrid, probe: Probe) -> Array:
        waiting, length = np.flatnonzero(~partial.ready), len(partial.ready)
        if self._runner.head_is_hooked:  # a pass at a time: a generated token, or the whole prompt
            typed = length - partial.grid.generated
            return waiting[-1:] if waiting[-1] >= typed else np.arange(typed)
        distance = np.abs(waiting - (length if focus is None else focus))
        turns = -(-len(waiting) // self._reader.positions_at_once(probe))
        return np.sort(waiting[distance.argsort(kind="stable")[: -(-len(waiting) // turns)]])

    def _read_near(self, focus: int | None, partial: PartialGrid, memory: _Memory) -> Columns:
        grid, ids = partial.grid, memory.token_ids
        positions = self._next_positions(focus, partial, memory.probe)
        statistics = self._reader.read(
            torch.stack([memory.states[position] for position in positions]),
            torch.tensor([[ids[min(p + 1, len(ids) - 1)], *grid.pins] for p in positions]),
            memory.probe,
            top_k=grid.top_ids.shape[2],
            ranks_and_kl=True,
            attribution=self._attribution if grid.languages else None,
        )
        tensors = {
            "top_ids": statistics.top_ids.int(),
            "top_probs": statistics.top_logprobs.exp(),
            "entropy": statistics.entropy,
            "kl": statistics.kl,
        }
        for index, name in enumerate(("next", *grid.pins)):
            tensors[f"logprob {name}"] = statistics.logprobs[..., index]
            tensors[f"rank {name}"] = statistics.ranks[..., index]
        if grid.languages:
            shares = self._map.settle(statistics.shares.numpy(), ids, positions.tolist())
            for index, code in enumerate(grid.languages):
                tensors[f"share {code}"] = torch.from_numpy(shares[..., index])
        cells = {name: tensor.transpose(0, 1).numpy() for name, tensor in tensors.items()}
        columns = Columns(positions, cells, self._texts(cells["top_ids"]))
        partial.fill(columns)
        return columns

    def _texts(self, ids: Array) -> dict[int, str]:
        return {token: self._tokenizer.text(token) for token in np.unique(ids).tolist()}
