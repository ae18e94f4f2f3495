"""The engine's end of the pipe."""

import os
import sys
import threading
import time
from contextlib import suppress
from importlib.metadata import version
from typing import BinaryIO, NoReturn

from thinkin.core.engine import messages
from thinkin.core.engine.messages import Cancel, Done, Heartbeat, Job, Look, Reply, Survey
from thinkin.core.engine.queue import JobQueue
from thinkin.core.libraries import import_model_libraries


class _Server:
    def __init__(self, requests: BinaryIO, replies: BinaryIO) -> None:
        self._requests, self._replies = requests, replies
        self._writing = threading.Lock()
        self._imported = threading.Event()
        self._surveys: set[int] = set()
        self.queue = JobQueue()

    def send(self, number: int, reply: Reply) -> None:
        frame = messages.encode(number, reply)
        with self._writing:
            try:
                self._replies.write(frame)
                self._replies.flush()
            except OSError:
                os._exit(0)

    def listen(self) -> NoReturn:
        """Ends the process when the app goes away, whatever the model is doing."""
        try:
            while header := self._requests.read(messages.LENGTH.size):
                (size,) = messages.LENGTH.unpack(header)
                self._receive(*messages.decode(self._requests.read(size)))
        finally:
            os._exit(0)

    def _receive(self, number: int, request: messages.Request) -> None:
        match request:
            case Job():
                self.queue.add(number, request)
            case Look(position):
                self.queue.look(number, position)
            case Cancel():
                self.queue.remove(number)
                self._surveys.discard(number)
            case Survey():
                self._surveys.add(number)
                threading.Thread(target=self._survey, args=(number, request), daemon=True).start()

    def _survey(self, number: int, request: Survey) -> None:
        self._imported.wait()
        from thinkin.core.model.survey import survey

        try:
            for facts in survey(request.specs, request.quantize):
                if number not in self._surveys:
                    break
                self.send(number, facts)
        finally:
            self._surveys.discard(number)
            self.send(number, Done())

    def beat(self) -> NoReturn:
        while True:
            time.sleep(messages.HEARTBEAT_SECONDS)
            if self.queue.waiting() or self._surveys:
                self.send(0, Heartbeat())

    def work(self) -> NoReturn:
        import_model_libraries()
        from thinkin.core.engine.worker import Worker

        self._imported.set()
        Worker(self.queue, self.send).run()


def serve() -> NoReturn:
    if any(os.environ.get(name, "0") != "0" for name in messages.TASK_NUMBERS):
        # Only the first task answers. The others stay, since a launcher may end all when one ends.
        while os.read(0, 1 << 16):
            pass
        sys.exit()
    # Libraries print and may prompt, so the pipes move to descriptors that only we know.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.stdout = sys.stderr
    with suppress(OSError):
        os.nice(5)  # the app's repaints come first on a busy machine
    announcement = f"{messages.PROTOCOL} {version('thinkin')}\n"
    replies.write(b"\n" + messages.GREETING + announcement.encode())
    replies.flush()

    server = _Server(requests, replies)
    for task in server.listen, server.beat:
        threading.Thread(target=task, daemon=True).start()
    server.work()
