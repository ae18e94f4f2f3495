"""Token ids and word sequences, against sentencepiece and tokenizers used directly."""

import json
import shutil

import numpy as np
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2

from tests.helpers import oracle
from tests.helpers.models import SHARED, save_tiny_model
from thinkin.core import InputError, load
from thinkin.core.model.tokenizer import Tokenizer
from thinkin.data.spelling import spellings

REAL = ["llama-2", "llm-jp-v2.2", "llm-jp-v3.0", "swallow-like"]
PROMPT = 'Français: "musique" - 日本語: "'
TEXTS = [PROMPT, " two  spaces ", "line\nbreak\n\n", "\ttab\r\n", "鬱 🎵 ｆｕｌｌ e\u0301", "音楽"]


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def add_japanese_pieces(path):
    proto = sentencepiece_model_pb2.ModelProto.FromString(path.read_bytes())
    for piece in "音楽", "日本", "日本語", "鬱":
        proto.pieces.add(piece=piece, score=0)
    proto.pieces.add(piece="原則", score=0, type=proto.SentencePiece.USER_DEFINED)
    path.write_bytes(proto.SerializeToString())


@pytest.fixture(scope="module", params=REAL)
def real(request, tmp_path_factory):
    """A real tokenizer on random weights, its own library's encoder, and its leading ids."""
    source = SHARED / "tokenizers" / request.param.replace("swallow-like", "llama-2")
    if not source.exists():
        pytest.skip("needs the real tokenizers, which are not part of the repository")
    folder = tmp_path_factory.mktemp(request.param)
    save_tiny_model(folder, layers=2, vocab_size=100_000, hidden_size=16)
    (folder / "tokenizer.json").unlink()
    shutil.copytree(source, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    folder.chmod(0o700)
    if request.param == "swallow-like":
        add_japanese_pieces(folder / "tokenizer.model")
    if (folder / "tokenizer.model").exists():
        encode = SentencePieceProcessor(model_file=str(folder / "tokenizer.model")).encode
    else:
        backend = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        encode = lambda text: backend.encode(text, add_special_tokens=False).ids  # noqa: E731
    return load(folder, device="cpu"), encode, [] if request.param == "llm-jp-v2.2" else [1]


@pytest.mark.parametrize("text", [*TEXTS, "その原則です"])
def test_ids_are_the_tokenizers_own_with_no_trailing_special_token(real, text):
    model, encode, leading = real
    grid = model.lens(text)
    assert grid.token_ids == leading + encode(text)
    assert grid.offsets[-1] == len(text)
    assert "\ufffd" not in "".join(grid.vocabulary.values())


def test_a_word_after_a_quote_has_no_leading_space_token(real):
    model, encode, _ = real
    word = model.lens(PROMPT, words={"ja": "音楽"}).words["ja"]
    tails = {tuple(encode(PROMPT + text)[len(encode(PROMPT)) :]) for text in ("音楽", " 音楽")}
    assert set(word.sequences) == tails
    assert sorted(map(model.tokenizer.decode, word.sequences)) == [" 音楽", "音楽"]


@pytest.mark.parametrize("prompt", ["It is ", "It is mu", 'It is "', "音", "It is\n", "1", "a  "])
def test_a_word_never_changes_the_prompts_tokens(real, prompt):
    model, encode, leading = real
    scores = model.score([prompt], {"en": ["sic"], "ja": ["楽"]})
    assert scores.token_ids == [leading + encode(prompt)]
    for word in scores.words[0].values():
        assert set(map(model.tokenizer.decode, word.sequences)) == set(spellings((word.text,)))
        expected = oracle.word_logprob(model.runner.network, scores.token_ids[0], word.sequences)
        np.testing.assert_allclose(word.logprob, expected, atol=1e-3)


LETTERS = "abinmsuAZéßİ音楽日本語の鬱🎵'-1"


def assert_spelt(model, prompt, word):
    sequences = model.pose(prompt, {"x": word}).sequences["x"]
    spelt = set(map(model.tokenizer.decode, sequences))
    assert spelt <= set(spellings(word))
    assert all(text.startswith(tuple(spelt)) for text in spellings(word))
    for first in sequences:
        assert [other for other in sequences if other[: len(first)] == first] == [first]


sequence_cases = given(
    prompt=st.text(LETTERS + ' "\n:', min_size=1, max_size=6),
    word=st.lists(st.text(LETTERS, min_size=1, max_size=3), min_size=1, max_size=2).map(tuple),
)


@sequence_cases
def test_sequences_spell_the_word_and_are_disjoint(real, prompt, word):
    assert_spelt(real[0], prompt, word)


@sequence_cases
def test_byte_level_sequences_spell_the_word_and_are_disjoint(tiny, prompt, word):
    assert_spelt(tiny, prompt, word)


def test_nested_synonyms_cannot_sum_past_one(tiny):
    letters = [chr(code) for code in range(0x21, 0x7F)]
    word = [*letters, *(letter * 2 for letter in letters), "the", "is"]
    scores = tiny.score(["The music"], {"all": [word]})
    sequences = scores.words[0]["all"].sequences
    assert max(map(len, sequences)) == 2  # a space and a letter
    table = oracle.logprobs(tiny.runner.network, scores.token_ids[0])[:, -1]
    ceiling = table[:, sorted({ids[0] for ids in sequences})].exp().sum(1).numpy()
    assert (np.exp(scores.logprob["all"][0]) <= ceiling + 1e-5).all()


def test_first_token_scoring_sums_every_prefix(real):
    model, _, _ = real
    scores = model.score([PROMPT], {"en": ["music"], "ja": ["音楽"]}, scoring="first-token")
    table = oracle.logprobs(model.runner.network, scores.token_ids[0], slice(-1, None))[:, 0]
    path = f"{model.name}/tokenizer"
    if model.tokenizer.size < 40_000:
        own = SentencePieceProcessor(model_file=path + ".model")
        pieces = {own.id_to_piece(token): token for token in range(own.get_piece_size())}
    else:
        pieces = tokenizers.Tokenizer.from_file(path + ".json").get_vocab()
    for label, word, byte in ("en", "music", "<0x6D>"), ("ja", "音楽", "<0xE9>"):
        starts = [space + word[: n + 1] for n in range(len(word)) for space in ("", "▁")]
        ids = [pieces[piece] for piece in (*starts, byte) if piece in pieces]
        expected = table[:, ids].logsumexp(1).numpy()
        np.testing.assert_allclose(scores.logprob[label][0], expected, atol=1e-3)


def test_tokens_keep_their_spaces_and_bytes(real):
    tokenizer = real[0].tokenizer
    texts = [tokenizer.text(token) for token in tokenizer.encode("a the\n𠮷")]
    assert "".join(texts) == " a the\n⟨F0⟩⟨A0⟩⟨AE⟩⟨B7⟩"
    assert tokenizer.text(99_999) == "⟨#99999⟩"


def test_runs_of_spaces_that_are_added_tokens_show_as_spaces(gemma):
    text = "a    b\n\n\tc"
    assert gemma.tokenizer.decode(gemma.tokenizer.encode(text)) == text


@pytest.mark.parametrize("kind", ["LlamaTokenizer", "GPT2Tokenizer", "BertTokenizer", "Unheard"])
def test_the_class_name_does_not_override_the_tokenizers_file(tiny_folder, tmp_path, kind):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    edit_json(folder / "tokenizer_config.json", tokenizer_class=kind)
    own = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert load(folder).lens(PROMPT).token_ids == own.encode(PROMPT).ids


def test_saved_truncation_and_padding_are_ignored(tiny_folder, tmp_path):
    own = tokenizers.Tokenizer.from_file(str(tiny_folder / "tokenizer.json"))
    expected = own.encode(PROMPT).ids
    own.enable_truncation(4)
    own.enable_padding(length=99, direction="left")
    own.save(str(tmp_path / "tokenizer.json"))
    assert Tokenizer(tmp_path).encode_prompt(PROMPT) == expected


def test_no_bos_is_added_unless_the_tokenizer_asks(gpt2):
    assert gpt2.lens("Hello").tokens == ["Hello"]
    with pytest.raises(InputError, match="empty"):
        gpt2.lens("")


def test_a_chat_template_gives_one_bos(tiny):
    grid = tiny.lens("music", chat=True)
    assert "".join(grid.tokens) == "<s>[INST] music [/INST]"
