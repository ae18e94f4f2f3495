"""Published layouts load as they are, and no file is read in a wrong encoding."""

import random
from functools import partial
from pathlib import Path

import pytest

from thinkin.core.lenses.tuned.record import read_training_text
from thinkin.data.errors import InputError
from thinkin.data.prompts import read_prompts
from thinkin.data.tasks import build_items
from thinkin.data.wordlist import builtin_words, read_words


@pytest.fixture
def read(tmp_path):
    def words_of(content, name="list.csv", encoding=None):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        words = read_words(tmp_path / name, encoding)
        return [{code: "|".join(word) for code, word in c.words.items()} for c in words.concepts]

    return words_of


def test_cells_that_hold_python_lists(read):
    text = """fr  ,en,word_original\n"['chien', ""l'ami""]"  ,['dog'],dog\n[],[sic],cat\n"""
    assert read(text) == [{"fr": "chien|l'ami", "en": "dog"}, {"en": "[sic]"}]


def test_a_row_for_each_language_with_solved_cloze_lines(read, tmp_path):
    text = (
        "lang,word_original,word_translation,blank_prompt_translation_masked,error\n"
        'de,spoon,Löffel,"Mit einem ""___"" isst man Suppe. Antwort: der ""Löffel"".",no error\n'
        'zh,spoon,勺,"""_""用来喝汤。答案：""勺""。",no error\n'
        'zh,fence,栏,"""_""围着院子。答案：""栏""。",no error\n'
    )
    assert read(text) == [{"en": "spoon", "de": "Löffel", "zh": "勺"}, {"en": "fence", "zh": "栏"}]
    words = read_words(tmp_path / "list.csv")
    assert words.concepts[0].cloze["de"] == 'Mit einem "___" isst man Suppe.'
    items = build_items(words, task="cloze", source=None, target="zh", track=["en"], shots=1)
    assert items[0].prompt == '"_"围着院子。答案: "栏"\n"_"用来喝汤。答案: "'


@pytest.mark.parametrize("gap", [" ", "\t"])
@pytest.mark.parametrize("rows", [["dog hund", "it es", "cat katze"], ["it es", "dog hund"]])
def test_a_dictionary_takes_its_languages_from_its_name_or_a_header(read, gap, rows):
    text = "\n".join(rows).replace(" ", gap)
    expected = [dict(zip(("en", "de"), row.split(), strict=True)) for row in rows]
    assert read(text, "en-de.0-5000.txt") == expected
    for header in "en,de", "en de", "English\tGerman":
        assert read(f"{header}\n{text}", "muse.txt") == expected
    if rows[0] != "it es":
        with pytest.raises(InputError, match="no header row"):
            read(text, "muse.txt")


def test_a_dictionarys_repeated_word_gains_synonyms(read):
    assert read("dog hund\ndog köter\n", "en-de.txt") == [{"en": "dog", "de": "hund|köter"}]


def test_a_tables_own_header_outranks_its_name(read):
    for text in "My words\nde\ten\nHund\tdog\n", "de, en\nHund, dog\n", "de\ten\nHund\tdog\n":
        assert read(text, "en-de.tsv") == [{"de": "Hund", "en": "dog"}]


OTHER_WORDS = {
    "ko": "개 물 밤 책 사랑 학교 나무 바다 사람 음악",
    "ru": "собака вода ночь книга любовь школа дерево море",
    "tr": "şey ışık yağmur güneş ağaç kuş başka değil",
    "pl": "książka miłość szkoła śnieg żona język ręka",
}


@pytest.mark.parametrize(
    ("language", "encoding"),
    [
        *(("ja", name) for name in ("cp932", "euc_jp", "gb18030")),
        *(("zh", name) for name in ("gb18030", "big5")),
        *(("fr", name) for name in ("cp1252", "mac_roman")),
        *(("ru", name) for name in ("cp1251", "koi8_r")),
        ("ko", "euc_kr"),
        ("tr", "cp1254"),
        ("pl", "cp1250"),
    ],
)
def test_a_code_page_is_read_right_or_refused_until_it_is_named(read, language, encoding):
    pool = OTHER_WORDS.get(language, "").split() or [
        word
        for concept in builtin_words().concepts
        if b"?" not in (word := concept.words[language][0]).encode(encoding, "replace")
    ]
    draw = random.Random(0)
    for count in [1, 2, 5] * 20:
        words = draw.sample(pool, count)
        content = "\n".join([f"en,{language}", *(f"x,{word}" for word in words)]).encode(encoding)
        assert [row[language] for row in read(content, encoding=encoding)] == words
        if content == content.decode(errors="ignore").encode():
            continue  # a word or two can happen to be valid UTF-8
        try:
            assert [row[language] for row in read(content)] == words
        except InputError as error:
            assert "--encoding" in str(error)


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        ("en,ko\ndog,개\n".encode("euc_kr"), "gb18030", "gives '俺' as a word of Korean"),
        ("en,ko\ndog,개\n".encode("euc_kr"), "utf-8", "is not in utf-8"),
        ("en,ko\ndog,개\n", "korean-ish", "no encoding 'korean-ish'"),
        ("en,ja\ndog,犬\nmusic,音楽\n".encode("cp1252", "replace"), None, "letters are missing"),
    ],
)
def test_a_wrong_encoding_is_named(read, content, encoding, message):
    with pytest.raises(InputError, match=message):
        read(content, encoding=encoding)


@pytest.mark.parametrize("reader", [read_prompts, partial(read_training_text, folder=Path("lens"))])
def test_free_text_has_nothing_to_bear_out_a_guess(tmp_path, reader):
    (path := tmp_path / "text.txt").write_text("夜の音楽", "euc_jp")
    with pytest.raises(InputError, match="--encoding"):
        reader(path, None)
    assert "夜の音楽" in repr(reader(path, "euc_jp"))


def test_a_dictionarys_quotes_and_header_are_not_words(read):
    assert read('"dog"\t"hund"\n"cat"\t"katze"', "en-de.txt")[0] == {"en": "dog", "de": "hund"}
    with pytest.raises(InputError, match="no header row"):
        read("source\ttarget\ndog\thund\n", "en-de.tsv")
