"""Downloads and their faults, against a Hub that the test serves itself."""

import json
import traceback

import pytest
from huggingface_hub import constants

from tests.helpers.mock_hub import COMMIT, REPO, TOKEN, files_in, serving
from tests.helpers.models import save_tiny_model
from thinkin.core import InputError, ThinkinError, load
from thinkin.core.hardware import memory
from thinkin.core.hub import downloads
from thinkin.core.hub.files import find_local
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.loading.loader import load_model

WEIGHTS = "model.safetensors"


@pytest.fixture
def server(tiny_folder, tmp_path, monkeypatch):
    with serving(files_in(tiny_folder), tmp_path / "hub", monkeypatch) as mock:
        yield mock


def go_offline(server):
    server.shutdown()
    server.server_close()


def edit_config(server, **changes):
    config = json.loads(server.files["config.json"]) | changes
    server.files["config.json"] = json.dumps(config).encode()


def test_a_download_reports_progress_and_takes_only_what_it_needs(server, tiny):
    needed = dict(server.files)
    server.files |= dict.fromkeys(["pytorch_model.bin", "model.fp16.safetensors", "own.py"], b"x")
    reports = []
    model = load_model(ModelSpec(REPO, device="cpu"), reports.append)
    assert sorted(server.sent) == sorted(needed)
    done = [report.done for report in reports if report.in_bytes]
    assert done == sorted(done)
    assert done[-1] == sum(map(len, needed.values()))
    assert any(report.stage == "Loading weights" and report.total for report in reports)
    grid = model.lens("music")
    assert grid.revision == COMMIT
    assert (grid.top_probs == tiny.lens("music").top_probs).all()


@pytest.mark.parametrize("name", [REPO, f"{REPO}@step100", f"{REPO}@{COMMIT}"])
def test_a_cached_model_needs_no_network(server, name):
    load(name)
    go_offline(server)
    assert load(name).origin.revision == COMMIT


def test_without_network_or_cache_the_cause_is_named(server):
    go_offline(server)
    with pytest.raises(ThinkinError, match="not downloaded and the Hub cannot be reached"):
        load(REPO)


def test_offline_mode_is_respected(server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ThinkinError, match="HF_HUB_OFFLINE"):
        load(REPO)
    assert not server.sent


def test_a_gated_model_needs_its_licence_and_a_login(server, monkeypatch):
    server.gated = True
    with pytest.raises(ThinkinError, match=f"gated.*huggingface.co/{REPO}.*hf auth login"):
        load(REPO)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert load(REPO).name == REPO


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lab/tinny", "spelling"),
        ("lab/tiny/extra", "spelling"),
        ("two words", "spelling"),
        (f"{REPO}@step7", "no such revision"),
        ("./absent", "no folder"),
        ("~nobody-at-all/model", "no folder"),
    ],
)
def test_a_wrong_name_is_bad_input(server, name, message):
    with pytest.raises(InputError, match=message):
        load(name)


@pytest.mark.parametrize("status", [401, 403, 500])
def test_the_token_is_in_no_message_or_traceback(server, monkeypatch, capfd, caplog, status):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    server.status = status
    with pytest.raises(ThinkinError, match=r"hf auth login|HTTP 500") as caught:
        load(REPO)
    shown = "".join([*traceback.format_exception(caught.value), *capfd.readouterr(), caplog.text])
    assert TOKEN not in shown


def test_a_broken_connection_is_taken_up_again(server):
    server.drop_once.add(WEIGHTS)
    load(REPO)
    assert server.sent.count(WEIGHTS) == 2


def test_an_interrupted_download_keeps_its_finished_files(server, tiny, tmp_path):
    tiny.runner.network.save_pretrained(tmp_path / "shards", max_shard_size="300KB")
    del server.files[WEIGHTS]
    server.files |= files_in(tmp_path / "shards")
    shards = sorted(name for name in server.files if name.endswith(".safetensors"))

    def interrupt(_):
        if shards[1] in server.sent:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load_model(ModelSpec(REPO), interrupt)
    assert find_local(REPO) is None
    load(REPO)
    assert server.sent.count(shards[0]) == 1


def test_a_large_download_is_confirmed_first(server, monkeypatch):
    monkeypatch.setattr(downloads, "LARGE_DOWNLOAD", 1000)
    sizes = []

    def decline(plan):
        sizes.append(plan.size)
        raise ThinkinError("declined")

    with pytest.raises(ThinkinError, match="declined"):
        load_model(ModelSpec(REPO), confirm=decline)
    assert server.sent == ["config.json"]
    assert sizes == [sum(len(data) for name, data in server.files.items() if name != "config.json")]
    load(REPO)
    load_model(ModelSpec(REPO), confirm=decline)
    assert len(sizes) == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "t5"}, "decoder-only"),
        ({"model_type": "brand_new"}, "Upgrade transformers"),
        ({"model_type": "own", "auto_map": {"AutoModelForCausalLM": "a.B"}}, "--trust-remote-code"),
    ],
)
def test_an_unusable_model_is_refused_before_its_weights_are_fetched(server, changes, message):
    edit_config(server, **changes)
    with pytest.raises(InputError, match=message):
        load(REPO)
    assert server.sent == ["config.json"]


def test_room_is_judged_before_the_download_by_the_smaller_precision(server, monkeypatch, tmp_path):
    server.files = files_in(save_tiny_model(tmp_path / "model"))
    size = len(server.files[WEIGHTS])
    monkeypatch.setattr(memory, "memory_of", lambda _: memory.Memory(size // 3, size // 3))
    with pytest.raises(ThinkinError, match="needs about"):
        load(REPO, device="cpu")
    assert server.sent == ["config.json"]
    monkeypatch.setattr(memory, "memory_of", lambda _: memory.Memory(size * 2 // 3, size * 9))
    assert load(REPO, device="cpu").origin.dtype == "bfloat16"


def test_a_cache_that_cannot_be_written_is_named(server, tmp_path):
    (tmp_path / "hub").write_text("a file where the folder should be")
    with pytest.raises(ThinkinError, match=r"Cannot store.*HF_HUB_CACHE"):
        load(REPO)


def test_a_repository_without_weights_is_refused(server):
    server.files["model.gguf"] = server.files.pop(WEIGHTS)
    with pytest.raises(InputError, match="transformers format"):
        load(REPO)


def test_remote_code_runs_only_when_trusted(server, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "py"))
    monkeypatch.syspath_prepend(tmp_path / "py")
    mark = tmp_path / "ran"
    server.files["own.py"] = (
        "from transformers import LlamaForCausalLM\n"
        f"open({str(mark)!r}, 'w').close()\n"
        "class Own(LlamaForCausalLM): pass\n"
    ).encode()
    edit_config(server, auto_map={"AutoModelForCausalLM": "own.Own"})
    assert type(load(REPO).runner.network).__name__ == "LlamaForCausalLM"
    assert not mark.exists()
    monkeypatch.setattr("transformers.AutoModelForCausalLM.register", lambda *_, **__: None)
    assert type(load(REPO, trust_remote_code=True).runner.network).__name__ == "Own"
    assert mark.exists()


def test_a_config_cannot_ask_for_a_kernel_from_the_hub(server):
    edit_config(server, attn_implementation="lab/kernel")
    assert load(REPO).runner.network.config._attn_implementation == "sdpa"
