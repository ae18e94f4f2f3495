"""Downloads the files of a model that is not on this machine yet."""

import fnmatch
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import errors

from thinkin.core.hub.calls import ask, explained, fetch
from thinkin.core.hub.files import (
    ADAPTER_CONFIG,
    TOKENIZER_SETTINGS,
    WEIGHT_FORMATS,
    ModelFiles,
    check_no_adapter,
    estimate_parameters,
    find_local,
    read_json,
    without_adapter,
)
from thinkin.core.support.progress import Progress, Report, ignore
from thinkin.data.errors import InputError, ThinkinError

LARGE_DOWNLOAD = 2e9
"""Bytes above which a download is confirmed first."""

_ASKING = Progress("Asking the Hub")
_SMALL_FILES = (".json", ".txt", ".model", ".jinja", ".tiktoken")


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
    for stem, suffix in WEIGHT_FORMATS:
        # A repository may hold the same weights whole, in shards and as variants.
        whole = [name for name in listing if name == stem + suffix]
        shards = fnmatch.filter(listing, f"{stem}[-_.]*[0-9]{suffix}")
        if weights := {name: listing[name] for name in whole or shards}:
            break
    if not weights or "config.json" not in listing:
        raise InputError(f"{name} holds no model in the transformers format. Choose one that does.")
    check_no_adapter(name, ADAPTER_CONFIG in listing, without_adapter(name))
    endings = (*_SMALL_FILES, ".py") if with_code else _SMALL_FILES
    small = {name: size for name, size in listing.items() if name.endswith(endings)}
    parameters = info.safetensors.total if info.safetensors else sum(weights.values()) / 2
    return Download(repo, revision, small | weights, parameters)


def download(plan: Download, report: Report) -> ModelFiles:
    """One file at a time. The weights come last, so an interrupted download never looks whole."""
    total, finished = sum(plan.sizes.values()), 0

    def update(received: float, _: float = 0) -> None:
        report(Progress("Downloading", finished + min(received, size), total, in_bytes=True))

    for name, size in plan.sizes.items():
        folder = _fetch(plan, name, update).parent
        update(size)
        finished += size
    files = ModelFiles(folder, folder.name)
    if missing := files.missing():
        raise ThinkinError(
            f"{plan.repo} has no {missing}, or changed during the download. "
            "Try again, or choose another revision."
        )
    return files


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
) -> ModelFiles:
    """The model's files, downloaded if need be.

    Two callbacks can refuse a download by raising: `vet`, which is given the config and the
    least number of parameters, and then `confirm`, which is asked about a large one.
    """
    files = find_local(name)
    if not files or (with_code and files.revision and _lacks_code(files)):
        plan = plan_download(name, report, with_code=with_code)
        config = read_json(_fetch(plan, "config.json", lambda *_: report(_ASKING)))
        vet(config, min(plan.parameters, estimate_parameters(sum(plan.sizes.values()), config)))
        if plan.size > LARGE_DOWNLOAD:
            confirm(plan)
        files = download(plan, report)
    if files.revision:
        _fetch_tokenizer_settings(name.partition("@")[0], files, report)
    return files


def _lacks_code(files: ModelFiles) -> bool:
    return "auto_map" in files.config() and not any(files.folder.glob("*.py"))


def _fetch_tokenizer_settings(repo: str, files: ModelFiles, report: Report) -> None:
    """Another tool may have cached the model without them. The cache remembers their absence."""
    commit, name = files.revision, TOKENIZER_SETTINGS
    if hub.try_to_load_from_cache(repo, name, revision=commit) is not None:
        return
    waiting = partial(report, _ASKING)
    try:
        with explained(repo, name), suppress(errors.RemoteEntryNotFoundError):
            ask(partial(hub.model_info, repo, revision=commit), waiting)  # fails fast when offline
            fetch(repo, name, lambda *_: waiting(), revision=commit)
    except ThinkinError as error:
        if files.needs_tokenizer_settings():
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
