"""The one writer of results, for every command and the app.

It never writes over an input. A partial result never replaces one that holds a model which it
lacks, and goes beside that one. What an earlier run left in a folder is moved aside, not deleted.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

from thinkin.core.results.documents import open_result, save_result
from thinkin.core.results.privacy import home_as_tilde
from thinkin.core.results.run import Run
from thinkin.core.support.files import as_file, check_writable
from thinkin.data.errors import InputError, ThinkinError
from thinkin.data.folders import config_file

Inputs = Iterable[str | Path | None]
"""Files, and the folders or Hub ids of models and lenses."""

_NO_MODEL_READS = (".csv", ".html", ".pdf", ".png", ".svg")


def refuse_inputs(paths: Iterable[Path], inputs: Inputs) -> None:
    """Files are compared by identity, so a link or another spelling does not get round it."""
    existing = {_identity(path): path for path in paths if path.is_file()}
    for source, in_folder in _files_of((*inputs, config_file())) if existing else ():
        path = existing.get(_identity(source))
        # A result that was saved into a model's folder is no part of the model.
        if path and not (in_folder and (path.suffix in _NO_MODEL_READS or _models_in(path))):
            raise InputError(f"{path} is an input, and would be destroyed. Choose another name.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _files_of(inputs: Inputs) -> Iterator[tuple[Path, bool]]:
    from thinkin.core.hub.files import find_local

    for name in filter(None, inputs):
        with suppress(ThinkinError, OSError):
            path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises for an unknown user)
            if not path.exists() and isinstance(name, str) and (cached := find_local(name)):
                path = cached.folder
            if path.is_dir():
                yield from ((file, True) for file in path.iterdir() if file.is_file())
            elif path.is_file():
                yield path, False


def _models_in(path: Path) -> set[str]:
    """Empty for a file that is not a result."""
    try:
        return {home_as_tilde(run.model) for run in open_result(path)}
    except InputError:
        return set()


def _would_lose(runs: Sequence[Run], path: Path) -> bool:
    if not path.is_file() or not path.stat().st_size:
        return False
    held = _models_in(path)
    return not held or not held <= {home_as_tilde(run.model) for run in runs}


def _numbered(name: str) -> Iterator[str]:
    return (f"{name}-{number}" if number > 1 else name for number in count(1))


Files = dict[Path, Sequence[Run]]
Write = Callable[[Sequence[Run], Path], None]


class _Output:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._partial_files: set[Path] = set()

    def _save(
        self, beside: Iterable[Path], files_at: Callable[[Path], Files], whole: bool, write: Write
    ) -> Path:
        """Returns the place that it chose. Its own earlier partial files elsewhere are removed."""

        def is_safe(place: Path) -> bool:
            return whole or not any(_would_lose(runs, at) for at, runs in files_at(place).items())

        place = next(filter(is_safe, chain([self.path], beside)))
        for path, runs in (files := files_at(place)).items():
            write(runs, path)
        for path in self._partial_files - files.keys():
            path.unlink(missing_ok=True)
        self._partial_files = set() if place == self.path else {*files}
        return place


class OutputFile(_Output):
    """Making one checks the place, so make it before the work."""

    def __init__(self, path: str | Path, inputs: Inputs = ()) -> None:
        super().__init__(as_file(path))
        check_writable(self.path, as_folder=False)
        refuse_inputs([self.path], inputs)

    @property
    def is_stream(self) -> bool:
        """A pipe or a device, where a second save would follow the first."""
        return self.path.exists() and not self.path.is_file()

    def save(self, runs: Sequence[Run], *, whole: bool = True, write: Write = save_result) -> Path:
        beside = (self.path.with_stem(f"{self.path.stem}.{name}") for name in _numbered("partial"))
        return self._save(beside, lambda path: {path: runs}, whole, write)


class OutputFolder(_Output):
    """`names` are all the files that a command can write there."""

    def __init__(self, path: Path, names: Iterable[str | Path], inputs: Inputs = ()) -> None:
        super().__init__(path)
        check_writable(path, as_folder=True)
        refuse_inputs((path / name for name in names), inputs)

    def save(self, results: dict[str, Sequence[Run]], *, whole: bool) -> Path:
        """Saves results that belong together, by file name."""

        def files_at(folder: Path) -> Files:
            return {folder / name: runs for name, runs in results.items()}

        earlier = {path.parent for path in self._partial_files}
        beside = (self.path / name for name in _numbered("partial"))
        place = self._save(beside, files_at, whole, save_result)
        for folder in earlier - {place}:
            with suppress(OSError):  # an earlier run's figures may be there
                folder.rmdir()
        return place


def set_aside(folder: Path, paths: Iterable[Path]) -> Path | None:
    """Moves those that exist into a new subfolder, and returns it."""
    stale = [path for path in paths if path.is_file()]
    if not stale:
        return None
    place = next(folder / name for name in _numbered("earlier") if not (folder / name).exists())
    place.mkdir()
    for path in stale:
        path.rename(place / path.name)
    return place
