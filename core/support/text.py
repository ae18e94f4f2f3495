"""Makes tokens, prompts and file names safe and legible to show."""

import re
import unicodedata
from functools import lru_cache

_SYMBOLS = {"\n": "⏎", "\t": "⇥", "\r": "␍", "\x1b": "␛"}
_INVISIBLE = {"Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp", "Zs"}
_MARKS = {"Mn", "Mc", "Me"}
# Fillers and variation selectors print as nothing, or change their neighbour's width.
_BLANKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
# Hangul vowels and finals, and skin tones, join the character before them as marks do.
_JOINING = re.compile("[\u1161-\u11ff\ud7b0-\ud7ff\U0001f3fb-\U0001f3ff]")


def _visible(character: str) -> str:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    hidden = unicodedata.category(character) in _INVISIBLE or _BLANKS.match(character)
    return f"⟨U+{ord(character):04X}⟩" if hidden and character != " " else character


def printable(text: str, *, keep_newlines: bool = False) -> str:
    """The text with control and invisible characters spelled out. Spaces stay."""
    checked = text.replace("\n", "") if keep_newlines else text
    if checked.isprintable() and (checked.isascii() or not _BLANKS.search(checked)):
        return text
    return "".join(c if keep_newlines and c == "\n" else _visible(c) for c in text)


@lru_cache(maxsize=1 << 16)
def token_label(text: str) -> str:
    """A token as it is drawn: like `printable`, with spaces shown too."""
    label = printable(text).replace(" ", "␣")
    if not label:
        return "∅"
    # A leading mark would otherwise attach itself to the cell before.
    joins = unicodedata.category(label[0]) in _MARKS or _JOINING.match(label)
    return "◌" + label if joins else label


def layer_label(layer: float) -> str:
    """`12` is the stream after block 12, and `12a` the stream after that block's attention."""
    return str(int(layer)) if layer == int(layer) else f"{int(layer) + 1}a"


def probability(value: float) -> str:
    """Five cells wide."""
    if value >= 0.00095 or value == 0:
        return f"{value:.3f}"
    return f"{value:.0e}" if value >= 1e-99 else "0.000"


def signed(value: float) -> str:
    size = probability(abs(value))
    return "0" if size == "0.000" else ("-" if value < 0 else "+") + size


def percent(share: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None:
        return "–"
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def format_bytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
