"""What a lens is, and how one is found by its name."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from thinkin.core.hub.spec import short_name
from thinkin.core.plugins import LENSES
from thinkin.core.results.run import Run
from thinkin.core.support.files import file_stamp
from thinkin.core.support.progress import Report, ignore
from thinkin.data.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

    from thinkin.core.hub.downloads import Download
    from thinkin.core.model.runner import Runner

Confirm = Callable[["Download"], None]
"""Is asked about a large download, and refuses it by raising."""


class LensSource(NamedTuple):
    kind: str
    name: str
    """As it was asked for."""
    path: Path | None

    @property
    def title(self) -> str:
        return f"{self.kind} ({short_name(self.name)})" if self.path else self.kind


class Lens:
    """Maps the residual stream to states that the model's own head then reads."""

    is_stored: ClassVar[bool] = False
    """Whether it is asked for by its files, through `find`, and not by the name of its kind."""
    reads_sublayers: ClassVar[bool] = True

    def __init__(self, source: LensSource, runner: "Runner", origin: Run) -> None:
        """Loads it for a model, or raises InputError if it does not fit that."""
        self.source, self.runner, self.origin = source, runner, origin

    @staticmethod
    def find(name: str, report: Report, confirm: Confirm) -> Path | None:
        """The file or folder of a stored lens, or None if the name is not of this kind."""
        return None

    def translate(self, states: "Tensor") -> "Tensor":
        """[position][layer][width], for every layer but the last, which is the model's output."""
        raise NotImplementedError


def find_lens(name: str, report: Report = ignore, confirm: Confirm = lambda _: None) -> LensSource:
    """A kind's name, or else a path, or else a Hub id, which is downloaded."""
    if name in LENSES and not LENSES[name].is_stored:
        return LensSource(name, name, None)
    exists = os.path.exists(os.path.expanduser(name))  # noqa: PTH110, PTH111 (Path's can raise)
    for kind in LENSES.names() if exists or not name.startswith(("/", ".", "~")) else ():
        if path := LENSES[kind].find(name, report, confirm):
            return LensSource(kind, name, path)
    if exists:
        raise InputError(f"{name} has no finished lens. Train or finish one with `thinkin fit`.")
    named = ", ".join(kind for kind in LENSES.names() if not LENSES[kind].is_stored)
    raise InputError(
        f"There is no folder {name}, and the Hub has no lens of that name. Check the spelling, "
        f"train one with `thinkin fit`, or name one that needs no files: {named}."
    )


def stamp_of(source: LensSource) -> str:
    """Changes whenever one of the lens's files is written."""
    if source.path is None:
        return source.kind
    files = sorted(source.path.iterdir()) if source.path.is_dir() else [source.path]
    return repr([source.kind, *(file_stamp(path) for path in files if path.is_file())])
