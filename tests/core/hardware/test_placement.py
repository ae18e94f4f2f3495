"""Where a model is placed, on mocked machines."""

from types import SimpleNamespace

import psutil
import pytest
import torch

from thinkin.core import InputError, ThinkinError
from thinkin.core.hardware import memory
from thinkin.core.hardware.placement import place, require_room
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.loading.loader import load_model

GB = 10**9


@pytest.fixture
def machine(monkeypatch):
    """Sets the free gigabytes of each 80 GB GPU and of the host. Returns the GPUs asked."""

    def build(gpus, host=64, *, ours=(), mps=False):
        asked = []

        def mem_get_info(device):
            asked.append(device)
            if (free := gpus[torch.device(device).index]) is None:
                raise RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable")
            return free * GB, 80 * GB

        for name, stand_in in {
            "is_available": lambda: bool(gpus),
            "device_count": lambda: len(gpus),
            "mem_get_info": mem_get_info,
            "get_device_properties": lambda _: SimpleNamespace(total_memory=80 * GB),
            "memory_allocated": lambda device: GB * (device in ours),
            "memory_reserved": lambda device: GB * (device in ours),
        }.items():
            monkeypatch.setattr(torch.cuda, name, stand_in)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        ram = SimpleNamespace(available=host * GB, total=128 * GB)
        monkeypatch.setattr(psutil, "virtual_memory", lambda: ram)
        monkeypatch.setattr(memory, "_cgroup_limits", lambda: ())
        return asked

    return build


@pytest.mark.parametrize(
    ("gpus", "host", "settings", "where", "dtype"),
    [
        ([80], 64, {}, "cuda:0", "float16"),
        ([10, 80], 64, {}, "cuda:1", "float16"),
        ([None, 80], 64, {}, "cuda:1", "float16"),
        ([80, 80], 64, {"device": "cuda:1", "dtype": "float32"}, "cuda:1", "float32"),
        ([20, 20], 64, {}, "cuda:0 cuda:1", "float16"),
        ([20, 20], 64, {"quantize": "8bit"}, "cuda:0", "float16"),
        ([10], 64, {}, "cuda:0 cpu", "float16"),
        ([10], 64, {"quantize": "8bit"}, "cuda:0 cpu", "float16"),
        ([24.8, 1, 24.8, 1], 64, {}, "cuda:0 cuda:2", "float16"),
        ([80], 64, {"device": "cpu"}, "cpu", "float32"),
        ([], 64, {}, "cpu", "float32"),
        ([], 40, {}, "cpu", "bfloat16"),
    ],
)
def test_a_13b_model_gets_the_best_place_that_fits(machine, gpus, host, settings, where, dtype):
    machine(gpus, host)
    placement = place(ModelSpec("13b", **settings), 13e9, "float16")
    assert placement.fits
    assert (" ".join(placement.devices), placement.dtype) == (where, dtype)


@pytest.mark.parametrize("stored", ["bfloat16", "float32", ""])
@pytest.mark.parametrize("gpus", [[80], []])
def test_float16_is_only_for_weights_released_in_it(machine, stored, gpus):
    machine(gpus, mps=True)
    placement = place(ModelSpec("gemma"), 1e9, stored)
    assert (placement.devices, placement.dtype) == (("cuda:0" if gpus else "mps",), "bfloat16")


def test_only_the_gpus_that_are_needed_get_a_context(machine):
    asked = machine([80] * 8, ours=["cuda:0"])
    assert place(ModelSpec("175b"), 175e9, when_empty=True).fits
    assert not asked
    assert place(ModelSpec("13b"), 13e9).devices == ("cuda:1",)
    assert asked == ["cuda:1"]


@pytest.mark.parametrize(
    ("gpus", "settings", "message"),
    [
        ([8], {}, r"29\.1 GB.*16\.0 GB is free on cuda:0 \+ cpu"),
        ([4], {"quantize": "8bit"}, r"15\.0 GB.*12\.0 GB is free on cuda:0 \+ cpu.*4bit"),
        ([], {}, r"29\.1 GB.*8\.0 GB is free on cpu"),
    ],
)
def test_too_large_a_model_is_refused_with_its_size(machine, gpus, settings, message):
    machine(gpus, 8)
    spec = ModelSpec("13b", **settings)
    with pytest.raises(ThinkinError, match=message):
        require_room(spec, place(spec, 13e9))


def test_an_absent_device_is_refused_with_the_choices(machine):
    machine([80])
    with pytest.raises(InputError, match="cuda:0, cpu"):
        place(ModelSpec("13b", device="cuda:1"), 0)


def test_other_models_are_unloaded_before_precision_is_given_up(tiny_folder, monkeypatch):
    size = (tiny_folder / "model.safetensors").stat().st_size
    free = [2 * size, 2 * size, size * 2 // 3, 0]
    monkeypatch.setattr(memory, "memory_of", lambda _: memory.Memory(free[-1], 9 * size))
    spec = ModelSpec(str(tiny_folder), device="cpu")
    assert load_model(spec, make_room=lambda: free.pop() >= 0).origin.dtype == "float32"
    assert len(free) == 2
