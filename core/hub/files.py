"""Finds a model's files in a folder or in the local cache."""

import hashlib
import json
import math
import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from safetensors import SafetensorError, safe_open

from thinkin.core.hub.calls import explained
from thinkin.core.support.files import file_stamp
from thinkin.data.errors import InputError, ThinkinError

TOKENIZER_SETTINGS = "tokenizer_config.json"

ADAPTER_CONFIG = "adapter_config.json"

_TOKENIZER_FILES = ("tokenizer.json", "*.model", "vocab.*", "*.tiktoken", "tokeni*.py")

WEIGHT_FORMATS = (("model", ".safetensors"), ("pytorch_model", ".bin"))


@dataclass(frozen=True)
class ModelFiles:
    """A model's files on this machine."""

    folder: Path
    revision: str | None = None

    def config(self) -> dict[str, Any]:
        return read_json(self.folder / "config.json")

    def weight_files(self) -> list[Path]:
        for stem, suffix in WEIGHT_FORMATS:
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
        telling = (self.folder / name for name in ("tokenizer.json", TOKENIZER_SETTINGS))
        return any(self.folder.glob("*.model")) and not any(path.exists() for path in telling)

    def parameters(self) -> float:
        """Counted from the files' headers where it can be, since a config's dtype may be wrong."""
        config, files = self.config(), self.weight_files()
        if config.get("quantization_config") or files[0].suffix != ".safetensors":
            return estimate_parameters(sum(path.stat().st_size for path in files), config)
        return sum(map(_count_parameters, files))

    def fingerprint(self) -> str:
        """Changes whenever one of the model's files is written."""
        files = sorted(path for path in self.folder.iterdir() if path.is_file())
        weights = self.weight_files()
        stamps = [
            file_stamp(path)
            for path in files
            if path in weights
            or path.name.startswith(("config", "token", "vocab", "merges", "added", "model"))
        ]
        return hashlib.sha256(repr(stamps).encode()).hexdigest()


def stored_dtype(config: dict[str, Any]) -> str:
    return str(config.get("dtype") or config.get("torch_dtype") or "")


def estimate_parameters(size: int, config: dict[str, Any]) -> float:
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


def find_local(name: str) -> ModelFiles | None:
    """The model's folder or its complete copy in the cache. Never touches the network."""
    folder = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises for an unknown user)
    if folder.is_dir():
        files = ModelFiles(folder)
        settings = TOKENIZER_SETTINGS if files.needs_tokenizer_settings() else None
        if missing := files.missing() or settings:
            raise InputError(
                f"The folder {name} has no {missing}. Give a folder to which a model and its "
                "tokenizer were written by save_pretrained()."
            )
        check_no_adapter(name, (folder / ADAPTER_CONFIG).exists(), "Move its adapter_* files away")
        return files
    if name.startswith(("/", ".", "~")) or folder.exists():
        raise InputError(f"There is no folder {name}. Give a model's folder or its Hub id.")
    repo, _, revision = name.partition("@")
    with explained(name):
        config = hub.try_to_load_from_cache(repo, "config.json", revision=revision or None)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    files = ModelFiles(folder, folder.name)
    if files.missing():
        return None
    check_no_adapter(name, (folder / ADAPTER_CONFIG).exists(), without_adapter(name))
    return files


def check_no_adapter(name: str, present: bool, remedy: str) -> None:
    """transformers would apply it if peft happens to be installed, even to merged weights."""
    if present:
        raise InputError(
            f"{name} holds both full weights and an adapter, and does not say whether they are "
            f"merged. {remedy} to read the weights as they are, or merge the two with peft."
        )


def without_adapter(name: str) -> str:
    repo, _, revision = name.partition("@")
    command = "hf", "download", repo, "--revision", revision or "main", "--exclude=adapter_*"
    return f"Run `{shlex.join(command)} --local-dir FOLDER` and give that folder"
