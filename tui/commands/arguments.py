"""Every command's arguments. A function is named after its command, and its docstring is the help.

Nothing slow is imported here, so that help is instant.
"""

import re
from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from thinkin.core.support.options import Option


def add_model_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("models").add_argument
    add(
        "-m",
        "--model",
        action="append",
        default=[],
        help="a Hub id, ID@REVISION, a folder or an alias; repeat it for several",
    )
    add("--preset", metavar="NAME", help="paper, paper-7b, small, or one from your config file")
    add("--quantize", choices=("8bit", "4bit", "none"), help="none overrides a preset's")
    add("--dtype", choices=("auto", "float32", "bfloat16", "float16"))
    add("--device", help="cpu, mps, cuda or cuda:N (default: the best one)")
    add("--trust-remote-code", action="store_true", help="let a model run its own Python code")
    add("-y", "--yes", action="store_true", help="start large downloads without asking")


def add_engine_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("running the models elsewhere").add_argument
    add("--via", metavar="COMMAND", help='start the engine through a program, as in "ssh gpu1"')
    add("--remote-thinkin", default="thinkin", metavar="PATH", help="thinkin's path over there")


def add_word_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--word",
        action="append",
        default=[],
        metavar="LANG=TEXT",
        help="track a word, with any synonyms after |; repeat it for each language",
    )


def add_result_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("-o", "--output", metavar="FILE.json", help="save the result")


def add_encoding_argument(parser: ArgumentParser, of: str) -> None:
    parser.add_argument("--encoding", metavar="NAME", help=f"of {of}, if not Unicode: cp932, …")


def add_colour_argument(parser: ArgumentParser) -> None:
    measures = "entropy, probability, kl, next-rank, language, …"
    parser.add_argument("--colour", metavar="MEASURE", help=measures)


def add_options(
    add: Callable[..., object], struct: Any, *names: str, required: bool = False
) -> None:
    """A flag for each of a struct's options, or for those named. One that is not given is None."""
    from thinkin.core.support.options import options_of

    for name, option in options_of(struct).items():
        if name in (names or [name]):
            flag = ("--no-" if option.default is True else "--") + name.replace("_", "-")
            about = option.help + (f" (default: {option.blank})" if option.blank else "")
            keywords = {"dest": name, "default": None, "help": about} | _parsing(option)
            add(*option.flags or [flag], required=required or option.required, **keywords)


def _parsing(option: "Option") -> dict[str, Any]:
    if option.type is bool:
        return {"action": "store_false" if option.default else "store_true"}
    if option.choices:
        return {"choices": option.choices}
    action = "append" if option.repeats else "store"
    return {"action": action, "type": option.type, "metavar": option.metavar}


def add_probe_arguments(parser: ArgumentParser) -> None:
    from thinkin.core.probes.probe import Probe

    add_options(parser.add_argument_group("how the layers are read").add_argument, Probe)


def add_study_arguments(parser: ArgumentParser, *, without: Sequence[str] = ()) -> None:
    from thinkin.core.study.settings import StudySettings, study_options

    own = (name for name in study_options() if name not in without)
    add_options(parser.add_argument_group("items and curves").add_argument, StudySettings, *own)
    add_probe_arguments(parser)


def _positions(text: str) -> tuple[int | None, ...]:
    if not (match := re.fullmatch(r"(-?\d+)?:(-?\d+)?", text)):
        raise ArgumentTypeError("write it as A:B, such as 10:20 or 10:")
    return tuple(None if end is None else int(end) for end in match.groups())


def _layer(text: str) -> float:
    if not (match := re.fullmatch(r"(\d+)(a?)", text)):
        raise ArgumentTypeError("give a layer, such as 20 or 20a")
    return int(match[1]) - (0.5 if match[2] else 0)


def explore(parser: ArgumentParser) -> None:
    """Show what language an LLM thinks in. With no command, this opens the explorer."""
    add = parser.add_argument
    add("-p", "--prompt", help="the prompt to open, or - for standard input")
    add_word_argument(parser)
    add("--prompts", action="append", default=[], metavar="FILE", help="a file of prompts to list")
    add("--top-k", type=int, metavar="K", help="tokens kept in each cell (default: 8)")
    add_encoding_argument(parser, "the files of prompts")
    add_model_arguments(parser)
    add_engine_arguments(parser)


def lens(parser: ArgumentParser) -> None:
    """Show the lens at every layer and position of a prompt."""
    add = parser.add_argument
    add("prompt", help="the text, or - for standard input")
    add("--top-k", type=int, default=5, metavar="K", help="tokens kept in each cell (default: 5)")
    add_word_argument(parser)
    add("--pin", action="append", default=[], metavar="TOKEN", help="follow a token in every cell")
    add("--languages", action="store_true", help="each language's share of every cell")
    add("--chat", action="store_true", help="wrap the prompt in the model's chat template")
    add("--generate", type=int, default=0, metavar="N", help="continue by up to N top tokens")
    add_colour_argument(parser)
    add_encoding_argument(parser, "standard input")
    add_result_arguments(parser)
    add_probe_arguments(parser)
    add_model_arguments(parser)


def study(parser: ArgumentParser) -> None:
    """Draw each language's probability by layer, over a word list. Run it again to resume."""
    add_study_arguments(parser)
    add_result_arguments(parser)
    add_model_arguments(parser)


def paper(parser: ArgumentParser) -> None:
    """Run the paper's five experiments, and write their figures, data and one HTML page.

    Without -m or --preset, the models are the paper's. Run it again to resume.
    """
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="the folder to write")
    add_study_arguments(parser, without=("task", "source", "target", "track"))
    add_model_arguments(parser)


def sweep(parser: ArgumentParser) -> None:
    """Run every study of a TOML file on every model in it. Run it again to resume.

    tasks = ["translation", "cloze"]
    pairs = [["fr", "ja"], ["en", "zh"]]

    [[models]]
    name = "EleutherAI/pythia-410m"
    revisions = ["step1000", "step16000", "step143000"]
    """
    from thinkin.core.study.settings import StudySettings

    parser.formatter_class = RawDescriptionHelpFormatter
    add = parser.add_argument
    add("file", type=Path, metavar="FILE.toml")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="the folder to write")
    add("--dry-run", action="store_true", help="check the file, and list the results to be made")
    add_options(add, StudySettings, "cache", "encoding")
    add_probe_arguments(parser)
    add_model_arguments(parser)


def view(parser: ArgumentParser) -> None:
    """Open a saved result in the explorer. It needs no model and no GPU."""
    parser.add_argument("file", type=Path, help="a result saved with -o, or from the explorer")
    add_engine_arguments(parser)


def export(parser: ArgumentParser) -> None:
    """Turn a saved result into a table, a figure or a web page. Needs no model."""
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a result saved with -o, or from the explorer")
    add("-o", "--output", required=True, metavar="OUT", help=".csv .svg .png .pdf .html")
    add_colour_argument(parser)
    add("--from-layer", type=_layer, default=0, metavar="N", help="leave out the layers below N")
    add(
        "--positions",
        type=_positions,
        default=(),
        metavar="A:B",
        help="positions from A up to but not B, counted from 0; --positions=-8: is the last 8",
    )


def shift(parser: ArgumentParser) -> None:
    """Move a model toward another language, by adding their mean difference at one layer.

    With a prompt, show the lens before and after. Without, count the held-out words that move.
    """
    from thinkin.core.interventions.shift import Shift

    add = parser.add_argument
    add("prompt", nargs="?", help="the text, or - for standard input")
    add_options(add, Shift, "source", "target", required=True)
    add_options(add, Shift, "layer", "strength", "dimensions", "pairs", "seed", "words")
    add_word_argument(parser)
    add("--limit", type=int, metavar="N", help="without a prompt, test at most N words")
    add_encoding_argument(parser, "the word list")
    add_result_arguments(parser)
    add_model_arguments(parser)


def fit(parser: ArgumentParser) -> None:
    """Train a tuned lens on your own text. If it is interrupted, the same command resumes it."""
    from thinkin.core.lenses.tuned.record import FitSettings

    add = parser.add_argument
    add("text", type=Path, metavar="TEXTFILE", help="running text; its last tenth is held out")
    add("-o", "--output", type=Path, required=True, metavar="FOLDER", help="where the lens goes")
    add_options(add, FitSettings)
    add("--overwrite", action="store_true", help="replace a lens, or another fit, in the folder")
    add("--json", action="store_true", help="print the held-out figures as JSON")
    add_encoding_argument(parser, "the text")
    add_model_arguments(parser)


def doctor(parser: ArgumentParser) -> None:
    """Check devices, memory, access to models and the terminal, and give remedies."""


def engine(parser: ArgumentParser) -> None:
    """Serve models over standard input and output. The explorer starts this itself."""
