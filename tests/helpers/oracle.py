"""The lens as anyone would write it, with plain hooks. Shares no code with the product."""

import math
import re

import torch


def block_list(network):
    stacks = (
        module
        for name, module in network.named_modules()
        if isinstance(module, torch.nn.ModuleList) and not re.search("vision|image|audio", name)
    )
    depth = network.config.get_text_config().num_hidden_layers
    return next(m for m in stacks if len(m) == depth)


@torch.no_grad()
def residual_stream(network, ids):
    """[layer][position][width]"""
    blocks, states = block_list(network), []
    hooks = [blocks[0].register_forward_pre_hook(lambda _, args: states.append(args[0].clone()))]
    for block in blocks:
        hooks.append(
            block.register_forward_hook(
                lambda _, __, out: states.append(
                    (out[0] if isinstance(out, tuple | list) else out).clone()
                )
            )
        )
    network(torch.tensor([ids], device=network.device), use_cache=False)
    for hook in hooks:
        hook.remove()
    return torch.cat(states)


@torch.no_grad()
def finish(network, state):
    """Log-probabilities from having the model itself finish from `state` [position][width]."""

    def substitute(_, __, out):
        return (state[None], *out[1:]) if isinstance(out, tuple | list) else state[None]

    with block_list(network)[-1].register_forward_hook(substitute):
        ids = torch.zeros(1, len(state), dtype=torch.long, device=network.device)
        return network(ids, use_cache=False).logits[0].double().log_softmax(-1).cpu()


def layer_tables(network, states):
    """Each layer's [position][vocabulary] in turn, for vocabularies too large to hold at once."""
    for some in states.split(max(128 // states.shape[1], 1)):
        yield from finish(network, some.flatten(0, 1)).unflatten(0, some.shape[:2])


@torch.no_grad()
def logprobs(network, ids, positions=slice(None), lens=lambda layer, state: state):
    """[layer][position][vocabulary]. `lens` maps every layer's states but the last's."""
    *inner, last = residual_stream(network, ids)[:, positions]
    states = torch.stack([*(lens(layer, state) for layer, state in enumerate(inner)), last])
    return torch.stack(list(layer_tables(network, states)))


def bits(logprobs):
    return -(logprobs.exp() * logprobs).sum(-1) / math.log(2)


def word_logprob(network, prompt_ids, sequences, **how):
    """[layer], from one whole run for each sequence."""
    totals = []
    for sequence in sequences:
        ids = [*prompt_ids, *sequence[:-1]]
        table = logprobs(network, ids, slice(len(prompt_ids) - 1, None), **how)
        totals.append(table[:, range(len(sequence)), list(sequence)].sum(1))
    return torch.stack(totals).logsumexp(0).numpy()


def changing(network, layer, change):
    """A context in which the stream after that block goes through `change`."""
    return block_list(network)[layer - 1].register_forward_hook(lambda _, __, out: change(out))


def assert_study_agrees(run, network, **how):
    assert run.items
    for item in run.items:
        for word in *item.words.values(), *item.control.values():
            expected = word_logprob(network, item.token_ids, word.sequences, **how)
            torch.testing.assert_close(word.logprob, expected, atol=2e-3, rtol=0)
