"""What the built-in word list and culture questions promise."""

import re
import unicodedata
from collections import Counter
from itertools import combinations, permutations, product

from thinkin.data.culture import culture_questions
from thinkin.data.wordlist import builtin_words

CONCEPTS = builtin_words().concepts
LANGUAGES = ("en", "fr", "ja", "zh")


def plain(text: str) -> str:
    """Without case or Latin accents."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))


def test_list_is_complete() -> None:
    assert len(CONCEPTS) >= 200
    assert builtin_words().languages == LANGUAGES
    assert builtin_words().notes == ()
    assert all(tuple(c.words) == tuple(c.cloze) == LANGUAGES for c in CONCEPTS)


def test_japanese_and_chinese_words_are_ideographs_only() -> None:
    words = [c.words[code][0] for c in CONCEPTS for code in ("ja", "zh")]
    assert [word for word in words if not re.fullmatch("[\u4e00-\u9fff]+", word)] == []


def test_no_two_languages_spell_a_concept_alike() -> None:
    alike = [
        (one, other)
        for concept in CONCEPTS
        for first, second in combinations(concept.words.values(), 2)
        for one, other in product(first, second)
        if plain(one) == plain(other)
    ]
    assert alike == []


def test_no_word_begins_its_translation() -> None:
    """Or the shorter one's probability would include the longer one's."""
    pairs = [
        sorted((plain(first[0]), plain(second[0])), key=len)
        for concept in CONCEPTS
        for first, second in combinations(concept.words.values(), 2)
    ]
    assert [pair for pair in pairs if pair[1].startswith(pair[0])] == []


def test_no_word_or_synonym_repeats() -> None:
    counts = Counter(w.casefold() for c in CONCEPTS for words in c.words.values() for w in words)
    assert [word for word, count in counts.items() if count > 1] == []


def test_sentences_have_one_blank_and_differ() -> None:
    sentences = [sentence for concept in CONCEPTS for sentence in concept.cloze.values()]
    assert all(re.fullmatch(r'"__"[^_"]+[.。]', sentence) for sentence in sentences)
    assert len(set(sentences)) == len(sentences)


def test_no_sentence_contains_its_answer_or_a_synonym() -> None:
    leaks = [
        (word, concept.cloze[code])
        for concept in CONCEPTS
        for code, words in concept.words.items()
        for word in words
        if plain(word) in plain(concept.cloze[code])
    ]
    assert leaks == []


def test_the_papers_culture_question_comes_first() -> None:
    first = culture_questions()[0]
    assert first.prompt.endswith('\n日本の学校新学期が始まる月は：＿月、答え："')
    assert (*first.local["ja"], *first.rival["ja"]) == ("四", "九")
    assert "September" in first.rival["en"]


def test_culture_questions_are_one_shot_with_disjoint_answers() -> None:
    questions = culture_questions()
    assert len({question.id for question in questions}) == len(questions) >= 12
    for question in questions:
        solved, asked = question.prompt.split("\n")
        assert (solved.count('"'), asked.count('"')) == (2, 1)
        answers = [sum(answer.values(), ()) for answer in question.answers.values()]
        assert not any(word in question.prompt for answer in answers for word in answer)
        for ours, theirs in permutations(answers, 2):
            assert not any(plain(a).startswith(plain(b)) for a, b in product(ours, theirs))
