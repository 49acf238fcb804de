"""Parse the bytes of a table file into named text columns. Type inference happens later."""

import csv
import io
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import NoReturn

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from workbench.data.readers.excel import convert_sheet_to_csv, is_workbook
from workbench.data.readers.parquet import is_parquet, read_parquet_columns
from workbench.data.variables import check_file_size, check_table_shape
from workbench.errors import FileFormatError, InsufficientDataError, InvalidDataError, InvalidParameterError
from workbench.messages import Notice, pluralize, quote_name
from workbench.progress import report_progress, track_progress

_SEPARATORS = "\t;|,"  # on a tie the comma ranks last, because it also occurs in numbers and text
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_ROW_COUNT = 200
_TOTAL_ROW_PATTERN = re.compile(r"(grand |overall )?(totals?|sum|summe|gesamt|average|mean)\b\W*", re.IGNORECASE)
_NO_ROWS_MESSAGE = "The file has column names but no rows. Add the rows below the names."


@dataclass(frozen=True, eq=False)
class CellGrid:
    """Dictionary-encoded text columns. A missing value is the empty string."""

    grid: pa.Table
    separator: str
    notices: tuple[Notice, ...] = ()


def read_cells(data: bytes, encoding: str | None = None, sheet: str | None = None) -> CellGrid:
    """Parse `data` as delimited text, an Excel `sheet` or Parquet, detecting the format from the content."""
    check_file_size(len(data))
    report_progress(0, "Reading the file")
    if is_workbook(data):
        return _parse_delimited_text(convert_sheet_to_csv(data, sheet), ",")
    if sheet is not None:
        raise InvalidParameterError(
            f"This file is not a workbook, so it has no sheet {quote_name(sheet)}. Name no sheet.", code="unknown_sheet"
        )
    if is_parquet(data):
        header, columns, parquet_notices = read_parquet_columns(data)
        grid, cleanup_notices = _clean_grid(header, _trim_columns(columns))
        return CellGrid(grid, ",", (*parquet_notices, *cleanup_notices))
    return _parse_delimited_text(decode_text(data, encoding))


def _parse_delimited_text(text: str, separator: str | None = None) -> CellGrid:
    report_progress(0.3, "Reading the file")
    if separator_directive := re.match(r'"?sep=(.)"?[^\w\n]*\n', text):
        text = text[separator_directive.end() - 1 :]  # keep an empty line to preserve line numbers
    separator = separator_directive[1] if separator_directive else separator or _detect_separator(text)
    header, header_line, column_count = _find_header(text, separator)
    check_table_shape(text.count("\n") - header_line - 1, column_count)
    columns = _parse_body(text, separator, header_line, column_count)
    notices = []
    preamble = text.split("\n", header_line)[: header_line - 1]
    if skipped_count := sum(bool(line.strip(f"{separator} ")) for line in preamble):
        message = f"Skipped {pluralize(skipped_count, 'line')} of text above the column names."
        notices.append(Notice(message, code="preamble_skipped"))
    grid, cleanup_notices = _clean_grid(header, columns)
    return CellGrid(grid, separator, (*notices, *cleanup_notices))


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """Decode `data` with `encoding`, or a detected one, removing the BOM and normalizing line endings."""
    candidate_encodings = [encoding] if encoding else _ENCODINGS
    # Prefer any valid Unicode decoding: ranking by language coherence would decode UTF-8 “β1” as cp1252 “Î²1”.
    matches = charset_normalizer.from_bytes(data, cp_isolation=candidate_encodings, threshold=0.5)
    match = min(matches, key=lambda candidate: candidate.encoding == "cp1252", default=None)
    text = str(match) if match else "\0"
    if "\0" in text:
        raise FileFormatError(
            "This file is not a table: it may be a picture or an archive, or use another text encoding. "
            "Save the table as “CSV UTF-8”, or name its encoding.",
            code="undecodable_text",
        )
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _read_sample_rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    """Return the first non-empty rows of `text`, each with the number of its last line."""
    # Truncate to the csv module's field size limit, and drop the incomplete last line.
    prefix = text[: csv.field_size_limit()]
    prefix = prefix if len(prefix) == len(text) else prefix.rpartition("\n")[0] or prefix
    reader = csv.reader(io.StringIO(prefix), delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return list(islice(((line_number, row) for line_number, row in rows if any(row)), _SAMPLE_ROW_COUNT))


def _detect_separator(text: str) -> str:
    """Return the separator that splits `text` into the most uniform number of columns."""

    def score_separator(separator: str) -> tuple[bool, float]:
        length_counts = Counter(len(row) for _, row in _read_sample_rows(text, separator))
        column_count, count = max(length_counts.items(), key=lambda item: item[::-1], default=(0, 0))
        return column_count > 1, count / max(length_counts.total(), 1)

    return max(_SEPARATORS, key=score_separator)


def _find_header(text: str, separator: str) -> tuple[list[str], int, int]:
    """Return the column names in `text`, their line number, and the column count."""
    rows = _read_sample_rows(text, separator)
    if not rows or not text.strip(f"{_SEPARATORS} \n"):
        raise FileFormatError(
            "The file is empty. Choose a file with a line of column names and rows below it.", code="empty_file"
        )
    nonempty_counts = [sum(map(bool, row)) for _, row in rows]
    if max(nonempty_counts) < 2 or np.median([len(row) for _, row in rows]) < 1.5:
        raise InvalidDataError(
            "The file has only one column, and a causal graph needs at least two. "
            "Separate the columns with commas, semicolons, tabs or |.",
            code="too_few_columns",
        )
    median_count = float(np.median(nonempty_counts))
    header_index = next(index for index, count in enumerate(nonempty_counts) if count > max(1, median_count / 2))
    line_number, header = rows[header_index]
    if header_index + 1 == len(rows):
        raise InsufficientDataError(_NO_ROWS_MESSAGE, code="no_rows")
    column_count = Counter(len(row) for _, row in rows[header_index + 1 :]).most_common(1)[0][0]
    # A trailing separator on only the rows, or only the header, adds an empty cell.
    if any(header[column_count:]) or any(any(row[len(header) :]) for _, row in rows[header_index + 1 :]):
        column_count = len(header)
    return (header + [""] * column_count)[:column_count], line_number, column_count


def _parse_body(text: str, separator: str, header_line: int, column_count: int) -> list[pa.DictionaryArray]:
    """Parse the lines of `text` after `header_line` into `column_count` trimmed text columns."""
    body = text.split("\n", header_line)[-1]
    if f'{separator} "' in body:
        body = _strip_spaces_before_quotes(body, separator)
    names = [str(index) for index in range(column_count)]
    report_progress(0.5, "Reading the file")
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**24),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values='"' in body,
                invalid_row_handler=lambda row: "error" if row.text.strip(f"{separator} \t") else "skip",
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))),
        )
    except pa.ArrowInvalid:
        _validate_rows(body, separator, header_line, column_count)
        _raise_unclosed_quote(header_line + 1)
    columns = [column.combine_chunks() for column in track_progress(table.columns, "Gathering each column")]
    # An unclosed quote puts the following rows, with their newlines, into one cell.
    if any(pc.any(pc.match_substring(column.dictionary, "\n")).as_py() for column in columns):
        _validate_rows(body, separator, header_line, column_count)
    return _trim_columns(columns)


def _strip_spaces_before_quotes(body: str, separator: str) -> str:
    """Remove spaces before opening quotes in `body`; the parser would treat such quotes as literal text."""
    return re.sub(rf'({re.escape(separator)}|^) *("(?:[^"]|"")*")', r"\1\2", body, flags=re.MULTILINE)


def _validate_rows(body: str, separator: str, header_line: int, column_count: int) -> None:
    """Parse `body` with the slower csv module, and raise with the line number of the first malformed row."""
    reader = csv.reader(io.StringIO(body), delimiter=separator, strict=True)
    line_number = header_line + 1
    try:
        for row in reader:
            if len(row) != column_count and "".join(row).strip():
                cell_text = pluralize(len(row), "cell")
                raise FileFormatError(
                    f"Line {line_number:,} has {cell_text}, but the table has {column_count} columns. "
                    f"Mend or remove that line; a value that contains {quote_name(separator)} needs quotes around it.",
                    code="ragged_row",
                )
            line_number = header_line + reader.line_num + 1
    except csv.Error:
        _raise_unclosed_quote(line_number)


def _raise_unclosed_quote(line_number: int) -> NoReturn:
    message = f"A quote that opens on line {line_number:,} or after is not closed properly. Mend that cell."
    raise FileFormatError(message, code="unclosed_quote")


def _trim_columns(columns: list[pa.DictionaryArray]) -> list[pa.DictionaryArray]:
    return [_trim_column(column) for column in track_progress(columns, "Tidying each column")]


def _trim_column(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """Strip surrounding whitespace from the values of `column`, and normalize them to NFC."""
    values = pc.utf8_trim(column.dictionary, " \t\n\u00a0\u200b\u202f\ufeff")
    if not pc.all(pc.string_is_ascii(values)).as_py():
        values = pa.array([unicodedata.normalize("NFC", value) for value in values.to_pylist()], pa.string())
    return column if values.equals(column.dictionary) else values.dictionary_encode().take(column.indices)


def _get_nonempty_mask(column: pa.DictionaryArray) -> np.ndarray:
    return column.indices.to_numpy() != pc.index(column.dictionary, "").as_py()


def _clean_grid(header: list[str], columns: list[pa.DictionaryArray]) -> tuple[pa.Table, list[Notice]]:
    """Drop empty rows, unnamed empty columns, repeated headers, a row of units, totals and footnotes."""
    notices = []
    indices = [index for index, name in enumerate(header) if name or _get_nonempty_mask(columns[index]).any()]
    header, columns = [header[index] for index in indices], [columns[index] for index in indices]
    row_mask = np.zeros(len(columns[0]), dtype=bool)
    header_mask = ~row_mask
    for name, cells in zip(header, columns, strict=True):
        row_mask |= _get_nonempty_mask(cells)
        header_mask &= cells.indices.to_numpy() == pc.index(cells.dictionary, name).as_py()
    if not row_mask.all():
        notices.append(Notice(f"Skipped {pluralize(int((~row_mask).sum()), 'empty row')}.", code="empty_rows_skipped"))
    if header_mask.any():
        text = f"Skipped {pluralize(int(header_mask.sum()), 'row')} repeating the column names."
        notices.append(Notice(text, code="repeated_header_skipped"))
    row_mask &= ~header_mask
    row_indices = np.flatnonzero(row_mask)
    while len(row_indices) > 2 and (footer := _get_footer_text(columns, int(row_indices[-1]))):
        row_mask[row_indices[-1]], row_indices = False, row_indices[:-1]
        notices.append(Notice(f"Skipped a total or note below the table: {quote_name(footer)}.", code="footer_skipped"))
    if len(row_indices) > 2 and _is_units_row(columns, row_indices[:_SAMPLE_ROW_COUNT]):
        row_mask[row_indices[0]] = False
        text = "Skipped the row below the column names, which holds units, not values."
        notices.append(Notice(text, code="units_row_skipped"))
    if not row_mask.any():
        raise InsufficientDataError(_NO_ROWS_MESSAGE, code="no_rows")
    if not row_mask.all():
        columns = [_filter_column(cells, row_mask) for cells in columns]
    names, rename_notices = _deduplicate_names(header)
    return pa.table(columns, names=names), notices + rename_notices


def _filter_column(cells: pa.DictionaryArray, row_mask: np.ndarray) -> pa.DictionaryArray:
    """Return the `cells` selected by `row_mask`, without unused dictionary entries."""
    used_codes, codes = np.unique(cells.indices.to_numpy()[row_mask], return_inverse=True)
    dictionary = cells.dictionary.take(used_codes)
    return pa.DictionaryArray.from_arrays(codes.astype(np.int32), dictionary, ordered=cells.type.ordered)


def _get_footer_text(columns: list[pa.DictionaryArray], row_index: int) -> str | None:
    """Return the text that marks `row_index` as a total or footnote, unless other rows have that value."""
    first, *others = (cells for cells in columns if cells[row_index].as_py())
    text, codes = first[row_index].as_py(), first.indices.to_numpy()
    is_footnote = not others and first is columns[0] and len(columns) > 2 and len(text.split()) > 2
    is_footer = is_footnote or _TOTAL_ROW_PATTERN.fullmatch(text)
    return text if is_footer and (codes == codes[row_index]).sum() == 1 else None


def _is_units_row(columns: list[pa.DictionaryArray], row_indices: np.ndarray) -> bool:
    """Return whether the first of `row_indices` has text, and no number, in the otherwise numeric columns."""
    first_values = []
    for cells in columns:
        texts = cells.take(row_indices).dictionary_decode()
        numeric_mask = np.asarray(pc.match_substring_regex(texts, r"^[-+]?[\d.,]*\d$"))
        if numeric_mask[1:].mean() > 0.6:
            first_values.append("0" if numeric_mask[0] else texts[0].as_py())
    # A missing-value marker would be the same text in every column.
    return "0" not in first_values and len({value for value in first_values if value}) > 1


def _deduplicate_names(header: list[str]) -> tuple[list[str], list[Notice]]:
    """Return a unique, non-empty name for each column of `header`, with a notice for each renamed one."""
    normalized_names = [" ".join(unicodedata.normalize("NFC", name).split()) for name in header]
    names: list[str] = []
    notices = []
    for position, original in enumerate(normalized_names, 1):
        name, suffix_number = original or f"Column {position}", 1
        while name in names or (name != original and name in normalized_names):
            suffix_number += 1
            name = f"{original or f'Column {position}'} ({suffix_number})"
        if name != original:
            cause = "repeats another's name" if original else "has no name"
            text = f"Column {position} {cause}, so it is called {quote_name(name)}."
            notices.append(Notice(text, (name,), code="column_renamed"))
        names.append(name)
    return names, notices
