"""Finds a model's files in a folder, the local cache or the Hub, and downloads them."""

import fnmatch
import hashlib
import json
import math
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import errors
from safetensors import SafetensorError, safe_open

from thinkin.core.hubcalls import ask, explained, fetch
from thinkin.core.progress import Progress, Report, ignore
from thinkin.data.errors import InputError, ThinkinError

LARGE_DOWNLOAD = 2e9
"""Bytes above which a download is confirmed first."""

_ASKING = Progress("Asking the Hub")
_TOKENIZER_SETTINGS = "tokenizer_config.json"
_ADAPTER = "adapter_config.json"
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

    def needs_tokenizer_settings(self) -> bool:
        """A SentencePiece file alone does not say whether a prompt starts with a BOS."""
        telling = (self.folder / name for name in ("tokenizer.json", _TOKENIZER_SETTINGS))
        return any(self.folder.glob("*.model")) and not any(path.exists() for path in telling)

    def parameters(self) -> float:
        """Counted from the files' headers where it can be, since a config's dtype may be wrong."""
        config, files = self.config(), self.weight_files()
        if config.get("quantization_config") or files[0].suffix != ".safetensors":
            return _estimate_parameters(sum(path.stat().st_size for path in files), config)
        return sum(map(_count_parameters, files))

    def fingerprint(self) -> str:
        """Changes whenever one of the model's files is written."""
        files = sorted(path for path in self.folder.iterdir() if path.is_file())
        weights = self.weight_files()
        stamps = [
            (str(path.resolve()), (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            for path in files
            if path in weights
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


def how_to_refetch(folder: Path, file: str | None = None) -> str:
    """Deleting a cached file, or its folder, links the same bytes back from a shared store."""
    if folder.parent.name != "snapshots":
        return f"copy or save the model to {folder} again"
    repo = folder.parents[1].name.removeprefix("models--").replace("--", "/")
    patterns = sorted({f"--include=*{path.suffix}" for path in folder.iterdir() if path.suffix})
    command = "hf", "download", repo, *([file] if file else patterns), "--revision", folder.name
    return f"run `{shlex.join(command)} --force-download`"


def _damaged(path: Path, error: Exception) -> ThinkinError:
    return ThinkinError(
        f"{path.name} is damaged, cut short or unreadable ({error}). "
        f"To mend it, {how_to_refetch(path.parent, path.name)}."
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
        settings = _TOKENIZER_SETTINGS if checkpoint.needs_tokenizer_settings() else None
        if missing := checkpoint.missing() or settings:
            raise InputError(
                f"The folder {name} has no {missing}. Give a folder to which a model and its "
                "tokenizer were written by save_pretrained()."
            )
        _check_no_adapter(name, (folder / _ADAPTER).exists(), "Move its adapter_* files away")
        return checkpoint
    if name.startswith(("/", ".", "~")) or folder.exists():
        raise InputError(f"There is no folder {name}. Give a model's folder or its Hub id.")
    repo, _, revision = name.partition("@")
    with explained(name):
        config = hub.try_to_load_from_cache(repo, "config.json", revision=revision or None)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    checkpoint = Checkpoint(folder, folder.name)
    if checkpoint.missing():
        return None
    _check_no_adapter(name, (folder / _ADAPTER).exists(), _without_adapter(name))
    return checkpoint


def _check_no_adapter(name: str, present: bool, remedy: str) -> None:
    """transformers would apply it if peft happens to be installed, even to merged weights."""
    if present:
        raise InputError(
            f"{name} holds both full weights and an adapter, and does not say whether they are "
            f"merged. {remedy} to read the weights as they are, or merge the two with peft."
        )


def _without_adapter(name: str) -> str:
    repo, _, revision = name.partition("@")
    command = "hf", "download", repo, "--revision", revision or "main", "--exclude=adapter_*"
    return f"Run `{shlex.join(command)} --local-dir FOLDER` and give that folder"


def plan_download(name: str, report: Report = ignore, *, with_code: bool = False) -> Download:
    """Ask the Hub which files the model needs, and whether this user may have them."""
    repo, _, wanted = name.partition("@")
    revision = wanted or None
    waiting = partial(report, _ASKING)
    with explained(name):
        info = ask(partial(hub.model_info, repo, revision=revision), waiting)
        if info.gated:
            ask(partial(hub.auth_check, repo), waiting)
        entries = ask(lambda: list(hub.list_repo_tree(repo, revision=revision)), waiting)
    listing = {entry.path: entry.size for entry in entries if isinstance(entry, hub.RepoFile)}
    for stem, suffix in _WEIGHTS:
        # A repository may hold the same weights whole, in shards and as variants.
        whole = [name for name in listing if name == stem + suffix]
        shards = fnmatch.filter(listing, f"{stem}[-_.]*[0-9]{suffix}")
        if weights := {name: listing[name] for name in whole or shards}:
            break
    if not weights or "config.json" not in listing:
        raise InputError(f"{name} holds no model in the transformers format. Choose one that does.")
    _check_no_adapter(name, _ADAPTER in listing, _without_adapter(name))
    endings = (*_SMALL_FILES, ".py") if with_code else _SMALL_FILES
    small = {name: size for name, size in listing.items() if name.endswith(endings)}
    parameters = info.safetensors.total if info.safetensors else sum(weights.values()) / 2
    return Download(repo, revision, small | weights, parameters)


def download(plan: Download, report: Report) -> Checkpoint:
    """One file at a time. The weights come last, so an interrupted download never looks whole."""
    total, finished = sum(plan.sizes.values()), 0

    def update(received: float, _: float = 0) -> None:
        report(Progress("Downloading", finished + min(received, size), total, in_bytes=True))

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
    with explained(plan.repo, name):
        return fetch(plan.repo, name, update, revision=plan.revision)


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
    checkpoint = find_local(name)
    if not checkpoint or (with_code and checkpoint.revision and _lacks_code(checkpoint)):
        plan = plan_download(name, report, with_code=with_code)
        config = read_json(_fetch(plan, "config.json", lambda *_: report(_ASKING)))
        vet(config, min(plan.parameters, _estimate_parameters(sum(plan.sizes.values()), config)))
        if plan.size > LARGE_DOWNLOAD:
            confirm(plan)
        checkpoint = download(plan, report)
    if checkpoint.revision:
        _fetch_tokenizer_settings(name.partition("@")[0], checkpoint, report)
    return checkpoint


def _lacks_code(checkpoint: Checkpoint) -> bool:
    return "auto_map" in checkpoint.config() and not any(checkpoint.folder.glob("*.py"))


def _fetch_tokenizer_settings(repo: str, checkpoint: Checkpoint, report: Report) -> None:
    """Another tool may have cached the model without them. The cache remembers their absence."""
    commit, name = checkpoint.revision, _TOKENIZER_SETTINGS
    if hub.try_to_load_from_cache(repo, name, revision=commit) is not None:
        return
    waiting = partial(report, _ASKING)
    try:
        with explained(repo, name), suppress(errors.RemoteEntryNotFoundError):
            ask(partial(hub.model_info, repo, revision=commit), waiting)  # fails fast when offline
            fetch(repo, name, lambda *_: waiting(), revision=commit)
    except ThinkinError as error:
        if checkpoint.needs_tokenizer_settings():
            raise ThinkinError(f"{repo} is cached without its {name}. {error}") from None


def config_of(name: str) -> dict[str, Any]:
    """A model's config, for which nothing else is downloaded."""
    if local := find_local(name):
        return local.config()
    return read_json(_fetch(plan_download(name), "config.json", lambda *_: None))


def name_errors(names: Sequence[str]) -> Iterator[tuple[str, ThinkinError]]:
    """What is wrong with each name, found without loading. A repository is asked about once."""
    asked = set()
    for name in dict.fromkeys(names):
        try:
            if not find_local(name) and (repo := name.partition("@")[0]) not in asked:
                asked.add(repo)
                plan_download(name)
        except ThinkinError as error:
            yield name, error
