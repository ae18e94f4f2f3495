"""A tuned lens's folder, in the tuned-lens project's format: finding it and checking its config."""

from contextlib import suppress
from pathlib import Path, PurePath

import msgspec

from thinkin.core.results import Run
from thinkin.data.errors import InputError, ThinkinError
from thinkin.data.files import read_bytes

CONFIG = "config.json"
PARAMS = ("params.pt", "params.safetensors")
RECORD = "fit.json"
"""Our own addition: how the lens was trained, and how well."""

_LINEAR = "linear_tuned_lens"
_COLLECTION = "AlignmentResearch/tuned-lens"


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


def read_config(folder: Path) -> LensConfig:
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


def find_lens(name: str) -> Path:
    """A folder, or else a Hub repository, or else an entry in the project's own collection."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not (folder / CONFIG).is_file() or params_file(folder) is None:
            raise InputError(
                f"The folder {name} has no finished lens: it needs {CONFIG} and {PARAMS[0]}. "
                "Train one, or finish training it, with `thinkin fit`."
            )
        return folder
    if name.startswith(("/", ".", "~")) or folder.exists():
        raise InputError(f"There is no folder {name}. Give a tuned lens's folder or its Hub id.")
    return _from_hub(name)


def _from_hub(name: str) -> Path:
    from huggingface_hub import errors, hf_hub_download

    repo, _, revision = name.partition("@")
    places = (repo, "model", ""), (_COLLECTION, "space", f"lens/{repo}/")
    absent = (
        errors.EntryNotFoundError,
        errors.RepositoryNotFoundError,
        errors.RevisionNotFoundError,
        errors.HFValidationError,
    )
    try:
        for cached in True, False:
            for (place, kind, prefix), params in ((p, n) for p in places for n in PARAMS):
                with suppress(*absent):
                    for file in params, CONFIG:
                        path = hf_hub_download(
                            place,
                            prefix + file,
                            repo_type=kind,
                            revision=revision or None,
                            local_files_only=cached,
                        )
                    return Path(path).parent
    except Exception as error:
        # Only the type is shown: the text of a transport error can hold a request's headers.
        raise ThinkinError(
            f"{name} is not a folder, and fetching it from the Hub failed "
            f"({type(error).__name__}). Check the name, the network and the free space."
        ) from error
    raise InputError(
        f"{name} is not a folder, and no tuned lens of that name could be fetched from the Hub. "
        "Check the spelling and the network, or train one with `thinkin fit`."
    )
