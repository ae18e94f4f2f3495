"""Times thinkin beside its peers, and prints Markdown tables. Run it on an idle machine."""

import argparse
from pathlib import Path

from tests.benchmark import checkpoint, edited, large, memory, paths, race, screen
from tests.helpers.models import GPT2, SMOLLM
from thinkin.core import load
from thinkin.data.folders import cache_folder

PARTS = ("peers", "memory", "screen", "paths", "edited")

parser = argparse.ArgumentParser(prog="python -m tests.benchmark", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)} (the default), and large")
parser.add_argument("-m", "--model", action="append", help="default: SmolLM2 and GPT-2")
parser.add_argument("--rounds", type=int, default=9, help="at most")
parser.add_argument("--environments", type=Path, default=cache_folder() / "benchmark")
parser.add_argument("--hooks-only", action="store_true", help="install and run no other tool")
add = parser.add_argument_group("the part `large`").add_argument
add("--shape", choices=checkpoint.SHAPES, default="13b")
add("--folder", type=Path, default=cache_folder() / "benchmark", help="keeps the checkpoint")
add("--tokenizer", type=Path, help="a folder with a tokenizer (default: one of bytes)")
args = parser.parse_args()
if unknown := set(args.parts) - {*PARTS, "large"}:
    parser.error(f"there is no part {unknown.pop()}")

for part in args.parts or PARTS:
    if part == "peers":
        for name in args.model or (SMOLLM, GPT2):
            tokenizer = load(name).tokenizer
            with race.served(name, None if args.hooks_only else args.environments) as runners:
                race.race(Path(name).name, runners, tokenizer, args.rounds)
    elif part == "large":
        folder = args.folder / f"llama-{args.shape}"
        large.run(checkpoint.write_checkpoint(folder, args.shape, args.tokenizer), args.rounds)
    elif part == "screen":
        screen.run(args.rounds)
    else:
        {"memory": memory, "paths": paths, "edited": edited}[part].run()
