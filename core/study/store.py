"""Keeps finished chunks of studies in the cache folder, so that a study can be resumed.

A file is named by all that decides its content and is written in one step. Processes can
therefore share the folder with no locks, which are unreliable on NFS.
"""

import hashlib
from typing import Any

import msgspec

from thinkin.core.results.study import StudyItem
from thinkin.core.support.binary import from_bytes, to_bytes
from thinkin.core.support.files import write_atomically
from thinkin.data.errors import ThinkinError
from thinkin.data.folders import cache_folder


class Chunk(msgspec.Struct):
    items: list[StudyItem]
    dropped: int
    vocabulary: dict[int, str]


def key_of(*causes: Any) -> str:
    return hashlib.sha256(to_bytes(causes)).hexdigest()


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def recall(key: str) -> Chunk | None:
    """None where the chunk is absent or damaged."""
    try:
        stored = (cache_folder() / "studies" / key).read_bytes()
        checksum, content = stored[:32], stored[32:]
        return from_bytes(content, Chunk) if checksum == _checksum(key, content) else None
    except (OSError, msgspec.DecodeError):
        return None


def keep(key: str, chunk: Chunk) -> str | None:
    """Returns a note for the user if the chunk could not be kept."""
    content, folder = to_bytes(chunk), cache_folder() / "studies"
    try:
        write_atomically(folder / key, _checksum(key, content) + content)
    except ThinkinError as error:
        cause = getattr(error.__cause__, "strerror", "")
        return (
            f"The cache cannot be written: {cause}. The study is unaffected, but cannot be "
            "resumed. Free some space, or point THINKIN_CACHE at another folder."
        )
    return None
