"""An engine's worker that a test steps by hand."""

from itertools import count

from thinkin.core.engine import messages, worker
from thinkin.core.engine.messages import Job, LensTask
from thinkin.core.engine.queue import JobQueue
from thinkin.core.hub.spec import ModelSpec
from thinkin.core.probes.probe import Probe
from thinkin.core.probes.query import LensQuery


class Bench:
    def __init__(self):
        self.queue, self.sent, self._numbers = JobQueue(), [], count(1)
        self.worker = worker.Worker(self.queue, self._receive)

    def _receive(self, number, reply):
        self.sent.append(messages.decode(messages.encode(number, reply)[4:]))

    def ask(self, model, prompt="music", focus=None, lens=None, **settings):
        number = next(self._numbers)
        task = LensTask(LensQuery(prompt, probe=Probe(lens=lens)), focus)
        spec = model if isinstance(model, ModelSpec) else ModelSpec(str(model))
        self.queue.add(number, Job(spec, task, **settings))
        return number

    def drain(self):
        while self.queue.waiting():
            self.worker.step()

    def of(self, kind):
        return [(number, reply) for number, reply in self.sent if isinstance(reply, kind)]
