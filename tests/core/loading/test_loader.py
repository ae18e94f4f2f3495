"""Folders that are damaged or unsuitable, quantisation and offloading."""

import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from tests.helpers.families import PROMPT, largest_error, tiny_network
from tests.helpers.models import save_tiny_model, save_tiny_tokenizer
from thinkin.core import InputError, ThinkinError, load
from thinkin.core.api import Model


@pytest.fixture
def folder(tiny_folder, tmp_path):
    return shutil.copytree(tiny_folder, tmp_path / "model")


def saved(network, folder):
    network.save_pretrained(folder)
    save_tiny_tokenizer(folder)
    return folder


def edit_weights(folder, edit):
    weights = {k: v.clone() for k, v in load_file(folder / "model.safetensors").items()}
    edit(weights)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_truncated_file_is_explained(folder, name, kept):
    content = (folder / name).read_bytes()
    (folder / name).write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(ThinkinError, match=f"cut short.*{folder} again"):
        load(folder)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_missing_file_is_named(folder, name):
    (folder / name).unlink()
    with pytest.raises(InputError, match=f"has no {name.partition('.')[0]}"):
        load(folder)


@pytest.mark.parametrize("quantize", [None, "8bit"])
@pytest.mark.parametrize("name", ["lm_head.weight", "model.layers.2.mlp.up_proj.weight"])
def test_missing_weights_are_never_filled_at_random(folder, name, quantize):
    edit_weights(folder, lambda weights: weights.pop(name))
    with pytest.raises(InputError, match=name):
        load(folder, quantize=quantize)


@pytest.mark.parametrize("quantize", [None, "8bit", "4bit"])
@pytest.mark.parametrize("name", ["model.norm.weight", "model.layers.2.mlp.up_proj.weight"])
def test_weights_of_the_wrong_shape_are_refused(folder, name, quantize):
    edit_weights(folder, lambda weights: weights.update({name: weights[name][:32].clone()}))
    with pytest.raises(InputError, match=f"wrong shape.*{name}"):
        load(folder, quantize=quantize)


def test_an_old_pytorch_checkpoint_loads(folder, tiny):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    assert largest_error(load(folder, device="cpu"), tiny.runner.network) < 1e-3


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_bert_is_refused(tmp_path, dtype):
    with pytest.raises(InputError, match="can see the tokens after them"):
        load(saved(tiny_network("bert", is_decoder=False), tmp_path), dtype=dtype)


def test_t5_is_refused(tmp_path):
    config = transformers.T5Config(vocab_size=320, d_model=16, d_ff=16, num_layers=1, num_heads=1)
    with pytest.raises(InputError, match="decoder-only"):
        load(saved(transformers.T5ForConditionalGeneration(config), tmp_path))


def test_an_overflow_at_load_suggests_another_precision(folder):
    edit_weights(folder, lambda weights: weights["model.layers.1.mlp.down_proj.weight"].mul_(3e4))
    with pytest.raises(ThinkinError, match=r"not finite.*--dtype bfloat16"):
        load(folder, dtype="float16")
    assert np.isfinite(load(folder, dtype="bfloat16").lens(PROMPT).entropy).all()


def test_an_overflow_on_one_prompt_leaves_the_model_usable(folder, tiny):
    model = load(folder, device="cpu")
    (token,) = model.tokenizer.encode("!")
    model.runner.network.get_input_embeddings().weight[token] = torch.inf
    for run in lambda: model.lens(PROMPT + "!"), lambda: model.score(["!"], {"en": ["a"]}):
        with pytest.raises(ThinkinError, match="not finite"):
            run()
    assert largest_error(model, tiny.runner.network) < 1e-3


def test_running_out_of_memory_while_loading_is_explained(folder, monkeypatch):
    def fail(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20 MiB")

    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", fail)
    with pytest.raises(ThinkinError, match=r"out of memory while loading.*--quantize"):
        load(folder)


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_offloaded_blocks_and_head_give_the_same_lens(tmp_path, tiny, family):
    reference = tiny_network(family)
    network = transformers.AutoModelForCausalLM.from_pretrained(
        saved(reference, tmp_path),
        device_map="auto",
        max_memory={"cpu": 300_000},
        offload_folder=tmp_path / "offload",
    )
    assert network.lm_head.weight.is_meta or family == "gpt2"
    model = Model(network, tiny.tokenizer, family)
    assert "offloaded" in model.origin.device
    assert model.runner.can_pack
    assert largest_error(model, reference) < 1e-3


def expanded(network, family):
    """A plain model with the quantised one's weights, as bitsandbytes itself expands them."""
    from bitsandbytes import functional

    plain = tiny_network(family)
    for name, layer in network.named_modules():
        if hasattr(getattr(layer, "weight", None), "SCB"):
            weight = functional.int8_vectorwise_dequant(layer.weight.data, layer.weight.SCB)
        elif hasattr(layer, "quant_state"):
            weight = functional.dequantize_4bit(layer.weight.data, layer.weight.quant_state)
        else:
            continue
        plain.get_submodule(name).weight.data = (weight.T if family == "gpt2" else weight).float()
    return plain


@pytest.mark.parametrize("family", ["llama", "gpt2"])
@pytest.mark.parametrize(("quantize", "codes"), [("8bit", torch.int8), ("4bit", torch.uint8)])
def test_quantised_weights_and_nothing_else(tmp_path, family, quantize, codes):
    original = tiny_network(family)
    model = load(saved(original, tmp_path), quantize=quantize, device="cpu")
    head, network = model.runner.anatomy.head, model.runner.network
    matrices = [
        w for block in model.runner.anatomy.blocks for w in block.parameters() if w.ndim > 1
    ]
    assert {weight.dtype for weight in matrices} == {codes}
    assert torch.equal(head.weight, original.lm_head.weight)
    assert head.steps[0].weight.dtype == torch.float32
    assert largest_error(model, expanded(network, family)) < 1e-3

    def uncached(prompt):
        model.lens("?")
        return model.lens(prompt).top_probs

    short = uncached(PROMPT)
    np.testing.assert_allclose(
        uncached(PROMPT + " 音楽" * 9)[:, : short.shape[1]], short, atol=1e-5
    )


@pytest.mark.parametrize("family", ["falcon", "mamba"])
def test_a_family_that_cannot_be_quantised_says_so(tmp_path, family):
    with pytest.raises(ThinkinError, match="--quantize none"):
        load(saved(tiny_network(family), tmp_path), quantize="8bit", device="cpu")


def test_8bit_takes_about_half_the_memory_of_16bit(tmp_path):
    folder = save_tiny_model(tmp_path, hidden_size=256, intermediate_size=768)

    def size(**settings):
        model = load(folder, dtype="bfloat16", device="cpu", **settings)
        model.lens(PROMPT)
        return sum(tensor.nbytes for tensor in model.runner.network.state_dict().values())

    assert size(quantize="8bit") / size() == pytest.approx(0.5, abs=0.04)


def test_a_checkpoint_that_is_quantised_already_stays_as_it_is(folder, tmp_path):
    first = load(folder, quantize="8bit", device="cpu")
    again = load(saved(first.runner.network, tmp_path / "int8"), quantize="4bit", device="cpu")
    assert again.origin.quantize == "bitsandbytes"
    np.testing.assert_allclose(again.lens(PROMPT).entropy, first.lens(PROMPT).entropy, atol=1e-4)
