"""The two fonts that come with the packages, so that no figure depends on the machine's own."""

import io
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path

import matplotlib
from matplotlib.ft2font import FT2Font

from thinkin.core.support.text import printable

_CJK = Path(str(files("noto_cjk_sans_jp_regular") / "NotoSansCJKjp-Regular.otf"))

FONTS = {
    "thinkin Latin": Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"),
    "thinkin CJK": _CJK,
}
"""In order of preference, under names that no installed font has."""

_FIRST_CJK = 0x2E80


@cache
def _faces() -> list[FT2Font]:
    return [FT2Font(str(path)) for path in FONTS.values()]


@cache
def _advance(character: str) -> float | None:
    """In ems, or None if no font has the character."""
    for face in _faces():
        if face.get_char_index(ord(character)):
            face.set_size(100, 72)
            return face.load_char(ord(character)).linearHoriAdvance / 65536 / 100
    return None


def drawable(text: str) -> str:
    """Printable text in which a character that no font has is spelled as its code point."""
    return "".join(f"⟨U+{ord(c):04X}⟩" if _advance(c) is None else c for c in printable(text))


def inches(text: str, size: float) -> float:
    """The width of drawable text at a size in points."""
    return sum(_advance(character) or 0 for character in text) * size / 72


def _fitting(text: str, size: float, width: float) -> int:
    """How many characters fit, and at least one."""
    for count, character in enumerate(text):
        if (width := width - inches(character, size)) < 0:
            return max(count, 1)
    return len(text)


def shorten(text: str, size: float, width: float, *, keep_end: bool = False) -> str:
    text = drawable(text)
    if _fitting(text, size, width) == len(text):
        return text
    kept = _fitting(text[::-1] if keep_end else text, size, width - inches("…", size))
    return "…" + text[-kept:] if keep_end else text[:kept] + "…"


def wrap(text: str, size: float, width: float) -> list[str]:
    """Drawable lines, broken at a space where there is one."""
    text, lines = drawable(text), []
    while (end := _fitting(text, size, width)) < len(text):
        end = text.rfind(" ", end // 2, end) + 1 or end
        lines.append(text[:end])
        text = text[end:]
    return [*lines, text]


def web_font(characters: Iterable[str]) -> bytes | None:
    """The CJK font as WOFF, cut down to those of the characters that need it."""
    from fontTools import subset  # type: ignore[import-untyped]

    wanted = [code for code in map(ord, characters) if code >= _FIRST_CJK]
    if not wanted:
        return None
    options = subset.Options(flavor="woff", layout_features=[], desubroutinize=True)
    options.name_IDs = ["*"]  # the licence travels with the font
    options.drop_tables += ["GSUB", "GPOS", "BASE", "vmtx", "vhea", "VORG"]
    subsetter, file = subset.Subsetter(options), io.BytesIO()
    subsetter.populate(unicodes=wanted)
    with subset.load_font(str(_CJK), options, dontLoadGlyphNames=True) as font:
        subsetter.subset(font)
        subset.save_font(font, file, options)
    return file.getvalue()
