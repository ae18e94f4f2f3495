"""A model whose latent language is known, since its weights are set by hand."""

import torch
from tokenizers import Tokenizer
from transformers import LlamaForCausalLM

from tests.helpers.models import save_tiny_model

WORDS = {"fr": "12345678", "en": "bdefghjk", "ja": "#$%&*<>?"}
"""Eight concepts. Each word is one token that the translation template does not use."""


def save_planted_words(path):
    rows = [WORDS.keys(), *zip(*WORDS.values(), strict=True)]
    path.write_text("".join(",".join(row) + "\n" for row in rows))
    return path


@torch.no_grad()
def save_planted_model(folder, latent):
    """Block 2 writes the source word's `latent` translation, and block 4 its Japanese one."""
    network = LlamaForCausalLM.from_pretrained(save_tiny_model(folder))
    token = Tokenizer.from_file(str(folder / "tokenizer.json")).token_to_id
    for name, weight in network.named_parameters():
        weight.fill_(1 if "norm" in name else 0)
    embedding = network.model.embed_tokens.weight
    embedding[:, 0] = 1
    for concept in range(8):
        axis = {code: 1 + 8 * place + concept for place, code in enumerate(WORDS)}
        embedding[token(WORDS["fr"][concept]), axis["fr"]] = 1
        # With no queries or keys, attention averages the prompt, which holds one source word.
        for block, code, strength in (1, latent, 1e2), (3, "ja", 1e6):
            attention = network.model.layers[block].self_attn
            attention.v_proj.weight[concept, axis["fr"]] = 1
            attention.o_proj.weight[axis[code], concept] = strength
            network.lm_head.weight[token(WORDS[code][concept]), axis[code]] = 2.5
    network.save_pretrained(folder)
    return folder
