"""Results as files: JSON, CSV, figures and a web page. matplotlib is imported only to draw."""

from collections.abc import Sequence
from pathlib import Path

from thinkin.core.export.spreadsheet import lens_csv, study_csv
from thinkin.core.present.window import WHOLE, Window
from thinkin.core.results.documents import listed, save_result
from thinkin.core.results.grid import Grid
from thinkin.core.results.measures import check_colouring
from thinkin.core.results.privacy import shareable
from thinkin.core.results.run import Run
from thinkin.core.results.study import StudyRun
from thinkin.core.study.curves import as_drawable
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
    window.check(runs)
    if suffix == ".json":
        if window != WHOLE:
            raise InputError("JSON holds the whole result. Choose another format for a part of it.")
        save_result(runs, path)
    elif isinstance((shown := as_drawable(shareable(runs)))[0], Grid):
        write_atomically(path, _lens_file(shown, suffix, colouring or "entropy", window))
    else:
        write_atomically(path, _study_file(shown, suffix, window))


def _lens_file(grids: Sequence[Grid], suffix: str, colouring: str, window: Window) -> bytes:
    check_colouring(grids, colouring)
    if suffix == ".csv":
        return lens_csv(grids, window)
    from thinkin.core.export.lens_figure import lens_figure
    from thinkin.core.export.lens_page import lens_page

    if suffix == ".html":
        return lens_page(grids, colouring, window)
    return lens_figure(grids, colouring, [window] * len(grids)).render(suffix)


def _study_file(runs: Sequence[StudyRun], suffix: str, window: Window) -> bytes:
    if suffix == ".csv":
        return study_csv(runs, window)
    from thinkin.core.export.study_figure import study_figure
    from thinkin.core.export.study_page import study_page

    if suffix == ".html":
        return study_page(runs, window)
    return study_figure(runs, window).render(suffix)
