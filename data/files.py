"""Reading a user's file within the size limits."""

import math
from pathlib import Path

from thinkin.data.errors import InputError

MAX_BYTES = 50_000_000
MAX_ROWS = 100_000
HEADER_SEARCH_ROWS = 30
# What editors and spreadsheets save. A wider choice misreads more short files.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp932", "gb18030", "cp1252"]


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB. Split it into smaller files.")
    return content


def decode(content: bytes, path: Path) -> tuple[str, tuple[str, ...]]:
    """The file's text, and a note if its encoding had to be guessed."""
    from charset_normalizer import from_bytes

    # Prompts can be as odd as they like, so no text is turned away for looking messy.
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    # The library's own ranking can put 茅茅 above a valid UTF-8 éé.
    match = min(matches, key=lambda m: "utf_8" not in m.could_be_from_charset, default=None)
    if match is None:
        raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    if "\0" in str(match):
        raise InputError(f"{path} has NUL characters in it. Save it as UTF-8 text without them.")
    if match.encoding.startswith(("ascii", "utf")):
        return str(match), ()
    return str(match), (f"Read as {match.encoding}. If words look wrong, save the file as UTF-8.",)


def too_many_rows(path: Path) -> InputError:
    return InputError(f"{path} has more than {MAX_ROWS:,} rows. Split it into smaller files.")
