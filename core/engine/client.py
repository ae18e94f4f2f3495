"""Starts the engine, sends it requests and hands out its replies."""

import asyncio
import os
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import Enum
from itertools import count

import msgspec

from thinkin.core.engine import messages
from thinkin.core.engine.messages import Cancel, Done, Failed, Reply, Request
from thinkin.core.support.errors import safe_message

# -P keeps a folder in the working directory from standing in for a library.
LOCAL_ENGINE = (sys.executable, "-P", "-m", "thinkin.tui", "engine")

_SILENT_SECONDS = 10 * messages.HEARTBEAT_SECONDS
_LARGEST_FRAME = 1 << 31


class Link(Enum):
    OFF = "off"
    STARTING = "starting"
    READY = "ready"
    SILENT = "silent"
    """Work is under way and nothing has come for a long time. It may yet recover."""
    LOST = "lost"


class Call:
    """One request's replies, up to and including any failure."""

    def __init__(self, send: Callable[[Request], None]) -> None:
        self.send = send
        self.replies: asyncio.Queue[Reply] = asyncio.Queue()

    async def __aiter__(self) -> AsyncIterator[Reply]:
        while not isinstance(reply := await self.replies.get(), Done):
            yield reply
            if isinstance(reply, Failed):
                return


class _Broken(Exception):
    pass


class Engine:
    """Starts on the first call. Once lost, it fails every call until `stop` clears the way."""

    def __init__(
        self, command: Sequence[str] = LOCAL_ENGINE, on_change: Callable[[], None] = lambda: None
    ) -> None:
        self._command = tuple(command)
        self._on_change = on_change
        self.is_remote = self._command != LOCAL_ENGINE
        self.link = Link.OFF
        self.process: Process | None = None
        self.chatter: deque[str] = deque(maxlen=4)
        """The last lines that were not messages: a login banner, a queue's notices, errors."""
        self._calls: dict[int, Call] = {}
        self._numbers = count(1)
        self._unsent: dict[int, list[bytes]] = {}
        self._task: asyncio.Task[None] | None = None
        self._killed: Process | None = None
        self._watchdog: asyncio.TimerHandle | None = None
        self._loss = Failed("")

    @contextmanager
    def call(self, request: Request) -> Iterator[Call]:
        """Leaving the block cancels the request, and no later reply to it is delivered."""
        number = next(self._numbers)
        call = Call(lambda message: self._send(number, message))
        if self.link is Link.LOST:
            call.replies.put_nowait(self._loss)
        elif self.link is Link.OFF:
            self._set(Link.STARTING)
            self._task = asyncio.create_task(self._run())
        self._calls[number] = call
        call.send(request)
        if self._watchdog is None:
            self._watch()
        try:
            yield call
        finally:
            if self._calls.pop(number, None) and not self._unsent.pop(number, None):
                self._send(number, Cancel())

    def stop(self, reason: str = "Stopped.") -> None:
        """Kill the engine, which frees its memory for certain. The next call starts a new one."""
        if self._task and not self._task.cancelling():
            self._task.cancel()
        self._end(Failed(reason, "engine"), Link.OFF)

    async def close(self) -> None:
        self.stop()
        if self._task:
            await asyncio.wait([self._task], timeout=1)
        if self._killed:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._killed.wait(), 1)

    def _send(self, number: int, message: Request) -> None:
        if self.link is Link.STARTING:
            self._unsent.setdefault(number, []).append(messages.encode(number, message))
        elif self.process and self.process.stdin and not self.process.stdin.is_closing():
            self.process.stdin.write(messages.encode(number, message))

    def _set(self, link: Link) -> None:
        if link is not self.link:
            self.link = link
            self._on_change()

    def _watch(self) -> None:
        def expire() -> None:
            self._watchdog = None
            if self._calls and self.link is Link.READY:
                self._set(Link.SILENT)

        if self._watchdog:
            self._watchdog.cancel()
        self._watchdog = asyncio.get_running_loop().call_later(_SILENT_SECONDS, expire)

    async def _spawn(self) -> Process:
        # A session of its own: it cannot prompt on the app's terminal or get its Ctrl+C.
        env = {k: v for k, v in os.environ.items() if k not in messages.TASK_NUMBERS}  # the app's
        spawning = asyncio.create_task(
            asyncio.create_subprocess_exec(
                *self._command,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                start_new_session=True,
                env=env,
            )
        )
        try:
            # If cancelled, asyncio would kill the command alone and leave what that has started.
            return await asyncio.shield(spawning)
        except asyncio.CancelledError:
            with suppress(OSError):
                self._kill(await spawning)
            raise

    def _kill(self, process: Process) -> None:
        self._killed = process
        if process.returncode is None:
            # ssh and srun need the chance to end their far side; the engine itself needs none.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGTERM if self.is_remote else signal.SIGKILL)
        # A shared ssh connection can hold the pipes for hours, and `wait` would wait for it.
        # asyncio has no public way to close the ends that it reads.
        for descriptor in (0, 1, 2):
            process._transport.get_pipe_transport(descriptor).close()  # type: ignore[attr-defined]

    def _end(self, failure: Failed, link: Link) -> None:
        if self.process:
            self._kill(self.process)
        for call in self._calls.values():
            call.replies.put_nowait(failure)
        self.process, self._loss, self._calls, self._unsent = None, failure, {}, {}
        self._set(link)

    async def _run(self) -> None:
        self.chatter.clear()
        try:
            process = self.process = await self._spawn()
        except OSError as error:
            cause = f"Cannot run {self._command[0]}: {error.strerror}. Check --via."
            self._end(Failed(safe_message(cause), "engine"), Link.LOST)
            return
        errors = asyncio.create_task(self._collect_errors(process))
        try:
            await self._converse(process)
        except _Broken as error:
            cause = str(error)
        except asyncio.IncompleteReadError:
            await asyncio.wait([errors, asyncio.create_task(process.wait())], timeout=1)
            cause = self._explain_exit(process.returncode)
        finally:
            errors.cancel()
        self._end(Failed(cause, "engine"), Link.LOST)

    async def _converse(self, process: Process) -> None:
        assert process.stdin and process.stdout
        await self._await_greeting(process.stdout)
        self.chatter.clear()
        process.stdin.writelines(frame for frames in self._unsent.values() for frame in frames)
        self._unsent = {}
        while True:
            self._set(Link.READY)
            self._watch()
            (size,) = messages.LENGTH.unpack(await process.stdout.readexactly(messages.LENGTH.size))
            try:
                if size > _LARGEST_FRAME:
                    raise ValueError(size)
                number, reply = messages.decode(await process.stdout.readexactly(size))
            except (msgspec.DecodeError, ValueError, KeyError, TypeError) as error:
                raise _Broken(
                    "The engine's messages are garbled. The --via command must pass bytes through "
                    "unchanged: no ssh -t, no srun --pty."
                ) from error
            if call := self._calls.get(number):
                if isinstance(reply, Done | Failed):
                    del self._calls[number]
                call.replies.put_nowait(reply)

    async def _await_greeting(self, stream: asyncio.StreamReader) -> None:
        while True:
            try:
                line = await stream.readuntil(b"\n")
            except asyncio.LimitOverrunError as error:
                line = await stream.readexactly(error.consumed)
            if line.startswith(messages.GREETING):
                break
            if messages.GREETING + b"%d " % messages.PROTOCOL in line:
                raise _Broken("The --via command adds to each line. Leave out srun's --label.")
            self._overhear(line)
        announced = line.removeprefix(messages.GREETING).decode(errors="replace").strip()
        protocol, _, version = safe_message(announced).partition(" ")
        if line.endswith(b"\r\n"):
            raise _Broken("The --via command opens a terminal. Leave out ssh's -t or srun's --pty.")
        if protocol != str(messages.PROTOCOL):
            raise _Broken(
                f"The engine is thinkin {version} with protocol {protocol}, and this app needs "
                f"protocol {messages.PROTOCOL}. Install the same version on both machines."
            )

    async def _collect_errors(self, process: Process) -> None:
        assert process.stderr
        while chunk := await process.stderr.read(1 << 16):
            self._overhear(chunk)

    def _overhear(self, raw: bytes) -> None:
        lines = raw.decode(errors="replace").splitlines()
        self.chatter.extend(safe_message(line.strip())[:200] for line in lines if line.strip())
        if self.link is Link.STARTING:
            self._on_change()

    def _explain_exit(self, status: int | None) -> str:
        if self.is_remote and self.link is Link.STARTING:
            cause = (
                f"The engine did not start (status {status}). The --via command must work with no "
                "password, and find thinkin there or be given its path with --remote-thinkin."
            )
        elif self.is_remote:
            cause = f"The link to the engine broke (status {status})."
        elif status == -signal.SIGKILL:
            cause = "The engine was killed. If memory ran out, try 8-bit or a smaller model."
        else:
            cause = f"The engine stopped unexpectedly (status {status})."
        return "\n".join([cause, *self.chatter])
