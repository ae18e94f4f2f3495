"""The lens as anyone would write it, with plain hooks. Shares no code with the product."""

import math

import torch


def block_list(network):
    stacks = (m for m in network.modules() if isinstance(m, torch.nn.ModuleList))
    return next(m for m in stacks if len(m) == network.config.num_hidden_layers)


@torch.no_grad()
def residual_stream(network, ids):
    """[layer][position][width]"""
    blocks, states = block_list(network), []
    hooks = [blocks[0].register_forward_pre_hook(lambda _, args: states.append(args[0].clone()))]
    for block in blocks:
        hooks.append(
            block.register_forward_hook(
                lambda _, __, out: states.append(
                    (out[0] if isinstance(out, tuple) else out).clone()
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
        return (state[None], *out[1:]) if isinstance(out, tuple) else state[None]

    with block_list(network)[-1].register_forward_hook(substitute):
        ids = torch.zeros(1, len(state), dtype=torch.long, device=network.device)
        return network(ids, use_cache=False).logits[0].double().log_softmax(-1).cpu()


def logprobs(network, ids, positions=slice(None)):
    """[layer][position][vocabulary]"""
    states = residual_stream(network, ids)[:, positions]
    if states.shape[0] * states.shape[1] > 128:
        return torch.stack([finish(network, state) for state in states])
    return finish(network, states.flatten(0, 1)).unflatten(0, states.shape[:2])


def bits(logprobs):
    return -(logprobs.exp() * logprobs).sum(-1) / math.log(2)


def word_logprob(network, prompt_ids, sequences):
    """[layer], from one whole run for each sequence."""
    totals = []
    for sequence in sequences:
        ids = [*prompt_ids, *sequence[:-1]]
        table = logprobs(network, ids, slice(len(prompt_ids) - 1, None))
        totals.append(table[:, range(len(sequence)), list(sequence)].sum(1))
    return torch.stack(totals).logsumexp(0).numpy()
