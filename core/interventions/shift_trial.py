"""A kind of result: how often a shift moves the answers to words that it was not measured on."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from msgspec.structs import asdict

from thinkin.core.interventions.prompt_pairs import PromptPairs
from thinkin.core.interventions.shift import Shift
from thinkin.core.present.blocks import Block, Page, Paragraph, Table
from thinkin.core.present.captions import model_title, provenance
from thinkin.core.present.kind import ResultKind, RowGroup, settings_rows
from thinkin.core.present.window import Selection, Window
from thinkin.core.probes.probe import Probe
from thinkin.core.results.run import Run, origin_fields
from thinkin.core.results.words import overlap
from thinkin.core.support.progress import Report, ignore, in_batches
from thinkin.core.support.text import percent
from thinkin.data.errors import InputError

if TYPE_CHECKING:
    from thinkin.core.readout.probed import ProbedModel


def random_like(shift: Shift, seed: int) -> Shift:
    """A shift of the same length at the same layer, in a random direction."""
    vector = np.random.default_rng(seed).standard_normal(len(shift.vector))
    vector *= np.linalg.norm(shift.vector) / np.linalg.norm(vector)
    return Shift(layer=shift.layer, vector=tuple(vector.tolist()), description="random direction")


class Answers(msgspec.Struct):
    """Counts of prompts, all of which ask for the source language."""

    source: int = 0
    target: int = 0
    """Greedy decoding spells that language's word."""
    target_likelier: int = 0
    """The target language's word is more probable than the source's, whatever is decoded."""


class ShiftTrial(Run, kw_only=True, eq=False):
    kind = "shift"

    source: str
    target: str
    rows: list[int]
    """The word list's rows that were asked."""
    unshifted: Answers
    shifted: Answers
    random: Answers

    @property
    def conditions(self) -> dict[str, Answers]:
        return {"no shift": self.unshifted, "shift": self.shifted, "random direction": self.random}

    def check(self) -> None:
        counts = (count for own in self.conditions.values() for count in asdict(own).values())
        if not (self.shift and self.rows and all(0 <= n <= len(self.rows) for n in counts)):
            raise ValueError("it lacks its shift, or its counts do not match its rows")


def try_shift(
    model: "ProbedModel",
    pairs: PromptPairs,
    shift: Shift,
    limit: int | None = None,
    seed: int = 0,
    report: Report = ignore,
) -> ShiftTrial:
    """Ask for held-out words with no shift, with this one, and with a random one as long."""
    pairs.check_held_out(limit)
    source, target = pairs.source, pairs.target
    rows: list[int] = []
    questions = []
    for prompt, concept in pairs.questions(pairs.held_out, source):
        if len(rows) == limit:
            break
        question = model.pose(prompt, {code: concept.words[code] for code in (source, target)})
        # Where one word starts the other, an answer has no one language.
        if not overlap(question.sequences[source], question.sequences[target]):
            rows.append(concept.row)
            questions.append(question)
    if not questions:
        raise InputError(f"The held-out words are alike in {source} and {target}. Add other rows.")

    def under(*shifts: Shift) -> Probe:
        return model.prepare(Probe(interventions=shifts))

    def count(stage: str, probe: Probe) -> Answers:
        counts = Answers()
        for some in in_batches(questions, model.prompts_at_once, stage, report):
            for words in model.answer(some, probe, last_layer_only=True).words:
                counts.source += words[source].predicted
                counts.target += words[target].predicted
                counts.target_likelier += bool(words[target].logprob > words[source].logprob)
        return counts

    return ShiftTrial(
        **origin_fields(model.origin_under(under(shift)), seed=seed),
        source=source,
        target=target,
        rows=rows,
        unshifted=count("Asking with no shift", under()),
        shifted=count("Asking with the shift", under(shift)),
        random=count("Asking with a random shift", under(random_like(shift, seed))),
    )


def _page(trials: Sequence[ShiftTrial], _: Selection) -> Page:
    figure: list[Block] = []
    for trial in trials:
        figure += Paragraph(model_title(trial, trials), "heading"), _counts(trial)
        if shares := trial.shift.largest_dimensions():
            width = len(trial.shift.concentration)
            rows = [(f"{count} of {width}", percent(share)) for count, share in shares.items()]
            title = "The direction's squared length in its largest dimensions"
            figure.append(Table(("dimensions", "share"), rows, title, bars=list(shares.values())))
    method = "An answer is what greedy decoding spells. The random vector is as long as the shift."
    return Page("Language shift", figure, footnotes=[method, *map(provenance, trials)])


def _counts(trial: ShiftTrial) -> Table:
    count, source, target = len(trial.rows), trial.source, trial.target
    rows = [
        (
            name,
            *(f"{n} ({percent(n / count)})" for n in (own.source, own.target_likelier, own.target)),
        )
        for name, own in trial.conditions.items()
    ]
    return Table(
        ("", f"answers {source}", f"{target} likelier", f"answers {target}"),
        rows,
        f"{count} held-out words, each asked for in {source}",
        bars=[own.target / count for own in trial.conditions.values()],
    )


def _rows(trials: Sequence[ShiftTrial], window: Window) -> Iterator[RowGroup]:
    for index, trial in enumerate(trials):
        counts: list[RowGroup] = [{"measure": "n", "value": len(trial.rows)}]
        counts.append({"measure": "row", "value": np.array(trial.rows)})
        counts += [
            {"measure": f"answers_{name}", "label": condition, "value": value}
            for condition, answers in trial.conditions.items()
            for name, value in asdict(answers).items()
        ]
        for rows in *settings_rows(trial, window), *counts:
            yield {"run": index, "model": trial.model} | rows


SHIFT_TRIALS = ResultKind(
    ShiftTrial, _page, ("run", "model", "measure", "label", "layer", "text", "value"), _rows
)
