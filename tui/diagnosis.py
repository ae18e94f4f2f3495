"""Checks the terminal and thinkin's own files."""

import os
import shutil
import subprocess
from collections.abc import Iterator

from rich.console import Console

from thinkin.core.support.diagnosis import Diagnosis
from thinkin.core.support.errors import describe
from thinkin.core.support.files import nearest_existing
from thinkin.data.config import read_config
from thinkin.data.errors import ThinkinError
from thinkin.data.folders import cache_folder, config_file, state_folder
from thinkin.tui.keys import check_keymap

_DEPTHS = {"truecolor": "True colour", "256": "256 colours", "standard": "16 colours"}


def check_terminal(console: Console) -> Iterator[Diagnosis]:
    def diagnosis(text: str, fine: bool, remedy: str) -> Diagnosis:
        return Diagnosis("Terminal", text, "" if fine else remedy)

    if not console.is_terminal:
        yield diagnosis("This is not a terminal", False, "The explorer needs one: use ssh -t.")
        return
    width, height = console.size
    yield diagnosis(f"{width}×{height} cells", width >= 80 and height >= 24, "Enlarge it to 80×24.")
    yield diagnosis(
        f"Encoding {console.encoding}",
        console.encoding.startswith("utf"),
        "Japanese needs UTF-8: export LANG=C.UTF-8.",
    )
    if console.no_color:
        yield diagnosis("No colour, since NO_COLOR is set; cells are shaded instead", True, "")
    else:
        yield diagnosis(
            _DEPTHS.get(console.color_system or "", "No colour"),
            console.color_system == "truecolor",
            "SSH drops COLORTERM. If your terminal has true colour, export COLORTERM=truecolor.",
        )
    # srun and containers pass on the variable, but not always tmux or its socket.
    if "TMUX" in os.environ and shutil.which("tmux"):
        asked = ["tmux", "display-message", "-p", "#{set-clipboard} #{client_termfeatures}"]
        answer = subprocess.run(asked, capture_output=True, text=True, check=False)
        if answer.returncode:
            return
        clipboard, _, features = answer.stdout.partition(" ")
        yield diagnosis(
            f"tmux's set-clipboard is {clipboard}",
            clipboard == "on",
            "Copying needs `set -g set-clipboard on` in ~/.tmux.conf.",
        )
        yield diagnosis(
            f"tmux {'passes on' if 'RGB' in features else 'does not pass on'} true colour",
            "RGB" in features,
            "Add `set -as terminal-features ',*:RGB'` to ~/.tmux.conf.",
        )


def check_files() -> Iterator[Diagnosis]:
    try:
        check_keymap(read_config().keys)
        yield Diagnosis(
            "Files", f"Config: {config_file()}" + ("" if config_file().exists() else " (none yet)")
        )
    except ThinkinError as error:
        yield Diagnosis("Files", f"Config: {config_file()}", describe(error))
    folders = (
        ("State", state_folder(), "XDG_STATE_HOME"),
        ("Cache", cache_folder(), "THINKIN_CACHE"),
    )
    for name, folder, variable in folders:
        nearest = nearest_existing(folder)
        writable = nearest.is_dir() and os.access(nearest, os.W_OK)
        remedy = f"It cannot be written. Point {variable} at a folder that can."
        yield Diagnosis("Files", f"{name}: {folder}", "" if writable else remedy)
