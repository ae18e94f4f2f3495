"""A word is the word and a template is the template, however they were typed."""

import json
import shutil
import unicodedata

import numpy as np
import pytest
from tokenizers import Tokenizer
from transformers import AutoTokenizer

from tests.helpers.models import SHARED, save_tiny_model
from thinkin.core import InputError, load, open_result, save_result
from thinkin.core.export import export
from thinkin.core.probes.words import as_word, as_words, parse_words
from thinkin.core.study.plan import StudyPlan
from thinkin.data.prompts import read_prompts
from thinkin.data.spelling import spellings
from thinkin.tui.dialogs.prompting import parse_typed_words


@pytest.mark.parametrize("typed", ["ja=夜|夜間", "ja＝夜｜夜間", "ｊａ＝　夜 ｜ 夜間\u200b"])
def test_marks_of_any_width_mean_the_same_everywhere(typed, tmp_path):
    word = typed[3:]
    (tmp_path / "a.csv").write_text(f"prompt,ja\nx,{word}\n")
    (tmp_path / "a.jsonl").write_text(json.dumps({"prompt": "x", "words": {"ja": word}}))
    files = (read_prompts(tmp_path / name)[0].words for name in ("a.csv", "a.jsonl"))
    for words in parse_words([typed]), parse_typed_words(typed), {"ja": word}, *files:
        assert as_words(words) == (("ja", ("夜", "夜間")),)


def test_bars_that_are_no_separators_stay():
    assert as_word("<|end|>") == ("<|end|>",) and as_word("|") == ("|",)
    assert as_word(["a|b"]) == ("a|b",)
    assert parse_typed_words("en = night，ja＝夜") == {"en": "night", "ja": "夜"}


@pytest.mark.parametrize(
    ("language", "word", "cases"),
    [
        ("tr", "italya", {"italya", "İtalya"}),
        ("tr", "Işık", {"Işık", "ışık"}),
        ("az", "İl", {"İl", "il"}),
        ("en", "italy", {"italy", "Italy"}),
        ("nl", "ijs", {"ijs", "IJs"}),
        ("ka", "ღამე", {"ღამე"}),
        ("el", "ΟΔΟΣ", {"ΟΔΟΣ", "οδος"}),
    ],
)
def test_casing_is_the_languages_own(language, word, cases):
    assert {*spellings([word], language)} == cases | {" " + case for case in cases}


def test_a_labels_language_reaches_words_and_their_controls(tiny):
    labels = "tr", "Turkish", "tr-TR", "tr control"
    words = tiny.lens("x", words=dict.fromkeys(labels, "il")).words
    assert all("İl" in word.spellings and "Il" not in word.spellings for word in words.values())


def test_turkish_and_decomposed_korean_on_a_real_model(gemma):
    def chance(prompt, **words):
        (word,) = gemma.lens(prompt, words=words).words.values()
        return np.exp(word.logprob[-1])

    pairs = ("Germany", "Almanya"), ("France", "Fransa"), ("Italy", "")
    turkish = '"\n'.join(f'English: "{en}" - Türkçe: "{tr}' for en, tr in pairs)
    assert chance(turkish, tr="italya") >= chance(turkish, tr="İtalya") * 0.999 > 0.3
    korean = 'English: "water" - 한국어: "물"\nEnglish: "love" - 한국어: "'
    decomposed = chance(korean, ko=unicodedata.normalize("NFD", "사랑"))
    assert decomposed == pytest.approx(chance(korean, ko="사랑"), abs=1e-4) and decomposed > 0.3


@pytest.mark.parametrize("tokenizer", ["tiny", "llama-2"])
@pytest.mark.parametrize("start", ["{{ bos_token }}", ""])
def test_a_chat_prompt_has_its_templates_ids(tmp_path, tokenizer, start):
    folder = save_tiny_model(tmp_path, vocab_size=320 if tokenizer == "tiny" else 32000, layers=1)
    if tokenizer != "tiny":
        if not SHARED.exists():
            pytest.skip("needs Llama 2's tokenizer, which is not part of the repository")
        (folder / "tokenizer.json").unlink()
        shutil.copytree(SHARED / "tokenizers" / tokenizer, folder, dirs_exist_ok=True)
    (folder / "chat_template.jinja").write_text(start + "[INST] {{ messages[0].content }} [/INST]")
    model, message = load(folder, device="cpu"), [{"role": "user", "content": "the music"}]
    template = AutoTokenizer.from_pretrained(folder).apply_chat_template
    expected = template(message)["input_ids"]
    assert model.lens("the music", chat=True).token_ids == expected
    if start:
        assert model.lens(template(message, tokenize=False)).token_ids == expected


def test_a_word_with_no_row_in_the_head_gets_the_message_that_prompts_get(tmp_path):
    folder = save_tiny_model(tmp_path)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_tokens([f"<|extra{number}|>" for number in range(40)])
    tokenizer.save(str(folder / "tokenizer.json"))
    model = load(folder, device="cpu")
    for ask in (
        lambda: model.lens("<|extra39|>"),
        lambda: model.lens("x", words={"en": "<|extra39|>"}),
        lambda: model.score(["x"], {"en": ["<|extra39|>"]}),
        lambda: model.score(["<|extra39|>"], {"en": ["x"]}),
    ):
        with pytest.raises(InputError, match="outside this model's vocabulary"):
            ask()


def test_words_follow_the_prompt_as_typed_even_at_the_contexts_end(tmp_path):
    model = load(save_tiny_model(tmp_path, max_position_embeddings=32), device="cpu")
    expected = model.lens("the music", words={"fr": "livre"}).words["fr"].logprob
    for options in {"generate": 100}, {"continuation": [5, 6]}:
        grid = model.lens("the music", words={"fr": "livre"}, **options)
        assert grid.generated
        np.testing.assert_allclose(grid.words["fr"].logprob, expected, atol=1e-3)


def test_a_plan_takes_a_file_and_languages_as_they_are_typed(tmp_path):
    (path := tmp_path / "w.csv").write_text("en,de,fr\nnight,Nacht,nuit\n")
    for words in path, str(path):
        plan = StudyPlan("translation", "German", "FR", words=words, shots=0)
        assert plan.items()[0].words == {"en": ("night",), "fr": ("nuit",), "de": ("Nacht",)}
    assert StudyPlan("cloze", "ja", track="en，Chinese").tracked == ("en", "zh", "ja")


def test_scores_are_saved_opened_and_exported(tiny, tmp_path):
    scores = tiny.score(["the", "in"], {"en": ["night", "music"]})
    for given in scores, [scores]:
        save_result(given, tmp_path / "scores.json")
        (opened,) = open_result(tmp_path / "scores.json")
        np.testing.assert_array_equal(opened.logprob["en"], scores.logprob["en"])
    export([opened], tmp_path / "scores.html")
    assert "music" in (tmp_path / "scores.html").read_text()
    with pytest.raises(InputError, match="not Grid and Scores"):
        save_result([scores, tiny.lens("x")], tmp_path / "both.json")
