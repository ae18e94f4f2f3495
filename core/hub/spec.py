"""Which model to load, and how."""

from collections.abc import Sequence
from pathlib import PurePath

import msgspec

from thinkin.data.config import read_config
from thinkin.data.errors import InputError

DTYPES = ("float32", "bfloat16", "float16")
QUANTIZATIONS = ("8bit", "4bit")


class ModelSpec(msgspec.Struct, frozen=True, omit_defaults=True):
    """`name` is a Hub id, `ID@REVISION` or a folder. A setting left at None is chosen for you."""

    name: str
    quantize: str | None = None
    dtype: str | None = None
    device: str | None = None
    trust_remote_code: bool = False

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise InputError("The model's name is empty. Give a Hub id, a folder or an alias.")
        for setting, value, allowed in (
            ("quantize", self.quantize, QUANTIZATIONS),
            ("dtype", self.dtype, DTYPES),
        ):
            if value is not None and value not in allowed:
                raise InputError(f"{setting} must be one of {', '.join(allowed)}, not {value!r}.")


def resolve_specs(
    names: Sequence[str] = (),
    preset: str | None = None,
    *,
    quantize: str | None = None,
    dtype: str | None = None,
    device: str | None = None,
    trust_remote_code: bool = False,
) -> list[ModelSpec]:
    """The preset's models, then the named ones. `quantize="none"` overrides a preset's."""
    config = read_config()
    wanted = [(name, quantize) for name in names]
    if preset is not None:
        chosen = config.preset(preset)
        wanted[:0] = [(name, quantize or chosen.quantize) for name in chosen.models]
    specs = []
    for name, bits in wanted:
        alias, at, revision = name.partition("@")
        specs.append(
            ModelSpec(
                config.aliases.get(alias, alias) + at + revision,
                None if bits == "none" else bits,
                None if dtype == "auto" else dtype,
                None if device == "auto" else device,
                trust_remote_code,
            )
        )
    return specs


def short_name(model: str) -> str:
    """A model's name without its owner or parent folders."""
    return PurePath(model).name or model


class ModelInfo(msgspec.Struct, frozen=True, tag=True):
    """None is not known."""

    name: str
    parameters: float | None = None
    downloaded: bool = False
    download_size: float | None = None
    needed: float | None = None
    fits: bool | None = None
    slow: bool = False
    """Whether it would need the CPU although there is a GPU."""
    problem: str = ""
