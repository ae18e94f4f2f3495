"""Every feature on every arrangement of GPUs, against the CPU's numbers."""

import json
from functools import cache

import numpy as np
import pytest
import torch

from tests.helpers.families import PROMPT, largest_error, tiny_network
from tests.helpers.models import save_tiny_model, save_tiny_tokenizer
from thinkin.core import load
from thinkin.core.interventions.prompt_pairs import prompt_pairs
from thinkin.core.interventions.shift_trial import try_shift
from thinkin.core.results.partial import cell_arrays
from thinkin.core.study.plan import StudyPlan
from thinkin.core.study.run import run_study
from thinkin.tui.cli import run

LAYOUTS = {
    "one GPU": ((9,), "cuda:0"),
    "the second GPU": ((0, 9), "cuda:1"),
    "an uneven split": ((0.5, 1.05), "cuda:0 + cuda:1"),
    "offloading": ((0.95,), "cuda:0 + offloaded"),
}
"""Each GPU's free memory in sizes of the model, and where the model should then be."""
TEXT = "The night is in the music, and 音楽 is in the 夜. " * 120


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("gpu"), layers=6, initializer_range=0.1)


def size_of(model):
    return sum(weight.nbytes for weight in model.runner.network.parameters())


def every_feature(model, scratch):
    """Numbers from each feature, by name."""
    numbers = {}

    def keep(name, grid):
        arrays = {k: v for k, v in cell_arrays(grid).items() if v.dtype.kind == "f"}
        arrays |= {label: word.logprob for label, word in grid.words.items()}
        numbers.update({f"{name}: {key}": array for key, array in arrays.items()})

    words = {"en": "night", "ja": "音楽家"}
    keep("grid", model.lens(PROMPT, words=words, pins=[" the"], languages=True))
    keep("edit", model.lens(PROMPT + "s", words=words))
    keep("chat and generation", model.lens("music", chat=True, generate=2))
    keep("sublayers", model.lens(PROMPT, words=words, sublayers=True))
    shift = model.language_direction("fr", "ja", pairs=2).shift(2, 1.0, None)
    keep("shift", model.lens(PROMPT, words=words, shift=shift))
    trial = try_shift(model, prompt_pairs("fr", "ja", pairs=2), shift, limit=1)
    numbers["shift's trial"] = trial.shifted.target_likelier
    numbers["fit"] = model.fit_lens(TEXT, scratch, steps=1, batch=1).tuned_kl
    keep("tuned lens", model.lens(PROMPT, words=words, tuned_lens=scratch))
    study = run_study(model, StudyPlan("translation", "ja", "fr", limit=2, shots=1))
    numbers["study"] = [word.logprob for item in study.items for word in item.words.values()]
    return numbers


@pytest.fixture(scope="module")
def on_cpu(folder, tmp_path_factory):
    @cache
    def measure(quantize):
        model = load(folder, dtype="float32", quantize=quantize, device="cpu")
        return size_of(model), every_feature(model, tmp_path_factory.mktemp("lens"))

    return measure


@pytest.mark.parametrize("quantize", [None, "8bit", "4bit"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_feature_gives_the_cpus_numbers(
    gpus_with, folder, on_cpu, tmp_path, layout, quantize
):
    (size, expected), (shares, where) = on_cpu(quantize), LAYOUTS[layout]
    gpus_with(*(share * size for share in shares))
    model = load(folder, dtype="float32", quantize=quantize)
    assert model.origin.device == where
    assert model.runner.can_pack
    found = every_feature(model, tmp_path)
    assert found.keys() == expected.keys()
    for name, numbers in expected.items():
        # A first step of Adam goes by the gradient's sign, which rounding can flip near zero.
        loose = name.startswith(("fit", "tuned"))
        np.testing.assert_allclose(found[name], numbers, atol=0.02 if loose else 2e-3, err_msg=name)


@pytest.mark.parametrize("quantize", ["none", "8bit"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_command_in_its_default_precision(gpus_with, folder, capfd, layout, quantize):
    exact = load(folder, dtype="float32", quantize=quantize, device="cpu").lens(
        PROMPT, sublayers=True
    )
    size = size_of(load(folder, dtype="bfloat16", quantize=quantize, device="cpu"))
    shares, where = LAYOUTS[layout]
    gpus_with(*(share * size for share in shares))
    assert (
        run(["lens", PROMPT, "-m", str(folder), "--quantize", quantize, "--sublayers", "--json"])
        == 0
    )
    printed = capfd.readouterr()
    (result,) = json.loads(printed.out)["runs"]
    assert (result["device"], result["dtype"]) == (where, "bfloat16")
    np.testing.assert_allclose(result["entropy"], exact.entropy, atol=0.05)
    assert ("host memory" in printed.err) == (layout == "offloading")


@pytest.mark.parametrize("layout", ["an uneven split", "offloading"])
@pytest.mark.parametrize("family", ["gpt2", "gemma2", "opt", "bloom", "mixtral", "mamba"])
def test_other_families_across_devices(gpus_with, tmp_path, family, layout):
    reference = tiny_network(family)
    reference.save_pretrained(tmp_path)
    save_tiny_tokenizer(tmp_path)
    shares, where = LAYOUTS[layout]
    gpus_with(*(share * sum(w.nbytes for w in reference.parameters()) for share in shares))
    model = load(tmp_path, dtype="float32")
    assert model.origin.device == where
    assert largest_error(model, reference) < 2e-3


@pytest.mark.parametrize("bias", [False, True])
def test_logits_are_never_rounded_to_a_half_type(gpus_with, bias):
    from thinkin.core.products.floating import StripedProduct

    torch.manual_seed(0)
    x, weight, offsets = (torch.randn(*s).bfloat16() for s in ((9, 64), (5000, 64), (5000,)))
    expected = x.double() @ weight.double().T + bias * offsets.double()
    gpus_with(10**9)
    for device in "cpu", "cuda:0":
        product = StripedProduct(weight.to(device), offsets.to(device) if bias else None, True)
        logits = product(x.to(device), 0, 8192).cpu()
        assert (logits - expected).abs().max() < 1e-4  # bfloat16 would be off by 0.1


def test_attention_never_goes_through_cudnn(gpus_with, folder):
    gpus_with(10**9)
    model, allowed = load(folder), []
    model.runner.anatomy.blocks[0].register_forward_hook(
        lambda *_: allowed.append(torch.backends.cuda.cudnn_sdp_enabled())
    )
    model.lens(PROMPT), model.score([PROMPT], {"en": ["night"]})
    assert set(allowed) == {False}
    assert torch.backends.cuda.cudnn_sdp_enabled()
