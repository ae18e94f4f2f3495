"""Says in words what a result is and how it was made."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from thinkin.core.results import Grid, Run, StudyRun
from thinkin.core.spec import short_name
from thinkin.core.study.curves import counted_items
from thinkin.core.summary import NOTICEABLE
from thinkin.core.text import layer_label
from thinkin.data.languages import english_name

SUMMARY_TERMS = (
    "The middle share is a part of all tracked probability from half to nine tenths of the depth, "
    "however small that probability is. A word leads from the layer after which it stays the "
    f"likeliest of those tracked, and above {NOTICEABLE}."
)


def facts(run: Run) -> dict[str, str]:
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
        names = "task source target word_list shots synonyms scoring band only_correct dropped"
        found |= {name: getattr(run, name) for name in names.split()}
    found["versions"] = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    return {name: str(value) for name, value in found.items() if value not in (None, "")}


def _shift(grid: Grid) -> str | None:
    if grid.shift is None:
        return None
    return f"{grid.shift.description or 'a vector'} (added at layer {grid.shift.layer})"


def provenance(run: Run) -> str:
    """One line for a figure's foot. A folder loses its parents, which are no reader's business."""
    model = short_name(run.model) if PurePath(run.model).is_absolute() else run.model
    parts = model, run.revision, run.quantize, run.dtype, run.device, facts(run).get("versions")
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
    for first, second in grid.overlaps:
        yield f"The {first} and {second} words share tokens."


def setting(run: StudyRun) -> str:
    target = english_name(run.target)
    if run.task == "translation" and run.source:
        return f"{english_name(run.source)} → {target} translation"
    return f"{target} {run.task}"


def method(run: StudyRun) -> str:
    band = "bootstrap" if run.band == "bootstrap" else "Gaussian"
    parts = (
        run.word_list and f"Word list: {short_name(run.word_list)}",
        f"{run.shots}-shot",
        f"seed {run.seed}" if run.seed is not None else "",
        f"{run.scoring} scoring",
        "with synonyms" if run.synonyms else "",
        f"95% {band} intervals",
    )
    return " · ".join(filter(None, parts))


def sample(run: StudyRun) -> str:
    count = f"n = {len(counted_items(run)):,}"
    count += f" right of {len(run.items):,}" if run.only_correct else ""
    return f"{count} · accuracy {run.accuracy:.0%}"


def study_notes(run: StudyRun) -> Iterator[str]:
    if run.dropped:
        yield f"First-token scoring dropped {run.dropped:,} items."
    for (first, second), count in Counter(p for item in run.items for p in item.overlaps).items():
        yield f"The {first} and {second} words share tokens in {count:,} of the items."
    yield from run.notes


def layer_or_never(layer: float | None) -> str:
    return "never" if layer is None else layer_label(layer)


def chance(probability: float) -> str:
    return f"{probability:.3f}" if not 0 < probability < 0.001 else f"{probability:.0e}"
