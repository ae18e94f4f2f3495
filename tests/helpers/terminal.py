"""A real terminal for tests and screenshots: a private tmux server."""

import shlex
import subprocess
import sys
import time
from pathlib import Path

import psutil

THINKIN = str(Path(sys.executable).with_name("thinkin"))


class Terminal:
    def __init__(self, socket, *command, size=(100, 30), env=None):
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(socket)]
        settings = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
        assignments = [f"{name}={value}" for name, value in (settings | (env or {})).items()]
        line = shlex.join(["env", *assignments, *map(str, command)]) + "; echo exit=$?; sleep 600"
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], line)

    def tmux(self, *arguments):
        command = [*self._tmux, *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", key)
            if key == "Escape":
                time.sleep(0.3)  # or the next key would be read as Alt plus that key

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def paste(self, text):
        self.tmux("set-buffer", "--", text)
        self.tmux("paste-buffer", "-p")

    def screen(self, *, colours=False):
        return self.tmux("capture-pane", "-p", "-N", *["-e"] * colours)

    def wait_for(self, text, *, gone=False, seconds=60):
        deadline = time.monotonic() + seconds
        while (text in (screen := self.screen())) == gone:
            assert time.monotonic() < deadline, f"waited for {text!r}, gone={gone}, on:\n{screen}"
            time.sleep(0.05)
        return screen

    def processes(self):
        shell = int(self.tmux("display-message", "-p", "#{pane_pid}"))
        return psutil.Process(shell).children(recursive=True)

    def close(self):
        subprocess.run([*self._tmux, "kill-server"], capture_output=True, check=False)


def assert_all_end(processes):
    _, alive = psutil.wait_procs(processes, timeout=10)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
