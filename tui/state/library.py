"""The user's history and bookmarks."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from thinkin.core.support.files import write_atomically
from thinkin.data.errors import ThinkinError
from thinkin.data.folders import state_folder
from thinkin.data.prompts import PromptEntry

HISTORY, BOOKMARKS = "history", "bookmarks"
_HISTORY_BYTES = 20_000_000
"""How much of the history's end is read."""


def _decode(records: list[bytes]) -> list[PromptEntry]:
    """A damaged record costs only itself."""
    entries = []
    for record in filter(None, records):
        with suppress(msgspec.DecodeError, ValueError):
            entries.append(msgspec.json.decode(record, type=PromptEntry))
    return entries


def remember(prompt: str, words: dict[str, str]) -> None:
    """One appended write, so that instances can share the file."""
    path = state_folder() / "history.jsonl"
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with open(path, "ab", 0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            # The newline comes first, which ends any record that a crash cut short.
            file.write(b"\n" + msgspec.json.encode(PromptEntry(prompt, words, HISTORY)))
    except OSError as error:
        raise ThinkinError(f"Cannot write {path}: {error.strerror}.") from error


def history() -> list[PromptEntry]:
    """Newest first, each prompt once."""
    try:
        with (state_folder() / "history.jsonl").open("rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - _HISTORY_BYTES, 0))
            records = file.read().split(b"\n")
    except OSError:
        return []
    newest: dict[str, PromptEntry] = {}
    for entry in _decode(records[::-1]):
        newest.setdefault(entry.text, entry)
    return list(newest.values())


def _bookmark_file(prompt: str) -> Path:
    return state_folder() / BOOKMARKS / f"{hashlib.sha256(prompt.encode()).hexdigest()[:32]}.json"


def bookmarks() -> list[PromptEntry]:
    """Newest first. The note is the title."""
    found = []
    for path in (state_folder() / BOOKMARKS).glob("*.json"):
        with suppress(OSError):
            found.append((path.stat().st_mtime_ns, path.read_bytes()))
    return _decode([record for _, record in sorted(found, reverse=True)])


def bookmark_note(prompt: str) -> str:
    return next((entry.title for entry in bookmarks() if entry.text == prompt), "")


def add_bookmark(prompt: str, words: dict[str, str], note: str) -> None:
    entry = PromptEntry(prompt, words, BOOKMARKS, note)
    write_atomically(_bookmark_file(prompt), msgspec.json.encode(entry))


def remove_bookmark(prompt: str) -> None:
    _bookmark_file(prompt).unlink(missing_ok=True)
