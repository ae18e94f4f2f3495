"""Turns text into the model's own token ids, and ids into text."""

import re
import tempfile
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from importlib import import_module
from itertools import accumulate, takewhile
from pathlib import Path
from typing import Any

import tokenizers

from thinkin.core.hub.files import read_json
from thinkin.core.support.limits import MAX_PROMPT_CHARACTERS, check_text
from thinkin.data.errors import InputError

_BYTE_PIECE = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_OWN_FILE = re.compile(
    r"(token|vocab|merges|added_|special_|chat_template).*|config\.json|.*\.(model|tiktoken|py)"
)
_PLAIN_TEXT = 'The music, 12.\nFrançais: "été" - 日本語: "音楽"'
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
# Byte-level vocabularies write printable bytes as themselves and move the rest up to U+0100.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTE_OF = {byte: byte for byte in _PRINTABLE} | dict(
    enumerate((byte for byte in range(256) if byte not in _PRINTABLE), start=0x100)
)


class Tokenizer:
    """Reads the tokenizer's own file where there is one: transformers may rebuild a tokenizer
    from its class name alone, and give other ids."""

    def __init__(self, folder: Path, *, trust_remote_code: bool = False) -> None:
        self._folder, self._trust = folder, trust_remote_code
        self._files: dict[str, bytes] = {}
        self._bytes: dict[int, bytes | None] = {}
        self._texts: dict[int, str] = {}
        self._byte_level = False
        self.encode: Callable[[str], list[int]]
        """Text to ids, with no special token added."""
        self._piece: Callable[[int], str | None]

        settings_file = folder / "tokenizer_config.json"
        self._settings = read_json(settings_file) if settings_file.exists() else {}
        if (folder / "tokenizer.json").exists():
            self._use_backend(tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")))
        elif hasattr(self._auto, "backend_tokenizer"):
            self._use_backend(self._auto.backend_tokenizer)
        else:
            self._use_python()
        if not (folder / "tokenizer.json").exists() and (folder / "tokenizer.model").exists():
            self._use_sentencepiece(folder / "tokenizer.model")
        if self.size <= len(self.added):
            raise InputError(f"{folder} has no tokenizer. Save the model's tokenizer beside it.")
        self.unknown = self._special("unk_token")
        if not self.leading and self._settings.get("add_bos_token"):
            self.leading: list[int] = list(self._special("bos_token"))
        # transformers' tokenizer is slow to build, so only its files are read now.
        self._has_template = bool(self._settings.get("chat_template")) or any(
            folder.glob("chat_template.*")
        )
        if self._has_template and "_auto" not in vars(self):
            own = (path for path in folder.iterdir() if _OWN_FILE.fullmatch(path.name))
            self._files = {path.name: path.read_bytes() for path in own if path.is_file()}

    @cached_property
    def _auto(self) -> Any:
        from transformers import AutoTokenizer

        if not self._files:
            return AutoTokenizer.from_pretrained(self._folder, trust_remote_code=self._trust)
        with tempfile.TemporaryDirectory() as copy:
            for name, content in self._files.items():
                Path(copy, name).write_bytes(content)
            return AutoTokenizer.from_pretrained(copy, trust_remote_code=self._trust)

    def _use_backend(self, backend: Any) -> None:
        backend.no_truncation()
        backend.no_padding()
        self.encode = lambda text: backend.encode(text, add_special_tokens=False).ids
        self._piece = backend.id_to_token
        self.size: int = backend.get_vocab_size()
        self.added = {t.content: i for i, t in backend.get_added_tokens_decoder().items()}
        self._byte_level = "ByteLevel" in repr(backend.decoder) + repr(backend.pre_tokenizer)
        sample = backend.encode("a")
        self.leading = sample.ids[: len(list(takewhile(bool, sample.special_tokens_mask)))]

    def _use_python(self) -> None:
        auto = self._auto
        self.encode = lambda text: auto.encode(text, add_special_tokens=False)
        self.size = len(auto)
        self._piece = lambda token: auto.convert_ids_to_tokens(token) if token < self.size else None
        self.added = dict(auto.get_added_vocab())
        sample = auto.encode("a")
        self.leading = sample[: sample.index(self.encode("a")[0])]

    def _use_sentencepiece(self, path: Path) -> None:
        from sentencepiece import SentencePieceProcessor

        model = SentencePieceProcessor(model_file=str(path))
        last = model.get_piece_size() - 1
        if model.id_to_piece(last) != self._piece(last):
            return  # the model numbers its pieces differently from this file
        # SentencePiece reads its own pieces from text, but not its control tokens or later ones.
        literal = {
            text: token
            for text, token in self.added.items()
            if token > last or model.is_control(token) or model.is_unknown(token)
        }
        patterns = sorted(map(re.escape, literal), key=len, reverse=True) or ["(?!)"]
        splitter = re.compile(f"({'|'.join(patterns)})")
        later = model
        if self._settings.get("legacy") is False:  # no space is put in after a special token
            unspaced = import_module("sentencepiece.sentencepiece_model_pb2").ModelProto()
            unspaced.ParseFromString(path.read_bytes())
            unspaced.normalizer_spec.add_dummy_prefix = False
            later = SentencePieceProcessor(model_proto=unspaced.SerializeToString())

        def encode(text: str) -> list[int]:
            first, *rest = splitter.split(text)
            ids: list[int] = model.encode(first)
            for special, part in zip(rest[::2], rest[1::2], strict=True):
                ids += [literal[special], *later.encode(part)]
            return ids

        self.encode = encode

    def _special(self, name: str) -> tuple[int, ...]:
        token = self._settings.get(name)
        text = token.get("content") if isinstance(token, dict) else token
        return (self.added[text],) if text in self.added else ()

    def encode_prompt(self, prompt: str) -> list[int]:
        check_text(prompt, "prompt", MAX_PROMPT_CHARACTERS)
        ids = self.encode(prompt)
        if ids[: len(self.leading)] != self.leading:  # a pasted template has them already
            ids = self.leading + ids
        if not ids:
            raise InputError("The prompt is empty. Type some text.")
        return ids

    def chat_prompt(self, message: str) -> tuple[str, list[int]]:
        """The message as a user's turn in the model's chat template, and the template's ids."""
        if not ((self._has_template or "_auto" in vars(self)) and self._auto.chat_template):
            raise InputError("This model has no chat template. Turn the chat template off.")
        text: str = self._auto.apply_chat_template(
            [{"role": "user", "content": message}], tokenize=False, add_generation_prompt=True
        )
        encode = partial(self._auto.encode, add_special_tokens=False)
        if encode(_PLAIN_TEXT) != self.encode(_PLAIN_TEXT):  # it was rebuilt as another tokenizer
            encode = partial(self.encode)
        return text.removeprefix(self.decode(self.leading)), encode(text)

    def token_bytes(self, token: int) -> bytes | None:
        """None for a row of the head that the tokenizer has no token for."""
        if token not in self._bytes:
            piece = self._piece(token)
            self._bytes[token] = None if piece is None else self._piece_bytes(piece)
        return self._bytes[token]

    def _piece_bytes(self, piece: str) -> bytes:
        if self._byte_level:
            if piece in self.added or any(ord(character) not in _BYTE_OF for character in piece):
                return piece.encode()
            return piece.translate(_BYTE_OF).encode("latin-1")
        if byte := _BYTE_PIECE.fullmatch(piece):
            return bytes.fromhex(byte[1])
        return piece.replace("▁", " ").encode()

    def text(self, token: int) -> str:
        """The token with its spaces, and with `⟨E9⟩` for a byte that is no whole character."""
        if token not in self._texts:
            raw = self.token_bytes(token)
            self._texts[token] = f"⟨#{token}⟩" if raw is None else _spell_out(raw)
        return self._texts[token]

    def decode(self, ids: Sequence[int]) -> str:
        return _spell_out(b"".join(self.token_bytes(token) or b"" for token in ids))

    def offsets(self, ids: Sequence[int], text: str) -> list[int]:
        """Where in the text each token ends. Counted from the end, past any added prefix."""
        lengths = [
            sum(byte & 0xC0 != 0x80 for byte in self.token_bytes(token) or b"") for token in ids
        ]
        surplus = sum(lengths) - len(text)
        return [max(end - surplus, 0) for end in accumulate(lengths)]

    @cached_property
    def ids_by_bytes(self) -> dict[bytes | None, list[int]]:
        table: dict[bytes | None, list[int]] = {}
        for token in range(self.size):
            table.setdefault(self.token_bytes(token), []).append(token)
        return table


def _spell_out(raw: bytes) -> str:
    text = raw.decode(errors="surrogateescape")
    return _STRAY_BYTE.sub(lambda stray: f"⟨{ord(stray[0]) - 0xDC00:02X}⟩", text)
