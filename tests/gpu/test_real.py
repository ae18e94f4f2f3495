"""The lens on a GPU, against the oracle on the CPU."""

import numpy as np
import pytest
import torch

from tests.core.families import PROMPT, largest_error
from tests.models import SMOLLM
from thinkin.core import load
from thinkin.core.model import devices

GPUS = devices.accelerators()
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
def test_lower_precision_stays_near_float32(smollm, settings, tolerance):
    prompt, words = "The Eiffel Tower is in the city of", {"en": "Paris, France"}
    model = load(SMOLLM, **settings)
    assert model.runner.device.type != "cpu"
    ours, exact = (m.lens(prompt, words=words) for m in (model, smollm))
    assert ours.top_ids[-1, -1, 0] == exact.top_ids[-1, -1, 0]
    assert ours.top_probs[-1, -1, 0] == pytest.approx(exact.top_probs[-1, -1, 0], abs=tolerance)
    found, expected = (np.exp(grid.words["en"].logprob[-1]) for grid in (ours, exact))
    assert found == pytest.approx(expected, abs=tolerance)


@needs_cuda
@pytest.mark.parametrize("gpus", [1, 2])
def test_a_model_that_is_split_or_offloaded(tiny_folder, tiny, monkeypatch, gpus):
    if len(GPUS) < gpus:
        pytest.skip("needs two GPUs")
    size = (tiny_folder / "model.safetensors").stat().st_size
    free = dict.fromkeys(GPUS[:gpus], size * 4 // 5) | {"cpu": 9 * size}
    monkeypatch.setattr(devices, "accelerators", lambda: GPUS[:gpus])
    monkeypatch.setattr(devices, "memory_of", lambda name: devices.Memory(free[name], 9 * size))
    model = load(tiny_folder, dtype="float32")
    assert "+" in model.origin.device
    assert largest_error(model, tiny.runner.network) < 2e-3
    assert model.lens(PROMPT, sublayers=True).entropy.shape[0] == 9
