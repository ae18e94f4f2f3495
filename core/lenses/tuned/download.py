"""Finds a tuned lens in a folder, the local cache or the Hub, and downloads it."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import errors

from thinkin.core.hub.calls import ask, explained, fetch
from thinkin.core.hub.downloads import LARGE_DOWNLOAD, Download
from thinkin.core.lenses.tuned.files import CONFIG, PARAMS, params_file
from thinkin.core.readout.lens import Confirm
from thinkin.core.support.progress import Progress, Report

_COLLECTION = "AlignmentResearch/tuned-lens"
_ABSENT = (
    errors.RemoteEntryNotFoundError,
    errors.RepositoryNotFoundError,
    errors.RevisionNotFoundError,
    errors.HFValidationError,
)


def find_folder(name: str, report: Report, confirm: Confirm) -> Path | None:
    """A folder, or else a Hub repository, or else an entry in the project's own collection."""
    if (folder := Path(name).expanduser()).exists():
        return folder if (folder / CONFIG).is_file() and params_file(folder) else None
    with explained(name):
        return _from_hub(name, report, confirm)


def _from_hub(name: str, report: Report, confirm: Confirm) -> Path | None:
    wanted, _, named_revision = name.partition("@")
    revision = named_revision or None
    places = (wanted, "model", ""), (_COLLECTION, "space", f"lens/{wanted}/")
    candidates = [(*place, params) for place in places for params in PARAMS]
    for repo, kind, prefix, params in candidates:
        with suppress(errors.HFValidationError):
            look = partial(hub.try_to_load_from_cache, repo, revision=revision, repo_type=kind)
            config = look(prefix + CONFIG)
            if isinstance(config, str) and isinstance(look(prefix + params), str):
                return Path(config).parent

    def update(done: float, total: float) -> None:
        report(Progress("Downloading", done, total, in_bytes=True))

    for repo, kind, prefix, params in candidates:
        with suppress(*_ABSENT):
            url = hub.hf_hub_url(repo, prefix + params, repo_type=kind, revision=revision)
            found = ask(partial(hub.get_hf_file_metadata, url), partial(update, 0, 0))
            if (size := found.size or 0) > LARGE_DOWNLOAD:
                confirm(Download(repo, revision, {prefix + params: size}, parameters=0))
            fetch(repo, prefix + params, update, repo_type=kind, revision=revision)
            return fetch(repo, prefix + CONFIG, update, repo_type=kind, revision=revision).parent
    return None
