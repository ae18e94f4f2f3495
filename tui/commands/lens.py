"""Show the lens at every layer and position of a prompt."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from thinkin.tui.commands import arguments

if TYPE_CHECKING:
    from thinkin.core.api import Model
    from thinkin.core.results.grid import Grid


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("prompt", help="the text, or - for standard input")
    add("--top-k", type=int, default=5, metavar="K", help="tokens kept in each cell (default: 5)")
    arguments.add_word_argument(parser)
    add("--pin", action="append", default=[], metavar="TOKEN", help="follow a token in every cell")
    add("--languages", action="store_true", help="each language's share of every cell")
    add("--chat", action="store_true", help="wrap the prompt in the model's chat template")
    add("--generate", type=int, default=0, metavar="N", help="continue by up to N top tokens")
    add("--sublayers", action="store_true", help="read after attention as well as after each block")
    add("--tuned-lens", metavar="FOLDER", help="read through a tuned lens")
    add("--colour", metavar="MEASURE", help="entropy, probability, kl, next-rank, language, …")
    arguments.add_encoding_argument(parser, "standard input")
    arguments.add_result_arguments(parser)
    arguments.add_model_arguments(parser)


def run(args: Namespace) -> None:
    from functools import partial

    from thinkin.core.probes.query import LensQuery, Probe, as_words, parse_words
    from thinkin.core.results.measures import check_asked_colouring
    from thinkin.core.study.batch import EachModel
    from thinkin.core.support.progress import Progress, Report
    from thinkin.tui.commands.results import run_and_deliver
    from thinkin.tui.commands.session import session
    from thinkin.tui.draw.report import print_grids

    query = LensQuery(
        arguments.read_prompt(args.prompt, args.encoding),
        as_words(parse_words(args.word)),
        top_k=args.top_k,
        pins=tuple(args.pin),
        languages=args.languages,
        chat=args.chat,
        generate=args.generate,
        probe=Probe(args.sublayers, args.tuned_lens),
    )
    query.check()
    check_asked_colouring(query, args.colour)
    specs = arguments.model_specs(args)
    if args.tuned_lens:
        with session(args) as current:
            current.fetch_lens(args.tuned_lens)

    def read(model: "Model", report: Report) -> "list[Grid]":
        report(Progress("Reading the layers"))
        return [model.grid(query)]

    run_and_deliver(EachModel(read), specs, args, partial(print_grids, colouring=args.colour))
