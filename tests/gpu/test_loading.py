"""Loading onto GPUs: what is accepted, what is refused, and what is said."""

import os
import subprocess

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import LlamaConfig, LlamaForCausalLM

from tests.benchmark.checkpoint import SHAPES
from tests.helpers.models import save_tiny_model
from tests.helpers.simulated_gpus import simulated_gpus
from thinkin.core import ThinkinError, load
from thinkin.core.hardware import driver, placement
from thinkin.core.hardware.parts import parts_of
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.loading import diagnosis, loader
from thinkin.core.loading.loader import load_model
from thinkin.core.products import quantising
from thinkin.tui.cli import run

GB = 10**9


def skeleton(vocabulary):
    config = LlamaConfig(**SHAPES["13b"], num_attention_heads=40, vocab_size=vocabulary)
    with torch.device("meta"):
        return LlamaForCausalLM(config)


@pytest.fixture(scope="module")
def llama():
    network = skeleton(32000)
    return network, parts_of(network)


def bytes_by_device(network, chosen, quantize):
    used = dict.fromkeys(chosen.devices, 0)
    for name, weight in network.named_parameters():
        holder = next(
            key for key in chosen.device_map if f"{name}.".startswith(f"{key}.") or not key
        )
        used[chosen.device_map[holder]] += weight.numel() * (
            1 if quantize and "_proj" in name else 2
        )
    return used


@given(st.lists(st.floats(0, 30), min_size=1, max_size=4), st.sampled_from([None, "8bit"]))
def test_what_is_accepted_has_room_on_every_device(llama, free, quantize):
    network, parts = llama
    with simulated_gpus(*(int(size * GB) for size in free)):
        chosen = placement.place(ModelSpec("13b", quantize), 13e9, parts=parts)
    assert chosen.devices != ("cpu",)
    for name, size in bytes_by_device(network, chosen, quantize).items() if chosen.fits else ():
        assert size * 1.1 <= chosen.rooms[name]
    if sum(free) > (17 if quantize else 33):
        assert chosen.fits and "cpu" not in chosen.devices


@pytest.mark.parametrize(
    ("free", "quantize"), [((15, 5), "8bit"), ((10, 9.8), "8bit"), ((24.8, 24.8, 1, 1), None)]
)
def test_a_13b_model_in_miniature_loads_on_uneven_gpus(gpus_with, tmp_path, free, quantize):
    folder = save_tiny_model(tmp_path, layers=40, intermediate_size=176, initializer_range=0.02)
    per_gigabyte = (folder / "model.safetensors").stat().st_size / 4 / 13
    gpus_with(*(size * per_gigabyte for size in free))
    model = load(folder, quantize=quantize)
    assert model.origin.device == ("cuda:0" if free == (15, 5) else "cuda:0 + cuda:1")
    for index, size in enumerate(free):
        held = [w.nbytes for w in model.runner.network.parameters() if w.device.index == index]
        assert sum(held) < size * per_gigabyte


def test_llm_jp_beside_a_gpu_is_offloaded_or_refused_and_never_on_the_cpu(simulate):
    gpus, spec = simulate(int(16.4 * GB)), ModelSpec("llm-jp", "8bit")
    parts = parts_of(skeleton(97024))
    chosen = placement.place(spec, 13.7e9, parts=parts)
    assert chosen.devices == ("cuda:0", "cpu")
    assert 0 < list(chosen.device_map.values()).count("cpu") <= 2
    gpus.capacities[0] = GB
    with pytest.raises(ThinkinError, match="on cuda:0"):
        placement.require_room(spec, placement.place(spec, 13.7e9, parts=parts))


def test_a_small_model_on_the_cpu_beside_a_gpu_is_announced(gpus_with, tiny_folder, capfd):
    gpus_with(0)
    for options, announced in ([], True), (["--device", "cpu"], False):
        assert run(["lens", "music", "-m", str(tiny_folder), *options]) == 0
        assert ("runs on the CPU" in capfd.readouterr().err) == announced


@pytest.mark.parametrize("family", ["llama", "mamba"])
def test_no_kernel_is_fetched(simulate, tmp_path, monkeypatch, family):
    from transformers.integrations import hub_kernels

    from tests.helpers.families import tiny_network

    tiny_network(family).save_pretrained(save_tiny_model(tmp_path))
    asked = []
    for name in "get_kernel", "kernelize":
        monkeypatch.setattr(hub_kernels, name, lambda *a, **_: asked.append(a), raising=False)
    monkeypatch.setattr(hub_kernels, "_KERNEL_MODULE_MAPPING", {})
    simulate(GB)
    model = load(tmp_path)
    assert (model.origin.device, model.runner.network.use_kernels, asked) == ("cuda:0", False, [])
    assert "USE_HUB_KERNELS" not in os.environ


def exhausted(*_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20 MiB")


@pytest.mark.parametrize("quantize", ["8bit", "4bit"])
def test_running_out_of_memory_while_quantising_is_named(tiny_folder, monkeypatch, quantize):
    monkeypatch.setattr(quantising, "quantise_rows", exhausted)
    monkeypatch.setattr(quantising.import_bitsandbytes().nn.Params4bit, "_quantize", exhausted)
    with pytest.raises(ThinkinError, match="ran out of memory while loading") as caught:
        load(tiny_folder, quantize=quantize)
    assert f"--quantize {quantize}" not in str(caught.value)
    assert "none" not in str(caught.value) and "damaged" not in str(caught.value)


def test_a_failed_load_is_tried_again_after_another_model_has_left(tiny_folder, monkeypatch):
    others, real = ["b", "a"], loader._load_network
    monkeypatch.setattr(
        loader, "_load_network", lambda *a: (exhausted if "a" in others else real)(*a)
    )
    model = load_model(ModelSpec(str(tiny_folder)), make_room=lambda: bool(others.pop()))
    assert (model.name, others) == (str(tiny_folder), ["b"])


class TestDriver:
    @pytest.fixture
    def machine(self, monkeypatch):
        def build(card, cuda="13.0"):
            answer = subprocess.CompletedProcess([], 0, f"{card}\n")
            monkeypatch.setattr(driver.subprocess, "run", lambda *_, **__: answer)
            monkeypatch.setattr(torch.version, "cuda", cuda)
            monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
            flags = "sm_75 sm_80 sm_90 sm_120 compute_120"
            monkeypatch.setattr(torch._C, "_cuda_getArchFlags", lambda: flags, raising=False)
            driver.mismatch.cache_clear()

        yield build
        driver.mismatch.cache_clear()

    @pytest.mark.parametrize(
        ("card", "cuda", "cause", "build"),
        [
            (
                "NVIDIA A100, 535.104.05, 8.0",
                "13.0",
                "needs driver 580 or later, and this",
                "cu126",
            ),
            ("Tesla V100-SXM2-32GB, 580.65.06, 7.0", "13.0", "V100-SXM2-32GB has 7.0", "cu126"),
            ("NVIDIA B200, 570.86.10, 10.0", "13.0", "this machine has 570", "cu128"),
            ("NVIDIA H100, 580.65.06, 9.0", None, "built without CUDA", "cu126"),
        ],
    )
    def test_doctor_names_the_mismatch_and_the_install_line(
        self, machine, card, cuda, cause, build
    ):
        machine(card, cuda)
        finding = list(diagnosis.check_devices())[-1]
        assert cause in finding.text
        assert "pip install" in finding.remedy and build in finding.remedy

    def test_a_card_that_torch_can_use_is_no_mismatch(self, machine):
        machine("NVIDIA H100, 580.65.06, 9.0")
        assert driver.mismatch() is None

    def test_a_large_model_does_not_slip_onto_the_cpu(self, machine, tiny_folder, monkeypatch):
        machine("NVIDIA A100, 535.104.05, 8.0")
        monkeypatch.setattr(placement, "LARGE_MODEL", 1000)
        with pytest.raises(ThinkinError, match=r"needs driver 580.*--device cpu"):
            load(tiny_folder)
        assert load(tiny_folder, device="cpu").origin.device == "cpu"


@pytest.mark.parametrize(
    ("card", "offloaded", "together"),
    [
        (12, [10, 10, 14], 0),
        (16, [0, 0, 2], 1),
        (24, [0] * 3, 1),
        (40, [0] * 3, 2),
        (48, [0] * 3, 3),
    ],
)
def test_what_the_readme_says_of_each_card(simulate, card, offloaded, together):
    free = int(card * 2**30 - 0.8 * GB)  # less the driver's reserve and a context
    gpus, spec = simulate(free), ModelSpec("13b", "8bit")
    trio = [parts_of(skeleton(vocabulary)) for vocabulary in (32000, 43176, 97024)]
    alone = [placement.place(spec, 13e9, parts=parts) for parts in trio]
    assert [list(p.device_map.values()).count("cpu") for p in alone] == offloaded
    held = 0
    for parts in trio:
        if placement.place(spec, 13e9, parts=parts).devices == ("cuda:0",):
            held += 1
            gpus.used[0] += int(sum(part.size("bfloat16", "8bit") for part in parts))
    assert held == together
