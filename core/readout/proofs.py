"""Checks a model as it loads: that the lens is right, and which short cuts keep it right."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from thinkin.core.hardware.memory import is_out_of_memory
from thinkin.core.model.anatomy import UnsupportedModel, stream_of
from thinkin.core.model.branches import CachedStart, Tree, branch_states
from thinkin.core.model.hooks import with_hooks
from thinkin.core.model.passes import HookedPasses
from thinkin.core.model.runner import Runner, fork, trial_ids
from thinkin.core.probes.probe import Probe
from thinkin.core.readout.tiles import read_out

_FEWEST_BLOCKS = 4
_INDEX_NAMES = ("idx", "index", "layer_id", "layer_num")


def prove(runner: Runner) -> None:
    """Refuse a model whose last layer is not its output, and enable the short cuts that hold."""
    ids = trial_ids(runner.network, 24)[0].tolist()
    # Some families count positions differently after a padding token.
    config = runner.network.config.get_text_config()
    if getattr(config, "pad_token_id", None) in range(len(runner.anatomy.head.weight)):
        ids[1] = config.pad_token_id
    _prove_last_layer(runner, torch.tensor([ids[:6]]))

    blocks = runner.anatomy.blocks[: _telling_depth(runner.anatomy.blocks, config)]
    trial = Runner(runner.network, replace(runner.anatomy, blocks=blocks))
    _try_short_cuts(trial, ids)
    runner.can_resume, runner.can_pack = trial.can_resume, trial.can_pack


def _telling_depth(blocks: Sequence[nn.Module], config: Any) -> int:
    """How many blocks it takes to have met every kind twice. The rest only repeat them."""
    by_layer = [v for v in vars(config).values() if isinstance(v, list | tuple)]

    def kind(number: int) -> str:
        settings = [
            (name, value)
            for module in blocks[number].modules()
            for name, value in vars(module).items()
            if isinstance(value, int | float | str | None)
            and not any(word in name for word in _INDEX_NAMES)
        ]
        listed = [v[number] if len(v) == len(blocks) else number in v for v in by_layer]
        return repr((blocks[number], settings, listed))

    kinds = [kind(number) for number in range(len(blocks))]
    return max(2 * (max(map(kinds.index, kinds)) + 1), _FEWEST_BLOCKS)


def _try_short_cuts(runner: Runner, ids: list[int]) -> None:
    prompt, first, second = ids[:6], tuple(ids[6:14]), tuple(ids[14:22])
    rows = torch.tensor([[*prompt, *first], [*prompt, *second]])
    states = runner.run(rows, Probe()).unflatten(0, rows.shape)
    # The median, since rounding can send the odd token to another expert.
    leak = _distance(*states[:, : len(prompt)]).median(0).values.max()
    if leak > 2e-4 + torch.finfo(states.dtype).eps:
        raise UnsupportedModel("its tokens can see the tokens after them")

    tree = Tree(prompt, sorted({path[:n] for path in (first, second) for n in range(len(path))}))
    expected = torch.stack(
        [states[int(path[:1] == second[:1]), len(prompt) + len(path) - 1] for path in tree.paths]
    )

    def resumed() -> Tensor:
        cache = fork(None, 0)
        runner.run(rows[:1], Probe(), cache=cache)
        return branch_states(runner, [tree], Probe(), CachedStart(3, cache))

    # Each is switched on for its trial. Packing needs the cache, and a window that it fits in.
    runner.can_resume = True
    runner.can_resume = _holds(resumed, expected)
    runner.can_pack = runner.can_resume and runner.window >= len(prompt) + len(tree.paths)
    runner.can_pack = runner.can_pack and _holds(resumed, expected)


def prove_steps(runner: Runner) -> None:
    """Enable the model's own cache for hooked passes, if it gives a whole run's states."""
    ids = trial_ids(runner.network, 6)[0].tolist()
    expected = runner.run(torch.tensor([ids]), Probe())[4:]
    runner.can_step = True
    runner.can_step = _holds(
        lambda: torch.stack(HookedPasses(runner, ids[:4], Probe()).along(tuple(ids[4:]))), expected
    )


def _holds(short_cut: Callable[[], Tensor], expected: Tensor) -> bool:
    try:
        found = short_cut()
    except Exception as error:  # each family fails in its own way
        if is_out_of_memory(error):
            raise
        return False
    # Rounding grows with depth, while a wrong short cut shows in the first layers already.
    rounding = torch.finfo(found.dtype).eps * (4 + torch.arange(found.shape[1]) / 2)
    return bool((_distance(found, expected).cpu() <= 2e-4 + rounding).all())


def _prove_last_layer(runner: Runner, row: Tensor) -> None:
    """The state and the logits come from one pass, since two passes may round differently."""
    head = runner.anatomy.head
    outputs: list[Tensor] = []
    ids = row.to(trial_ids(runner.network, 1).device)
    record = runner.anatomy.blocks[-1], lambda *call: outputs.append(stream_of(call[-1]).clone())
    output = with_hooks(partial(runner.network, input_ids=ids, use_cache=False), after=[record])
    logits = output.logits[0].float().cpu()
    expected = logits.log_softmax(1)
    # The likeliest and the least likely tokens: a wrong scale or cap shows most in them.
    order = logits.argsort(1)
    targets = torch.cat([order[:, :4], order[:, -4:]], 1)
    lens = read_out(head, outputs[0].transpose(0, 1).to(runner.device), targets).logprobs[:, 0]
    error = (lens - expected.gather(1, targets)).abs().max()
    rounding = torch.finfo(head.weight.dtype).eps * logits.abs().max()
    if not error <= 1e-3 + 8 * rounding:
        raise UnsupportedModel(
            f"the lens at its last layer differs from its own output by {error:.2g} nats"
        )


def _distance(ours: Tensor, expected: Tensor) -> Tensor:
    """Between each pair of states, as a part of the expected one's length."""
    error: Tensor = (ours.float() - expected.float()).norm(dim=-1)
    length: Tensor = expected.float().norm(dim=-1)
    return error / (length + 1e-6)
