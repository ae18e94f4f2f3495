"""The screen on a stored result. `pytest --snapshot-update` accepts a change."""

import pytest

from tests.helpers.models import SAVED
from thinkin.core import open_result
from thinkin.core.engine.client import Engine
from thinkin.data.config import read_config
from thinkin.tui.app import Explorer
from thinkin.tui.state.autosave import Autosave
from thinkin.tui.state.context import Context
from thinkin.tui.state.viewed import ViewedResult
from thinkin.tui.state.workspace import Workspace

FIXTURES = SAVED / "051f5b3" / "results"


@pytest.mark.parametrize(
    ("kind", "size", "keys"),
    [
        ("lens", (80, 24), "j j"),
        ("lens", (200, 60), "D B h"),
        ("lens", (120, 36), "2"),
        ("study", (80, 24), "j"),
        ("shift", (80, 24), "j"),
    ],
    ids=["lens-80", "lens-200-light", "compare-120", "study-80", "shift-80"],
)
def test_screen(snap_compare, monkeypatch, kind, size, keys):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr("textual.constants.COLOR_SYSTEM", "truecolor")
    viewed = ViewedResult(open_result(FIXTURES / f"{kind}.json"))
    autosave, workspace = Autosave(pytest.fail), viewed.workspace(Workspace())
    autosave.first_run = False
    app = Explorer(lambda app: Context(app, workspace, autosave, read_config(), Engine(), viewed))
    assert snap_compare(app, press=keys.split(), terminal_size=size)
