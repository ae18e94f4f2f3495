"""No command writes over an input, loses what has finished, or exports a local path."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.helpers.made import read_table
from thinkin.core import open_result
from thinkin.core.loading import loader
from thinkin.core.results import output
from thinkin.core.results.privacy import shareable
from thinkin.core.results.run import Run
from thinkin.data.folders import config_file

STUDY = "study", "--task", "translation", "--source", "fr", "--target", "ja", "--limit", 2
SHIFT = "shift", "--from", "ja", "--to", "zh", "--pairs", 1
COMMANDS = [("lens", "x"), (*SHIFT, "x"), (*SHIFT, "--limit", 1), STUDY]


@pytest.fixture(autouse=True)
def here(tiny_folder, planted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_folder, "ck")
    shutil.copy(planted / "words.csv", "w.tsv")


def names_in(folder):
    return {path.name for path in Path(folder).iterdir()}


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        (*STUDY, "--words", "w.tsv", "-o", "w.tsv"),
        (*STUDY, "--words", "w.tsv", "-o", "link"),
        (*STUDY, "--words", "link", "-o", "hard"),
        (
            "shift",
            "--from",
            "en",
            "--to",
            "ja",
            "--pairs",
            1,
            "x",
            "--words",
            "w.tsv",
            "-o",
            "link",
        ),
        ("lens", "x", "-o", "ck/config.json"),
        ("lens", "x", "-o", "ck/../ck/model.safetensors"),
        ("paper", "--shots", 0, "--words", "out/figure-3.csv", "-o", "out"),
        ("fit", "out/fit.json", "-o", "out"),
        ("lens", "x", "-o", "new/"),
    ],
)
def test_an_input_or_a_folder_is_refused_before_any_work(thinkin, monkeypatch, command):
    Path("link").symlink_to("w.tsv")
    os.link("w.tsv", "hard")
    Path("out").mkdir()
    for name in "figure-3.csv", "fit.json":
        shutil.copy("w.tsv", Path("out", name))
    before = contents()
    monkeypatch.delattr("thinkin.core.loading.loader.load_model")
    status, out, err = thinkin(*command, "-m", "ck")
    assert (status, out, contents()) == (2, "", before)
    assert ("names a folder" if "new/" in command else "is an input") in err


def test_a_result_can_live_in_the_models_folder(thinkin):
    assert [thinkin("lens", "x", "-m", "ck", "-o", "ck/mine.json")[0] for _ in "12"] == [0, 0]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_wrong_name_is_reported_first_and_what_finished_is_kept(thinkin, monkeypatch, command):
    shutil.copytree("ck", "other")
    assert thinkin(*command, "-m", "ck", "-m", "other", "-o", "a.json")[0] == 0
    whole, load = Path("a.json").read_bytes(), loader.load_model
    monkeypatch.setattr(loader, "load_model", lambda *given: print("loading") or load(*given))
    status, out, err = thinkin(*command, "-m", "ck", "-m", "./typo", "-o", "a.json", "--json")
    assert status and err.index("no folder ./typo") < err.index("loading")
    assert Path("a.json").read_bytes() == whole
    assert Path("a.partial.json").read_text() == out
    assert {run["model"] for run in json.loads(out)["runs"]} == {"ck"}


@pytest.mark.parametrize("command", COMMANDS)
def test_an_interrupt_keeps_the_finished_models(thinkin, monkeypatch, command):
    shutil.copytree("ck", "other")
    load = loader.load_model

    def interrupted(spec, *others):
        if spec.name == "other":
            assert open_result("a.json")  # so a kill would have kept it too
            raise KeyboardInterrupt
        return load(spec, *others)

    monkeypatch.setattr(loader, "load_model", interrupted)
    status, out, _ = thinkin(*command, "-m", "ck", "-m", "other", "-o", "a.json")
    assert status == 130 and "ck" in out and open_result("a.json")[0].model == "ck"


def test_a_whole_result_leaves_no_partial_one(thinkin):
    shutil.copytree("ck", "other")
    for _ in "12":
        assert thinkin("lens", "x", "-m", "ck", "-m", "other", "-o", "out/a.json")[0] == 0
    assert names_in("out") == {"a.json"}


def test_a_pipe_gets_one_document(thinkin):
    _, out, _ = thinkin("lens", "x", "-m", "ck", "-m", "./ck", "-o", "/dev/null", "--json")
    assert len(json.loads(out)["runs"]) == 2


def test_the_cache_is_counted_and_can_be_passed_over(thinkin, scored):
    first, again, anew = (
        thinkin(*STUDY, "-m", "ck", "--json", *x) for x in ([], [], ["--no-cache"])
    )
    assert first == anew and "cache" not in first[2] and len(scored) == 4
    assert again[1] == first[1] and "2 of 2 items came from the cache" in again[2]


def test_a_sweeps_summary_covers_its_folder_and_nothing_stale(thinkin):
    for step in "abc":
        shutil.copytree("ck", f"run/{step}")
    folder = Path("out/translation-fr-ja")

    def sweep(revisions, limit):
        text = f'pairs = [["fr", "ja"]]\nlimit = {limit}\n'
        Path("s.toml").write_text(f'{text}models = [{{name = "run", revisions = {[*revisions]}}}]')
        status = thinkin("sweep", "s.toml", "-o", "out")[0]
        return status, "".join(
            dict.fromkeys(r["model"] for r in read_table(folder / "summary.csv"))
        )

    assert sweep("abc", 1) == (0, "abc")
    shutil.rmtree("run/b")
    assert sweep("abc", 1) == (1, "abc")
    assert sweep("ac", 1) == (0, "acb")
    assert sweep("ab", 2) == (1, "a")
    moved = {"run@b.json", "run@c.json", "run-checkpoints.svg"}
    assert names_in(folder / "earlier") == moved and moved.isdisjoint(names_in(folder))


def test_the_papers_page_is_honest_has_no_path_and_keeps_no_old_figure(
    thinkin, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    model = shutil.copytree("ck", tmp_path / "secret-project" / "final")
    Path("out").mkdir()
    Path("out/figure-2.pdf").write_text("old")
    options = "--words", "w.tsv", "--shots", 0, "--limit", 2, "-m", model
    status, out, _ = thinkin("paper", "-o", "out", *options)
    assert status == 0 and Path("out/earlier/figure-2.pdf").read_text() == "old"
    assert not list(Path("out").glob("figure-2.*"))
    for text in out, Path("out/index.html").read_text():
        assert "fails the task" in text and "of the 16 questions right" in " ".join(text.split())
    for path in Path("out").glob("*.*"):
        content = path.read_bytes()
        assert os.fsencode(tmp_path) not in content
        assert (b"secret-project" in content) == (path.suffix == ".json")
    assert open_result("out/figure-1.json")[0].model == "~/secret-project/final"


@pytest.mark.parametrize(
    ("models", "names"),
    [
        (["/data/secret/final", "../secret/x", "runs/y", "~/z"], ["final", "x", "y", "z"]),
        (["/secret/a/ck/final", "/secret/b/ck/final"], ["a/final", "b/final"]),
    ],
)
def test_a_folder_is_exported_under_its_own_name(models, names):
    runs = [Run(model=model, versions={"thinkin": "0.2.0"}, layers=None) for model in models]
    hub = Run(model="owner/name@refs/pr/1", revision="abc", versions={"thinkin": "0"}, layers=None)
    assert [run.model for run in shareable([*runs, hub])] == [*names, hub.model]


@pytest.mark.parametrize("make", [os.mkfifo, Path.touch])
def test_a_pipe_or_an_empty_file_has_no_model_to_lose(make, monkeypatch):
    make(path := Path("place"))
    monkeypatch.delattr(output, "open_result")  # reading a pipe would never end
    assert output.OutputFile(path).save([], whole=False, write=lambda *_: None) == path


def test_a_toml_number_that_python_refuses_is_an_error_that_names_the_file(thinkin):
    config_file().parent.mkdir(parents=True, exist_ok=True)
    for path, command in (
        (Path("long.toml"), ("sweep", "long.toml", "-o", "out")),
        (config_file(), ("lens", "x", "-m", "ck")),
    ):
        path.write_text("seed = " + "9" * 5000)
        status, _, err = thinkin(*command)
        assert status and path.name in "".join(err.split()) and "--debug" not in err
