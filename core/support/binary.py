"""MessagePack with NumPy arrays, bit for bit. Unlike pickle, reading it can run no code."""

from typing import Any

import msgspec
import numpy as np


def _from_array(array: np.ndarray) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _to_array(_: type, value: Any) -> np.ndarray:
    dtype, shape, raw = value
    return np.frombuffer(bytearray(raw), dtype).reshape(shape)


def to_bytes(value: Any) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_from_array)


def from_bytes(content: bytes, kind: Any) -> Any:
    return msgspec.msgpack.decode(content, type=kind, dec_hook=_to_array)
