import asyncio
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest

from thinkin.core.engine import client
from thinkin.core.engine.client import Engine, Link
from thinkin.core.engine.messages import PROTOCOL, ListModels
from thinkin.core.hub.spec import ModelSpec

HELLO = f"thinkin-engine {PROTOCOL} 0.1"


def kill_engines(engine_server):
    for process in engine_server[0].children():
        process.kill()


@pytest.mark.parametrize("stage", ["load", "grid"])
async def test_the_engine_is_killed(explorer, engine_server, deeper_folder, stage):
    async with explorer() as app:
        if stage == "load":
            app.context.update(model=ModelSpec(str(deeper_folder)))
        else:
            app.context.update(prompt="xy" * 2000)
            await app.until(lambda: app.pane.cursor.tracker.current)
        kill_engines(engine_server)
        await app.see("The engine was killed")
        await app.press("j", "r")
        assert app.pane.cursor.tracker.complete


async def test_the_engine_is_killed_in_a_study_and_finished_items_stay(explorer, engine_server):
    async with explorer(tab="study") as app:
        await app.pilot.press("e", "enter")
        await app.until(lambda: app.pane.shown_runs())
        kill_engines(engine_server)
        await app.see("The engine was killed")
        early = app.pane.shown_runs()[0].items
        await app.press("r")
        whole = app.pane.runs()[0].items
        assert len(whole) > len(early) > 0
        np.testing.assert_array_equal(whole[0].entropy, early[0].entropy)


async def test_escape_cancels_a_load_by_ending_the_engine(explorer, deeper_folder):
    async with explorer() as app:
        process = psutil.Process(app.context.engine.process.pid)
        app.context.update(model=ModelSpec(str(deeper_folder)))
        app.main.action_escape()
        await app.see("Cancelled")
        await app.until(lambda: not process.is_running())
        await app.press("r")
        assert len(app.grid.layers) == 8


async def test_escape_cancels_a_grid_and_keeps_the_model(explorer):
    async with explorer() as app:
        process = app.context.engine.process
        app.context.update(prompt="xy" * 2000)
        app.main.action_escape()
        await app.see("Cancelled")
        await app.press("r")
        assert app.pane.cursor.tracker.complete
        assert app.context.engine.process is process


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def script(code):
    return [sys.executable, "-c", f"import sys, time; say = lambda t: print(t, flush=True); {code}"]


@pytest.mark.parametrize("turns", range(14))
async def test_an_engine_stopped_at_any_point_of_its_start_leaves_no_process(turns):
    earlier = set(psutil.Process().children())
    # A wrapper with the engine as its child, as --via starts it.
    engine = Engine(["sh", "-c", "sleep 60; :"])
    with engine.call(ListModels([])):
        while not (started := set(psutil.Process().children()) - earlier):
            await asyncio.sleep(0)
        (wrapper,) = started
        while not (inner := wrapper.children()):
            pass  # without yielding, as when the app is busy
        for _ in range(turns):
            await asyncio.sleep(0)
        engine.stop()
    await asyncio.sleep(0)
    await engine.close()
    # The loop gets no more turns, as after quitting.
    deadline = time.monotonic() + 30
    while any(map(is_alive, [wrapper, *inner])):
        assert time.monotonic() < deadline
        time.sleep(0.01)


async def test_quitting_lets_go_of_pipes_that_another_process_holds():
    # As a shared ssh connection does, which outlives the command that opened it.
    holder = "import subprocess; say(subprocess.Popen(['sleep', '60'], start_new_session=True).pid)"
    engine = Engine(script(f"{holder}; time.sleep(60)"))
    with engine.call(ListModels([])):
        while not engine.chatter:
            await asyncio.sleep(0.01)
        process, outsider = engine.process, psutil.Process(int(engine.chatter[0]))
    await engine.close()
    try:
        assert process.returncode is not None
        assert process.stdout.at_eof()
        assert process.stderr.at_eof()
    finally:
        outsider.kill()


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["no-such-program"], "Cannot run no-such-program"),
        (script("say('job 7 is queued \\x1b[31m'); time.sleep(60)"), "job 7 is queued ␛[31m"),
        (script("sys.exit('thinkin: command not found')"), "thinkin: command not found"),
        (script("say('thinkin-engine 99 9.0'); time.sleep(60)"), "9.0 with protocol 99"),
        (script(f"say('{HELLO}\\r'); time.sleep(60)"), "opens a terminal"),
        (script(f"say('{HELLO}\\n\\0\\0\\0\\2ab'); time.sleep(60)"), "garbled"),
        (script(f"say('{HELLO}'); time.sleep(60)"), "gone silent"),
    ],
)
async def test_each_way_that_via_goes_wrong_is_named(explorer, monkeypatch, command, expected):
    monkeypatch.setattr(client, "_SILENT_SECONDS", 0.3)
    async with explorer((200, 30), command=command) as app:
        await app.see(expected)


async def test_a_banner_before_the_engine_is_skipped(explorer, engine_server):
    command = ["sh", "-c", 'head -c 99999 /dev/zero; printf "Welcome"; exec "$@"', "sh"]
    async with explorer(command=[*command, *engine_server[1]]) as app:
        await app.settle()
        assert app.context.engine.link is Link.READY
        assert app.pane.cursor.tracker.complete
