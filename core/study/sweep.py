"""Reads a sweep file: models and their checkpoints × tasks × language pairs."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import asdict

from thinkin.core.hub.spec import ModelSpec, resolve_specs
from thinkin.core.probes.probe import LOGIT
from thinkin.core.results.documents import open_result
from thinkin.core.results.study import StudyRun
from thinkin.core.study.plan import StudyPlan
from thinkin.core.study.settings import StudySettings
from thinkin.core.support.options import check_choice
from thinkin.data.errors import InputError
from thinkin.data.files import read_toml
from thinkin.data.tasks import TASKS

_FILLED = msgspec.Meta(min_length=1)


class _ModelEntry(msgspec.Struct, forbid_unknown_fields=True):
    name: Annotated[str, _FILLED]
    revisions: tuple[Annotated[str, _FILLED], ...] = ()
    quantize: Literal["8bit", "4bit", "none"] | None = None
    dtype: str | None = None


class _SweepFile(msgspec.Struct):
    """Its other keys are a study's settings."""

    models: Annotated[tuple[Annotated[str, _FILLED] | _ModelEntry, ...], _FILLED]
    pairs: Annotated[tuple[tuple[str, str], ...], _FILLED]
    tasks: Annotated[tuple[str, ...], _FILLED] = ("translation",)


class Checkpoint(msgspec.Struct, frozen=True):
    spec: ModelSpec
    file_name: str
    series: str | None
    """The file name of the model, where this is one of several revisions of it."""

    @property
    def result_name(self) -> str:
        return f"{self.file_name}.json"

    @property
    def chart_name(self) -> str | None:
        return self.series and f"{self.series}-checkpoints.svg"


class Sweep(msgspec.Struct, frozen=True):
    checkpoints: list[Checkpoint]
    plans: list[StudyPlan]
    words_file: Path | None


def read_sweep(path: Path, overrides: dict[str, Any] | None = None, **loading: Any) -> Sweep:
    """`overrides` are a study's settings, and `loading` is for `resolve_specs`. Both prevail."""
    try:
        table = read_toml(path)
        file, settings = msgspec.convert(table, _SweepFile), _settings(table)
    except InputError:
        raise
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(
            f"{path} is not a valid sweep file: {error}. See `thinkin sweep --help` for an example."
        ) from error
    entries = [_ModelEntry(entry) if isinstance(entry, str) else entry for entry in file.models]
    checkpoints = [point for entry in entries for point in _checkpoints(entry, path, loading)]
    ((name, count),) = Counter(point.file_name.casefold() for point in checkpoints).most_common(1)
    if count > 1:
        raise InputError(f"{path} lists {count} models that would be saved as {name}. Keep one.")
    words_file = None if settings.words is None else path.parent / Path(settings.words).expanduser()
    given = asdict(settings) | {"words": words_file}
    if settings.lens != LOGIT and (lens := path.parent / settings.lens).exists():
        given["lens"] = lens
    return Sweep(checkpoints, _plans(file, given | (overrides or {})), words_file)


def _settings(table: dict[str, Any]) -> StudySettings:
    own = {key: value for key, value in table.items() if key not in _SweepFile.__struct_fields__}
    if misplaced := own.keys() & {"task", "source", "target"}:
        raise ValueError(f"`{misplaced.pop()}` belongs in `tasks` or `pairs`")
    if not isinstance(own.get("words", ""), str):
        raise ValueError("`words` must be a file's name")
    return msgspec.convert(own | {"task": "", "target": ""}, StudySettings)


def saved_studies(
    folder: Path, plan: StudyPlan, points: Sequence[Checkpoint]
) -> tuple[dict[str, StudyRun], list[Path]]:
    """A folder's runs of the plan by file name, in the sweep's order, and its other studies."""
    runs, others, is_planned = {}, [], plan.recogniser()
    listed = (point.result_name for point in points)
    for name in dict.fromkeys((*listed, *sorted(path.name for path in folder.glob("*.json")))):
        with suppress(InputError):  # it is absent, or no result
            run, *more = open_result(folder / name)
            if isinstance(run, StudyRun) and not more:
                if is_planned(run):
                    runs[name] = run
                else:
                    others.append(folder / name)
    return runs, others


def file_name(*parts: str | None) -> str:
    """Safe as one part of a path, whatever a model, a revision or a language is called."""
    joined = unicodedata.normalize("NFC", "-".join(filter(None, parts)))
    return re.sub(r"[^\w.@-]+", "-", joined).lstrip(".-")[-200:] or "model"


def _checkpoints(entry: _ModelEntry, path: Path, loading: dict[str, Any]) -> list[Checkpoint]:
    """A folder is found from the sweep file, and its revisions are its subfolders."""
    folder = path.parent / Path(entry.name).expanduser()
    name, joint = (str(folder), "/") if folder.is_dir() else (entry.name, "@")
    if entry.revisions and "@" in name and joint == "@":
        raise InputError(f"{path}: {name} names a revision and lists others. Keep only the list.")
    settings: dict[str, Any] = {"quantize": entry.quantize, "dtype": entry.dtype}
    precision = list(settings.values())
    settings |= {key: value for key, value in loading.items() if value is not None}
    suffixes = [f"@{revision}" for revision in entry.revisions] or [""]
    specs = resolve_specs([name + suffix.replace("@", joint, 1) for suffix in suffixes], **settings)
    series = file_name(entry.name, *precision) if len(specs) > 1 else None
    return [
        Checkpoint(spec, file_name(entry.name + suffix, *precision), series)
        for spec, suffix in zip(specs, suffixes, strict=True)
    ]


def _plans(file: _SweepFile, settings: dict[str, Any]) -> list[StudyPlan]:
    """Repetition and cloze use only a pair's target, so pairs with one target share them."""
    plans = {}
    for task in file.tasks:
        check_choice("task", task, TASKS)
        for source, target in file.pairs:
            own: dict[str, Any] = {"task": task, "source": source, "target": target}
            plan = StudyPlan(**settings | own)
            plans[plan.name], settings["words"] = plan, plan.words  # which is then read once
    return list(plans.values())
