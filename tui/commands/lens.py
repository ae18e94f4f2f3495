"""Show the lens at every layer and position of a prompt."""

from argparse import ArgumentParser, Namespace

from thinkin.tui.commands import arguments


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
    arguments.add_result_arguments(parser)
    arguments.add_model_arguments(parser)


def run(args: Namespace) -> None:
    from functools import partial

    from thinkin.core.options import LensQuery, View, parse_words, split_synonyms
    from thinkin.core.progress import Progress
    from thinkin.core.results import Grid
    from thinkin.tui.commands.session import check_output, deliver, session
    from thinkin.tui.draw.report import print_grids

    query = LensQuery(
        arguments.read_prompt(args.prompt),
        split_synonyms(parse_words(args.word)),
        top_k=args.top_k,
        pins=tuple(args.pin),
        languages=args.languages,
        chat=args.chat,
        generate=args.generate,
        view=View(args.sublayers, args.tuned_lens),
    )
    query.check()
    check_output(args)
    specs = arguments.model_specs(args)
    grids: list[Grid] = []
    try:
        with session(args) as current:
            if args.tuned_lens:
                current.fetch_lens(args.tuned_lens)
            for spec in specs:
                model = current.load(spec, specs)
                current.report(Progress("Reading the layers"))
                grids.append(model.grid(query))
                del model
    finally:
        # Finished models are kept in the file when a later one fails.
        if len(grids) == len(specs) or (grids and args.output and not args.output.exists()):
            deliver(grids, args, partial(print_grids, colouring=args.colour))
