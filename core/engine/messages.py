"""What the app and the engine say to each other, and how it is framed."""

import struct
from enum import IntEnum
from typing import Any, Literal

import msgspec

from thinkin.core.hub.spec import ModelSpec
from thinkin.core.interventions.shift import Direction
from thinkin.core.probes.query import LensQuery
from thinkin.core.results.partial import Columns, PartialGrid
from thinkin.core.study.plan import StudyPlan, StudyStep
from thinkin.core.support.binary import from_bytes, to_bytes
from thinkin.core.support.progress import Progress

PROTOCOL = 3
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


class LensTask(msgspec.Struct, tag=True):
    query: LensQuery
    focus: int | None = None


class StudyTask(msgspec.Struct, tag=True):
    plan: StudyPlan


class DirectionTask(msgspec.Struct, tag=True):
    source: str
    target: str


class FitTask(msgspec.Struct, tag=True):
    text: str
    folder: str


Task = LensTask | StudyTask | DirectionTask | FitTask


class Job(msgspec.Struct):
    spec: ModelSpec
    task: Task
    priority: Priority = Priority.ON_SCREEN
    may_download: bool = False
    """Whether the user has agreed to a large download."""
    peers: tuple[ModelSpec, ...] = ()
    """The models that this one is compared with."""


class ListModels(msgspec.Struct):
    """Asks for the info of these models, and of the others in the engine's cache."""

    specs: list[ModelSpec]
    quantize: str | None = None


class Look(msgspec.Struct):
    """Moves a running lens job's focus."""

    position: int | None


class Cancel(msgspec.Struct):
    pass


class Loading(msgspec.Struct):
    progress: Progress


class Loaded(msgspec.Struct):
    description: str
    end_tokens: tuple[int, ...]
    longest_prompt: int


class ModelInfo(msgspec.Struct, frozen=True):
    """None is not known."""

    name: str
    parameters: float | None = None
    downloaded: bool = False
    download_size: float | None = None
    needed: float | None = None
    fits: bool | None = None
    slow: bool = False
    """Whether it would need the CPU although there is a GPU."""
    problem: str = ""


class Note(msgspec.Struct):
    text: str


class Failed(msgspec.Struct):
    message: str
    kind: Literal["run", "load", "download", "engine"] = "run"
    """`download` waits for the user's consent, and `engine` means that the engine is gone."""
    traceback: str = ""


class Done(msgspec.Struct):
    pass


class Heartbeat(msgspec.Struct):
    pass


Request = Job | ListModels | Look | Cancel
Reply = (
    Loading
    | Loaded
    | Progress
    | PartialGrid
    | Columns
    | StudyStep
    | Direction
    | ModelInfo
    | Note
    | Failed
    | Done
    | Heartbeat
)

_KINDS = {kind.__name__: kind for kind in (*Request.__args__, *Reply.__args__)}


def encode(number: int, message: Request | Reply) -> bytes:
    """One frame. `number` ties replies to their request. srun holds back an unfinished line."""
    body = to_bytes((number, type(message).__name__, message)) + b"\n"
    return LENGTH.pack(len(body)) + body


def decode(body: bytes) -> tuple[int, Any]:
    number, kind, raw = from_bytes(body[:-1], tuple[int, str, msgspec.Raw])
    return number, from_bytes(raw, _KINDS[kind])
