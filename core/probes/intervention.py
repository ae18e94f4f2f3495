"""x"""

import msgspec


class Shift(msgspec.Struct, frozen=True, kw_only=True):
    """A vector that is added to the residual stream at one layer, at every position."""

    layer: int
    vector: tuple[float, ...]
    description: str = ""
    concentration: tuple[float, ...] = ()
    """[k - 1]: the share of the whole direction's squared length in its k largest dimensions."""
