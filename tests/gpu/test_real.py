"""What only a real GPU can show."""

import numpy as np
import pytest
import torch

from tests.helpers.families import largest_error
from tests.helpers.models import SMOLLM
from thinkin.core import load
from thinkin.core.hardware import placement
from thinkin.core.hub.files import find_local
from thinkin.core.products.int8 import choose_method
from thinkin.core.products.quantising import quantise_rows

GPUS = placement.accelerators()
pytestmark = pytest.mark.skipif(not GPUS, reason="needs a CUDA or MPS GPU")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_a_gpu_is_chosen_and_gives_the_oracles_lens(tiny_folder, tiny):
    model = load(tiny_folder, dtype="float32")
    assert model.runner.device.type != "cpu"
    assert largest_error(model, tiny.runner.network) < 2e-3


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [
        ({}, 0.05),
        ({"dtype": "float16"}, 0.05),
        pytest.param({"quantize": "8bit"}, 0.1, marks=needs_cuda),
        pytest.param({"quantize": "4bit"}, 0.4, marks=needs_cuda),
    ],
)
def test_lower_precision_stays_near_float32(request, settings, tolerance):
    if not find_local(SMOLLM):
        pytest.skip("needs SmolLM2 in the cache, since these tests download nothing")
    smollm = request.getfixturevalue("smollm")
    prompt, words = "The Eiffel Tower is in the city of", {"en": "Paris, France"}
    model = load(SMOLLM, **settings)
    assert model.runner.device.type != "cpu"
    ours, exact = (m.lens(prompt, words=words) for m in (model, smollm))
    assert ours.top_ids[-1, -1, 0] == exact.top_ids[-1, -1, 0]
    assert ours.top_probs[-1, -1, 0] == pytest.approx(exact.top_probs[-1, -1, 0], abs=tolerance)
    found, expected = (np.exp(grid.words["en"].logprob[-1]) for grid in (ours, exact))
    assert found == pytest.approx(expected, abs=tolerance)


@needs_cuda
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_the_8bit_kernel_passes_its_proof(dtype):
    from thinkin.core.products.int8_triton import in_one_kernel

    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("Triton needs an Ampere card or a later one")
    codes, peaks = quantise_rows(torch.randn(13824, 5120, device="cuda"))
    assert choose_method(codes, peaks / 127, dtype).product is in_one_kernel
