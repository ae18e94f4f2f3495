"""Generation, and the lens inside a block."""

import numpy as np
import pytest
import torch
import transformers

from tests.helpers import oracle
from tests.helpers.models import save_tiny_tokenizer
from thinkin.core import InputError, load

PROMPT = "the music is"


def load_family(folder, family, **overrides):
    torch.manual_seed(0)
    settings = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    if family not in ("gpt2", "bloom"):
        settings |= {"intermediate_size": 64, "num_key_value_heads": 2}
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=320,
        initializer_range=0.3,
        bos_token_id=0,
        eos_token_id=1,
        **settings | overrides,
    )
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    save_tiny_tokenizer(folder)
    return load(folder, dtype="float32", device="cpu")


@pytest.mark.parametrize(
    ("family", "overrides", "mlp_side"),
    [
        ("llama", {}, "post_attention_layernorm"),
        ("gpt2", {}, "ln_2"),
        ("gemma2", {"head_dim": 16}, "pre_feedforward_layernorm"),
        (
            "granite",
            {"residual_multiplier": 0.3, "logits_scaling": 2.0},
            "post_attention_layernorm",
        ),
        ("gpt_neox", {"use_parallel_residual": True}, None),
    ],
)
def test_sublayers_match_the_stream_after_attention(tmp_path, family, overrides, mlp_side):
    model = load_family(tmp_path, family, **overrides)
    grid = model.lens(PROMPT, pins=[7], sublayers=True)
    network, seen = model.runner.network, []
    # A parallel block never holds this state: it is the block's output less the MLP's part.
    hooks = [
        getattr(block, mlp_side).register_forward_pre_hook(lambda _, args: seen.append(args[0][0]))
        if mlp_side
        else block.mlp.register_forward_hook(lambda _, __, out: seen.append(out[0]))
        for block in oracle.block_list(network)
    ]
    whole = oracle.residual_stream(network, grid.token_ids)
    for hook in hooks:
        hook.remove()
    halves = torch.stack(seen) if mlp_side else whole[1:] - torch.stack(seen)
    states = whole[0], halves[0], whole[1], halves[1], whole[2]
    expected = torch.stack([oracle.finish(network, state) for state in states])
    assert grid.layers.tolist() == [0, 0.5, 1, 1.5, 2]
    np.testing.assert_allclose(grid.pins[7].logprob, expected[..., 7], atol=1e-3)
    np.testing.assert_allclose(grid.entropy, oracle.bits(expected), atol=1e-3)


def test_bloom_has_no_sublayers(tmp_path):
    model = load_family(tmp_path, "bloom")
    with pytest.raises(InputError, match="only after whole blocks"):
        model.lens(PROMPT, sublayers=True)
    assert model.lens(PROMPT).layers.tolist() == [0, 1, 2]


@pytest.mark.parametrize("sublayers", [False, True])
def test_generation_is_greedy_decoding(tiny, sublayers):
    network, ids = tiny.runner.network, tiny.tokenizer.encode_prompt(PROMPT)
    expected = network.generate(torch.tensor([ids]), max_new_tokens=6, do_sample=False)[0].tolist()
    grid = tiny.lens(PROMPT, generate=6, sublayers=sublayers)
    assert (grid.token_ids, grid.generated) == (expected, 6)
    entropy = oracle.bits(oracle.logprobs(network, expected))
    np.testing.assert_allclose(grid.entropy[:: 1 + sublayers], entropy, atol=1e-3)


def test_generation_stops_at_the_end_of_the_text(tiny, monkeypatch):
    second = tiny.lens(PROMPT, generate=2).token_ids[-1]
    monkeypatch.setattr(tiny.runner.network.generation_config, "eos_token_id", [1, second])
    assert tiny.lens(PROMPT, generate=6).generated == 2


def test_generation_stops_at_the_context_length(tmp_path):
    model = load_family(tmp_path, "gpt2", n_positions=64)
    assert len(model.lens("x" * 60, generate=9).token_ids) == 64


def test_a_chosen_token_can_be_taken_and_undone(tiny):
    tiny.lens(PROMPT, continuation=[40, 41], generate=2)
    for continuation in [40, 42], [40], []:
        grid = tiny.lens(PROMPT, continuation=continuation)
        assert grid.token_ids == tiny.tokenizer.encode_prompt(PROMPT) + continuation
        expected = oracle.logprobs(tiny.runner.network, grid.token_ids)
        np.testing.assert_allclose(grid.entropy, oracle.bits(expected), atol=1e-3)
