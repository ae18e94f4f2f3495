"""Says in words what a result is and how it was made."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

from thinkin.core.hub.spec import short_name
from thinkin.core.present.remarks import grid_remarks, study_remarks
from thinkin.core.results.grid import Grid
from thinkin.core.results.run import Run
from thinkin.core.results.study import StudyRun
from thinkin.core.results.summary import ABOVE_CONTROL, NOTICEABLE, Summary, grid_summary
from thinkin.core.study.curves import counted_items, summary_of
from thinkin.core.support.text import layer_label, percent
from thinkin.data.languages import english_name

GRID_TERMS = (
    "The middle share is a part of all tracked probability from half to nine tenths of the depth. "
    f"There is none where that probability stays under {NOTICEABLE}. A word leads from the layer "
    f"after which it stays the likeliest of those tracked, and above {NOTICEABLE}."
)
STUDY_TERMS = (
    "The middle share is a part of all tracked probability from half to nine tenths of the depth. "
    f"A language under {ABOVE_CONTROL} times its control has 0%, and there is no share where the "
    f"rest stay under {NOTICEABLE}. The target leads from the layer after which it stays above "
    f"{NOTICEABLE}, and the interval of its lead over each language and its control excludes zero."
)
SOURCE_TERMS = "The source's word is in the prompt, so its curve includes copying."


def settings_of(run: Run) -> dict[str, str]:
    """Every setting that the run records."""
    found: dict[str, object] = {
        "model": run.model,
        "revision": run.revision,
        "dtype": run.dtype,
        "quantize": run.quantize,
        "device": run.device,
        "seed": run.seed,
    }
    if isinstance(run, Grid):
        found |= {"lens": run.lens, "shift": _shift(run), "generated": run.generated or None}
    if isinstance(run, StudyRun):
        names = "task source target word_list shots synonyms scoring band only_correct"
        names += " dropped left_out"
        found |= {name: getattr(run, name) for name in names.split()}
    found["versions"] = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    return {name: str(value) for name, value in found.items() if value not in (None, "")}


def _shift(grid: Grid) -> str | None:
    if grid.shift is None:
        return None
    return f"{grid.shift.description or 'a vector'} (added at layer {grid.shift.layer})"


def provenance(run: Run) -> str:
    """One line for a figure's foot."""
    versions = settings_of(run).get("versions")
    parts = run.model, run.revision, run.quantize, run.dtype, run.device, versions
    return " · ".join(filter(None, parts))


def model_title(run: Run, among: Sequence[Run]) -> str:
    """The model's short name, with whatever tells it from its namesakes."""
    name = short_name(run.model)
    namesakes = [other for other in among if short_name(other.model) == name]
    if any(other.model != run.model for other in namesakes):
        name = "/".join(PurePath(run.model).parts[-2:])
    if any((other.quantize, other.dtype) != (run.quantize, run.dtype) for other in namesakes):
        name += f" · {run.quantize or run.dtype}"
    if isinstance(run, Grid):
        name += f" · lens {short_name(run.lens)}" if run.lens != "logit" else ""
        name += " · shifted" if run.shift else ""
    return name


def grid_notes(grid: Grid) -> Iterator[str]:
    if grid.shift:
        yield f"Shift: {_shift(grid)}."
    if grid.generated:
        yield f"The last {grid.generated} tokens are the model's continuation."
    yield from (f"{remark}." for remark in grid_remarks(grid, grid_summary(grid)))


def curve_name(run: StudyRun, code: str) -> str:
    return english_name(code) + (" (source)" if code == run.source else "")


def setting(run: StudyRun) -> str:
    target = english_name(run.target)
    if run.task == "translation" and run.source:
        return f"{english_name(run.source)} → {target} translation"
    return f"{target} {run.task}"


def method(run: StudyRun) -> str:
    band = "bootstrap" if run.band == "bootstrap" else "Gaussian"
    parts = (
        run.word_list and f"Word list: {short_name(run.word_list)}",
        f"{run.shots}-shot" if run.word_list or run.shots else "",
        f"seed {run.seed}" if run.seed is not None else "",
        f"{run.scoring} scoring",
        "with synonyms" if run.synonyms else "",
        f"95% {band} intervals",
    )
    return " · ".join(filter(None, parts))


def sample(run: StudyRun) -> str:
    count = f"n = {len(counted_items(run)):,}"
    count += f" right of {len(run.items):,}" if run.only_correct else ""
    return f"{count} · accuracy {percent(run.accuracy)}"


def study_notes(run: StudyRun, summary: Summary) -> Iterator[str]:
    yield from study_remarks(run, summary)
    yield from run.notes


def source_notes(runs: Sequence[StudyRun]) -> list[str]:
    return [SOURCE_TERMS] if any(run.source in run.curves for run in runs) else []


def notes_of(runs: Sequence[StudyRun]) -> list[str]:
    """Each note once, after the models and settings that it is about."""
    about: dict[str, list[StudyRun]] = {}
    for run in runs:
        for note in study_notes(run, summary_of(run)):
            about.setdefault(note, []).append(run)
    return [
        f"{which}: {note}" if (which := _which(own, runs)) else note for note, own in about.items()
    ]


def _which(some: Sequence[StudyRun], among: Sequence[StudyRun]) -> str:
    pairs = [(model_title(run, among), setting(run)) for run in some]
    every = [(model_title(run, among), setting(run)) for run in among]
    models, settings = (list(dict.fromkeys(names)) for names in zip(*pairs, strict=True))
    if len(models) * len(settings) > len({*pairs}):
        return "; ".join(map(", ".join, pairs))
    telling = zip((models, settings), zip(*every, strict=True), strict=True)
    return ", ".join(
        " and ".join(names) for names, all_names in telling if {*names} != {*all_names}
    )


def leads_from(layer: float | None) -> str:
    return "no clear lead" if layer is None else layer_label(layer)
