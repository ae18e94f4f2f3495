import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
import pytest

from tests.helpers import forked_engine
from tests.helpers.terminal import Terminal
from thinkin.core.engine.client import Engine
from thinkin.core.hub.spec import ModelSpec
from thinkin.data.config import read_config
from thinkin.tui.app import Explorer
from thinkin.tui.cli import TORCH_SETTINGS
from thinkin.tui.screen import MainScreen
from thinkin.tui.state.autosave import Autosave
from thinkin.tui.state.context import Context
from thinkin.tui.state.viewed import ViewedResult
from thinkin.tui.state.workspace import Workspace


@pytest.fixture(scope="session")
def engine_server():
    # Socket paths are limited to about a hundred bytes, which pytest's folders can pass.
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", forked_engine.__file__, "serve", f"{folder}/engine"]
        environment = os.environ | TORCH_SETTINGS | {"HF_HUB_OFFLINE": "1"}
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as server:
            assert server.stdout.readline() == b"ready\n"
            yield psutil.Process(server.pid), [*command[:3], "relay", command[4]]
            server.kill()


class Driver:
    """Pilot, with ways to wait for the engine and to read the screen."""

    def __init__(self, pilot):
        self.pilot, self.app, self.context = pilot, pilot.app, pilot.app.context
        self.main = self.app.screen

    @property
    def now(self):
        return self.context.workspace

    @property
    def pane(self):
        return self.main.pane

    @property
    def grid(self):
        return self.pane.trackers()[0].partial.grid

    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    def notices(self):
        return [notification.message for notification in self.app._notifications]

    async def until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, self.text()
            await asyncio.sleep(0.01)

    async def see(self, text):
        await self.until(lambda: text in self.text())

    async def settle(self):
        await self.pilot.pause(0)
        await self.until(lambda: not any(job.busy for job in self.pane.jobs()))
        await self.pilot.pause(0)

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.settle()

    async def answer(self, *values):
        """Fill in the open form's first fields, and accept it."""
        for field, value in zip(self.app.screen._inputs.values(), values, strict=False):
            field.value = str(value)
        await self.press("enter")


@pytest.fixture
def explorer(engine_server, tiny_folder):
    @asynccontextmanager
    async def open_explorer(size=(120, 36), *, saved=(), workspace=None, command=None, **changes):
        start = Workspace(
            model=ModelSpec(str(tiny_folder)),
            prompt="the music in 日本語: ",
            words={"en": "night", "ja": "夜"},
        )
        viewed = ViewedResult(saved)
        workspace = workspace or (viewed.workspace(start) if saved else start.changed(**changes))

        def prepare(app):
            engine = Engine(command or engine_server[1], app.redraw)
            engine.is_remote = command is not None
            return Context(app, workspace, Autosave(app.warn), read_config(), engine, viewed)

        async with Explorer(prepare).run_test(size=size) as pilot:
            while not isinstance(pilot.app.screen, MainScreen):
                await pilot.pause()
            driver = Driver(pilot)
            if command is None:
                await driver.settle()
            yield driver

    return open_explorer


@pytest.fixture
def terminal(tmp_path):
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    opened = []
    with tempfile.TemporaryDirectory() as folder:

        def open_terminal(*command, **settings):
            opened.append(Terminal(Path(folder) / str(len(opened)), *command, **settings))
            return opened[-1]

        yield open_terminal
        for each in opened:
            each.close()
