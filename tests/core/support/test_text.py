"""Whatever a token holds, it is drawn as visible text that stays in its own cell."""

import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from rich.cells import cell_len

from thinkin.core.support.text import printable, token_label

anything = st.text(st.characters(exclude_categories=()), max_size=8)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        (" the", "␣the"),
        ("\n\t", "⏎⇥"),
        ("", "∅"),
        ("\x1b[31m", "␛[31m"),
        ("\x9b", "⟨U+009B⟩"),
        ("\u202eab", "⟨U+202E⟩ab"),
        ("\u3000", "⟨U+3000⟩"),
        ("\U000e0100", "⟨U+E0100⟩"),
        ("\u0301", "◌\u0301"),
        ("[/INST]", "[/INST]"),
        ("音楽", "音楽"),
    ],
)
def test_labels(text, label):
    assert token_label(text) == label


@given(anything)
@example("\u1161")
@example("\U0001f3fb")
def test_a_label_is_visible(text):
    label = token_label(text)
    assert label.isprintable()
    assert not any(character.isspace() for character in label)
    assert cell_len(label[0]) > 0
    assert not unicodedata.combining(label[0])


@given(anything)
def test_printable_text_keeps_its_lines_and_is_left_alone_thereafter(text):
    shown = printable(text, keep_newlines=True)
    assert shown.count("\n") == text.count("\n")
    assert all(line.isprintable() for line in shown.split("\n"))
    assert printable(shown, keep_newlines=True) == shown
