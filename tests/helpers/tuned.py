"""Tuned lenses with random translators, and what they should give."""

import json

import torch

from tests.helpers import oracle


def translators(seed=0, layers=4, width=64):
    torch.manual_seed(seed)
    return torch.nn.ModuleList(torch.nn.Linear(width, width) for _ in range(layers))


def save_lens(folder, modules, **config):
    """As the tuned-lens project saves one."""
    folder.mkdir(exist_ok=True, parents=True)
    torch.save(modules.state_dict(), folder / "params.pt")
    usual = {"base_model_name_or_path": "owner/tiny", "d_model": 64, "num_hidden_layers": 4}
    (folder / "config.json").write_text(json.dumps(usual | {"unembed_hash": "ab"} | config))
    return folder


@torch.no_grad()
def tuned_logprobs(network, modules, ids):
    *inner, last = oracle.residual_stream(network, ids)
    states = [state + module(state) for state, module in zip(inner, modules, strict=True)]
    return torch.stack([oracle.finish(network, state) for state in (*states, last)])
