"""A vocabulary's attribution to languages, built once and kept on disk."""

import hashlib
import io
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import version

import msgspec
import numpy as np

from thinkin.core.languages.attribution import LANGUAGES, METHOD, attribute
from thinkin.core.model.tokenizer import Tokenizer
from thinkin.core.results.run import Array
from thinkin.core.support.files import write_atomically
from thinkin.data.errors import ThinkinError
from thinkin.data.folders import cache_folder

_MARKER = re.compile(r"<.+>|\[.+\]")
_UNFINISHED = re.compile(rb"(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})\Z")
_STARTS = [
    *(bytes([lead]) for lead in range(0xC2, 0xF0)),
    *(bytes([lead, second]) for lead in range(0xE0, 0xF0) for second in range(0x80, 0xC0)),
]
"""Every way in which a character of up to three bytes can be unfinished."""


def unfinished(raw: bytes) -> bytes:
    """The start of a character with which the bytes end, if any."""
    found = _UNFINISHED.search(raw[-3:])
    return found[0] if found else b""


def token_texts(tokenizer: Tokenizer, rows: int) -> list[str | bytes]:
    """What each row of the head is judged by: its letters, or else the character that it starts.

    It is empty for special tokens and unused rows.
    """

    def text(token: int) -> str | bytes:
        raw = tokenizer.token_bytes(token) or b""
        decoded = raw.decode(errors="ignore")
        if not any(map(str.isalpha, decoded)):
            return unfinished(raw) or decoded
        # Ordinary words are among the added tokens of some extended vocabularies.
        special = decoded in tokenizer.added and not decoded.strip(" ▁").isalpha()
        return "" if special or _MARKER.fullmatch(decoded) else decoded

    return [text(token) for token in range(rows)]


class LanguageMap:
    """A token that goes on with an unfinished character belongs to that character's languages."""

    def __init__(
        self, tokenizer: Tokenizer, rows: int, stop_if_cancelled: Callable[[], None]
    ) -> None:
        self._tokenizer = tokenizer
        shares = _cached_attribution([*token_texts(tokenizer, rows), *_STARTS], stop_if_cancelled)
        self._starts: dict[bytes, Array] = dict(zip(_STARTS, shares[:, rows:].T, strict=True))
        firsts = ((tokenizer.token_bytes(token) or b" ")[0] for token in range(rows))
        goes_on = np.fromiter((byte & 0xC0 == 0x80 for byte in firsts), bool, rows)
        self.columns: Array = np.vstack([shares[:, :rows] * ~goes_on, goes_on], dtype=np.float32)
        """[language][row of the head], and last the rows that go on with a character."""

    def settle(self, shares: Array, ids: Sequence[int], positions: Sequence[int]) -> Array:
        """Deals out the last of [position][layer][column], by what each position leaves open."""
        other = np.eye(len(LANGUAGES), dtype=np.float32)[-1]

        def owners(position: int) -> Array:
            recent = map(self._tokenizer.token_bytes, ids[max(position - 2, 0) : position + 1])
            start = unfinished(b"".join(raw or b"" for raw in recent))
            return self._starts.get(start, other)

        dealt: Array = shares[..., -1:] * np.array(list(map(owners, positions)))[:, None]
        dealt += shares[..., :-1]
        return dealt.clip(max=1)


def _cached_attribution(texts: list[str | bytes], stop_if_cancelled: Callable[[], None]) -> Array:
    key = hashlib.sha256(msgspec.msgpack.encode([METHOD, version("wordfreq"), texts])).hexdigest()
    path = cache_folder() / "languages" / f"{key}.npy"
    with suppress(Exception):  # NumPy raises many kinds of error for a damaged header
        cached: Array = np.load(path, allow_pickle=False)
        fits = cached.shape == (len(LANGUAGES), len(texts)) and cached.dtype == np.float32
        if fits and cached.min() >= 0 and np.allclose(cached.sum(0), 1):
            return cached
    shares = attribute(texts, stop_if_cancelled)
    np.save(content := io.BytesIO(), shares, allow_pickle=False)
    with suppress(ThinkinError):
        write_atomically(path, content.getvalue())
    return shares
