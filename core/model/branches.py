"""Gets the residual stream after many continuations of many prompts, sharing what they share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from thinkin.core.hardware import memory
from thinkin.core.hardware.memory import is_out_of_memory
from thinkin.core.model.passes import Passes
from thinkin.core.model.runner import Runner, fork
from thinkin.core.probes.query import Probe

Branch = tuple[int, ...]
"""The tokens fed in after a prompt."""

_PACKED_TOKENS = 512
"""The most of a prompt, and of its branches, that go into a row whose mask is dense."""


@dataclass(frozen=True)
class Tree:
    prompt: list[int]
    paths: list[Branch]
    """Sorted, and holding every start of each of its members, the empty one included."""


@dataclass(frozen=True)
class Start:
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


def grow_tree(prompt: list[int], sequences: Sequence[Branch]) -> Tree:
    """The tree of places at which some sequence's next token is read."""
    starts = {sequence[:length] for sequence in sequences for length in range(len(sequence))}
    return Tree(prompt, sorted(starts | {()}))


def branch_states(
    runner: Runner, trees: Sequence[Tree], probe: Probe, start: Start | Passes | None = None
) -> Tensor:
    """The stream at the end of every path of every tree, as [path][layer][width]."""
    if isinstance(start, Passes):
        return torch.stack([start.at(path) for path in trees[0].paths])
    if runner.hooked:
        each = (branch_states(runner, [t], probe, Passes(runner, t.prompt, probe)) for t in trees)
        return torch.cat(list(each))
    deepest = max(len(path) for tree in trees for path in tree.paths)
    longest = max(len(tree.prompt) + max(map(len, tree.paths)) for tree in trees)
    stable = longest <= runner.stable_length
    widest = max(len(t.prompt) + min(len(t.paths), _PACKED_TOKENS + deepest) for t in trees)
    # A window may count columns and not positions, so the whole packed row has to fit in it.
    packed = runner.can_pack and widest <= min(runner.window, runner.context_length) and stable
    common = trees[0].prompt[: common_length([tree.prompt[:-1] for tree in trees])]
    own_length = max(len(tree.prompt) for tree in trees) - len(common)
    if not (runner.can_resume and stable):
        start = Start()
    elif len(trees) > 1 and (not packed or own_length > _PACKED_TOKENS):
        return torch.cat([branch_states(runner, [tree], probe) for tree in trees])
    elif start is None:
        # A pass of its own costs about as much as 32 more tokens in the next one.
        saves = not packed or len(common) * (len(trees) - 1) >= 32 or len(common) > _PACKED_TOKENS
        start = _run_start(runner, common, probe) if common and saves else Start()

    rows: list[_Row] = []
    slot = 0
    for tree in trees:
        slots = {path: slot + index for index, path in enumerate(tree.paths)}
        trunk = tree.prompt[start.length :]
        rows += _packed_rows(trunk, slots) if packed else _chain_rows(trunk, slots, stable)
        slot += len(slots)
    rows.sort(key=lambda row: len(row.tokens))

    budget = batch_tokens(runner) if stable else 1
    while True:
        batches = list(_batches(rows, start.length, budget))
        try:
            parts = [_run(runner, batch, probe, start) for batch in batches]
            break
        except RuntimeError as error:
            if not is_out_of_memory(error) or len(batches) == len(rows):
                raise
            budget = max(len(b) * (start.length + len(b[-1].tokens)) for b in batches) // 2
    order = torch.tensor([slot for row in rows for _, slot in row.wanted]).argsort()
    return torch.cat(parts)[order.to(runner.device)]


def _run_start(runner: Runner, common: list[int], probe: Probe) -> Start:
    cache = fork(None, 0)
    runner.run(torch.tensor([common]), probe, cache=cache, keep=torch.tensor([0]))
    return Start(len(common), cache)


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


def _run(runner: Runner, rows: list[_Row], probe: Probe, start: Start) -> Tensor:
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
