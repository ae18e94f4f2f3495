"""The engine's scheduling, stepped by hand."""

import weakref

import numpy as np
import pytest

from tests.helpers.bench import Bench
from tests.helpers.mock_hub import REPO, serving
from tests.helpers.tuned import save_lens, translators
from thinkin.core.engine import models
from thinkin.core.engine.messages import Done, Failed, Loading, Priority
from thinkin.core.hardware.memory import OutOfMemory
from thinkin.core.hub.downloads import Download
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.lenses.tuned import download
from thinkin.core.loading import loader
from thinkin.core.results.partial import Columns, PartialGrid
from thinkin.core.support.binary import from_bytes, to_bytes


@pytest.fixture
def bench():
    return Bench()


def test_cells_come_where_the_user_looks(bench, tiny_folder):
    number = bench.ask(tiny_folder, "xy" * 500, focus=300)
    while len(bench.of(PartialGrid)) < 2:
        bench.worker.step()
    ready = bench.of(PartialGrid)[1][1].ready
    assert ready[300] and not ready[-1]
    bench.queue.look(number, 900)
    bench.worker.step()
    assert 900 in bench.of(Columns)[0][1].positions


def test_models_that_do_not_fit_together_take_turns(bench, tiny_folder, deeper_folder, monkeypatch):
    alive = weakref.WeakSet()

    def load_into_room_for_one(spec, report, confirm, make_room, free_host):
        while alive and make_room():
            pass
        assert not alive
        alive.add(model := loader.load_model(spec))
        return model

    monkeypatch.setattr(models, "load_model", load_into_room_for_one)
    slow = bench.ask(tiny_folder, "xy" * 500, priority=Priority.BACKGROUND)
    while not bench.of(Columns):
        bench.worker.step()
    urgent = bench.ask(deeper_folder)
    bench.drain()
    assert [number for number, _ in bench.of(Done)] == [urgent, slow]


def test_running_out_of_memory_unloads_the_others_before_it_fails(
    bench, tiny_folder, deeper_folder
):
    bench.ask(tiny_folder), bench.ask(deeper_folder)
    bench.drain()

    def exhausted(*_, **__):
        raise OutOfMemory("Out of memory.")

    bench.worker._models.use(ModelSpec(str(tiny_folder))).stream = exhausted
    bench.ask(tiny_folder)
    bench.drain()
    assert list(bench.worker._models._held) == [ModelSpec(str(tiny_folder))]
    assert "--quantize" in bench.of(Failed)[0][1].message


def test_a_large_download_waits_for_consent(bench, tiny_folder, monkeypatch):
    def download_then_load(spec, report, confirm, make_room, free_host):
        confirm(Download("org/large", None, {"model.safetensors": 26 * 10**9}, 13e9))
        return loader.load_model(spec)

    monkeypatch.setattr(models, "load_model", download_then_load)
    bench.ask(tiny_folder)
    bench.drain()
    ((_, failure),) = bench.of(Failed)
    assert (failure.kind, failure.message) == ("download", "org/large is a download of 26.0 GB.")
    agreed = bench.ask(tiny_folder, may_download=True)
    bench.drain()
    assert bench.of(Done)[0][0] == agreed


def test_a_large_tuned_lens_waits_for_consent(bench, tiny_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "LARGE_DOWNLOAD", 1000)
    files = {p.name: p.read_bytes() for p in save_lens(tmp_path / "lens", translators()).iterdir()}
    with serving(files, tmp_path / "hub", monkeypatch) as server:
        bench.ask(tiny_folder, lens=REPO)
        bench.drain()
        ((_, failure),) = bench.of(Failed)
        assert (failure.kind, server.sent) == ("download", [])
        agreed = bench.ask(tiny_folder, lens=REPO, may_download=True)
        bench.drain()
        assert any(reply.progress.in_bytes for _, reply in bench.of(Loading))
        cached = bench.ask(tiny_folder, lens=REPO)
        bench.drain()
    assert [number for number, _ in bench.of(Done)] == [agreed, cached]
    assert bench.of(PartialGrid)[-1][1].grid.lens == "tuned (tiny)"


def test_work_ahead_never_loads_a_model(bench, tiny_folder):
    bench.ask(tiny_folder, priority=Priority.AHEAD)
    bench.drain()
    assert [type(reply) for _, reply in bench.sent] == [Done]


def test_an_array_of_objects_cannot_come_through_the_pipe():
    with pytest.raises(Exception, match="OBJECT"):
        from_bytes(to_bytes(("|O", (1,), bytes(8))), np.ndarray)
