"""Three models on a simulated GPU that holds one, and the precision that they share."""

import json
import shutil
import threading

import numpy as np
import pytest
import torch

from tests.helpers.bench import Bench
from tests.helpers.models import save_tiny_model
from thinkin.core import load
from thinkin.core.engine import models, queue
from thinkin.core.engine.messages import Done, Failed
from thinkin.core.hardware import memory
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.loading import loader
from thinkin.core.results.partial import PartialGrid
from thinkin.tui.cli import run
from thinkin.tui.state.workspace import Workspace

BYTES_PER_WEIGHT = {None: 4, "8bit": 1.1, "4bit": 0.7}


@pytest.fixture
def trio(tmp_path):
    sizes = {"layers": 10, "hidden_size": 256, "intermediate_size": 704, "initializer_range": 0.05}
    return [save_tiny_model(tmp_path / name, seed=n, **sizes) for n, name in enumerate("abc")]


def size_of(folder, quantize):
    return int((folder / "model.safetensors").stat().st_size / 4 * BYTES_PER_WEIGHT[quantize])


@pytest.fixture
def loads(monkeypatch):
    names = []

    def counted(spec, *rest):
        names.append(spec.name[-1])
        return loader.load_model(spec, *rest)

    monkeypatch.setattr(models, "load_model", counted)
    return names


def compare(bench, specs, prompt):
    """Each model's entropy, in the order in which they answer."""
    bench.sent.clear()
    names = {bench.ask(spec, prompt): spec.name[-1] for spec in specs}
    bench.drain()
    assert not bench.of(Failed)
    return {names[number]: reply.grid.entropy for number, reply in bench.of(PartialGrid)}


@pytest.mark.parametrize("quantize", BYTES_PER_WEIGHT)
def test_an_edit_reads_no_file_and_the_gpus_model_answers_first(simulate, trio, quantize):
    exact = {f.name: load(f, quantize=quantize, device="cpu").lens("night").entropy for f in trio}
    size = size_of(trio[0], quantize)
    gpus, bench = simulate(int(1.9 * size)), Bench()
    specs = [ModelSpec(str(folder), quantize, "float32") for folder in trio]
    assert list(compare(bench, specs, "music")) == ["a", "b", "c"]
    for folder in trio:
        shutil.rmtree(folder)
    assert list(compare(bench, specs, "nigh")) == ["c", "a", "b"]
    found = compare(bench, specs, "night")
    assert list(found) == ["b", "a", "c"]
    for name, entropy in found.items():
        np.testing.assert_allclose(entropy, exact[name], atol=1e-3)
    assert gpus.used[0] < 1.2 * size


def test_without_host_memory_they_are_read_again(simulate, trio, loads, monkeypatch):
    size, real = size_of(trio[0], "8bit"), memory.memory_of
    simulate(int(1.9 * size))
    tight = memory.Memory(size, 9 * size)
    monkeypatch.setattr(memory, "memory_of", lambda name: tight if name == "cpu" else real(name))
    bench, specs = Bench(), [ModelSpec(str(folder), "8bit") for folder in trio]
    compare(bench, specs, "music"), compare(bench, specs, "night")
    assert "".join(loads) == "abcab"


def test_a_model_whose_gpu_was_taken_meanwhile_is_placed_anew(simulate, trio, loads):
    size = size_of(trio[0], "8bit")
    gpus, bench = simulate(int(1.9 * size), 0), Bench()
    specs = [ModelSpec(str(folder), "8bit") for folder in trio[:2]]
    compare(bench, specs, "music")
    gpus.capacities[:] = gpus.used[0] // 2, int(1.9 * size)
    compare(bench, specs[:1], "night")
    assert (bench.of(PartialGrid)[0][1].grid.device, loads) == ("cuda:1", ["a", "b", "a"])


def test_a_load_waits_for_the_rest_of_an_edits_jobs(tiny_folder, trio, monkeypatch):
    monkeypatch.setattr(queue, "_BURST_SECONDS", 0)
    bench = Bench()
    bench.ask(tiny_folder)
    bench.drain()
    monkeypatch.setattr(queue, "_BURST_SECONDS", 60)
    bench.ask(trio[0])
    threading.Timer(0.2, bench.ask, [tiny_folder]).start()
    while len(bench.of(Done)) < 2:
        bench.worker.step()
    assert bench.of(Done)[1][0] == 3


class TestOnePrecision:
    @pytest.fixture
    def specs(self, tmp_path):
        def saved_as(name, dtype):
            config = save_tiny_model(tmp_path / name, layers=1) / "config.json"
            config.write_text(json.dumps(json.loads(config.read_text()) | {"dtype": dtype}))
            return ModelSpec(str(config.parent))

        return [saved_as("a", "float16"), saved_as("b", "float16"), saved_as("c", "bfloat16")]

    @pytest.mark.parametrize(
        "command", [["lens", "music"], ["study", "--task", "cloze", "--limit", "1"]]
    )
    @pytest.mark.parametrize(("count", "dtype"), [(2, "float16"), (3, "bfloat16")])
    def test_in_commands(self, simulate, specs, capfd, command, count, dtype):
        simulate(10**9)
        models = [f"--model={spec.name}" for spec in specs[:count]]
        target = ["--target", "ja"] if command[0] == "study" else []
        assert run([*command, *target, *models, "--json"]) == 0
        assert [r["dtype"] for r in json.loads(capfd.readouterr().out)["runs"]] == [dtype] * count

    def test_in_the_app_as_the_comparison_changes(self, simulate, specs, loads):
        simulate(10**9)
        bench, (a, b, c) = Bench(), specs
        for now in Workspace(compared=(a,)), Workspace(compared=(a, b)):
            bench.ask(a, peers=now.peers(a))
            bench.drain()
        now = Workspace(compared=(a, b), model=b, beside=c)
        bench.ask(a, peers=now.peers(a))
        bench.drain()
        dtypes = [reply.grid.dtype for _, reply in bench.of(PartialGrid)]
        assert (dtypes, loads) == (["float16", "float16", "bfloat16"], ["a", "a"])

    def test_the_cpu_keeps_float32(self, specs, capfd):
        models = [f"--model={spec.name}" for spec in specs]
        assert run(["lens", "music", *models, "--device", "cpu", "--json"]) == 0
        assert {r["dtype"] for r in json.loads(capfd.readouterr().out)["runs"]} == {"float32"}


def test_the_8bit_product_makes_no_wider_copy_of_a_weight(simulate, tmp_path):
    folder = save_tiny_model(tmp_path, layers=1, hidden_size=512, intermediate_size=2048)
    gpus = simulate(10**9)
    model = load(folder, quantize="8bit")
    gpus.largest = 0
    with torch.no_grad():
        model.runner.network(torch.tensor([[5, 6, 7]], device="cuda:0"))
    assert 0 < gpus.largest < 512 * 512
