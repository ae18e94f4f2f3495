"""The installed command, end to end, in tmux and on a bare pseudo-terminal."""

import re
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.helpers.pty_session import PtySession
from tests.helpers.terminal import THINKIN, assert_all_end
from thinkin.core import save_result
from thinkin.data.folders import state_folder
from thinkin.tui.state.autosave import Autosave


@pytest.fixture
def saved(tiny, tmp_path):
    path = tmp_path / "grid.json"
    save_result([tiny.lens("the music in 日本語 is 音楽 " * 20, words={"ja": "夜"})], path)
    return path


def test_a_first_run_on_the_real_starter_model(terminal, tmp_path):
    editor = tmp_path / "editor"
    editor.write_text('#!/bin/sh\nprintf "The Eiffel Tower is in\\n" > "$1"\n')
    editor.chmod(0o755)
    app = terminal(THINKIN, size=(80, 24), env={"VISUAL": editor})
    screen = app.wait_for("fr takes over at 30")
    assert "[␣liv" in screen
    assert "lists the paper's" in screen

    app.press("E")
    app.wait_for("␣Paris")
    # All at once, as an IME commits it, and right behind the key that opens the editor.
    app.type("e、日本の首都q")
    app.paste("\n[/INST] ")
    app.wait_for("[/INST]␣")
    app.press("Escape")
    processes = app.processes()
    assert any("engine" in process.cmdline() for process in processes)
    app.press("q")
    app.wait_for("exit=0", seconds=10)
    assert_all_end(processes)
    assert Autosave(pytest.fail).restore().prompt == "The Eiffel Tower is in、日本の首都q\n[/INST] "


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_lost_and_no_process_is_left(tiny_folder, ending):
    with PtySession(THINKIN, "-m", tiny_folder, "-p", "one", "--word", "ja=夜") as session:
        session.until("Starting")
        session.send("e two")
        session.until("two")
        while ending == signal.SIGKILL and not any(
            b"one two" in path.read_bytes() for path in state_folder().glob("workspaces/*.json")
        ):
            session.until_quiet(0.1)
        engines = psutil.Process(session.process.pid).children()
        session.process.send_signal(ending)
        with suppress(OSError):  # reading fails once the terminal has no program left
            session.until_quiet(10)
        session.process.wait(10)
    assert_all_end(engines)
    restored = Autosave(pytest.fail).restore()
    assert (restored.prompt, restored.words) == ("one two", {"ja": "夜"})
    assert restored.model.name == str(tiny_folder)


def test_a_move_repaints_little_and_an_idle_app_sends_nothing(saved):
    with PtySession(THINKIN, "view", saved) as session:
        first = session.until("Layer 4 after") + session.until_quiet()
        assert b"\x1b[>" not in first  # the kitty keyboard protocol stays off
        session.send("h")
        move = session.until("Layer 4 after") + session.until_quiet()
        assert len(move) < len(first) / 5
        session.send("y")
        session.until("\x1b]52;c;")
    with PtySession(THINKIN, "view", saved) as session:
        session.until("Layer 4 after")
        session.send("e")
        session.until_quiet(1)
        assert session.until_quiet(1.5) == b""


@pytest.mark.parametrize(
    ("env", "pattern", "least"),
    [
        ({}, rb"48;2;\d+;\d+;\d+", 13),
        ({"COLORTERM": ""}, rb"48;5;\d+", 11),
        ({"COLORTERM": "", "TERM": "xterm"}, rb"[\[;](?:4|10)[0-7][;m]", 7),
        ({"NO_COLOR": "1"}, "░|▒|▓|█".encode(), 4),
    ],
)
def test_the_ramp_keeps_its_steps_on_every_terminal(saved, env, pattern, least):
    with PtySession(THINKIN, "view", saved, env=env) as session:
        drawn = session.until("10+ bits")
    legend = drawn[drawn.rindex(b"entropy  0") :]
    assert len(set(re.findall(pattern, legend))) >= least
    if "NO_COLOR" in env:
        assert not re.search(rb"[34]8;[25];", drawn)


def test_the_app_and_the_help_never_import_torch():
    code = (
        "import sys, pkgutil, importlib, thinkin.tui as tui\n"
        "for m in pkgutil.walk_packages(tui.__path__, 'thinkin.tui.'):\n"
        "    m.name.endswith('__main__') or importlib.import_module(m.name)\n"
        "print(sorted({'torch', 'transformers', 'matplotlib'} & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, check=True)
    assert result.stdout == b"[]\n"


def test_editing_keys_and_text_that_arrive_together_keep_their_order(terminal, tiny_folder):
    app = terminal(THINKIN, "-m", tiny_folder, "-p", "old")
    app.wait_for("float32")
    app.type("e\x15\x1b[200~pasted\x1b[201~ ab\x7fc")
    app.wait_for("│ pasted ac ")
    app.press("Escape", "w")
    app.wait_for("Track words")
    app.type("en=ab\x7fc\r")
    app.wait_for("en ac ")


def test_a_locale_without_utf8_gets_one_line(terminal):
    screen = terminal(THINKIN, env={"PYTHONIOENCODING": "iso-8859-1"}).wait_for("exit=2")
    assert "needs UTF-8" in screen and "\\u" not in screen
