"""Read Excel workbooks. A sheet is converted to CSV text, and then parsed like any other table."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from workbench.data.readers.numbers import AMBIGUOUS_DECIMAL_PATTERN
from workbench.data.variables import check_file_size, check_uncompressed_size, format_state
from workbench.errors import FileFormatError, InvalidParameterError
from workbench.messages import format_names, quote_name
from workbench.progress import report_progress

_ZIP_SIGNATURE, _XLS_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_NONEMPTY_CELL_PATTERN = re.compile(rb"""<(?:\w+:)?c\s(?:[^>]*?\s)?r=["']([A-Za-z]+)(\d+)["'][^>/]*>""")
_MIN_BYTES_PER_CELL = 12  # in a sheet's XML


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP_SIGNATURE, _XLS_SIGNATURE))


def list_sheet_names(data: bytes) -> list[str]:
    """Return the visible, non-empty sheets of `data`; empty if it is not a workbook."""
    if not is_workbook(data):
        return []
    with _open_workbook(data) as workbook:
        return _list_nonempty_sheets(workbook)


def convert_sheet_to_csv(data: bytes, sheet: str | None) -> str:
    """Return `sheet` of the workbook `data` as CSV text. None selects the only non-empty sheet."""
    with _open_workbook(data) as workbook:
        candidates = [sheet] if sheet in workbook.sheet_names else _list_nonempty_sheets(workbook)
        if not candidates:
            raise FileFormatError(
                "The workbook is empty. Choose one with column names and rows below them.", code="empty_file"
            )
        if len(candidates) > 1 or sheet not in (None, *candidates):
            cause = "several sheets" if sheet is None else f"no sheet {quote_name(sheet)}"
            raise InvalidParameterError(
                f"The workbook has {cause}. Say which sheet to read: {format_names(candidates)}.", code="unknown_sheet"
            )
        buffer = io.StringIO()
        writer = csv.writer(buffer, lineterminator="\n")
        worksheet = workbook.get_sheet_by_name(candidates[0], load_merged_cells=False)
        for row_index, row in enumerate(worksheet.iter_rows()):
            report_progress(row_index / (worksheet.total_height + 1), "Reading the sheet")
            writer.writerow(map(_format_cell, row))
            check_file_size(buffer.tell())  # any number of cells can reference one long shared string
        return buffer.getvalue()


def _list_nonempty_sheets(workbook: CalamineWorkbook) -> list[str]:
    sheets = (sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet)
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if len(names) == 1:
        return names
    return [name for name in names if workbook.get_sheet_by_name(name, load_merged_cells=False).height]


@contextmanager
def _open_workbook(data: bytes) -> Iterator[CalamineWorkbook]:
    try:
        if data.startswith(_ZIP_SIGNATURE):
            _check_sheet_dimensions(zipfile.ZipFile(io.BytesIO(data)))
        yield CalamineWorkbook.from_filelike(io.BytesIO(data))
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError) as error:
        raise FileFormatError(
            "This file is not an Excel workbook, or it is damaged or has a password. Save the table as .xlsx "
            "or as “CSV UTF-8”.",
            code="corrupt_file",
        ) from error


def _check_sheet_dimensions(archive: zipfile.ZipFile) -> None:
    """Check the size limits for `archive`; calamine allocates the whole bounding box of a sparse sheet."""
    check_file_size(sum(member.file_size for member in archive.infolist()), " once unzipped")
    archive.getinfo("xl/workbook.xml")
    for member in archive.infolist():
        row_count, last_column_letters = 0, b""
        with archive.open(member) as stream:
            for cell in _NONEMPTY_CELL_PATTERN.finditer(stream.read(member.file_size)):
                letters, row_number = cell.groups()
                if int(row_number) > row_count:
                    report_progress(cell.end() / member.file_size, "Checking the workbook")
                row_count = max(row_count, int(row_number))
                if len(letters) >= len(last_column_letters):
                    last_column_letters = max(last_column_letters.rjust(len(letters)), letters.upper())
        column_count = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(last_column_letters)))
        check_uncompressed_size(row_count, column_count, _MIN_BYTES_PER_CELL)


def _format_cell(value: object) -> str:
    if isinstance(value, str):
        return value.replace("\r", "")
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    text = format_state(value)
    return f"{text}0" if re.match(AMBIGUOUS_DECIMAL_PATTERN, text) else text
