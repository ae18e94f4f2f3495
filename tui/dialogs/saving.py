"""Saves or exports what a tab shows."""

import asyncio
from collections.abc import Callable
from itertools import count
from pathlib import Path

from thinkin.core.results.output import Inputs, OutputFile
from thinkin.data.errors import InputError
from thinkin.tui.dialogs.form import Field, Form

ENCODING = Field("Encoding", "", "Unicode, or a name such as cp932")


def typed_path(text: str) -> Path:
    if not text.strip():
        raise InputError("Type a file's name.")
    try:
        return Path(text.strip()).expanduser()
    except RuntimeError as error:
        raise InputError(f"{text.partition('/')[0]} is nobody's home folder.") from error


def save_form(
    name: str,
    formats: str,
    write: Callable[[OutputFile], Path],
    inputs: Inputs,
    on_saved: Callable[[Path], None],
) -> Form:
    """`write` runs in a thread. An existing file is replaced only on a second Enter."""
    first = Path(name)
    candidates = (first.with_stem(f"{first.stem}-{n}") if n > 1 else first for n in count(1))
    warned: set[Path] = set()

    async def accept(values: dict[str, str]) -> None:
        path = typed_path(values["File"])
        slash = "/" if values["File"].strip().endswith("/") else ""
        output = await asyncio.to_thread(OutputFile, f"{path}{slash}", inputs)
        if path.exists() and path not in warned:
            warned.add(path)
            raise InputError(f"{path} exists. Press Enter again to replace it, or change the name.")
        on_saved((await asyncio.to_thread(write, output)).absolute())

    unused = next(path for path in candidates if not path.exists())
    return Form(
        "Save", [Field("File", str(unused))], accept, f"The ending sets the format: {formats}"
    )
