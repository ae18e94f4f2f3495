import json
import sys

import numpy as np
import pytest

from tests.helpers import oracle
from thinkin.core import load
from thinkin.core.languages import attribution
from thinkin.core.languages import map as language_map
from thinkin.core.languages.attribution import LANGUAGES, attribute
from thinkin.data.folders import cache_folder
from thinkin.tui.cli import run

FEW_WORDS = {
    "en": {"the": 0.05, "music": 3e-4, "night": 4e-4, "table": 1e-4},
    "fr": {"nuit": 3e-4, "table": 3e-4},
    "ja": {"音楽": 1e-4, "夜": 3e-4},
    "zh": {"音乐": 1e-4, "夜": 1e-4},
}


def few_words(language):
    return FEW_WORDS.get(language, {"casa": 1e-3})


@pytest.fixture
def builds(monkeypatch):
    """Builds from a few words, and lists each build."""
    made = []

    def build(texts, stop_if_cancelled):
        made.append(attribute(texts, stop_if_cancelled, few_words))
        return made[-1]

    monkeypatch.setattr(language_map, "attribute", build)
    return made


def columns_of(model, stop_if_cancelled=lambda: None):
    return language_map.LanguageMap(model.tokenizer, 320, stop_if_cancelled).columns


def shares_of(tokens, **options):
    table = attribute(tokens, **options)
    np.testing.assert_allclose(table.sum(0), 1, atol=1e-6)
    return {
        token: dict(zip(LANGUAGES, column, strict=True))
        for token, column in zip(tokens, table.T, strict=True)
    }


def test_shared_words_are_split_by_their_frequencies():
    shares = shares_of([" table", "夜"], frequencies=few_words)
    assert shares[" table"]["fr"] == pytest.approx(0.75, abs=0.01)
    assert shares["夜"]["ja"] == pytest.approx(0.75, abs=0.01)


def test_real_frequencies_need_no_segmenter(monkeypatch):
    monkeypatch.setattr(attribution, "_CUT_WORDS", 2000)
    clear = {
        "en": [" the", " Night", "Night", " thoughtfully"],
        "fr": [" nuit", " musique", " Être", "eaux"],
        "ja": ["の", "カメラ", "ｶﾒﾗ", "音楽", "食べ", " 音楽"],
        "zh": ["音乐", "音樂", "们"],
        "other": [" nicht", " się", " мир", "한국", "1", "x2", "。", " ", "\n", "", "™", "・", "'"],
    }
    shares = shares_of([*sum(clear.values(), []), " table", "学校"])  # noqa: RUF017
    for code, tokens in clear.items():
        assert [token for token in tokens if shares[token][code] < 0.85] == []
    assert min(shares[" table"]["en"], shares[" table"]["fr"]) > 0.25
    assert min(shares["学校"]["ja"], shares["学校"]["zh"]) > 0.25
    assert not {"jieba", "MeCab"} & sys.modules.keys()


def test_what_is_no_text_goes_to_other(tiny, builds):
    table, ids = columns_of(tiny), tiny.tokenizer.ids_by_bytes
    emoji, quotes, hangul = (ids[text.encode()[:1]] for text in "🎵“개")
    assert (table[4, [0, 1, 319, *ids[b"7"], *emoji]] == 1).all()
    assert table[4, quotes + hangul].min() > 0.99
    assert table[2:4, ids["音".encode()[:2]]].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("language", "word", "columns"),
    [
        ("日本語", "電話", ["ja", "zh"]),
        ("中文", "蝴蝶", ["ja", "zh"]),
        ("한국어", "전화", ["other"]),
    ],
)
def test_a_word_spelt_in_bytes_counts_toward_its_script_at_every_byte(
    smollm, builds, language, word, columns
):
    start = (
        f'{language}: "{word}" - {language}: "' + f'{word}"\n{language}: "{word}" - {language}: "'
    )
    grid = smollm.lens(start + word, languages=True)
    inside = slice(len(smollm.tokenizer.encode_prompt(start)) - 1, -1)
    assert "⟨" in "".join(grid.tokens[inside])
    assert sum(grid.languages[code][-1, inside] for code in columns).min() > 0.9


def test_shares_match_the_whole_distribution(tiny_folder, builds):
    model = load(tiny_folder, dtype="float32", device="cpu")
    assert model.lens("the music").languages == {} and not builds
    for prompt in "the music", "the music is 音楽":  # the second reuses the first's cells
        grid = model.lens(prompt, languages=True)
        chances = oracle.logprobs(model.runner.network, grid.token_ids).exp().numpy()
        expected = chances @ builds[0][:, :320].T
        assert tuple(grid.languages) == ("en", "fr", "ja", "zh", "other")
        whole = [position for position, text in enumerate(grid.tokens) if "⟨" not in text]
        found = np.stack([*grid.languages.values()], 2)
        np.testing.assert_allclose(found[:, whole], expected[:, whole], atol=1e-4)
        np.testing.assert_allclose(sum(grid.languages.values()), 1, atol=1e-5)
    assert len(builds) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b"",
        lambda b: b[:200],
        lambda b: b[:20] + b"(((" + b[23:],
        lambda b: b[:-900] + bytes(900),
    ],
)
def test_the_cache_is_used_and_rebuilt_when_damaged(tiny, builds, damage):
    first = columns_of(tiny)
    np.testing.assert_array_equal(columns_of(tiny), first)
    assert len(builds) == 1
    (path,) = cache_folder().rglob("*.npy")
    path.write_bytes(damage(path.read_bytes()))
    np.testing.assert_array_equal(columns_of(tiny), first)
    assert len(builds) == 2


def test_the_command_needs_no_writable_cache(tiny_folder, builds, capsys):
    cache_folder().parent.mkdir(parents=True)
    cache_folder().write_text("in the way")
    assert run(["lens", "night", "--languages", "--json", "-m", str(tiny_folder)]) == 0
    (result,) = json.loads(capsys.readouterr().out)["runs"]
    np.testing.assert_allclose(np.sum([*result["languages"].values()], 0), 1, atol=1e-5)


def test_a_cancelled_build_leaves_nothing(tiny):
    def cancel():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        columns_of(tiny, cancel)
    assert not list(cache_folder().rglob("*.npy"))
