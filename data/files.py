"""Reading a user's file within the size limits."""

import json
import math
import tomllib
from pathlib import Path
from typing import Any

from thinkin.data.errors import InputError

MAX_BYTES = 50_000_000
MAX_ROWS = 100_000
HEADER_SEARCH_ROWS = 30
# What spreadsheets save besides Unicode. A wider choice misreads more short files.
_CODE_PAGES = ["cp932", "gb18030", "cp1252"]


class NotUnicode(InputError):
    def __init__(self, path: Path, guess: str | None) -> None:
        super().__init__(
            f"{path} is not UTF-8. Save it as UTF-8, or name its encoding, as in "
            f"--encoding {guess or 'cp1251'}."
        )
        self.guess = guess


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB. Split it into smaller files.")
    return content


def decode(content: bytes, path: Path, encoding: str | None = None) -> str:
    """With no encoding named, the text must be Unicode. A guess could be wrong unseen."""
    try:
        text = content.decode(encoding or json.detect_encoding(content))
    except LookupError as error:
        raise InputError(f"There is no encoding {encoding!r}. Name one such as cp932.") from error
    except UnicodeError as error:
        if encoding:
            raise InputError(
                f"{path} is not in {encoding}. Name the right encoding with --encoding."
            ) from error
        from charset_normalizer import from_bytes

        best = from_bytes(content, cp_isolation=_CODE_PAGES, threshold=math.inf).best()
        raise NotUnicode(path, best.encoding if best else None) from error
    if "\0" in text:
        raise InputError(f"{path} has NUL characters in it. Save it as UTF-8 text without them.")
    return text.removeprefix("\ufeff")


def read_text(path: Path, encoding: str | None = None) -> str:
    return decode(read_bytes(path), path, encoding)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except NotUnicode as error:
        raise InputError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from error


def too_many_rows(path: Path) -> InputError:
    return InputError(f"{path} has more than {MAX_ROWS:,} rows. Split it into smaller files.")
