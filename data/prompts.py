"""Prompts to browse: the paper's, the tasks', the culture questions and the user's own."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice, permutations
from pathlib import Path

import msgspec

from thinkin.data.columns import count_language_columns, language_columns, words_in_row
from thinkin.data.culture import culture_questions
from thinkin.data.errors import InputError
from thinkin.data.files import MAX_ROWS, read_text, too_many_rows
from thinkin.data.spelling import tidy
from thinkin.data.table import InputTable, read_table
from thinkin.data.tasks import TaskItem, build_items, cloze_line, translation_line
from thinkin.data.wordlist import builtin_words

_TRACKED = ("en", "ja")
_PAPER_CLOZE = '"__"は、基本的なルールや信念です。'
_PROMPT_HEADINGS = ("prompt", "prompts", "text")
# str.splitlines() would also split at form feeds and U+2028, which a prompt may contain.
_LINE = re.compile(r"([^\r\n]*)(?:\r*\n|\r|\Z)")


class PromptEntry(msgspec.Struct, frozen=True):
    text: str
    words: dict[str, str]  # tracked label -> word, with synonyms joined by |
    group: str
    title: str = ""


class _JsonPrompt(msgspec.Struct):
    prompt: str | None = None
    text: str | None = None
    words: dict[str, str | list[str] | None] | None = None
    title: str | None = None


def paper_prompts() -> list[PromptEntry]:
    """The lines that the paper prints, alone and then after examples from the built-in list."""
    lines = (
        ("Figure 1", "translation", "音楽", translation_line("musique", "fr", "ja")),
        ("Translation", "translation", "原則", translation_line("principe", "fr", "ja")),
        ("Cloze", "cloze", "原則", cloze_line(_PAPER_CLOZE, "ja")),
    )
    alone, with_examples = [], []
    for title, task, answer, line in lines:
        track = (*_TRACKED, "fr") if task == "translation" else _TRACKED
        items = build_items(builtin_words(), task=task, source="fr", target="ja", track=track)
        item = next(item for item in items if item.words["ja"] == (answer,))
        examples = item.prompt.split("\n")[:-1]
        alone.append(PromptEntry(line, _joined(item.words), "paper", title))
        with_examples.append(
            PromptEntry(
                "\n".join([*examples, line]),
                _joined(item.words),
                "paper",
                f"{title}, with {len(examples)} examples",
            )
        )
    return alone + with_examples


def culture_prompts() -> list[PromptEntry]:
    return [
        PromptEntry(
            question.prompt,
            _joined(
                {side: sum(question.answers[side].values(), ()) for side in ("local", "rival")}
            ),
            "culture",
            question.gloss,
        )
        for question in culture_questions()
    ]


def task_prompts() -> list[PromptEntry]:
    """Every item of every task on the built-in list, as a study with seed 0 would ask it."""
    words = builtin_words()
    settings = [
        *(("translation", *pair) for pair in permutations(words.languages, 2)),
        *((task, code, code) for task in ("repetition", "cloze") for code in words.languages),
    ]
    return [
        _task_entry(item, task, source, target)
        for task, source, target in settings
        for track in [(*_TRACKED, source)]
        for item in build_items(words, task=task, source=source, target=target, track=track)
    ]


@cache
def builtin_prompts() -> list[PromptEntry]:
    return [*paper_prompts(), *culture_prompts(), *task_prompts()]


def _task_entry(item: TaskItem, task: str, source: str, target: str) -> PromptEntry:
    languages = target if source == target else f"{source}→{target}"
    return PromptEntry(item.prompt, _joined(item.words), task, f"{languages} {item.words['en'][0]}")


def _joined(words: dict[str, tuple[str, ...]]) -> dict[str, str]:
    return {label: "|".join(spellings) for label, spellings in words.items()}


def translations(word: str) -> dict[str, str] | None:
    """For a built-in word or synonym in any language, its row's word in each language."""
    row = _rows_by_word().get(unicodedata.normalize("NFC", tidy(word)).casefold())
    return None if row is None else {code: spellings[0] for code, spellings in row.items()}


@cache
def _rows_by_word() -> dict[str, dict[str, tuple[str, ...]]]:
    return {
        word.casefold(): concept.words
        for concept in builtin_words().concepts
        for spellings in concept.words.values()
        for word in spellings
    }


def read_prompts(path: Path, encoding: str | None = None) -> list[PromptEntry]:
    """Read a table or JSON Lines, going by the extension, or else one prompt a line."""
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv", ".xlsx", ".xlsm", ".xls"):
        table = read_table(path, _header_score, "prompt,en,ja", encoding)
        entries = list(_table_prompts(table, path))
    else:
        lines = _filled_lines(read_text(path, encoding), path)
        if suffix in (".jsonl", ".ndjson", ".json"):
            entries = list(_json_prompts(lines, path))
        else:
            entries = [PromptEntry(line, {}, path.name) for _, line in lines]
    if not entries:
        raise InputError(f"{path} has no prompts. Put one on each line.")
    return entries


def _filled_lines(text: str, path: Path) -> list[tuple[int, str]]:
    numbered = enumerate((match[1] for match in _LINE.finditer(text)), start=1)
    lines = list(islice((pair for pair in numbered if pair[1].strip()), MAX_ROWS + 1))
    if len(lines) > MAX_ROWS:
        raise too_many_rows(path)
    return lines


def _json_prompts(lines: list[tuple[int, str]], path: Path) -> Iterator[PromptEntry]:
    decoder: msgspec.json.Decoder[str | _JsonPrompt] = msgspec.json.Decoder(str | _JsonPrompt)
    remedy = 'Write each line as a JSON string, or like {"prompt": "...", "words": {"en": "..."}}.'
    for number, line in lines:
        try:
            value = decoder.decode(line)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: {error}. {remedy}") from error
        record = _JsonPrompt(prompt=value) if isinstance(value, str) else value
        text = record.prompt or record.text
        if not text:
            raise InputError(f"{path}, line {number}: no prompt. {remedy}")
        words = {
            label: word if isinstance(word, str) else "|".join(word)
            for label, word in (record.words or {}).items()
            if word
        }
        yield PromptEntry(text, words, path.name, record.title or "")


def _table_prompts(table: InputTable, path: Path) -> Iterator[PromptEntry]:
    headings = [heading.lower() for heading in table.header]
    prompt_heading = next(name for name in _PROMPT_HEADINGS if name in headings)
    if headings.count(prompt_heading) > 1:
        raise InputError(f"{path} has two {prompt_heading!r} columns. Remove or rename one.")
    prompt_index = headings.index(prompt_heading)
    title_index = headings.index("title") if "title" in headings else None
    columns = language_columns(table, path, any_code=False)
    for number, cells in table.rows:
        if not cells[prompt_index].strip():
            raise InputError(f"{path}, row {number}: no prompt. Fill it in or remove the row.")
        title = "" if title_index is None else cells[title_index].strip()
        words = _joined(words_in_row(cells, columns))
        yield PromptEntry(cells[prompt_index], words, path.name, title)


def _header_score(cells: Sequence[str]) -> int:
    headings = {cell.lower() for cell in cells}
    if headings.isdisjoint(_PROMPT_HEADINGS):
        return 0
    # Width counts too, or a title row that just says "Prompts" would tie with the header.
    return count_language_columns(cells) + len(headings - {""})
