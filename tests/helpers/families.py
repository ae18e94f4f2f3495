"""Builds a tiny random model of any family, and compares its lens with the oracle's."""

import dataclasses

import numpy as np
import torch
from transformers import CONFIG_MAPPING, AutoModelForCausalLM

from tests.helpers import oracle

PROMPT = "The music is in the night sky"

_SIZES = {
    320: "vocab_size vocab_size_per_layer_input",
    64: "hidden_size n_embd d_model emb_dim embed_dim word_embed_proj_dim embedding_size lru_width "
    "attention_hidden_size input_embedding_size output_embedding_size",
    48: "intermediate_size ffn_dim n_inner d_ff dff ffn_hidden_size decoder_ffn_dim d_inner "
    "encoder_ffn_dim moe_intermediate_size shared_expert_intermediate_size intermediate_size_mlp "
    "shared_intermediate_size expert_ffn_hidden_size dim_ff dense_intermediate_size",
    16: "head_dim d_head kv_channels v_head_dim kv_lora_rank q_lora_rank dim_head global_head_dim "
    "linear_key_head_dim linear_value_head_dim mamba_d_head mamba_head_dim index_head_dim "
    "hidden_size_per_layer_input swa_head_dim linear_head_dim",
    8: "rotary_dim qk_rope_head_dim qk_nope_head_dim mamba_d_state state_size ssm_state_size "
    "mamba_n_heads mamba_num_heads mamba_chunk_size chunk_size",
    4: "num_hidden_layers num_layers n_layer n_layers decoder_layers encoder_layers depth "
    "num_attention_heads num_key_value_heads n_head n_heads num_heads decoder_attention_heads "
    "encoder_attention_heads attention_heads num_experts num_local_experts n_routed_experts "
    "moe_num_experts linear_num_key_heads linear_num_value_heads index_n_heads linear_num_heads",
    40: "index_topk",
    2: "num_experts_per_tok moe_topk moe_k top_k_experts",
    1: "n_group topk_group n_groups first_k_dense_replace eos_token_id",
    0: "pad_token_id bos_token_id num_kv_shared_layers",
    0.1: "initializer_range init_std",
}
_OWN_SETTINGS = {
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "mamba2": {"num_heads": 8},
    "falcon_h1": {"mamba_d_ssm": 128},
    "dots1": {"n_shared_experts": 1},
    "zamba2": {"layers_block_type": ["mamba", "hybrid"] * 2},
}


def _tiny_settings(config_class):
    default = config_class()
    fields = {field.name for field in dataclasses.fields(config_class)}
    settings = dict.fromkeys(fields & {"is_decoder", "causal"}, True)
    for size, names in _SIZES.items():
        settings |= dict.fromkeys(fields.intersection(names.split()), size)
    for name in config_class.sub_configs:
        if part := getattr(default, name, None):
            settings[name] = type(part)(**_tiny_settings(type(part)))
    if "cross_attention_layers" in fields:
        settings["cross_attention_layers"] = [1]
    if "qk_rope_head_dim" in fields:
        settings.pop("head_dim", None)
    return settings


def tiny_network(family, **changes):
    """Norms and biases are random too, so that skipping or repeating one shows."""
    config_class = CONFIG_MAPPING[family]
    config = config_class(**_tiny_settings(config_class) | _OWN_SETTINGS.get(family, {}) | changes)
    with torch.device("meta"):
        size = AutoModelForCausalLM.from_config(config).num_parameters()
    if size > 3e7:
        raise ValueError(f"{family} still has {size:,} parameters")
    torch.manual_seed(0)
    network = AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval()
    for name, weight in network.named_parameters():
        if weight.ndim == 1 and weight.is_floating_point() and "dt_" not in name:
            weight.data += 0.2 * torch.randn_like(weight)
    return network


def grid_error(grid, reference):
    """The largest difference from the oracle in a log-probability or an entropy."""
    table = oracle.logprobs(reference, grid.token_ids)
    ids = torch.tensor(grid.token_ids)
    with torch.no_grad():
        own = reference(ids[None], use_cache=False).logits[0].double().log_softmax(-1)
    top = torch.from_numpy(grid.top_ids).long()
    differences = (
        np.log(grid.top_probs) - table.gather(2, top).numpy(),
        np.log(grid.top_probs[-1]) - own.topk(top.shape[2]).values.numpy(),
        grid.next_token.logprob - table[:, range(len(ids) - 1), ids[1:]].numpy(),
        grid.entropy - oracle.bits(table).numpy(),
    )
    return max(np.abs(difference).max() for difference in differences)


def word_error(token_ids, words, reference):
    return max(
        np.abs(word.logprob - oracle.word_logprob(reference, token_ids, word.sequences)).max()
        for word in words.values()
    )


def largest_error(model, reference):
    """Over an edited prompt with a word, and a batch of prompts."""
    model.lens(PROMPT + " at ten")
    edited = model.lens(PROMPT + ' of "', words={"ja": "音楽家"})
    errors = [grid_error(edited, reference), word_error(edited.token_ids, edited.words, reference)]
    scores = model.score([PROMPT * 2 + ":", PROMPT * 2 + " and in: "], {"ja": ["夜空", "123"]})
    pairs = zip(scores.token_ids, scores.words, strict=True)
    return max(*errors, *(word_error(ids, words, reference) for ids, words in pairs))


def path_of(model):
    runner = model.runner
    return "packed" if runner.can_pack else "cached" if runner.can_resume else "plain"
