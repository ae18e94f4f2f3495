"""Gives the models of one comparison one precision."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from thinkin.core.hardware.placement import accelerators, half_type
from thinkin.core.hub.downloads import config_of
from thinkin.core.hub.files import stored_dtype
from thinkin.core.hub.spec import ModelSpec
from thinkin.data.errors import ThinkinError


def comparable(spec: ModelSpec, peers: Sequence[ModelSpec]) -> ModelSpec:
    """A float16 model beside one that needs bfloat16 gets that too.

    Otherwise one curve of a comparison has eight times the rounding noise of the next.
    """
    others = [peer for peer in peers if peer.name != spec.name]
    if not others or _default_on_gpu(spec) != "float16":
        return spec
    mixed = any(_default_on_gpu(peer) == "bfloat16" for peer in others)
    return replace(spec, dtype="bfloat16") if mixed else spec


def _default_on_gpu(spec: ModelSpec) -> str | None:
    if spec.dtype is None and spec.device != "cpu" and accelerators():
        with suppress(ThinkinError):  # its own load will say what is wrong
            return half_type(stored_dtype(config_of(spec.name)))
    return None
