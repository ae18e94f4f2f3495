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


def tuned_logprobs(network, modules, ids):
    return oracle.logprobs(network, ids, lens=through(modules))


def through(modules):
    return lambda layer, state: state + modules[layer](state)
