"""Reading word lists as people save them."""

import csv
import io
import subprocess
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path

import msgspec
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thinkin.data.errors import InputError
from thinkin.data.files import MAX_BYTES, MAX_ROWS
from thinkin.data.languages import english_name, language_code, language_name
from thinkin.data.tasks import build_items
from thinkin.data.wordlist import MAX_NOTES, WordList, builtin_words, read_words
from thinkin.data.workbook import MAX_UNPACKED_BYTES

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
WATER = {"en": ("water",), "ja": ("水",)}


def read(folder: Path, content: str | bytes, name: str = "list.csv") -> WordList:
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_words(path)


def as_csv(rows: Sequence[Sequence[str]], delimiter: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("en,ja\nwater,水", 2),
        ("\ufeffen,ja\r\nwater,水\r\n", 2),
        ("en,ja\rwater,水\r", 2),
        ("sep=;\nen;ja\nwater;水\n", 3),
        ("en\tja\nwater\t水\n", 2),
        ("Japanese, by level\n\nen,ja\n,\n\nwater,水\n,\n", 6),
        ('EN, Ja\nwater, "水" \n', 2),
        ("English,日本語\nwater,水\n", 2),
        (",id,english,JAPANESE\n0,17,water,水\n", 2),
        ("```csv\nen,ja\nwater,水\n```\n", 3),
        ("en,ja\nen,ja\nwater,水,,\n", 3),
    ],
)
def test_layouts(tmp_path: Path, text: str, row: int) -> None:
    words = read(tmp_path, text)
    assert words.languages == ("en", "ja")
    assert [(concept.row, concept.words) for concept in words.concepts] == [(row, WATER)]


@pytest.mark.parametrize(
    ("encoding", "language"),
    [("utf-16", "ja"), ("cp932", "ja"), ("gb18030", "zh"), ("cp1252", "fr"), ("utf-8", "fr")],
)
def test_encodings(tmp_path: Path, encoding: str, language: str) -> None:
    rows = [(c.words["en"][0], c.words[language][0]) for c in builtin_words().concepts[:40]]
    words = read(tmp_path, as_csv([("en", language), *rows]).encode(encoding))
    assert [(c.words["en"][0], c.words[language][0]) for c in words.concepts] == rows
    assert any(encoding in note for note in words.notes) != encoding.startswith("utf")


def test_short_utf8_lists_are_never_taken_for_shift_jis(tmp_path: Path) -> None:
    french = [concept.words["fr"][0] for concept in builtin_words().concepts]
    for start in range(0, 180, 3):
        sample = french[start : start + 30]
        words = read(tmp_path, "\r\n".join(["fr", *sample]))
        assert [concept.words["fr"][0] for concept in words.concepts] == sample


def test_words_that_look_like_values(tmp_path: Path) -> None:
    words = read(tmp_path, "en\nnan\nnull\n1\nNA\n007\n")
    assert [c.words["en"][0] for c in words.concepts] == ["nan", "null", "1", "NA", "007"]


def test_workbook(tmp_path: Path) -> None:
    workbook = openpyxl.Workbook()
    workbook.worksheets[0].append(["About this list"])
    sheet = workbook.create_sheet()
    for row in (["My words"], [], ["English", "ja"], ["water", "水"], [], [1.0, "一"], [True]):
        sheet.append(row)
    workbook.save(tmp_path / "list.xlsx")
    words = read_words(tmp_path / "list.xlsx")
    assert [(concept.row, concept.words) for concept in words.concepts] == [
        (4, WATER),
        (6, {"en": ("1",), "ja": ("一",)}),
        (7, {"en": ("TRUE",)}),
    ]
    assert words.notes == ("Row 7: no ja word.",)


def test_typed_cloze_sentence_keeps_its_quotes(tmp_path: Path) -> None:
    words = read(tmp_path, 'en,en_cloze\nice,"__" is\xa0cold.\nsun,"""__"" is hot, and far."\n')
    assert [c.cloze["en"] for c in words.concepts] == ['"__" is cold.', '"__" is hot, and far.']


def test_authors_layout(tmp_path: Path) -> None:
    def row(word: str, clue: str, *others: str) -> list[str]:
        rest = f'は、{clue}です。答え: "{word}"'
        english = f'"__" is a noun. Answer: "{others[0]}"'
        return [f'"{word}"{rest}', f'"__"{rest}', english, word, *others]

    header = ["ja_prompt", "ja_prompt_masked", "en_prompt_masked", "ja", "en", "ja1", "en1", "ar"]
    rows = [
        row("水", "飲むもの", "water", "お冷や", "aqua", "ماء"),
        row("山", "高い山のこと", "mountain", "山", "peak", "جبل"),
        row("湯", "温かいもの", "water", "お湯", "", "ماء ساخن"),
    ]
    words = read(tmp_path, as_csv([header, *rows]))
    assert words.languages == ("ja", "en", "ar")
    assert words.concepts[0].words["ja"] == ("水", "お冷や")
    assert words.concepts[1].words["ja"] == ("山",)
    assert words.concepts[0].cloze == {"ja": '"__"は、飲むものです。', "en": '"__" is a noun.'}
    assert words.notes == (
        "Row 3: the ja cloze sentence contains its answer, '山'.",
        "Row 4: the en word 'water' is also in row 2.",
    )
    items = build_items(words, task="cloze", source=None, target="ja", track=["en"])
    assert items[0].prompt.endswith('"\n"__"は、飲むものです。答え: "')


def test_unknown_columns_are_reported(tmp_path: Path) -> None:
    words = read(tmp_path, "en,haw,zh_TW,comment\nwater,wai,水,checked\n")
    assert words.languages == ("en", "haw", "zh-tw")
    assert ["'haw'" in words.notes[0], "'comment'" in words.notes[1]] == [True, True]


def test_notes_are_capped(tmp_path: Path) -> None:
    notes = read(tmp_path, "en\n" + "same\n" * (MAX_NOTES + 6)).notes
    assert notes[MAX_NOTES:] == ("And 5 more notes.",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header row"),
        ("water,水\n", "no header row"),
        ("en,ja\n\n", "nothing under its header"),
        ("en_cloze\n__ is wet.\n", "no column of words"),
        ("en,English\na,b\n", "'English' repeats"),
        ("en,en_cloze\na,__\nb,__ is wet, and cold.\n", "row 3: 3 cells"),
        ('en,ja\n"water,水\nfire,火\n', "row 2: a quote opens"),
        (b"PK\x03\x04 cut short", "not a readable xlsx"),
        (b"\xd0\xcf\x11\xe0 old", "Save it as xlsx"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\0\0\xff", "Save it as UTF-8"),
    ],
)
def test_bad_files(tmp_path: Path, content: str | bytes, message: str) -> None:
    with pytest.raises(InputError, match=f"list.csv.*{message}"):
        read(tmp_path, content)


def test_unreadable_paths(tmp_path: Path) -> None:
    for path in (tmp_path, tmp_path / "absent.csv"):
        with pytest.raises(InputError, match="Cannot read"):
            read_words(path)


def test_limits(tmp_path: Path) -> None:
    with pytest.raises(InputError, match="more than 100,000 rows"):
        read(tmp_path, "en\n" + "a\n" * (MAX_ROWS + 1))
    with pytest.raises(InputError, match="more than 1,000 columns"):
        read(tmp_path, "en\n" + "a," * 1001)
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="over 50 MB"):
        read_words(tmp_path / "big.csv")
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(MAX_UNPACKED_BYTES + 1))
    with pytest.raises(InputError, match="unpacks to over 100 MB"):
        read_words(tmp_path / "bomb.xlsx")


@seeded
@given(
    rows=st.lists(st.tuples(*[st.text("aZé水ア1,;\"'", min_size=1)] * 2), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_saved_table_reads_back(
    tmp_path_factory: pytest.TempPathFactory,
    rows: list[tuple[str, str]],
    delimiter: str,
    encoding: str,
) -> None:
    content = as_csv([("en", "ja"), *rows], delimiter).encode(encoding)
    words = read(tmp_path_factory.getbasetemp(), content)
    assert [(*c.words["en"], *c.words["ja"]) for c in words.concepts] == rows


@seeded
@given(body=st.binary(max_size=60) | st.text(',"|\n\r _a水').map(str.encode))
def test_any_bytes_give_a_list_or_a_message(
    tmp_path_factory: pytest.TempPathFactory, body: bytes
) -> None:
    try:
        words = read(tmp_path_factory.getbasetemp(), b"en,ja,en_cloze\n" + body)
    except InputError as error:
        assert "list.csv" in str(error)
    else:
        assert msgspec.json.decode(msgspec.json.encode(words), type=WordList) == words


def test_language_names() -> None:
    names = ["FR", " french ", "Français", "francais", "日本語", "pt_BR", "notes"]
    assert [language_code(name) for name in names] == ["fr"] * 4 + ["ja", "pt-br", None]
    assert [language_name(code) for code in ("de", "zh-tw", "xx")] == ["Deutsch", "中文", "xx"]
    assert english_name("ja") == "Japanese"


def test_import_leaves_out_the_slow_libraries() -> None:
    code = "import sys, thinkin.data.prompts; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"torch", "openpyxl", "charset_normalizer"}.isdisjoint(modules)
