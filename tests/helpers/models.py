"""The models that tests use."""

from pathlib import Path

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"
ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
SAVED = ROOT / "tests" / "saved"
"""Files of earlier versions."""

_MERGED = [" the", " is", " in", "music", " music", "night", "音楽", "夜", "日本語", "[/INST]"]


def save_tiny_tokenizer(folder):
    """Byte-level, with a BOS, a chat template and a few whole words."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    split = pre_tokenizers.ByteLevel(add_prefix_space=False)
    pieces = ["<s>", "</s>", *sorted(split.alphabet())]
    merges = []
    for word in _MERGED:
        spelled = "".join(part for part, _ in split.pre_tokenize_str(word))
        for end in range(2, len(spelled) + 1):
            if spelled[:end] not in pieces:
                pieces.append(spelled[:end])
                merges.append((spelled[: end - 1], spelled[end - 1]))
    backend = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, merges))
    backend.pre_tokenizer, backend.decoder = split, decoders.ByteLevel()
    backend.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    PreTrainedTokenizerFast(
        tokenizer_object=backend,
        bos_token="<s>",
        eos_token="</s>",
        chat_template="{{ bos_token }}[INST] {{ messages[0].content }} [/INST]",
    ).save_pretrained(folder)


def save_tiny_model(folder, *, seed=0, layers=4, **overrides):
    """A random Llama whose head has more rows than its tokenizer has tokens."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(seed)
    settings = {
        "vocab_size": 320,
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": layers,
        "num_attention_heads": 4,
        "max_position_embeddings": 4096,
        "initializer_range": 0.25,
        "bos_token_id": 0,
        "eos_token_id": 1,
    }
    LlamaForCausalLM(LlamaConfig(**settings | overrides)).save_pretrained(folder)
    save_tiny_tokenizer(folder)
    return folder
