"""Tiny random models of many families: every layer and word scores, against the oracle."""

import copy

import pytest
import torch

from tests.helpers.families import largest_error, path_of, tiny_network
from thinkin.core import InputError
from thinkin.core.api import Model

LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 10000.0,
    "short_factor": [1.0] * 8,
    "long_factor": [4.0] * 8,
}
DYNAMIC_ROPE = {"rope_type": "dynamic", "rope_theta": 10000.0, "factor": 2.0}

# Name: (family, the path that scores its words, settings). Prompts have 17 to 45 tokens.
CASES = {
    "llama": ("llama", "packed", {"num_key_value_heads": 2}),
    "llama, eager": ("llama", "packed", {"attn_implementation": "eager"}),
    "llama, dynamic rope": (
        "llama",
        "packed",
        {"rope_parameters": DYNAMIC_ROPE, "max_position_embeddings": 48},
    ),
    "gpt2": ("gpt2", "packed", {}),
    "gpt-neox": ("gpt_neox", "packed", {}),
    "gpt-j": ("gptj", "packed", {}),
    "gpt-neo": ("gpt_neo", "packed", {"window_size": 32}),
    "bloom": ("bloom", "cached", {}),
    "mpt": ("mpt", "cached", {}),
    "falcon": ("falcon", "packed", {}),
    "falcon, alibi": ("falcon", "cached", {"alibi": True}),
    "opt": ("opt", "packed", {}),
    "opt-350m": ("opt", "packed", {"word_embed_proj_dim": 32, "do_layer_norm_before": False}),
    "gemma 2": ("gemma2", "packed", {"final_logit_softcapping": 2.0, "sliding_window": 32}),
    "gemma 3": ("gemma3_text", "packed", {"sliding_window": 32}),
    "gemma 3, multimodal": ("gemma3", "packed", {}),
    "cohere": ("cohere", "packed", {"logit_scale": 0.3}),
    "granite": ("granite", "packed", {"logits_scaling": 3.0, "residual_multiplier": 0.4}),
    "mistral, past its window": ("mistral", "packed", {"sliding_window": 32}),
    "mistral, always past its window": ("mistral", "cached", {"sliding_window": 8}),
    "qwen 2": ("qwen2", "packed", {}),
    "qwen 3": ("qwen3", "packed", {}),
    "phi": ("phi", "packed", {}),
    "phi-3, past its short rope": (
        "phi3",
        "packed",
        {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 24},
    ),
    "olmo 2": ("olmo2", "packed", {}),
    "mixtral": ("mixtral", "packed", {}),
    "roberta, a head with a transform": ("roberta", "plain", {}),
    "mamba": ("mamba", "plain", {}),
    "recurrent gemma": ("recurrent_gemma", "plain", {}),
    "lfm 2": ("lfm2", "plain", {"full_attn_idxs": [1, 3]}),
}


def build(case):
    family, path, settings = CASES[case]
    return tiny_network(family, **copy.deepcopy(settings)), path


@pytest.mark.parametrize("case", CASES)
def test_a_family_matches_the_oracle(tiny, case):
    reference, path = build(case)
    model = Model(copy.deepcopy(reference), tiny.tokenizer, case)
    assert largest_error(model, reference) < 1e-3
    assert path_of(model) == path


@pytest.mark.parametrize("case", ["llama", "mpt", "falcon, alibi", "mamba", "lfm 2"])
def test_rounding_in_half_precision_does_not_change_which_path_is_proved(tiny, case):
    network, path = build(case)
    assert path_of(Model(network.to(torch.bfloat16), tiny.tokenizer, case)) == path


def test_a_model_whose_output_the_lens_cannot_reproduce_is_refused(tiny):
    def favour_some_tokens(_, __, output):
        output.logits[..., 100:200] += 0.1

    network = tiny_network("llama")
    network.register_forward_hook(favour_some_tokens)
    with pytest.raises(InputError, match="differs from its own output"):
        Model(network, tiny.tokenizer, "odd")
