"""Says in words what a result is and how it was made."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

from msgspec.structs import asdict

from thinkin.core.hub.spec import short_name
from thinkin.core.probes.probe import LOGIT
from thinkin.core.results.run import Run
from thinkin.core.results.study import StudyRun
from thinkin.core.study.curves import counted_items
from thinkin.core.support.text import percent
from thinkin.data.languages import english_name

_NOT_SETTINGS = ("prompt", "accuracy", "cached")
_WORTH_SAYING_IF_SET = ("generated", "possibly_edited")


def settings_of(run: Run) -> dict[str, str]:
    """Every single value that the run records about how it was made."""
    found = {
        name: str(value)
        for name, value in asdict(run).items()
        if isinstance(value, str | int | float)
        and name not in _NOT_SETTINGS
        and (value or name not in _WORTH_SAYING_IF_SET)
    }
    for kind in dict.fromkeys(each.kind for each in run.probe.interventions):
        own = (each for each in run.probe.interventions if each.kind == kind)
        found[kind] = "; ".join(each.description or each.typed for each in own)
    found["versions"] = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    return {name: text for name, text in found.items() if text}


def probe_labels(run: Run) -> list[str]:
    """Empty for the logit lens on the model as it is."""
    lens = [] if run.lens == LOGIT else [f"{run.lens} lens"]
    return [*lens, *map(str, run.probe.interventions)]


def probe_remarks(run: Run) -> Iterator[str]:
    for intervention in run.probe.interventions:
        yield from (f"{intervention.kind.capitalize()}: {text}" for text in intervention.remarks())


def provenance(run: Run) -> str:
    """One line for a figure's foot."""
    edited = "possibly edited or hooked" if run.possibly_edited else ""
    parts = run.model, run.revision, edited, *probe_labels(run), run.quantize, run.dtype, run.device
    return " · ".join(filter(None, (*parts, settings_of(run).get("versions"))))


def model_title(run: Run, among: Sequence[Run]) -> str:
    """The model's short name, with whatever tells it from the others, and its probe."""
    parts = [short_name(run.model)]
    namesakes = [other for other in among if short_name(other.model) == parts[0]]
    if any(other.model != run.model for other in namesakes):
        parts = ["/".join(PurePath(run.model).parts[-2:])]
    if any((other.quantize, other.dtype) != (run.quantize, run.dtype) for other in among):
        parts.append(run.quantize or run.dtype)
    return " · ".join((*parts, *probe_labels(run)))


def curve_name(run: StudyRun, code: str) -> str:
    return english_name(code) + source_mark(run, code)


def source_mark(run: StudyRun, code: str) -> str:
    return " (source)" if code == run.source else ""


def task_title(run: StudyRun) -> str:
    target = english_name(run.target)
    if run.task == "translation" and run.source:
        return f"{english_name(run.source)} → {target} translation"
    return f"{target} {run.task}"


def method_line(run: StudyRun) -> str:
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


def sample_line(run: StudyRun) -> str:
    count = f"n = {len(counted_items(run)):,}"
    count += f" right of {len(run.items):,}" if run.only_correct else ""
    return f"{count} · accuracy {percent(run.accuracy)}"
