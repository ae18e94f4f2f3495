"""Runs `thinkin doctor`."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from thinkin.core.support.diagnosis import Diagnosis
from thinkin.core.support.errors import safe_message
from thinkin.data.config import read_config
from thinkin.data.errors import InputError
from thinkin.tui.diagnosis import check_files, check_terminal

_LIBRARIES = ("thinkin", "torch", "transformers", "bitsandbytes", "textual")


def run(args: Namespace) -> None:
    console, section = Console(highlight=False), ""
    console.print(Text(" · ".join(f"{name} {version(name)}" for name in _LIBRARIES)))
    for diagnosis in _findings(console):
        if diagnosis.section != section:
            section = diagnosis.section
            console.print(Text(f"\n{safe_message(section)}", "bold"))
        mark = ("  ! ", "bold yellow") if diagnosis.remedy else ("  ok ", "green")
        console.print(Text.assemble(mark, safe_message(diagnosis.text)))
        if diagnosis.remedy:
            console.print(
                Padding(Text(safe_message(diagnosis.remedy), "dim"), (0, 0, 0, 4), expand=False)
            )


def _findings(console: Console) -> Iterator[Diagnosis]:
    yield from check_terminal(console)
    yield from check_files()
    from thinkin.core.loading import diagnosis

    yield from diagnosis.check_devices()
    yield from diagnosis.check_bitsandbytes()
    yield from diagnosis.check_login()
    with suppress(InputError):  # a damaged config has been reported above
        yield from diagnosis.check_presets(read_config())
