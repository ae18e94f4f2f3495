"""The small dialogs about a prompt: its words and its bookmark."""

import re

from thinkin.core.probes.words import parse_words
from thinkin.data.prompts import translations
from thinkin.tui.dialogs.form import Field, Form
from thinkin.tui.state import library
from thinkin.tui.state.context import Context

_BEFORE_LABEL = re.compile(r"[\s,，、;；]+(?=[^\s=＝,，、;；]+\s*[=＝])")


def parse_typed_words(text: str) -> dict[str, str]:
    """`en=night ja=夜`. A lone word of the built-in list brings its translations."""
    text = text.strip()
    if not text:
        return {}
    if not re.search("[=＝]", text):
        return translations(text) or parse_words([f"word={text}"])
    return parse_words(_BEFORE_LABEL.split(text))


def words_form(context: Context) -> Form:
    current = " ".join(f"{label}={word}" for label, word in context.workspace.words.items())
    return Form(
        "Track words",
        [Field("Words", current, "en=night ja=夜")],
        lambda values: context.update(words=parse_typed_words(values["Words"])),
        "Write LANG=TEXT for each language, with synonyms after |. "
        "One word alone, such as nuit, brings its translations from the built-in list.",
    )


def bookmark_form(prompt: str, words: dict[str, str]) -> Form:
    return Form(
        "Bookmark",
        [Field("Note", library.bookmark_note(prompt))],
        lambda values: library.add_bookmark(prompt, words, values["Note"].strip()),
        "Bookmarks are at the top of the Prompts tab.",
    )
