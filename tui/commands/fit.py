"""Train a tuned lens on your own text. If it is interrupted, the same command resumes it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from thinkin.core.lenses.tuned.record import PASSAGE_TOKENS, FitSettings
from thinkin.tui.commands import arguments


def add_arguments(parser: ArgumentParser) -> None:
    add, default = parser.add_argument, FitSettings()
    add("text", type=Path, metavar="TEXTFILE", help="running text; its last tenth is held out")
    add("-o", "--output", type=Path, required=True, metavar="FOLDER", help="where the lens goes")
    add("--steps", type=int, default=default.steps, metavar="N", help="(default: %(default)s)")
    add(
        "--batch",
        type=int,
        default=default.batch,
        metavar="N",
        help=f"passages of {PASSAGE_TOKENS} tokens in each step (default: %(default)s)",
    )
    add("--seed", type=int, default=default.seed, metavar="N", help="orders the passages")
    add("--overwrite", action="store_true", help="replace a lens, or another fit, in the folder")
    add("--json", action="store_true", help="print the held-out figures as JSON")
    arguments.add_encoding_argument(parser, "the text")
    arguments.add_model_arguments(parser)


def run(args: Namespace) -> None:
    import msgspec

    from thinkin.core.lenses.tuned.files import CONFIG, PARAMS, RECORD
    from thinkin.core.lenses.tuned.record import UNFINISHED, check_destination, read_training_text
    from thinkin.core.results.output import refuse_inputs
    from thinkin.data.errors import InputError
    from thinkin.tui.commands.session import session

    settings = FitSettings(args.steps, args.batch, args.seed)
    settings.check()
    spec, *others = arguments.model_specs(args)
    if others:
        raise InputError("A lens belongs to one model. Name one with -m.")
    folder = args.output.expanduser()
    check_destination(folder, args.overwrite)
    refuse_inputs((folder / name for name in (CONFIG, RECORD, UNFINISHED, *PARAMS)), [args.text])
    text = read_training_text(args.text, args.encoding)
    with session(args) as current:
        try:
            result = current.load(spec).fit_lens(
                text,
                folder,
                **msgspec.structs.asdict(settings),
                overwrite=args.overwrite,
                report=current.report,
            )
        except KeyboardInterrupt:
            if (folder / UNFINISHED).exists():
                current.say("Stopped. The same command resumes from here.")
            raise
        current.say(f"Saved. Read through it with --tuned-lens {folder}")
    if args.json:
        print(msgspec.json.encode(result).decode())
        return
    print("layer  logit lens  tuned lens")
    for layer, (logit, tuned) in enumerate(zip(result.logit_kl, result.tuned_kl, strict=True)):
        print(f"{layer:5}  {logit:10.2f}  {tuned:10.2f}")
    print(result)
