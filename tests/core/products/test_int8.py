"""8-bit codes against bitsandbytes' own, and each product against float64."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers.families import PROMPT
from tests.helpers.models import SMOLLM, save_tiny_model
from thinkin.core import load
from thinkin.core.products import int8, quantising
from thinkin.core.products.int8_prepacked import PrepackedCodes
from thinkin.core.products.quantising import import_bitsandbytes, quantise_rows

needs_vnni = pytest.mark.skipif(not int8.has_integer_product(), reason="needs AVX-512 VNNI")


@pytest.fixture
def at_any_size(monkeypatch):
    """Small matrices take the products that are meant for large ones."""
    monkeypatch.setattr(int8, "_FEWEST_CPU_WEIGHTS", 0)


def weights(outputs=128, inputs=192):
    torch.manual_seed(0)
    codes, peaks = quantise_rows(torch.randn(outputs, inputs) + 0.5)
    return codes, peaks / 127


def eight_bit_layers(network):
    return [layer for layer in network.modules() if type(layer).__name__ == "Linear8bitLt"]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("transposed", [False, True])
def test_the_codes_are_bitsandbytes_to_the_last_bit(monkeypatch, dtype, transposed):
    monkeypatch.setattr(quantising, "_CACHED_WEIGHTS", 10_000)
    torch.manual_seed(0)
    weight = (torch.randn(301, 515) * torch.logspace(-7, 2, 301)[:, None]).to(dtype)
    weight[7] = 0
    weight = weight.T if transposed else weight
    theirs = import_bitsandbytes().nn.Int8Params(weight.clone(), requires_grad=False).to("cpu")
    codes, peaks = quantise_rows(weight)
    assert torch.equal(codes, theirs.data)
    assert torch.equal(peaks, theirs.SCB)


@given(st.integers(1, 300), st.floats(-20, 20), st.booleans())
def test_pieces_are_as_exact_as_float32_and_see_no_other_token(count, magnitude, prepacked):
    codes, scale = weights()
    given_codes = (
        PrepackedCodes(codes.clone()) if prepacked and int8.has_integer_product() else codes
    )
    x = torch.randn(count, codes.shape[1]) * 2**magnitude
    x[::3, 5] *= 3000
    x[1:2] = 0
    expected = x.double() @ (codes.double() * scale[:, None]).T
    found = int8.by_pieces(x, given_codes, scale)
    assert ((found - expected).norm(dim=1) <= 3e-6 * expected.norm(dim=1)).all()
    alone = int8.by_pieces(x[-1:], codes, scale)[0]
    assert (alone - found[-1]).norm() <= 2e-7 * alone.norm()


@pytest.mark.parametrize("value", [torch.inf, torch.nan])
def test_an_overflow_stays_visible_in_its_own_token(value):
    x = torch.ones(2, 192)
    x[0, 3] = value
    assert int8.by_pieces(x, *weights()).isfinite().any(1).tolist() == [False, True]


@pytest.mark.usefixtures("at_any_size")
class TestChoice:
    @needs_vnni
    def test_it_goes_by_shape(self):
        assert int8.choose_method(*weights(), torch.float32) == (int8.by_pieces, True)
        assert int8.choose_method(*weights(100), torch.float32) == (int8.by_pieces, False)

    def test_a_cpu_without_vnni_expands(self, monkeypatch):
        monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: False)
        assert int8.choose_method(*weights(), torch.float32).product is int8.by_expanding

    @pytest.mark.parametrize("fault", [lambda sums: sums * 1.001, lambda sums: sums[:, 10**6]])
    def test_a_product_that_is_wrong_or_fails_is_not_used(self, monkeypatch, fault):
        right = int8._integer_product
        monkeypatch.setattr(int8, "_integer_product", lambda *both: fault(right(*both)))
        assert int8.choose_method(*weights(), torch.float32).product is int8.by_expanding


@needs_vnni
def test_a_real_model_stays_with_the_plain_product(monkeypatch):
    def grid(fewest):
        monkeypatch.setattr(int8, "_FEWEST_CPU_WEIGHTS", fewest)
        model = load(SMOLLM, quantize="8bit", dtype="float32", device="cpu")
        found = model.lens('Français: "nuit" - English: "night"\nFrançais: "eau" - English: "')
        return found, {
            hasattr(x.weight, "prepacked") for x in eight_bit_layers(model.runner.network)
        }

    (ours, prepacked), (plain, unpacked) = grid(0), grid(10**12)
    assert (prepacked, unpacked) == ({True}, {False})
    np.testing.assert_allclose(ours.top_probs, plain.top_probs, atol=2e-4)
    np.testing.assert_allclose(ours.entropy, plain.entropy, atol=2e-3)


@needs_vnni
@pytest.mark.usefixtures("at_any_size")
class TestPackedWeights:
    @pytest.fixture
    def model(self, tiny_folder):
        model = load(tiny_folder, quantize="8bit", device="cpu")
        model.lens(PROMPT, words={"en": "night"}, sublayers=True)
        assert all(hasattr(x.weight, "prepacked") for x in eight_bit_layers(model.runner.network))
        return model

    @pytest.mark.parametrize("read", [lambda w: w.data, lambda w: w.CB, lambda w: w + 0])
    def test_they_read_as_bitsandbytes_codes(self, model, tiny, read):
        before = model.score([PROMPT], {"en": ["night"]}).logprob["en"]
        for name, weight in model.runner.network.named_parameters():
            if weight.dtype == torch.int8:
                original = tiny.runner.network.get_parameter(name)
                assert torch.equal(read(weight), quantise_rows(original)[0])
        after = model.score([PROMPT], {"en": ["night"]}).logprob["en"]
        np.testing.assert_allclose(after, before, atol=1e-4)

    def test_an_edit_counts(self, model):
        layer = eight_bit_layers(model.runner.network)[0]
        layer.weight.data[3] = 0
        assert (layer(torch.ones(1, 64)) == 0).nonzero()[:, 1].tolist() == [3]

    def test_they_save_and_load_again(self, model, tiny_folder, tmp_path):
        save_tiny_model(tmp_path)
        model.runner.network.save_pretrained(tmp_path)
        again = load(tmp_path, device="cpu")
        assert all(hasattr(x.weight, "prepacked") for x in eight_bit_layers(again.runner.network))
        np.testing.assert_allclose(
            again.lens(PROMPT).entropy, model.lens(PROMPT).entropy, atol=1e-4
        )


def assert_passes_apart(check, **environment):
    """For settings that a library reads once."""
    code = f"from tests.helpers import int8_checks; int8_checks.{check}()"
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, timeout=120)
    assert done.returncode == 0


@needs_vnni
def test_the_choice_is_right_where_onednn_may_not_use_vnni():
    assert_passes_apart("chosen_product_is_right", ONEDNN_MAX_CPU_ISA="AVX2")


def test_the_triton_kernel_is_right_in_tritons_interpreter():
    pytest.importorskip("triton")
    assert_passes_apart("kernel_is_right", TRITON_INTERPRET="1")


def test_the_triton_kernel_compiles_for_a100_and_h100(tmp_path):
    pytest.importorskip("triton")
    assert_passes_apart("kernel_compiles", TRITON_CACHE_DIR=str(tmp_path))
