"""Fits tokens and numbers into a fixed number of terminal cells."""

import unicodedata
from functools import lru_cache

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from thinkin.core.support.text import token_label

BAR_COLOUR = "#5f87ff"

# A Latin letter that looks like a bar. Terminals that reorder right-to-left text ignore the
# invisible direction marks, but a letter ends the run and keeps the next cell in its place.
_LEFT_TO_RIGHT = "ǀ"


@lru_cache(maxsize=1 << 16)
def fit_text(label: str, width: int) -> str:
    """Printable text, cut or padded to exactly `width` cells."""
    reversing = any(unicodedata.bidirectional(c) in ("R", "AL", "AN") for c in label)
    end = _LEFT_TO_RIGHT if reversing else ""
    if cell_len(label) + len(end) > width:
        label = set_cell_size(label, max(width - 1 - len(end), 0)).rstrip(" ") + "…"
    return set_cell_size(label + end, width)


def fit_token(text: str, width: int) -> str:
    label = token_label(text)
    # Bytes share one pair of brackets where room is short.
    return fit_text(label.replace("⟩⟨", " ") if cell_len(label) > width else label, width)


def bar(value: float, width: int) -> str:
    full, eighths = divmod(round(min(max(value, 0), 1) * width * 8), 8)
    return ("█" * full + " ▏▎▍▌▋▊▉"[eighths].strip()).ljust(width)


def wrap(text: Text, width: int, console: Console) -> list[Text]:
    return list(text.wrap(console, max(width, 1)))
