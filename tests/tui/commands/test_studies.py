import json
import shutil

import pytest
from rich.cells import cell_len

from thinkin.core import open_result
from thinkin.core.loading import loader
from thinkin.core.study.paper import Paper
from thinkin.core.study.plan import StudyPlan
from thinkin.data.culture import culture_questions
from thinkin.data.wordlist import read_words

STUDY = ("study", "--task", "translation", "--source", "fr", "--target", "ja")


@pytest.fixture
def planted_study(planted):
    words = ("--words", planted / "words.csv", "--shots", 0)
    return *STUDY, *words, "-m", planted / "en", "-m", planted / "ja"


@pytest.mark.parametrize(("columns", "abreast"), [(60, False), (80, True), (200, True)])
def test_study_draws_models_side_by_side_where_there_is_room(
    thinkin, planted_study, monkeypatch, columns, abreast
):
    monkeypatch.setenv("COLUMNS", str(columns))
    status, out, _ = thinkin(*planted_study)
    lines = out.splitlines()
    assert status == 0 and max(map(cell_len, lines)) <= columns
    assert any(line.count("n = 8 · accuracy 100%") == 2 for line in lines) == abreast
    assert "ja takes over at 4" in out and "ja takes over at 2" in out
    assert "en, en − ja: +1.000 [+1.000, +1.000]" in out


def test_study_goes_on_past_a_failed_model(thinkin, planted, planted_study, tmp_path):
    broken = shutil.copytree(planted / "en", tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"cut")
    saved = tmp_path / "study.json"
    status, out, err = thinkin(*STUDY, "-m", broken, *planted_study[7:], "--json", "-o", saved)
    assert status == 1 and f"1 of 3 models failed: {broken}" in err
    assert json.loads(out) == json.loads(saved.read_text())
    assert [run.model for run in open_result(saved)] == [str(planted / "en"), str(planted / "ja")]


@pytest.mark.parametrize("command", ["study", "paper"])
def test_a_failed_model_keeps_its_place_in_an_earlier_result(
    thinkin, tiny_folder, tmp_path, monkeypatch, command
):
    drawn = []
    monkeypatch.setattr(
        "thinkin.core.export.paper.write_paper", lambda _, to: drawn.append(to) or "the page"
    )
    saved = tmp_path / "out" / "figure-2.json"
    start = (*STUDY, "-o", saved) if command == "study" else ("paper", "-o", saved.parent)
    second, third = (shutil.copytree(tiny_folder, tmp_path / name) for name in ("second", "third"))

    def run(*folders):
        status, _, err = thinkin(*start, "--limit", 1, *(a for f in folders for a in ("-m", f)))
        return status, "left as it is" in err, [run.model for run in open_result(saved)]

    both = [str(tiny_folder), str(second)]
    (third / "model.safetensors").write_bytes(b"cut")
    assert run(tiny_folder, third) == (1, False, both[:1])
    assert run(tiny_folder, second, third) == (1, False, both)
    (second / "model.safetensors").write_bytes(b"cut")
    drawn.clear()
    assert run(tiny_folder, second) == (1, True, both)
    beside = saved.with_suffix(".partial.json")
    if command == "paper":
        beside = saved.parent / "partial" / saved.name
        assert drawn == [beside.parent]
    assert [run.model for run in open_result(beside)] == both[:1]
    assert run(tiny_folder) == (0, False, both[:1])


def test_study_tracks_what_the_list_has_and_keeps_its_name_as_text(thinkin, tiny_folder, tmp_path):
    words = tmp_path / "[red]\x1b.csv"
    words.write_text("German,English\nNacht,night\nMusik,music\nMusik,tune\n")
    arguments = "--target", "German", "--words", words, "--shots", 1, "-m", tiny_folder
    status, out, _ = thinkin("study", "--task", "repetition", *arguments)
    assert status == 0 and "en − de" in out and "[red]␛.csv" in out
    assert out.count("also in row") == 1


@pytest.mark.parametrize(
    "arguments",
    [
        (*STUDY, "--track", "en,xx"),
        (*STUDY, "--limit", "0"),
        (*STUDY, "-o", "figure.png"),
        ("study", "--task", "translation", "--target", "ja"),
        ("study", "--task", "cloze", "--source", "fr", "--target", "ja"),
        ("paper", "-o", __file__),
    ],
)
def test_bad_input_is_refused_before_any_load(thinkin, monkeypatch, arguments):
    monkeypatch.delattr(loader, "load_model")
    status, out, err = thinkin(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)


def test_paper_loads_once_scores_once_and_outlives_a_failed_model(
    thinkin, tiny_folder, tmp_path, scored, monkeypatch
):
    loaded, written, load_model = [], [], loader.load_model
    monkeypatch.setattr(loader, "load_model", lambda s, *r: loaded.append(s) or load_model(s, *r))
    # Drawing takes long, and has tests of its own.
    monkeypatch.setattr(
        "thinkin.core.export.paper.write_paper", lambda *call: written.append(call) or "the page"
    )
    (tmp_path / "empty").mkdir()
    models = "-m", tmp_path / "empty", "-m", tiny_folder
    status, out, err = thinkin("paper", "-o", tmp_path / "out", "--limit", 2, *models)
    assert (status, len(loaded), err.count("empty has no")) == (1, 2, 1)
    assert out.startswith("Figure 1") and out.endswith("\nthe page\n")
    assert len(scored) == len({tuple(question.token_ids) for question in scored}) == 8 * 2

    saved = {path.stem: open_result(path) for path in (tmp_path / "out").iterdir()}
    assert {experiment.id for experiment in written[0][0]} == saved.keys()
    assert saved["figure-1"][0].prompt == 'Français: "musique" - 日本語: "'
    assert [(run.task, run.target) for run in saved["figure-2"]] == [("cloze", "ja")]
    assert [run.target for run in saved["figure-3"]] == ["en", "fr", "zh", "ja"]
    assert list(saved["figure-3"][2].curves) == ["en", "ja", "zh"]
    assert [run.source for run in saved["section-4.2"]] == ["en", "fr", "zh", "ja"]
    assert [g.prompt for g in saved["figure-4"]] == [q.prompt for q in culture_questions()]
    assert list(saved["section-4.2"][1].curves) == ["en", "ja", "fr"]
    words = {label: word.typed for label, word in saved["figure-4"][0].words.items()}
    assert [words[f"local{kind}"] for kind in ("", "-digits", "-en")] == ["四", "4|４", "April"]
    assert {"rival", "control", "control-en"} < words.keys()


def test_paper_names_what_a_list_lacks(planted):
    paper = Paper(StudyPlan("translation", "ja", words=read_words(planted / "words.csv")))
    assert paper.left_out == ["zh words", "ja cloze sentences"]
