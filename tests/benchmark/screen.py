"""Times the app from outside, on a 200×60 pseudo-terminal."""

import subprocess
import sys
import tempfile
import time
from statistics import median

import numpy as np
import torch

from tests.benchmark.contenders import Hooks, timed
from tests.benchmark.race import fresh_prompt
from tests.helpers.models import SMOLLM
from tests.helpers.pty_session import PtySession
from tests.helpers.terminal import THINKIN
from thinkin.core.hub.files import find_local
from thinkin.core.model.tokenizer import Tokenizer

_EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("opening Prompt")
Empty().run()
"""


class Forward:
    def __init__(self, network):
        self.network = network

    def run(self, length):
        return self.network.model(torch.randint(256, (1, length)), use_cache=False)


def _first_paint(*command):
    """Seconds to the first frame, and to the main screen."""
    with tempfile.TemporaryDirectory() as state:
        with PtySession(*command, env={"XDG_STATE_HOME": state}) as session:
            seen = session.until("opening")
            first = time.perf_counter() - session.started
            if b"Prompt" not in seen:
                session.until("Prompt")
            seconds = first, time.perf_counter() - session.started
        time.sleep(0.5)  # for its engine to go
    return seconds


def _help():
    began = time.perf_counter()
    subprocess.run([THINKIN, "--help"], check=True, capture_output=True)
    return time.perf_counter() - began


def _answer(session, key, expected):
    began = time.perf_counter()
    session.send(key)
    session.until(expected)
    seconds = time.perf_counter() - began
    session.until_quiet(0.02)
    return seconds * 1000


def _long_prompt(rounds):
    tokenizer = Tokenizer(find_local(SMOLLM).folder)
    first_cells, moves, scrolls = [], [], []
    for _ in range(rounds):
        prompt = fresh_prompt(tokenizer, 2048)["prompt"]
        with tempfile.TemporaryDirectory() as state:
            env = {"XDG_STATE_HOME": state}
            with PtySession(THINKIN, "-p", "x", env=env) as session:
                session.until("Layer 30 after")
                session.send("e\x7f")
                session.until_quiet()
                first_cells.append(
                    _answer(session, f"\x1b[200~{prompt}\x1b[201~", "Layer 30 after")
                )
                session.send("\x1b")
                session.until("edit")
                for layer in [*range(29, 9, -1), *range(11, 31)]:
                    key = "j" if len(moves) % 40 < 20 else "k"
                    moves.append(_answer(session, key, f"Layer {layer} after"))
                _answer(session, "HHH", "2018–")
                for left in range(2017, 1987, -1):
                    scrolls.append(_answer(session, "h", f"{left}–"))
                session.until("Reading positions")  # the model was busy throughout
                session.until_quiet(1)
                session.send("l")
                sideways = len(session.until_quiet())
                session.send("j")
                vertical, idle = len(session.until_quiet()), len(session.until_quiet(3))
                session.send("o")
                session.until_quiet()
                session.send("o")
                whole = len(session.until_quiet())
    forward = Forward(Hooks(SMOLLM).network)
    passes = [timed(forward, "run", {"length": 2048})[0] for _ in range(rounds)]
    cells, plain = median(first_cells) / 1000, median(passes)
    print(
        f"| First cells of 2,048 pasted tokens | {cells:.2f} s; plain forward pass {plain:.2f} s |"
    )
    for name, times in ("a move", moves), ("a scroll", scrolls):
        middle, high = np.percentile(times, [50, 95])
        print(
            f"| Key to repaint for {name}, model busy | median {middle:.0f} ms; p95 {high:.0f} ms |"
        )
    print(f"| Bytes sent | right {sideways:,}; down {vertical:,}; all {whole:,}; idle {idle} |")


def run(rounds):
    pairs = [
        (*_first_paint(THINKIN), _first_paint(sys.executable, "-c", _EMPTY_APP)[0], _help())
        for _ in range(3 * rounds)
    ]
    ours, main, empty, helped = np.median(pairs, axis=0)
    print("\n| Screen | Measured |\n|---|---|")
    print(f"| First paint | {ours:.3f} s; empty Textual app {empty:.3f} s; {ours / empty:.2f}x |")
    print(f"| Main screen | {main:.3f} s |")
    print(f"| `--help` | {helped:.3f} s |", flush=True)
    _long_prompt(rounds)
