"""What earlier versions saved opens whole: every kind of result, a lens, and the state folder."""

import json
import shutil

import msgspec
import numpy as np
import pytest

from tests.helpers.made import read_table
from tests.helpers.models import SAVED
from thinkin.core import load, open_result
from thinkin.core.engine.client import LOCAL_ENGINE
from thinkin.core.plugins import RESULT_KINDS
from thinkin.data.config import read_config
from thinkin.tui.keys import check_keymap
from thinkin.tui.state import library
from thinkin.tui.state.autosave import Autosave

OLDEST = SAVED / "051f5b3"
RESULTS = sorted(SAVED.glob("*/results/*.json"))
ON_SCREEN = {
    "lens": "Layer 30 after",
    "lens-shifted": "after: shift ja→zh, layer 2, ×2, 4 of 16",
    "lens-sublayers": " 3a ",
    "lens-tuned": "tuned (tuned-lens) lens",
    "scores": "shift ja→zh, layer 2",
    "shift": "6 held-out words",
    "study": "accuracy 33%",
    "study-first-token": "95% bootstrap",
}
every_result = pytest.mark.parametrize("path", RESULTS, ids=lambda path: path.stem)


@pytest.fixture
def oldest(tmp_path, monkeypatch):
    """The working folder and the home of that version's user."""
    monkeypatch.chdir(home := shutil.copytree(OLDEST, tmp_path / "home"))
    for kind in "config", "state":
        monkeypatch.setenv(f"XDG_{kind.upper()}_HOME", str(home / kind))
    return home


def test_every_kind_has_a_fixture():
    assert {path.stem for path in RESULTS} == ON_SCREEN.keys()
    assert {json.loads(path.read_bytes())["kind"] for path in RESULTS} == {*RESULT_KINDS.names()}


@every_result
async def test_every_result_is_viewed_and_saved_again(explorer, path, tmp_path):
    runs = open_result(path)
    async with explorer((160, 48), saved=runs) as app:
        assert ON_SCREEN[path.stem] in app.text()
        await app.press("j", "y", "5", "s")
        await app.answer(tmp_path / "again.json")
        await app.until((tmp_path / "again.json").exists)
        assert app.context.engine.process is None and app.app.clipboard.strip()
    assert [run.probe for run in open_result(tmp_path / "again.json")] == [
        run.probe for run in runs
    ]


@every_result
def test_every_result_is_exported(thinkin, path, tmp_path):
    for suffix, start in (".csv", "\ufeffrun,"), (".svg", "<?xml"), (".html", "<!doctype"):
        assert thinkin("export", path, "-o", tmp_path / f"out{suffix}") == (0, "", "")
        text = (tmp_path / f"out{suffix}").read_text("utf-8")
        assert text.startswith(start) and open_result(path)[0].versions["torch"] in text


def test_a_shifts_table_has_its_counts(thinkin, tmp_path):
    path = OLDEST / "results" / "shift.json"
    assert thinkin("export", path, "-o", tmp_path / "a.csv")[0] == 0
    (saved,) = json.loads(path.read_bytes())["runs"]
    found = [int(row["value"]) for row in read_table(tmp_path / "a.csv", "answers_target_likelier")]
    assert found == [saved[key]["target_likelier"] for key in ("unshifted", "shifted", "random")]
    assert len(read_table(tmp_path / "a.csv", "shift_vector")) == 16


def test_a_fitted_lens_and_a_saved_shift_give_the_numbers_that_they_gave(oldest):
    model = load("mine")
    (tuned,), (_, shifted) = (open_result(f"results/lens-{k}.json") for k in ("tuned", "shifted"))
    for saved, probe in (tuned, {"tuned_lens": "tuned-lens"}), (shifted, {"shift": shifted.shift}):
        np.testing.assert_allclose(model.lens(saved.prompt, **probe).kl, saved.kl, atol=1e-4)


def test_the_state_folder_and_the_config_come_back_whole(oldest):
    (path,) = oldest.glob("state/thinkin/workspaces/*.json")
    saved = json.loads(path.read_bytes())
    now = json.loads(msgspec.json.encode(Autosave(pytest.fail).restore()))
    assert now.pop("probe") == {
        "lens": saved.pop("tuned_lens"),
        "interventions": [{"kind": "shift"} | saved.pop("shift")],
    }
    assert saved.pop("sublayers") is False
    saved["study"]["Track"] = ""  # it held that version's default
    assert {key: now[key] for key in saved} == saved
    assert [entry.text for entry in library.history()] == ["the 夜 is", "the 夜"]
    assert [(entry.text, entry.title) for entry in library.bookmarks()] == [("the 夜", "a note")]
    config = read_config()
    check_keymap(config.keys)
    assert (config.presets["pair"].models, config.keys["shift"]) == (("mine", "llama2"), "X,f4")


async def test_the_last_view_runs_again(oldest, explorer):
    workspace = Autosave(pytest.fail).restore()
    async with explorer((160, 48), workspace=workspace, command=LOCAL_ENGINE) as app:
        await app.see("after: shift ja→zh")
        await app.settle()
        before, after = (tracker.result for tracker in app.pane.trackers())
        assert (before.lens, before.shift, before.generated) == ("tuned (tuned-lens)", None, 1)
        assert (after.shift, list(after.pins)) == (workspace.probe.interventions[0], [303])
        await app.press("3", "e")
        assert app.app.screen._inputs["Limit"].value == "2"
