"""Writes a Llama of any size with random float16 weights, holding one shard at a time."""

import json
import shutil
from itertools import count
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import LlamaConfig, LlamaForCausalLM

from tests.helpers.models import save_tiny_tokenizer

SHAPES = {
    "13b": {"hidden_size": 5120, "intermediate_size": 13824, "num_hidden_layers": 40},
    "small": {"hidden_size": 1024, "intermediate_size": 2816, "num_hidden_layers": 6},
    "tiny": {"hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 1},
}
_SHARD_BYTES = 2 * 10**9


def _shards(shapes):
    names, size = [], 0
    for name, shape in shapes.items():
        names.append(name)
        if (size := size + 2 * shape.numel()) > _SHARD_BYTES:
            yield names
            names, size = [], 0
    if names:
        yield names


def write_checkpoint(folder, shape, tokenizer=None):
    """Keeps weights that are there already. Without a tokenizer's folder, text is bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.glob("*token*"):
        old.unlink()
    if tokenizer is None:
        save_tiny_tokenizer(folder)
    for path in Path(tokenizer).glob("*token*") if tokenizer else ():
        shutil.copyfile(path, folder / path.name)
    if (index := folder / "model.safetensors.index.json").exists():
        return folder

    config = LlamaConfig(
        **SHAPES[shape],
        num_attention_heads=SHAPES[shape]["hidden_size"] // 128,
        vocab_size=320 if shape == "tiny" else 32000,
        max_position_embeddings=4096,
        architectures=["LlamaForCausalLM"],
        dtype="float16",
    )
    with torch.device("meta"):
        shapes = {name: w.shape for name, w in LlamaForCausalLM(config).state_dict().items()}
    if shutil.disk_usage(folder).free < (size := 2 * sum(s.numel() for s in shapes.values())):
        raise SystemExit(f"The checkpoint needs {size / 1e9:.0f} GB in {folder}. Pass --folder.")
    # Each matrix is its own stretch of one sample: drawing 13 billion numbers takes minutes.
    torch.manual_seed(0)
    largest = max(s.numel() for s in shapes.values())
    sample = (torch.randn(2 * largest) * config.initializer_range).half()
    width, columns = config.hidden_size, count()

    def weight(shape):
        if len(shape) == 1:
            return torch.ones(shape, dtype=torch.float16)
        # Each starts in a column of its own, so that no two have a row in common.
        start = int(torch.randint(largest // width - 1, ())) * width + next(columns)
        return sample[start : start + shape.numel()].view(shape).clone()

    files = {}
    for number, names in enumerate(_shards(shapes), start=1):
        file = f"model-{number:05}.safetensors"
        save_file({name: weight(shapes[name]) for name in names}, folder / file, {"format": "pt"})
        files |= dict.fromkeys(names, file)
    config.save_pretrained(folder)
    index.write_text(json.dumps({"metadata": {"total_size": size}, "weight_map": files}))
    return folder
