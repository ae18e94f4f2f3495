"""Finds a model's files in a folder, the local cache or the Hub, and downloads them."""

import fnmatch
import hashlib
import json
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import errors
from safetensors import SafetensorError, safe_open

from thinkin.core.progress import Progress, Report, silent_bar
from thinkin.data.errors import InputError, ThinkinError

LARGE_DOWNLOAD = 2e9
"""Bytes above which a download is confirmed first."""

_HUB_SECONDS = 15
_SMALL_FILES = (".json", ".txt", ".model", ".jinja", ".tiktoken")
_TOKENIZER_FILES = ("tokenizer.json", "*.model", "vocab.*", "*.tiktoken", "tokeni*.py")
_WEIGHTS = (("model", ".safetensors"), ("pytorch_model", ".bin"))


@dataclass(frozen=True)
class Checkpoint:
    """A model's files on this machine."""

    folder: Path
    revision: str | None = None

    def config(self) -> dict[str, Any]:
        return read_json(self.folder / "config.json")

    def weight_files(self) -> list[Path]:
        for stem, suffix in _WEIGHTS:
            if (whole := self.folder / (stem + suffix)).exists():
                return [whole]
            if (index := self.folder / f"{stem}{suffix}.index.json").exists():
                shards = set(read_json(index).get("weight_map", {}).values())
                return [self.folder / shard for shard in sorted(shards)]
        return []

    def missing(self) -> str | None:
        """The first file that a load would need and not find."""
        weights = self.weight_files() or [self.folder / "model.safetensors"]
        needed = [self.folder / "config.json", *weights]
        if not any(any(self.folder.glob(pattern)) for pattern in _TOKENIZER_FILES):
            needed.append(self.folder / "tokenizer.json")
        return next((path.name for path in needed if not path.exists()), None)

    def parameters(self) -> float:
        """Counted from the files' headers where it can be, since a config's dtype may be wrong."""
        config, files = self.config(), self.weight_files()
        if config.get("quantization_config") or files[0].suffix != ".safetensors":
            return _estimate_parameters(sum(path.stat().st_size for path in files), config)
        return sum(map(_count_parameters, files))

    def fingerprint(self) -> str:
        """Changes whenever one of the model's files is written."""
        files = sorted(path for path in self.folder.iterdir() if path.is_file())
        stamps = [
            (str(path.resolve()), (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            for path in files
            if path in self.weight_files()
            or path.name.startswith(("config", "token", "vocab", "merges", "added", "model"))
        ]
        return hashlib.sha256(repr(stamps).encode()).hexdigest()


@dataclass(frozen=True)
class Download:
    """A model's files on the Hub."""

    repo: str
    revision: str | None
    sizes: dict[str, int]
    parameters: float

    @property
    def size(self) -> int:
        """Bytes that are not in the cache yet."""
        return sum(
            size
            for name, size in self.sizes.items()
            if not isinstance(hub.try_to_load_from_cache(self.repo, name, None, self.revision), str)
        )


def stored_dtype(config: dict[str, Any]) -> str:
    return str(config.get("dtype") or config.get("torch_dtype") or "")


def _estimate_parameters(size: int, config: dict[str, Any]) -> float:
    """Quantised weights count as the half-precision ones that would take as much room."""
    return size / (2 if "16" in stored_dtype(config) or config.get("quantization_config") else 4)


def _count_parameters(path: Path) -> int:
    try:
        with safe_open(path, "numpy") as file:
            return sum(math.prod(file.get_slice(name).get_shape()) for name in file.offset_keys())
    except (SafetensorError, OSError) as error:
        raise _damaged(path, error) from error


def how_to_refetch(folder: Path) -> str:
    """A cached file is a link: deleting it alone would bring the same bytes back."""
    if folder.parent.name == "snapshots":
        return f"delete {folder.parents[1]} and load the model again"
    return f"copy or save the model to {folder} again"


def _damaged(path: Path, error: Exception) -> ThinkinError:
    return ThinkinError(
        f"{path.name} is damaged, cut short or unreadable ({error}). "
        f"To mend it, {how_to_refetch(path.parent)}."
    )


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError, OSError) as error:
        raise _damaged(path, error) from error


def find_local(name: str) -> Checkpoint | None:
    """The model's folder or its complete copy in the cache. Never touches the network."""
    folder = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises for an unknown user)
    if folder.is_dir():
        checkpoint = Checkpoint(folder)
        if missing := checkpoint.missing():
            raise InputError(
                f"The folder {name} has no {missing}. Give a folder to which a model and its "
                "tokenizer were written by save_pretrained()."
            )
        return checkpoint
    if name.startswith(("/", ".", "~")) or folder.exists():
        raise InputError(f"There is no folder {name}. Give a model's folder or its Hub id.")
    repo, _, revision = name.partition("@")
    with _explained(name):
        config = hub.try_to_load_from_cache(repo, "config.json", revision=revision or None)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    checkpoint = Checkpoint(folder, folder.name)
    return None if checkpoint.missing() else checkpoint


def plan_download(name: str, *, with_code: bool = False) -> Download:
    """Ask the Hub which files the model needs, and whether this user may have them."""
    repo, _, wanted = name.partition("@")
    revision = wanted or None
    with _explained(name):
        info = hub.model_info(repo, revision=revision, timeout=_HUB_SECONDS)
        if info.gated:
            hub.auth_check(repo)
        listing = {
            entry.path: entry.size
            for entry in hub.list_repo_tree(repo, revision=revision)
            if isinstance(entry, hub.RepoFile)
        }
    for stem, suffix in _WEIGHTS:
        # A repository may hold the same weights whole, in shards and as variants.
        whole = [name for name in listing if name == stem + suffix]
        shards = fnmatch.filter(listing, f"{stem}[-_.]*[0-9]{suffix}")
        if weights := {name: listing[name] for name in whole or shards}:
            break
    if not weights or "config.json" not in listing:
        raise InputError(f"{name} holds no model in the transformers format. Choose one that does.")
    endings = (*_SMALL_FILES, ".py") if with_code else _SMALL_FILES
    small = {name: size for name, size in listing.items() if name.endswith(endings)}
    parameters = info.safetensors.total if info.safetensors else sum(weights.values()) / 2
    return Download(repo, revision, small | weights, parameters)


def download(plan: Download, report: Report) -> Checkpoint:
    """One file at a time and in this thread, so that an interrupt stops it at once.

    The weights come last, so an interrupted download never looks complete.
    """
    total, finished = sum(plan.sizes.values()), 0
    shown = 0.0

    def update(received: float, _: float = 0) -> None:
        nonlocal shown
        shown = min(max(shown, finished + received), total)  # Xet reports through two bars
        report(Progress("Downloading", shown, total, in_bytes=True))

    for name, size in plan.sizes.items():
        folder = _fetch(plan, name, update).parent
        update(size)
        finished += size
    checkpoint = Checkpoint(folder, folder.name)
    if missing := checkpoint.missing():
        raise ThinkinError(
            f"{plan.repo} has no {missing}, or changed during the download. "
            "Try again, or choose another revision."
        )
    return checkpoint


def _fetch(plan: Download, name: str, update: Callable[[float, float], None]) -> Path:
    bar = silent_bar(update)
    with _explained(plan.repo):
        return Path(hub.hf_hub_download(plan.repo, name, revision=plan.revision, tqdm_class=bar))


def obtain(
    name: str,
    report: Report,
    confirm: Callable[[Download], None],
    *,
    with_code: bool = False,
    vet: Callable[[dict[str, Any], float], None] = lambda *_: None,
) -> Checkpoint:
    """The model's files, downloaded if need be.

    Two callbacks can refuse a download by raising: `vet`, which is given the config and the
    least number of parameters, and then `confirm`, which is asked about a large one.
    """
    local = find_local(name)
    if local and not (with_code and local.revision and _lacks_code(local)):
        return local
    report(Progress("Asking the Hub"))
    plan = plan_download(name, with_code=with_code)
    config = read_json(_fetch(plan, "config.json", lambda *_: None))
    vet(config, min(plan.parameters, _estimate_parameters(sum(plan.sizes.values()), config)))
    if plan.size > LARGE_DOWNLOAD:
        confirm(plan)
    return download(plan, report)


def _lacks_code(checkpoint: Checkpoint) -> bool:
    return "auto_map" in checkpoint.config() and not any(checkpoint.folder.glob("*.py"))


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Drops the library's error, whose text can quote a request's headers and so the token."""
    repo = name.partition("@")[0]
    try:
        yield
    except errors.GatedRepoError:
        raise ThinkinError(
            f"{repo} is gated. Accept its licence at https://huggingface.co/{repo}, "
            "then run `hf auth login`."
        ) from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{name}: the model has no such revision. Check its name.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise InputError(
            f"{repo} is not a folder, an alias or a model on the Hub. Check the spelling; "
            "for a private model, run `hf auth login`."
        ) from None
    except errors.HfHubHTTPError as error:
        raise ThinkinError(
            f"The Hub refused {repo} (HTTP {error.response.status_code}). Check the name, "
            "or try again later. For a gated model, accept its licence and run `hf auth login` "
            "with a token that may read gated repositories."
        ) from None
    except Exception as error:
        if (isinstance(error, OSError) and error.filename) or getattr(error, "errno", None) == 28:
            raise ThinkinError(
                f"Cannot store {repo}: {error}. Free some space, or set HF_HOME to another disk."
            ) from None
        raise ThinkinError(
            f"{repo} is not downloaded and the Hub cannot be reached ({type(error).__name__}). "
            "Check the network and HF_HUB_OFFLINE, or give a model's folder."
        ) from None
