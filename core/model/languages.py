"""A vocabulary's attribution to languages, built once and kept on disk."""

import hashlib
import io
import re
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version

import msgspec
import numpy as np

from thinkin.core.attribution import LANGUAGES, METHOD, attribute
from thinkin.core.files import write_atomically
from thinkin.core.model.tokenizer import Tokenizer
from thinkin.core.results import Array
from thinkin.data.errors import ThinkinError
from thinkin.data.folders import cache_folder

_MARKER = re.compile(r"<.+>|\[.+\]")


def token_texts(tokenizer: Tokenizer, rows: int) -> list[str]:
    """The text of each row of the head: empty for special tokens, fragments and unused rows."""

    def text(token: int) -> str:
        decoded = (tokenizer.token_bytes(token) or b"").decode(errors="replace")
        # Ordinary words are among the added tokens of some extended vocabularies.
        special = decoded in tokenizer.added and not decoded.strip(" ▁").isalpha()
        return "" if special or "\ufffd" in decoded or _MARKER.fullmatch(decoded) else decoded

    return [text(token) for token in range(rows)]


def vocabulary_attribution(
    tokenizer: Tokenizer, rows: int, checkpoint: Callable[[], None]
) -> Array:
    """[language][row of the head]"""
    texts = token_texts(tokenizer, rows)
    key = hashlib.sha256(msgspec.json.encode([METHOD, version("wordfreq"), texts])).hexdigest()
    path = cache_folder() / "languages" / f"{key}.npy"
    with suppress(Exception):  # NumPy raises many kinds of error for a damaged header
        cached: Array = np.load(path, allow_pickle=False)
        fits = cached.shape == (len(LANGUAGES), rows) and cached.dtype == np.float32
        if fits and cached.min() >= 0 and np.allclose(cached.sum(0), 1):
            return cached
    shares = attribute(texts, checkpoint)
    np.save(content := io.BytesIO(), shares, allow_pickle=False)
    with suppress(ThinkinError):
        write_atomically(path, content.getvalue())
    return shares
