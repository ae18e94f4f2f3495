"""Results as files: JSON, CSV, figures and a web page. matplotlib is imported only to draw."""

from collections.abc import Sequence
from pathlib import Path

from thinkin.core.export.spreadsheet import encode_csv
from thinkin.core.present.blocks import Page
from thinkin.core.present.kind import kind_of
from thinkin.core.present.window import WHOLE, Selection, Window
from thinkin.core.results.documents import listed, save_result
from thinkin.core.results.privacy import shareable
from thinkin.core.results.run import Run
from thinkin.core.support.files import as_file, write_atomically
from thinkin.data.errors import InputError

__all__ = ["FIGURE_SUFFIXES", "SUFFIXES", "Window", "export", "format_of"]

FIGURE_SUFFIXES = (".svg", ".png", ".pdf")
SUFFIXES = (".json", ".csv", *FIGURE_SUFFIXES, ".html")


def format_of(path: Path, suffixes: Sequence[str] = SUFFIXES) -> str:
    """The path's suffix in lower case, if it is one that can be written."""
    if path.is_dir() or path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot export to {path}. Name a file ending in {', '.join(suffixes)}.")
    return path.suffix.lower()


def export(
    runs: Run | Sequence[Run],
    path: Path | str,
    *,
    colouring: str | None = None,
    window: Window = WHOLE,
) -> None:
    """Write the runs in the format that the path's suffix names. Only heatmaps have a colouring."""
    suffix, runs = format_of(path := as_file(path)), listed(runs)
    selection = Selection(window, colouring)
    if suffix == ".json":
        if window != WHOLE:
            raise InputError("JSON holds the whole result. Choose another format for a part of it.")
        save_result(runs, path)
        return
    selection.check(runs)
    kind, runs = kind_of(runs), shareable(runs)
    if suffix == ".csv":
        write_atomically(path, encode_csv(kind.columns, kind.rows(runs, window)))
    else:
        write_atomically(path, render(kind.present(runs, selection), runs, suffix))


def render(page: Page, runs: Sequence[Run], suffix: str) -> bytes:
    """As a figure or a web page."""
    from thinkin.core.export.figure import render_figure

    if suffix != ".html":
        return render_figure(page, suffix)
    from thinkin.core.export.web import Section, web_page

    return web_page(page.title, [Section(page, runs, render_figure(page, ".svg"))])
