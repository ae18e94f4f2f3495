"""A program on a bare pseudo-terminal, where every byte that it sends can be counted and timed."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import time


class PtySession:
    def __init__(self, *command, size=(200, 60), env=None):
        self._ours, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        settings = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
        environment = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES")}
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env=environment | settings | (env or {}),
            start_new_session=True,
        )
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)

    def send(self, text):
        pending = text.encode()
        while pending:
            pending = pending[os.write(self._ours, pending) :]

    def _read(self, seconds):
        ready, _, _ = select.select([self._ours], [], [], seconds)
        return os.read(self._ours, 1 << 20) if ready else b""

    def until(self, text, seconds=120):
        """Everything sent up to and including the text."""
        seen = b""
        while text.encode() not in seen:
            chunk = self._read(seconds)
            assert chunk, f"waited for {text!r} after {seen[-2000:]!r}"
            seen += chunk
        return seen

    def until_quiet(self, seconds=0.5):
        seen = b""
        while chunk := self._read(seconds):
            seen += chunk
        return seen
