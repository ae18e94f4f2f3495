"""Checks a model as it loads: that the lens is right, and which short cuts keep it right."""

import torch
from torch import Tensor

from thinkin.core.model.anatomy import UnsupportedModel
from thinkin.core.model.branches import Start, branch_states, grow_tree
from thinkin.core.model.devices import is_out_of_memory
from thinkin.core.model.readout import read_out
from thinkin.core.model.runner import Runner, fork, probe_ids
from thinkin.core.options import View


def prove(runner: Runner) -> None:
    """Refuse a model whose last layer is not its output, and enable the short cuts that hold."""
    ids = probe_ids(runner.network, 24)[0].tolist()
    prompt, first, second = ids[:6], tuple(ids[6:14]), tuple(ids[14:22])
    rows = torch.tensor([[*prompt, *first], [*prompt, *second]])
    states = runner.run(rows, View()).unflatten(0, rows.shape)
    _prove_last_layer(runner, rows[:1], states[0])
    if not _close(states[0, : len(prompt)], states[1, : len(prompt)], strict=True):
        raise UnsupportedModel("its tokens can see the tokens after them")

    tree = grow_tree(prompt, [first, second])
    expected = torch.stack(
        [states[int(path[:1] == second[:1]), len(prompt) + len(path) - 1] for path in tree.paths]
    )

    def holds() -> bool:
        try:
            cache = fork(None, 0)
            runner.run(rows[:1], View(), cache=cache)
            return _close(branch_states(runner, [tree], View(), Start(3, cache)), expected)
        except Exception as error:  # each family fails in its own way
            if is_out_of_memory(error):
                raise
            return False

    runner.can_resume = runner.can_pack = True
    if not holds():
        runner.can_pack = False
        runner.can_resume = holds()


def _prove_last_layer(runner: Runner, row: Tensor, states: Tensor) -> None:
    head = runner.anatomy.head
    ids = row.to(probe_ids(runner.network, 1).device)
    logits = runner.network(input_ids=ids, use_cache=False).logits[0].float().cpu()
    # The likeliest and the least likely tokens: a wrong scale or cap shows most in them.
    order = logits.argsort(1)
    targets = torch.cat([order[:, :4], order[:, -4:]], 1)
    lens = read_out(head, states[:, -1:], targets).logprobs[:, 0]
    error = (lens - logits.log_softmax(1).gather(1, targets)).abs().max()
    rounding = torch.finfo(head.weight.dtype).eps * logits.abs().max()
    if not error <= 1e-3 + 8 * rounding:
        raise UnsupportedModel(
            f"the lens at its last layer differs from its own output by {error:.2g} nats"
        )


def _close(ours: Tensor, expected: Tensor, *, strict: bool = False) -> bool:
    """`strict` is for states from one batch, which even half types compute alike."""
    tolerance = 2e-4 + (1 if strict else 6) * torch.finfo(expected.dtype).eps
    difference = (ours.float() - expected.float()).norm(dim=-1)
    return bool((difference <= tolerance * expected.float().norm(dim=-1) + 1e-6).all())
