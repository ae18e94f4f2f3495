"""Cancelled, throttled, silent and refused downloads, over HTTP and through Xet."""

import errno
import os
import re
import resource
import shlex
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from huggingface_hub import constants, file_download
from tqdm import tqdm

from tests.helpers.mock_hub import REPO, TOKEN, files_in, serving
from thinkin.core import InputError, ThinkinError, load
from thinkin.core.hub import calls, downloads
from thinkin.core.hub.files import find_local
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.loading import diagnosis
from thinkin.core.loading.loader import load_model

WEIGHTS = "model.safetensors"
SETTINGS = "tokenizer_config.json"


class Escape(BaseException):
    pass


@pytest.fixture
def server(tiny_folder, tmp_path, monkeypatch):
    with serving(files_in(tiny_folder), tmp_path / "hub", monkeypatch) as mock:
        yield mock


@pytest.fixture(params=["http", "xet"])
def either(request, server):
    if request.param == "xet":
        pytest.importorskip("hf_xet")
    server.xet = request.param == "xet"
    return server


def test_weights_arrive_whole(either, tiny):
    assert (load(REPO).lens("music").top_probs == tiny.lens("music").top_probs).all()
    assert (f"xet:{WEIGHTS}" in either.sent) == either.xet


def test_a_stalled_download_is_cancelled_and_the_next_load_works(either, tmp_path):
    def escape_during_the_weights(_):
        if any(WEIGHTS in name for name in either.sent):
            raise Escape

    either.flowing.clear()
    with pytest.raises(Escape):
        load_model(ModelSpec(REPO), escape_during_the_weights)
    assert find_local(REPO) is None
    either.flowing.set()
    assert load(REPO).name == REPO
    assert not list((tmp_path / "hub").rglob("*.incomplete"))


def test_cancelling_while_weights_load_leaves_tqdm_usable_in_other_threads(tiny_folder):
    def escape(progress):
        if progress.stage == "Loading weights":
            raise Escape

    with pytest.raises(Escape):
        load_model(ModelSpec(str(tiny_folder)), escape)
    other = threading.Thread(target=lambda: tqdm(total=1, disable=False).close(), daemon=True)
    other.start()
    other.join(20)
    assert not other.is_alive()


@pytest.mark.parametrize("route", ["/api/models/lab/tiny", "auth-check", "/tree/", WEIGHTS])
def test_one_429_is_waited_out(server, monkeypatch, route):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    server.gated, server.faults = True, {route: [429]}
    assert load(REPO).name == REPO
    assert server.faults == {route: []}


@pytest.mark.parametrize("route", ["/api/models/lab/tiny", "auth-check", "/tree/"])
def test_a_silent_hub_times_out(server, monkeypatch, route):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setattr(calls, "_ANSWER_SECONDS", 1)
    server.gated, server.faults = True, {route: ["silence"]}
    with pytest.raises(ThinkinError, match=r"cannot be reached \(TimeoutError\)"):
        load(REPO)


def test_doctor_does_not_wait_for_a_silent_hub(server, monkeypatch):
    monkeypatch.setattr(calls, "_ANSWER_SECONDS", 0.2)
    server.faults = {"whoami": ["silence"]}
    (finding,) = diagnosis.check_login()
    assert "TimeoutError" in finding.text


def test_one_refused_file_is_named(either):
    either.faults = {"/reconstructions/" if either.xet else WEIGHTS: [403] * 50}
    with pytest.raises(ThinkinError, match=rf"refused {WEIGHTS} of {REPO} \(HTTP 403\)"):
        load(REPO)


def test_a_write_that_fails_is_named(either):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(either.files[WEIGHTS]) // 2, before[1]))
    try:
        with pytest.raises(ThinkinError, match=r"Cannot store.*File too large.*HF_HUB_CACHE"):
            load(REPO)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_quota_is_named(server, monkeypatch):
    def over_quota(*_, **__):
        raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))

    monkeypatch.setattr(file_download, "http_get", over_quota)
    with pytest.raises(ThinkinError, match=r"Cannot store.*quota exceeded"):
        load(REPO)


def test_a_dropped_connection_is_tried_again(either):
    either.faults["/api/models"] = answers = ["drop"]
    assert (load(REPO).name, answers) == (REPO, [])


@pytest.mark.parametrize("name", [WEIGHTS, "tokenizer.json"])
def test_the_remedy_for_a_damaged_file_works(either, name):
    load(REPO)
    with (find_local(REPO).folder / name).open("r+b") as file:
        file.write(b"\xff" * 64)
    with pytest.raises(ThinkinError, match="damaged") as caught:
        load(REPO)
    program, *arguments = shlex.split(re.search("`(.*)`", str(caught.value))[1])
    settings = {"HF_ENDPOINT": either.url, "HF_HUB_CACHE": constants.HF_HUB_CACHE}
    settings |= {"HF_HUB_DISABLE_XET": "0", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    command = [Path(sys.executable).with_name(program), *arguments]
    subprocess.run(command, env=os.environ | settings, check=True, timeout=60)
    assert load(REPO).name == REPO


class TestSentencePieceWithoutItsSettings:
    @pytest.fixture
    def folder(self, tiny_folder, tmp_path):
        from sentencepiece import SentencePieceTrainer

        folder = shutil.copytree(
            tiny_folder, tmp_path / "model", ignore=shutil.ignore_patterns("tok*")
        )
        with (folder / "tokenizer.model").open("wb") as file:
            sentences = iter(["the music is in the night"] * 9)
            SentencePieceTrainer.train(
                sentence_iterator=sentences, model_writer=file, vocab_size=20, model_type="bpe"
            )
        return folder

    @pytest.fixture
    def cached(self, server, folder):
        server.files = files_in(folder)
        downloads.download(downloads.plan_download(REPO), lambda _: None)
        server.files[SETTINGS] = (
            b'{"tokenizer_class": "LlamaTokenizer", "add_bos_token": true, "bos_token": "<s>"}'
        )
        server.sent.clear()
        return server

    def test_they_are_fetched(self, cached):
        assert load(REPO).lens("the music").tokens[0] == "<s>"
        assert cached.sent == [SETTINGS]

    def test_offline_it_is_refused(self, cached, monkeypatch):
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(ThinkinError, match=f"cached without its {SETTINGS}"):
            load(REPO)

    def test_a_repository_that_has_none_is_asked_once(self, cached, monkeypatch):
        del cached.files[SETTINGS]
        load(REPO)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        assert load(REPO).name == REPO

    def test_a_folder_is_refused(self, folder):
        with pytest.raises(InputError, match=f"has no {SETTINGS}"):
            load(folder)
