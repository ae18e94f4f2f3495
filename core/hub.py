"""Finds a model's files in a folder, the local cache or the Hub, and downloads them."""

import hashlib
import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import errors

from thinkin.core.progress import Progress, Report, silent_bar
from thinkin.data.errors import InputError, ThinkinError

LARGE_DOWNLOAD = 2e9
"""Bytes above which a download is confirmed first."""

_HUB_SECONDS = 15
_SMALL_FILES = (".json", ".txt", ".model", ".jinja", ".tiktoken")
_TOKENIZER_FILES = ("tokenizer.json", "*.model", "vocab.*", "*.tiktoken")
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
        return next((path.name for path in needed if not path.exists()), None)

    def parameters(self) -> float:
        """Estimated from the files' size."""
        config = self.config()
        half = "16" in str(config.get("dtype") or config.get("torch_dtype"))
        return sum(path.stat().st_size for path in self.weight_files()) / (2 if half else 4)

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


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise ThinkinError(f"{path} is damaged ({error}). Delete it and fetch it again.") from error


def find_local(name: str) -> Checkpoint | None:
    """The model's folder or its complete copy in the cache. Never touches the network."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        checkpoint = Checkpoint(folder)
        if missing := checkpoint.missing():
            raise InputError(
                f"The folder {name} has no {missing}. Give a folder written by save_pretrained()."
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
    has_tokenizer = any(any(folder.glob(pattern)) for pattern in _TOKENIZER_FILES)
    return checkpoint if has_tokenizer and not checkpoint.missing() else None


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
        weights = {n: s for n, s in listing.items() if n.startswith(stem) and n.endswith(suffix)}
        if weights:
            break
    if not weights or "config.json" not in listing:
        raise InputError(f"{name} holds no model in the transformers format. Choose one that does.")
    endings = (*_SMALL_FILES, ".py") if with_code else _SMALL_FILES
    small = {name: size for name, size in listing.items() if name.endswith(endings)}
    parameters = info.safetensors.total if info.safetensors else sum(weights.values()) / 2
    return Download(repo, revision, small | weights, parameters)


def download(plan: Download, report: Report) -> Checkpoint:
    done = dict.fromkeys(plan.sizes, 0.0)
    total = sum(plan.sizes.values())

    def fetch(name: str) -> Path:
        def update(received: float, _: float) -> None:
            done[name] = max(done[name], received)
            report(Progress("Downloading", sum(done.values()), total, in_bytes=True))

        bar = silent_bar(update)
        path = hub.hf_hub_download(plan.repo, name, revision=plan.revision, tqdm_class=bar)
        update(plan.sizes[name], 0)
        return Path(path)

    # The config comes last, so that an interrupted download never looks complete.
    with _explained(plan.repo), ThreadPoolExecutor(4) as pool:
        list(pool.map(fetch, [name for name in plan.sizes if name != "config.json"]))
        folder = fetch("config.json").parent
    return Checkpoint(folder, folder.name)


def obtain(
    name: str, report: Report, confirm: Callable[[Download], None], *, with_code: bool = False
) -> Checkpoint:
    """The model's files, downloaded if need be. `confirm` refuses a large download by raising."""
    local = find_local(name)
    if local and not (with_code and local.revision and _lacks_code(local)):
        return local
    report(Progress("Asking the Hub"))
    plan = plan_download(name, with_code=with_code)
    if plan.size > LARGE_DOWNLOAD:
        confirm(plan)
    return download(plan, report)


def _lacks_code(checkpoint: Checkpoint) -> bool:
    return "auto_map" in checkpoint.config() and not any(checkpoint.folder.glob("*.py"))


@contextmanager
def _explained(name: str) -> Iterator[None]:
    repo = name.partition("@")[0]
    try:
        yield
    except errors.GatedRepoError as error:
        raise ThinkinError(
            f"{repo} is gated. Accept its licence at https://huggingface.co/{repo}, "
            "then run `hf auth login`."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise InputError(f"{name}: the model has no such revision. Check its name.") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise InputError(
            f"{repo} is not a folder, an alias or a model on the Hub. Check the spelling; "
            "for a private model, run `hf auth login`."
        ) from error
    except errors.HfHubHTTPError as error:
        raise ThinkinError(
            f"The Hub refused {repo} (HTTP {error.response.status_code}). Check the name, "
            "run `hf auth login` if the model is gated, or try again later."
        ) from error
    except Exception as error:
        if (isinstance(error, OSError) and error.filename) or getattr(error, "errno", None) == 28:
            raise ThinkinError(
                f"Cannot store {repo}: {error}. Free some space, or set HF_HOME to another disk."
            ) from error
        # Only the type is shown: the text of a transport error can hold a request's headers.
        raise ThinkinError(
            f"{repo} is not downloaded and the Hub cannot be reached ({type(error).__name__}). "
            "Check the network and HF_HUB_OFFLINE, or give a model's folder."
        ) from error
