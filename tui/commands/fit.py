"""Runs `thinkin fit`."""

from argparse import Namespace

import msgspec

from thinkin.core.lenses.tuned.record import (
    UNFINISHED,
    FitSettings,
    check_destination,
    read_training_text,
)
from thinkin.core.present.blocks import Paragraph, Table
from thinkin.core.support.options import given_options
from thinkin.data.errors import InputError
from thinkin.tui.commands.inputs import model_specs
from thinkin.tui.commands.results import print_text
from thinkin.tui.commands.session import session


def run(args: Namespace) -> None:
    settings = FitSettings(**given_options(FitSettings, args))
    settings.check()
    spec, *others = model_specs(args)
    if others:
        raise InputError("A lens belongs to one model. Name one with -m.")
    folder = args.output.expanduser()
    check_destination(folder, args.overwrite)
    text = read_training_text(args.text, args.encoding, folder)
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
        current.say(f"Saved. Read through it with --lens {folder}")
    if args.json:
        print(msgspec.json.encode(result).decode())
        return
    divergences = enumerate(zip(result.logit_kl, result.tuned_kl, strict=True))
    rows = [(str(layer), f"{logit:.2f}", f"{tuned:.2f}") for layer, (logit, tuned) in divergences]
    table = Table(("layer", "logit lens", "tuned lens"), rows)
    print_text(lambda to: to.blocks([table, Paragraph(str(result), "body")]))
