"""Keeps the paths of this machine out of what is saved and shared."""

from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from thinkin.core.results.run import Run
from thinkin.core.results.study import StudyRun

_Run = TypeVar("_Run", bound=Run)
_NOTE_WITH_PATH = "Cannot write to /"
"""Starts a note on the cache in results of 0.2 and before."""


def home_as_tilde(name: str) -> str:
    for home in Path.home(), Path.home().resolve():
        if home.name and PurePath(name).is_relative_to(home):
            return str("~" / PurePath(name).relative_to(home))
    return name


def as_saved(run: Run) -> Run:
    """A copy without the home folder, and without what differs between two runs of one study."""
    probe = replace(run.probe, lens=home_as_tilde(run.probe.lens))
    saved = replace(run, model=home_as_tilde(run.model), probe=probe)
    if isinstance(saved, StudyRun):
        saved.cached = msgspec.UNSET
    return saved


def _is_folder(run: Run) -> bool:
    """`runs/final` looks like a Hub id, but a model that was loaded from the Hub has a commit."""
    if run.revision is None and run.versions:
        return True
    return run.model.startswith(("/", ".", "~")) or run.model.partition("@")[0].count("/") > 1


def _public_name(folder: PurePath, others: set[PurePath]) -> str:
    """Its own name and, among namesakes, the nearest parent that tells it from them."""
    namesakes = [other.parts for other in others - {folder} if other.name == folder.name]
    for back in range(2, len(folder.parts) + 1) if namesakes else ():
        parent = folder.parts[-back]
        if all(parts[-back : 1 - back] != (parent,) for parts in namesakes):
            return f"{parent.strip('/')}/{folder.name}"
    if namesakes:
        return f"{folder.name} ({sorted([folder.parts, *namesakes]).index(folder.parts) + 1})"
    return folder.name or "model"


def shareable(runs: Sequence[_Run]) -> list[_Run]:
    """Copies with no local path in them."""
    folders = {run.model: PurePath(home_as_tilde(run.model)) for run in runs if _is_folder(run)}
    names = {name: _public_name(path, {*folders.values()}) for name, path in folders.items()}
    copies = [replace(run, model=names.get(run.model, run.model)) for run in runs]
    for run in copies:
        if isinstance(run, StudyRun):
            run.notes = [note for note in run.notes if not note.startswith(_NOTE_WITH_PATH)]
    return copies
