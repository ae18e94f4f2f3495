"""Reading the cells of an xlsx workbook as text."""

import datetime
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from thinkin.data.errors import InputError
from thinkin.data.files import HEADER_SEARCH_ROWS, MAX_ROWS, too_many_rows

MAX_UNPACKED_BYTES = 100_000_000
_LAST_EXCEL_ROW = 1_048_576

Sheet = list[tuple[int, list[str]]]


def read_sheets(content: bytes, path: Path) -> Iterator[Sheet]:
    """The filled rows of each visible sheet, with their numbers."""
    import openpyxl

    try:
        _check_unpacked_size(content, path)
        with warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        for sheet in workbook.worksheets:
            if sheet.sheet_state != "visible":
                continue
            # Some programs record a wrong size, which would cut the table short.
            sheet.reset_dimensions()
            with warnings.catch_warnings(action="ignore"):
                rows = _filled_rows(sheet.iter_rows(values_only=True), path)
            yield rows
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file
        raise InputError(
            f"{path} is not a readable xlsx workbook. Save it again as xlsx or CSV."
        ) from error


def _check_unpacked_size(content: bytes, path: Path) -> None:
    # zipfile never yields more than a member's declared size, so the sum is a true bound.
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB. Save the sheet as CSV."
        )


def _filled_rows(rows: Iterable[tuple[object, ...]], path: Path) -> Sheet:
    filled: Sheet = []
    for number, values in enumerate(rows, start=1):
        if number > _LAST_EXCEL_ROW or len(filled) > MAX_ROWS + HEADER_SEARCH_ROWS:
            raise too_many_rows(path)
        if any(value is not None for value in values):
            filled.append((number, [_shown(value) for value in values]))
    return filled


def _shown(value: object) -> str:
    """A cell's value as a spreadsheet shows it."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value)
