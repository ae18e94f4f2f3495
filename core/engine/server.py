"""The engine's end of the pipe."""

import os
import sys
import threading
import time
from contextlib import suppress
from importlib.metadata import version
from typing import BinaryIO, NoReturn

from thinkin.core.engine import messages
from thinkin.core.engine.messages import Cancel, Done, Heartbeat, Job, ListModels, Look, Reply
from thinkin.core.engine.queue import JobQueue
from thinkin.core.support.libraries import import_model_libraries


class _Server:
    def __init__(self, requests: BinaryIO, replies: BinaryIO) -> None:
        self._requests, self._replies = requests, replies
        self._writing = threading.Lock()
        self._imported = threading.Event()
        self._listings: set[int] = set()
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
                self._listings.discard(number)
            case ListModels():
                self._listings.add(number)
                threading.Thread(
                    target=self._list_models, args=(number, request), daemon=True
                ).start()

    def _list_models(self, number: int, request: ListModels) -> None:
        self._imported.wait()
        from thinkin.core.loading.inventory import list_models

        try:
            for info in list_models(request.specs, request.quantize):
                if number not in self._listings:
                    break
                self.send(number, info)
        finally:
            self._listings.discard(number)
            self.send(number, Done())

    def beat(self) -> NoReturn:
        while True:
            time.sleep(messages.HEARTBEAT_SECONDS)
            if self.queue.waiting() or self._listings:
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
