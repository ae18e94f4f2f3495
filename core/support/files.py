"""Writes files so that a crash or a full disk never leaves half of one."""

import os
import stat
import uuid
from pathlib import Path

from thinkin.data.errors import InputError, ThinkinError
from thinkin.data.folders import cache_folder, state_folder


def as_file(name: str | os.PathLike[str]) -> Path:
    """A Path would drop the slash that says a folder is meant."""
    path = Path(name)
    if os.fspath(name).endswith(("/", "/.")) or path.is_dir():
        raise InputError(f"{name} names a folder. Name a file, such as {path / 'result.json'}.")
    return path


def nearest_existing(path: Path) -> Path:
    """The path itself, or else the folder in which it or its parents would be made."""
    return next(place for place in (path, *path.absolute().parents) if place.exists())


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file in one step.

    In thinkin's own folders only its owner can read it. Elsewhere it keeps the permissions of
    the file that it replaces, or follows the umask.
    """
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)  # a pipe or a device must not be replaced
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        own = any(path.is_relative_to(folder) for folder in (state_folder(), cache_folder()))
        scratch = target.with_name(f".thinkin-{uuid.uuid4().hex}")
        try:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with os.fdopen(os.open(scratch, flags, 0o600 if own else 0o666), "wb") as file:
                if target.exists():
                    scratch.chmod(stat.S_IMODE(target.stat().st_mode))
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise ThinkinError(
            f"Cannot write {path}: {error.strerror}. Free some space or choose another place."
        ) from error


def file_stamp(path: Path) -> tuple[str, int, int, int]:
    """Changes whenever the file is written."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def check_writable(path: Path, *, as_folder: bool) -> None:
    place = nearest_existing(path)
    if (as_folder or place != path) and not place.is_dir():
        raise InputError(f"Cannot write to {place}, which is not a folder. Choose another place.")
    if not os.access(place, os.W_OK):
        raise InputError(f"Cannot write to {place}. Choose another place.")
