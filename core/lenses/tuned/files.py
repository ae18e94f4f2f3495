"""A tuned lens's folder, in the tuned-lens project's format, and the checks on its config."""

from pathlib import Path, PurePath

import msgspec

from thinkin.core.results.run import Run
from thinkin.data.errors import InputError
from thinkin.data.files import read_bytes

CONFIG = "config.json"
PARAMS = ("params.pt", "params.safetensors")
RECORD = "fit.json"
"""Our own addition: how the lens was trained, and how well."""

_LINEAR = "linear_tuned_lens"


class LensConfig(msgspec.Struct):
    base_model_name_or_path: str
    d_model: int
    num_hidden_layers: int
    bias: bool = True
    base_model_revision: str | None = None
    unembed_hash: str | None = None
    lens_type: str = _LINEAR


def base_name(model: Run) -> str:
    """The model's Hub id, or its folder's own name."""
    folder = Path(model.model).expanduser()
    return folder.resolve().name if folder.is_dir() else model.model.partition("@")[0]


def params_file(folder: Path) -> Path | None:
    return next((folder / name for name in PARAMS if (folder / name).is_file()), None)


def read_lens_config(folder: Path) -> LensConfig:
    try:
        return msgspec.json.decode(read_bytes(folder / CONFIG), type=LensConfig)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"{folder / CONFIG} is not a tuned lens's config ({error}). "
            "Give a folder written by `thinkin fit` or the tuned-lens project."
        ) from error


def check_config(config: LensConfig, name: str, model: Run, width: int) -> None:
    depth = int(model.layers[-1])
    trained_on, revision = config.base_model_name_or_path, config.base_model_revision
    remedy = "Use that model, or train a lens for this one with `thinkin fit`."
    if config.lens_type != _LINEAR:
        raise InputError(f"The lens {name} is a {config.lens_type}. Give a {_LINEAR}.")
    if (config.num_hidden_layers, config.d_model) != (depth, width):
        raise InputError(
            f"The lens {name} is for {trained_on}, with {config.num_hidden_layers} layers of width "
            f"{config.d_model}, and {model.model} has {depth} of width {width}. {remedy}"
        )
    # Owners are left out, since models move between them and folders have none.
    if PurePath(trained_on).name.casefold() != PurePath(base_name(model)).name.casefold():
        raise InputError(
            f"The lens {name} is for {trained_on}, not {base_name(model)}. If they are the same "
            f"model, correct base_model_name_or_path in its {CONFIG}. If not, use `thinkin fit`."
        )
    asked = model.model.partition("@")[2] or "main"
    if (
        revision
        and model.revision
        and revision != asked
        and not model.revision.startswith(revision)
    ):
        raise InputError(
            f"The lens {name} is for {trained_on}@{revision}, and this is revision "
            f"{model.revision}. {remedy}"
        )
