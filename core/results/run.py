"""What every kind of result records. Field names are the keys of the saved JSON."""

from typing import Any

import msgspec
import numpy as np

Array = np.ndarray


class Run(msgspec.Struct, kw_only=True, eq=False):
    """How a result was made."""

    model: str
    revision: str | None = None
    dtype: str = ""
    quantize: str | None = None
    device: str = ""
    seed: int | None = None
    versions: dict[str, str] = {}
    layers: Array
    vocabulary: dict[int, str] = {}
    """The text of every token id in the result. A byte that is no whole character is `⟨E9⟩`."""

    @property
    def has_sublayers(self) -> bool:
        return bool(self.layers[1] == 0.5)


def origin_fields(run: Run, **changes: Any) -> dict[str, Any]:
    """The keywords with which a new result says that it was made as `run` was."""
    return {name: getattr(run, name) for name in Run.__struct_fields__} | changes
