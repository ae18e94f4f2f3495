import os
import stat

import pytest

from tests.helpers.terminal import THINKIN
from thinkin.core.hub.spec import ModelSpec
from thinkin.data.folders import config_file, state_folder
from thinkin.tui import keys
from thinkin.tui.state import library
from thinkin.tui.state.autosave import Autosave
from thinkin.tui.state.workspace import Workspace
from thinkin.tui.state.workspace_files import WorkspaceFiles


async def test_the_view_comes_back_and_is_private(explorer):
    async with explorer() as app:
        await app.press("e", "x", "escape", "j", "h", "p", "D", "B")
        left = app.now
    assert Autosave(pytest.fail).restore() == left
    assert (left.theme, left.ramp) == ("textual-light", "colour-blind")
    files = [path for path in state_folder().rglob("*") if path.is_file()]
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}


@pytest.mark.parametrize("newest", ["first", "second"])
def test_of_two_instances_the_last_changed_comes_back_and_neither_prompt_is_lost(newest):
    for prompt in "first", "second":
        WorkspaceFiles().save(Workspace(prompt=prompt))
    for path in (state_folder() / "workspaces").iterdir():
        seconds = 2e9 if f'"{newest}"' in path.read_text() else 1e9
        os.utime(path, (seconds, seconds))
    assert Autosave(pytest.fail).restore().prompt == newest
    assert {entry.text for entry in library.history()} == {"first", "second"}


def test_trust_in_remote_code_is_not_remembered():
    WorkspaceFiles().save(Workspace(model=ModelSpec("a/b", trust_remote_code=True)))
    assert Autosave(pytest.fail).restore().model == ModelSpec("a/b")


@pytest.mark.parametrize(
    "content",
    [b'{"prompt": "cut sho', b'{"tab": 7}', b'{"words": {"en": ""}}', b"\xff\x00", b'{"shift": 3}'],
)
def test_a_damaged_workspace_is_set_aside(content):
    (folder := state_folder() / "workspaces").mkdir(parents=True)
    (folder / "1.json").write_bytes(content)
    problems = []
    assert Autosave(problems.append).restore() == Workspace()
    assert "1.damaged" in problems[0]
    assert (folder / "1.damaged").read_bytes() == content


def test_a_damaged_history_costs_only_the_damaged_record():
    library.remember("before", {})
    with (state_folder() / "history.jsonl").open("ab") as file:
        file.write(b'\n{"text": "cut \xff')
    library.remember("after", {})
    assert [entry.text for entry in library.history()] == ["after", "before"]


async def test_a_home_that_cannot_be_written_leaves_the_app_working(
    explorer, tmp_path, monkeypatch
):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    async with explorer() as app:
        await app.press("e", "x", "escape")
        await app.until(app.notices)
        assert len(app.notices()) == 1
        assert "XDG_STATE_HOME" in app.notices()[0]
        assert app.grid.prompt.endswith("x")


def write_config(text):
    config_file().parent.mkdir(parents=True)
    config_file().write_text(text)


async def test_keys_can_be_remapped(explorer):
    write_config('[keys]\noverview = "O"\nedit = "i,f2"\ndown = "ctrl+n"')
    async with explorer() as app:
        await app.press("o", "j")
        assert (app.now.overview, app.now.layer) == (False, None)
        await app.press("O", "ctrl+n")
        assert (app.now.overview, app.now.layer) == (True, 3)
        assert " i edit" in app.text()


@pytest.mark.parametrize(("text", "cause"), [('[keys]\neditt = "i"', "editt"), ("[keys", "']'")])
def test_a_bad_config_is_refused_with_its_path(terminal, text, cause):
    write_config(text)
    screen = terminal(THINKIN, size=(250, 30)).wait_for("exit=2")
    assert str(config_file()) in screen
    assert cause in screen


def test_default_keys_are_unique_and_left_alone_by_tmux_and_screen():
    for tab in (
        keys.PROMPT + keys.LENS + keys.BEYOND,
        keys.PROMPT + keys.COMPARE,
        keys.STUDY,
        keys.PROMPTS,
    ):
        pressed = [k for b in keys.EVERYWHERE + keys.MOVEMENT + tab for k in b.key.split(",")]
        assert len(pressed) == len(set(pressed))
        assert not {"ctrl+a", "ctrl+b"} & set(pressed)
