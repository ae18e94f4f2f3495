"""Runs `thinkin lens`."""

from argparse import Namespace
from typing import TYPE_CHECKING

from thinkin.core.present.shading import LANGUAGE, check_asked_colouring, check_colouring
from thinkin.core.probes.probe import probe_in
from thinkin.core.probes.query import LensQuery
from thinkin.core.probes.words import as_words, parse_words
from thinkin.core.results.grid import Grid
from thinkin.core.study.batch import EachModel
from thinkin.core.support.progress import Progress, Report
from thinkin.tui.commands.inputs import model_specs, read_prompt
from thinkin.tui.commands.results import run_and_deliver

if TYPE_CHECKING:
    from thinkin.core.readout.probed import ProbedModel


def run(args: Namespace) -> None:
    query = LensQuery(
        read_prompt(args.prompt, args.encoding),
        as_words(parse_words(args.word)),
        top_k=args.top_k,
        pins=tuple(args.pin),
        languages=args.languages,
        chat=args.chat,
        generate=args.generate,
        probe=probe_in(args),
    )
    query.check()
    check_asked_colouring(query, args.colour)
    grids: list[Grid] = []

    def read(model: "ProbedModel", report: Report) -> list[Grid]:
        report(Progress("Reading the layers"))
        grids.append(model.grid(query, report))
        return grids[-1:]

    colouring = args.colour or (LANGUAGE if query.languages else None)
    run_and_deliver(EachModel(read, [query.probe]), model_specs(args), args, colouring)
    check_colouring(grids, colouring)  # last, so that a wrong pin costs no result
