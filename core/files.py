"""Writes files so that a crash or a full disk never leaves half of one."""

import os
import tempfile
from pathlib import Path

from thinkin.data.errors import ThinkinError


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file in one step. Only its owner can read it."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)  # a pipe or a device must not be replaced
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        handle, scratch = tempfile.mkstemp(dir=target.parent, prefix=".thinkin-")
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            Path(scratch).replace(target)
        finally:
            Path(scratch).unlink(missing_ok=True)
    except OSError as error:
        raise ThinkinError(
            f"Cannot write {path}: {error.strerror}. Free some space or choose another place."
        ) from error
