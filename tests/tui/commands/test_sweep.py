import os
import signal
import socket
import subprocess
import sys

import pytest

from tests.helpers.models import save_tiny_model
from thinkin.core import open_result
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.results.documents import encode_result
from thinkin.core.study.batch import Batch, Team
from thinkin.core.study.plan import StudyPlan
from thinkin.core.study.sweep import read_sweep
from thinkin.data.errors import InputError
from thinkin.data.folders import cache_folder

PAIRS = 'pairs = [["fr", "ja"], ["English", "ja"]]\n'

_KILLED_AFTER_TWO_CHUNKS = """
import os, signal, sys
from thinkin.core.study import store
from thinkin.tui.cli import main

keep, kept = store.keep, []

def keep_two(*chunk):
    if len(kept) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    kept.append(keep(*chunk))

store.keep = keep_two
main()
"""


def sweep_file(folder, text):
    (folder / "sweep.toml").write_text(text)
    return folder / "sweep.toml"


def test_a_sweep_is_models_by_revisions_by_tasks_by_pairs(tmp_path):
    models = '["llama2", {name = "a/b", revisions = ["step1", "../x"], quantize = "4bit"}]'
    text = f'{PAIRS}tasks = ["translation", "cloze"]\nseed = 3\nmodels = {models}'
    sweep = read_sweep(sweep_file(tmp_path, text), dtype="float16", quantize=None)
    assert [p.name for p in sweep.plans] == ["translation-fr-ja", "translation-en-ja", "cloze-ja"]
    assert {plan.seed for plan in sweep.plans} == {3}
    assert [(point.spec, point.file_name) for point in sweep.checkpoints] == [
        (ModelSpec("meta-llama/Llama-2-13b-hf", None, "float16"), "llama2"),
        (ModelSpec("a/b@step1", "4bit", "float16"), "a-b@step1-4bit"),
        (ModelSpec("a/b@../x", "4bit", "float16"), "a-b@..-x-4bit"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('models = ["a"]', "pairs"),
        (f"{PAIRS}models = []", "models"),
        (f'{PAIRS}models = ["a"]\nlimt = 3', "limt"),
        (f'{PAIRS}models = ["a"]\ntasks = ["rhyme"]', "rhyme"),
        (f'{PAIRS}models = ["a/b", "A/b"]', "Keep one"),
        (f'{PAIRS}models = [{{name = "a", trust_remote_code = true}}]', "trust_remote_code"),
        (f'{PAIRS}models = [{{name = "a@b", revisions = ["c"]}}]', "revision"),
        (f"{PAIRS}models = [", "not a valid sweep file"),
    ],
)
def test_a_bad_sweep_file_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_sweep(sweep_file(tmp_path, text))


@pytest.mark.parametrize(("ranks", "models"), [(2, 1), (5, 2), (2, 2)])
def test_ranks_without_a_shared_disk_split_the_work_and_equal_one_process(
    tiny, scored, monkeypatch, tmp_path, ranks, models
):
    batch = Batch([StudyPlan(task, "ja", limit=9, shots=0) for task in ("cloze", "repetition")])
    specs, sent, loaded = [ModelSpec(str(index)) for index in range(models)], {}, []
    (alone,) = batch.run(specs[:1], lambda _: tiny, Team())
    scored.clear()
    for rank in reversed(range(ranks)):

        def gather(content, rank=rank):
            sent[rank] = content
            return [] if rank else [sent[each] for each in range(ranks)]

        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / str(rank)))
        team = Team(rank, ranks, gather, f"cuda:{rank}")
        outcomes = list(batch.run(specs, lambda spec: loaded.append(spec) or tiny, team))
        assert loaded[-1].device == f"cuda:{rank}"
    assert len(scored) == 18 * models
    assert [encode_result(o.runs) for o in outcomes] == [encode_result(alone.runs)] * models


def test_kill_9_then_two_ranks_then_one_equal_an_uninterrupted_sweep(
    thinkin, tmp_path, monkeypatch, scored
):
    for step in 1, 2:
        save_tiny_model(tmp_path / "run" / f"step{step}", seed=step)
    (tmp_path / "empty").mkdir()
    # Two ranks take step1 and the broken model, then share step2.
    models = '["run/step1", "empty", "run/step2"]'
    file = sweep_file(tmp_path, f"{PAIRS}limit = 20\nshots = 1\nmodels = {models}")

    def results(name):
        files = (tmp_path / name).glob("*/*.json")
        return {path.relative_to(tmp_path / name): path.read_bytes() for path in files}

    status, table, _ = thinkin("sweep", file, "-o", tmp_path / "whole")
    assert status == 1 and len(results("whole")) == 4

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other-cache"))
    sweep = ["sweep", file, "-o", tmp_path / "resumed"]
    killed = subprocess.run([sys.executable, "-c", _KILLED_AFTER_TWO_CHUNKS, *sweep])
    kept = {path: path.stat().st_ino for path in (cache_folder() / "studies").iterdir()}
    assert (killed.returncode, len(kept)) == (-signal.SIGKILL, 2)

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}", "-m", "thinkin.tui"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    shared = subprocess.run(
        [*torchrun, *sweep], env=os.environ | loopback, capture_output=True, text=True
    )
    assert shared.stderr.count("1 of 3 models failed") == 1
    assert shared.stdout.split() == table.split()
    assert results("resumed") == results("whole")
    assert all(path.stat().st_ino == inode for path, inode in kept.items())

    scored.clear()
    thinkin("sweep", file, "-o", tmp_path / "again")
    assert not scored and results("again") == results("whole")


def test_a_folders_checkpoints_are_charted_in_the_order_given(thinkin, planted, tmp_path):
    text = f"""
        pairs = [["fr", "ja"]]
        words = "{planted / "words.csv"}"
        shots = 0
        models = [{{name = "run", revisions = ["ja", "en"]}}]
    """
    (tmp_path / "run").symlink_to(planted)
    status, out, _ = thinkin("sweep", sweep_file(tmp_path, text), "-o", tmp_path / "out")
    assert status == 0
    assert [line.split()[-1] for line in out.splitlines() if line[:3] in ("ja ", "en ")] == [
        "2",
        "4",
    ]
    folder = tmp_path / "out" / "translation-fr-ja"
    assert open_result(folder / "run@en.json")[0].curves["en"].mean[2] > 0.99
    assert len((folder / "summary.csv").read_text().splitlines()) == 1 + 2 * 3
    assert "<svg" in (folder / "run-checkpoints.svg").read_text()
