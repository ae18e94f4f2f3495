"""What the app and the engine say to each other, and how it is framed."""

import struct
from enum import IntEnum
from typing import Any, Literal

import msgspec

from thinkin.core.hub.spec import ModelInfo, ModelSpec
from thinkin.core.probes.probe import Probe
from thinkin.core.probes.query import LensQuery
from thinkin.core.results.partial import Columns, PartialGrid
from thinkin.core.study.plan import StudyPlan, StudyStep
from thinkin.core.support.binary import from_bytes, to_bytes
from thinkin.core.support.progress import Progress

PROTOCOL = 4
"""Raise it whenever a message, or a type inside one, changes."""

GREETING = b"thinkin-engine "
"""Starts the engine's first line. Whatever a login prints before it is skipped."""

LENGTH = struct.Struct(">I")
TASK_NUMBERS = ("SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK")
"""Where a launcher that starts several copies of the engine tells each which one it is."""
HEARTBEAT_SECONDS = 2.0


class Priority(IntEnum):
    ON_SCREEN = 0
    AHEAD = 1
    """Dropped if its model is not loaded."""
    BACKGROUND = 2


class Message(msgspec.Struct, tag=True):
    pass


class LensTask(Message):
    query: LensQuery
    focus: int | None = None


class StudyTask(Message):
    plan: StudyPlan


class PrepareTask(Message):
    """Asks for the probe with its interventions worked out for the model."""

    probe: Probe


class FitTask(Message):
    text: str
    folder: str


Task = LensTask | StudyTask | PrepareTask | FitTask


class Job(Message):
    spec: ModelSpec
    task: Task
    priority: Priority = Priority.ON_SCREEN
    may_download: bool = False
    """Whether the user has agreed to a large download."""
    peers: tuple[ModelSpec, ...] = ()
    """The models that this one is compared with."""


class ListModels(Message):
    """Asks for the sizes of these models, and of the others in the engine's cache."""

    specs: list[ModelSpec]
    quantize: str | None = None


class Look(Message):
    """Moves a running lens job's focus."""

    position: int | None


class Cancel(Message):
    pass


class Loading(Message):
    progress: Progress


class Loaded(Message):
    description: str


class Prepared(Message):
    probe: Probe


class Note(Message):
    text: str


class Failed(Message):
    message: str
    kind: Literal["run", "load", "download", "engine"] = "run"
    """`download` waits for the user's consent, and `engine` means that the engine is gone."""
    traceback: str = ""


class Done(Message):
    pass


class Heartbeat(Message):
    pass


Request = Job | ListModels | Look | Cancel
Reply = (
    Loading
    | Loaded
    | Progress
    | PartialGrid
    | Columns
    | StudyStep
    | Prepared
    | ModelInfo
    | Note
    | Failed
    | Done
    | Heartbeat
)


def encode(number: int, message: Request | Reply) -> bytes:
    """One frame. `number` ties replies to their request. srun holds back an unfinished line."""
    body = to_bytes((number, message)) + b"\n"
    return LENGTH.pack(len(body)) + body


def decode(body: bytes) -> tuple[int, Any]:
    frame: tuple[int, Any] = from_bytes(body[:-1], tuple[int, Request | Reply])
    return frame
