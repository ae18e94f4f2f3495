"""Runs `thinkin` with no command: the explorer."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from thinkin.tui.state.workspace import Workspace


def run(args: Namespace) -> int:
    if args.version:
        from importlib.metadata import version

        print("thinkin", version("thinkin"))
        return 0
    from thinkin.tui.launch import launch

    given = args.word or args.model or args.preset or {args.prompt, args.top_k} != {None}
    changes = _asked_for(args) if given else {}
    return launch(args, lambda last: opening_workspace(last, changes, args))


def _asked_for(args: Namespace) -> dict[str, Any]:
    """What the arguments set, checked before the screen opens."""
    from msgspec.structs import replace

    from thinkin.core.probes.query import LensQuery
    from thinkin.core.probes.words import parse_words
    from thinkin.tui.commands.inputs import model_specs, read_prompt

    changes: dict[str, Any] = {}
    if args.prompt is not None:
        prompt = read_prompt(args.prompt, args.encoding)
        changes |= {"prompt": prompt, "words": {}, "tab": "lens"}
    if args.word:
        changes["words"] = parse_words(args.word)
    if args.top_k is not None:
        changes["top_k"] = args.top_k
    LensQuery(changes.get("prompt", ""), top_k=changes.get("top_k", 1)).check()
    if args.model or args.preset:
        # A folder is remembered by its whole path, so that it opens from anywhere.
        specs = tuple(
            replace(spec, name=str(Path(spec.name).absolute()))
            if not args.via and Path(spec.name).is_dir()
            else spec
            for spec in model_specs(args)
        )
        changes |= {"model": specs[0], "compared": specs, "studied": specs if specs[1:] else ()}
        changes |= {"beside": None, "tab": "compare" if specs[1:] else "lens"}
    return changes


def opening_workspace(last: "Workspace", changes: dict[str, Any], args: Namespace) -> "Workspace":
    from thinkin.data.prompts import read_prompts

    if args.prompts:
        changes = {"tab": "prompts", **changes}
    for name in args.prompts:
        read_prompts(Path(name), args.encoding)
        last = last.with_prompt_file(str(Path(name).absolute()), args.encoding)
    settings = {
        name: None if value in ("none", "auto") else value
        for name in ("quantize", "dtype", "device", "trust_remote_code")
        if (value := getattr(args, name))
    }
    return last.changed(**changes).with_settings(**settings)
