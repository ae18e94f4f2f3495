"""Study runs as text: their charts, figures and paired differences."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from thinkin.core.hub.spec import short_name
from thinkin.core.present.colours import language_colours
from thinkin.core.present.remarks import study_remarks, with_interval
from thinkin.core.results.study import StudyRun
from thinkin.core.results.summary import Summary
from thinkin.core.study.curves import paired_difference, paired_items, rivals_of, summary_of
from thinkin.core.support.text import layer_label, percent, printable, probability, signed
from thinkin.tui.draw.chart import Chart, Series, ceiling_for, series_of
from thinkin.tui.draw.colours import Ink
from thinkin.tui.draw.summary import summary_lines

_NARROWEST, _WIDEST, _GAP = 38, 80, 2
_NOTES_SHOWN = 5


def study_title(run: StudyRun) -> str:
    """Such as `translation fr → ja`."""
    source = f"{run.source} → " if run.task == "translation" else ""
    return printable(f"{run.task} {source}{run.target}")


def note_lines(notes: Sequence[str]) -> list[Text]:
    lines = [Text(printable(note), "dim") for note in notes[:_NOTES_SHOWN]]
    if more := len(notes[_NOTES_SHOWN:]):
        lines.append(Text(f"{more:,} more notes are in the saved result.", "dim"))
    return lines


def study_lines(run: StudyRun, summary: Summary, width: int) -> list[Text]:
    """Accuracy, summary, remarks and notes. A sentence may be longer than `width`, and wraps."""
    right = sum(item.correct for item in run.items)
    lines = [Text(f"accuracy {percent(run.accuracy)} ({right:,} of {len(run.items):,})")]
    if run.only_correct:
        lines[0].append(", right ones drawn")
    if run.curves:
        lines += summary_lines(summary, {run.source or "": "(source)"}, width)
    lines += [Text(printable(remark)) for remark in study_remarks(run, summary)]
    return lines + note_lines(run.notes)


def difference_line(
    first: StudyRun, second: StudyRun, first_language: str, second_language: str
) -> Text:
    """The paired difference at the layers where it is most positive and most negative."""
    names = [short_name(first.model), short_name(second.model)]
    if first is second:
        label = f"{first_language} − {second_language}"
    elif first_language == second_language:
        label = f"{first_language}, {names[0]} − {names[1]}"
    else:
        label = f"{names[0]} {first_language} − {names[1]} {second_language}"
    line = Text(printable(f"{label}: "))
    if len(paired_items(first, second)) < 2:
        return line.append("too few items in common", "dim")
    curve = paired_difference(first, second, first_language, second_language)
    extremes = sorted({int(curve.mean.argmax()), int(curve.mean.argmin())})
    shown = [at for at in extremes if abs(curve.mean[at]) >= 0.001]
    figures = (
        f"{with_interval(curve, at, signed)} at layer {layer_label(first.layers[at])}"
        for at in shown
    )
    return line.append("; ".join(figures) or "under 0.001 at every layer")


def print_studies(runs: Sequence[StudyRun], console: Console) -> None:
    """One task on several models, side by side where there is room, on shared axes."""
    first, ink = runs[0], Ink.of(console)
    abreast = min(max((console.width + _GAP) // (_NARROWEST + _GAP), 1), len(runs))
    width = min((console.width + _GAP) // abreast - _GAP, _WIDEST)
    ceilings = (
        ceiling_for(series for run in runs for series in _probabilities(run)),
        ceiling_for(series for run in runs for series in _entropy(run)),
    )
    heading = f"{study_title(first)} · {printable(first.word_list)} · {first.scoring} scoring"
    console.print(Text(heading, "bold"))
    legend = f"Mean probability, with 95% {first.band} bands."
    if any(run.control for run in runs):
        legend += " Dotted: another row's words."
    console.print(Text(legend, "dim"))
    for start in range(0, len(runs), abreast):
        panels = [_panel(run, width, ink, ceilings) for run in runs[start : start + abreast]]
        table = Table.grid(padding=(0, _GAP, 0, 0))
        for _ in panels:
            table.add_column(width=width)
        table.add_row(*(Group(*panel) for panel in panels))
        console.print(Text(), table)
    if differences := list(_differences(runs)):
        console.print(Text("\nPaired differences at their extremes, with 95% intervals", "bold"))
    notes = list(dict.fromkeys(note for run in runs for note in run.notes))
    for line in *differences, *note_lines(notes):
        console.print(line)


def _probabilities(run: StudyRun) -> list[Series]:
    return series_of(run.curves) + series_of(run.control, dotted=True)


def _entropy(run: StudyRun) -> list[Series]:
    if run.entropy is None:
        return []
    grey = language_colours(["other"])["other"]
    return [Series("", grey, run.entropy.mean, run.entropy.low, run.entropy.high)]


def _panel(run: StudyRun, width: int, ink: Ink, ceilings: tuple[float, float]) -> Iterator[Text]:
    yield Text(_model_name(run), "bold", no_wrap=True, overflow="ellipsis")
    if run.curves:
        yield from Chart(run.layers, _probabilities(run), 12, ink, ceilings[0]).lines(width)
        yield Text("entropy, bits", "dim")
        yield from Chart(run.layers, _entropy(run), 6, ink, ceilings[1]).lines(width)
    yield from study_lines(replace(run, notes=[]), summary_of(run), width)


def _differences(runs: Sequence[StudyRun]) -> Iterator[Text]:
    """Between each language and the target, then between each model and the next."""
    drawn = [run for run in runs if run.curves]
    for run in drawn:
        name = printable(f"{short_name(run.model)}, ") if len(runs) > 1 else ""
        for code in rivals_of(run):
            yield Text(name) + difference_line(run, run, code, run.target)
    for first, second in pairwise(drawn):
        for language in first.curves:
            yield difference_line(first, second, language, language)


def takeover_cell(summary: Summary) -> str:
    return "unclear" if summary.takeover_layer is None else layer_label(summary.takeover_layer)


def print_sweep(runs: Sequence[StudyRun], console: Console) -> None:
    """One task on many models, a line each."""
    languages = list(dict.fromkeys(language for run in runs for language in run.curves))
    table = Table(box=None, pad_edge=False)
    table.add_column(Text(study_title(runs[0])), overflow="fold")
    names = (f"{code} (source)" if code == runs[0].source else code for code in languages)
    for heading in "accuracy", *(f"{name} peak (layer), mid" for name in names), "takeover":
        table.add_column(Text(printable(heading)), justify="right")
    for run in runs:
        summary = summary_of(run)
        peaks = (
            f"{probability(own.peak)} ({layer_label(own.peak_layer)}), "
            f"{percent(own.middle_share):>4}"
            if (own := summary.languages.get(language))
            else ""
            for language in languages
        )
        table.add_row(Text(_model_name(run)), percent(run.accuracy), *peaks, takeover_cell(summary))
    console.print(table, Text())


def _model_name(run: StudyRun) -> str:
    return printable(f"{short_name(run.model)} · {run.quantize or run.dtype}")
