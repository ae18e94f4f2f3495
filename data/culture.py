"""Questions whose answer in the asker's culture differs from the American one."""

import tomllib
from functools import cache
from pathlib import Path

import msgspec


class CultureQuestion(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    language: str
    gloss: str  # the question in English
    prompt: str  # one solved line, then the question
    local: tuple[str, ...]  # spellings of the right answer; the first is shown
    rival: tuple[str, ...]  # spellings of the answer for the United States


@cache
def culture_questions() -> tuple[CultureQuestion, ...]:
    """The paper's question about the school year, then ours."""
    text = Path(__file__).with_name("culture.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text)["question"], tuple[CultureQuestion, ...])
