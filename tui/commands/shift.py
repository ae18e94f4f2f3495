"""Runs `thinkin shift`."""

from argparse import Namespace
from typing import TYPE_CHECKING

from msgspec.structs import replace

from thinkin.core.interventions.prompt_pairs import prompt_pairs
from thinkin.core.interventions.shift import Shift, measure_direction
from thinkin.core.interventions.shift_trial import try_shift
from thinkin.core.present.shading import LANGUAGE
from thinkin.core.probes.probe import Probe
from thinkin.core.probes.query import LensQuery
from thinkin.core.probes.words import as_words, parse_words
from thinkin.core.results.run import Run
from thinkin.core.study.batch import EachModel
from thinkin.core.support.options import given_options
from thinkin.core.support.progress import Progress, Report
from thinkin.data.errors import InputError
from thinkin.data.wordlist import read_words
from thinkin.tui.commands.inputs import model_specs, read_prompt
from thinkin.tui.commands.results import run_and_deliver, say

if TYPE_CHECKING:
    from thinkin.core.readout.probed import ProbedModel


def run(args: Namespace) -> None:
    asked = Shift(**given_options(Shift, args))
    words = read_words(args.words, args.encoding) if args.words else None
    pairs = prompt_pairs(asked.source, asked.target, words, asked.pairs, asked.seed)
    query = None
    if args.prompt is not None:
        if args.limit is not None:
            raise InputError("--limit counts held-out words. Leave it out, or the prompt.")
        tracked = as_words(parse_words(args.word))
        query = LensQuery(read_prompt(args.prompt, option=None), tracked, languages=not tracked)
        query.check()
    elif args.word:
        raise InputError("--word tracks a word after a prompt. Give a prompt, or leave it out.")
    else:
        pairs.check_held_out(args.limit)
    for note in words.notes if words else ():
        say(note)

    def move(model: "ProbedModel", report: Report) -> list[Run]:
        shift = replace(asked.along(measure_direction(model, pairs, report)), asked=asked.typed)
        if query is None:
            return [try_shift(model, pairs, shift, args.limit, asked.seed, report)]
        report(Progress("Reading the layers"))
        return [model.grid(query), model.grid(replace(query, probe=Probe(interventions=(shift,))))]

    colouring = LANGUAGE if query and query.languages else None
    run_and_deliver(EachModel(move), model_specs(args), args, colouring)
