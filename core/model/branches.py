"""Gets the residual stream after many continuations of many prompts, sharing what they share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from thinkin.core.hardware import memory
from thinkin.core.hardware.memory import is_out_of_memory
from thinkin.core.model.passes import HookedPasses
from thinkin.core.model.runner import Runner, fork
from thinkin.core.probes.probe import Probe

Branch = tuple[int, ...]
"""The tokens fed in after a prompt."""

_PACKED_TOKENS = 512
"""The most of a prompt, and of its branches, that go into a row whose mask is dense."""


@dataclass(frozen=True)
class Tree:
    prompt: list[int]
    paths: list[Branch]
    """Sorted, and holding every start of each of its members, the empty one included."""

    @property
    def longest(self) -> int:
        return len(self.prompt) + max(map(len, self.paths))


@dataclass(frozen=True)
class CachedStart:
    """Leading tokens of every prompt that have been run already."""

    length: int = 0
    cache: Any = None


@dataclass
class _Row:
    tokens: list[int]
    parents: list[int] = field(default_factory=list)
    """For each branch token at the row's end, the column that it follows. Empty for a chain."""
    wanted: list[tuple[int, int]] = field(default_factory=list)
    """Which column goes to which slot of the result."""


def common_length(prompts: Sequence[list[int]]) -> int:
    first, last = min(prompts), max(prompts)
    return next((i for i, token in enumerate(first) if token != last[i]), len(first))


def branch_states(
    runner: Runner,
    trees: Sequence[Tree],
    probe: Probe,
    start: CachedStart | HookedPasses | None = None,
) -> Tensor:
    """The stream at the end of every path of every tree, as [path][layer][width]."""
    if runner.hooked or isinstance(start, HookedPasses):
        return _hooked_states(runner, trees, probe, start)

    stable = max(tree.longest for tree in trees) <= runner.stable_length
    packed = stable and _can_pack(runner, trees)
    common = trees[0].prompt[: common_length([tree.prompt[:-1] for tree in trees])]
    own_length = max(len(tree.prompt) for tree in trees) - len(common)
    if not (runner.can_resume and stable):
        start = CachedStart()
    elif len(trees) > 1 and (not packed or own_length > _PACKED_TOKENS):
        return torch.cat([branch_states(runner, [tree], probe) for tree in trees])
    elif start is None:
        worthwhile = not packed or _saves_time(len(common), len(trees))
        start = _run_start(runner, common, probe) if common and worthwhile else CachedStart()

    rows = _rows(trees, start.length, packed=packed, stable=stable)
    states = _run_in_batches(runner, rows, probe, start, batch_tokens(runner) if stable else 1)
    order = torch.tensor([slot for row in rows for _, slot in row.wanted]).argsort()
    return states[order.to(runner.device)]


def _hooked_states(runner: Runner, trees: Sequence[Tree], probe: Probe, start: object) -> Tensor:
    states: list[Tensor] = []
    for tree in trees:
        passes = (
            start if isinstance(start, HookedPasses) else HookedPasses(runner, tree.prompt, probe)
        )
        states += map(passes.at, tree.paths)
    return torch.stack(states)


def _can_pack(runner: Runner, trees: Sequence[Tree]) -> bool:
    """A window may count columns and not positions, so the whole packed row has to fit in it."""
    deepest = max(len(path) for tree in trees for path in tree.paths)
    widest = max(len(t.prompt) + min(len(t.paths), _PACKED_TOKENS + deepest) for t in trees)
    return runner.can_pack and widest <= min(runner.window, runner.context_length)


def _saves_time(common: int, prompts: int) -> bool:
    """Whether to run a common start apart. A pass costs about as much as 32 more tokens."""
    return common * (prompts - 1) >= 32 or common > _PACKED_TOKENS


def _rows(trees: Sequence[Tree], cached: int, *, packed: bool, stable: bool) -> list[_Row]:
    """Shortest first, so that a batch has little padding."""
    rows: list[_Row] = []
    slot = 0
    for tree in trees:
        slots = {path: slot + index for index, path in enumerate(tree.paths)}
        trunk = tree.prompt[cached:]
        rows += _packed_rows(trunk, slots) if packed else _chain_rows(trunk, slots, stable)
        slot += len(slots)
    return sorted(rows, key=lambda row: len(row.tokens))


def _run_in_batches(
    runner: Runner, rows: list[_Row], probe: Probe, start: CachedStart, budget: int
) -> Tensor:
    """The budget of tokens is halved whenever memory runs out."""
    while True:
        batches = list(_batches(rows, start.length, budget))
        try:
            return torch.cat([_run(runner, batch, probe, start) for batch in batches])
        except RuntimeError as error:
            if not is_out_of_memory(error) or len(batches) == len(rows):
                raise
            budget = max(len(b) * (start.length + len(b[-1].tokens)) for b in batches) // 2


def _run_start(runner: Runner, common: list[int], probe: Probe) -> CachedStart:
    cache = fork(None, 0)
    runner.run(torch.tensor([common]), probe, cache=cache, keep=torch.tensor([0]))
    return CachedStart(len(common), cache)


def _packed_rows(trunk: list[int], slots: dict[Branch, int]) -> Iterator[_Row]:
    paths = list(slots)
    for first in range(0, len(paths), _PACKED_TOKENS):
        wanted = paths[first : first + _PACKED_TOKENS]
        # The paths are sorted, so only the first one's starts can be in an earlier row.
        held = [*(wanted[0][:length] for length in range(len(wanted[0]))), *wanted]
        columns = {path: len(trunk) - 1 + index for index, path in enumerate(held)}
        yield _Row(
            tokens=trunk + [path[-1] for path in held[1:]],
            parents=[columns[path[:-1]] for path in held[1:]],
            wanted=[(columns[path], slots[path]) for path in wanted],
        )


def _chain_rows(trunk: list[int], slots: dict[Branch, int], share: bool) -> Iterator[_Row]:
    """A row for each longest path, which serves its starts too where `share` allows."""
    left = dict(slots)
    for path in reversed(slots):
        if path in left:
            lengths = range(len(path) + 1) if share else [len(path)]
            wanted = [(len(trunk) - 1 + n, left.pop(path[:n])) for n in lengths if path[:n] in left]
            yield _Row(trunk + list(path), wanted=wanted)


def _batches(rows: list[_Row], cached: int, budget: int) -> Iterator[list[_Row]]:
    batch: list[_Row] = []
    for row in rows:
        if batch and (len(batch) + 1) * (cached + len(row.tokens)) > budget:
            yield batch
            batch = []
        batch.append(row)
    yield batch


def _run(runner: Runner, rows: list[_Row], probe: Probe, start: CachedStart) -> Tensor:
    width = max(len(row.tokens) for row in rows)
    # Padding goes on the right, where no real token can see it.
    tokens = torch.tensor(
        [row.tokens + row.tokens[-1:] * (width - len(row.tokens)) for row in rows]
    )
    keep = [index * width + column for index, row in enumerate(rows) for column, _ in row.wanted]
    branching = any(row.parents for row in rows)
    return runner.run(
        tokens,
        probe,
        cache=fork(start.cache, start.length, len(rows)) if start.length else None,
        keep=torch.tensor(keep),
        **(_tree_inputs(rows, width, start.length, runner.network.dtype) if branching else {}),
    )


def _tree_inputs(
    rows: list[_Row], width: int, cached: int, dtype: torch.dtype
) -> dict[str, Tensor]:
    """The mask and positions under which each token sees its own ancestors and nothing else."""
    visible = torch.ones(len(rows), width, cached + width, dtype=torch.bool).tril_(cached)
    for sees, row in zip(visible.numpy(), rows, strict=True):
        for column, parent in enumerate(row.parents, start=len(row.tokens) - len(row.parents)):
            sees[column] = sees[parent]
            sees[column, cached + column] = True
    # Additive, since eager attention silently misreads a boolean mask.
    mask = torch.zeros(visible.shape, dtype=dtype).masked_fill_(~visible, torch.finfo(dtype).min)
    return {"attention_mask": mask[:, None], "position_ids": visible.sum(2) - 1}


def batch_tokens(runner: Runner) -> int:
    """How many tokens to run at once."""
    anatomy = runner.anatomy
    if runner.device.type != "cuda":
        # One prompt keeps a CPU busy on a wide model, and a batch would only add padding.
        return min((1 << 20) // anatomy.width, 1024)
    # Keys, values and states at each layer, and one block's activations, at two bytes each.
    per_token = 2 * anatomy.width * (3 * len(anatomy.blocks) + 24)
    affordable = max(memory.memory_of(str(runner.device)).free // 2 // per_token, 256)
    # A power of two, so that a small change in free memory leaves the batches as they are.
    return min(1 << (affordable.bit_length() - 1), 16384)
