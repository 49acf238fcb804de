"""Excel files, Parquet files and date formats are read like the equivalent CSV."""

import io
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

import workbench as wb
from tests.assertions import has_notice, raises_code
from workbench.data.dates import parse_dates
from workbench.data.readers.excel import list_sheet_names
from workbench.project.storage.tables import read_upload

FRAME = pd.DataFrame(
    {
        "weight": [1.234, 2.345, np.nan, 10.125, 7.5, 3.25],
        "city": ["São João", 'a"b', "=1+1", "x, y", None, "São João"],
        "member": [True, False, True, True, False, False],
        "code": ["007", "012", "007", "100", "012", "100"],
        "day": pd.to_datetime(["2024-01-02", "2024-02-03", "2024-03-04", None, "2024-01-02", "2024-11-12"]),
        "visits": [1, 20, 300, 4000, 5, 6],
    }
)


def read_table_bytes(tmp_path, data, **options):
    (tmp_path / "table").write_bytes(data)
    return wb.read_table(tmp_path / "table", **options)


def build_workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


ROWS = [list(FRAME), *FRAME.astype(object).where(FRAME.notna(), None).to_numpy().tolist()]
FILES = {
    "workbook": build_workbook(data=ROWS),
    "titled workbook": build_workbook(
        empty=[], data=[["Survey"], [], *([None, *row] for row in ROWS), [None, "Total"]]
    ),
    "parquet": FRAME.to_parquet(),
    "parquet in row groups": FRAME.astype({"city": "category"}).to_parquet(row_group_size=2),
}


@pytest.mark.parametrize("file_format", FILES)
def test_read_table_matches_csv_for_each_format(tmp_path, file_format):
    expected = read_table_bytes(tmp_path, FRAME.to_csv(index=False).encode()).frame
    pd.testing.assert_frame_equal(read_table_bytes(tmp_path, FILES[file_format]).frame, expected)


def test_read_table_preserves_typed_numbers_beside_decimal_commas(tmp_path):
    frame = pd.DataFrame({"a": [1.234, 2.345, 3.456], "b": ["1,5", "2,25", "3,75"]})
    for data in (build_workbook(one=[list(frame), *frame.to_numpy().tolist()]), frame.to_parquet()):
        assert read_table_bytes(tmp_path, data).frame.to_dict("list") == {
            "a": [1.234, 2.345, 3.456],
            "b": [1.5, 2.25, 3.75],
        }


def test_read_table_requires_sheet_for_multiple_sheets(tmp_path):
    data = build_workbook(Notes=[["read me"]], Rows=ROWS, Empty=[])
    assert list_sheet_names(data) == ["Notes", "Rows"]
    with raises_code(wb.InvalidParameterError, "unknown_sheet", "“Notes”", "“Rows”"):
        read_table_bytes(tmp_path, data)
    with raises_code(wb.InvalidParameterError, "unknown_sheet", "“rows”"):
        read_table_bytes(tmp_path, data, sheet="rows")
    assert len(read_table_bytes(tmp_path, data, sheet="Rows").frame) == 6


def test_parquet_preserves_state_order_and_reports_skipped_columns(tmp_path):
    grade = pd.Categorical(["z", "a", None, "m"], ["z", "m", "a"], ordered=True)
    table = read_table_bytes(
        tmp_path, pd.DataFrame({"grade": grade, "n": [1, 5, 2, 9], "tags": [[1]] * 4}).to_parquet()
    )
    assert table.frame.grade.cat.ordered
    assert table.frame.grade.cat.categories.tolist() == ["z", "m", "a"]
    assert has_notice(table.notices, "unsupported_column_type", "“tags”")


def test_read_table_reports_saved_index_as_excluded(tmp_path):
    frame = FRAME.set_axis([3, 17, 40, 41, 90, 202])
    for data in (frame.to_csv().encode(), frame.to_parquet()):
        table = read_table_bytes(tmp_path, data)
        (index_name,) = set(table.frame) - set(FRAME)
        assert has_notice(table.notices, "column_excluded", columns=(index_name,))


@pytest.mark.parametrize(
    "date_format", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y", "%A, %d %B %Y", "%m-%d-%y"]
)
def test_read_table_normalizes_date_formats(tmp_path, date_format):
    days = [datetime(2024, 3, 1), datetime(2023, 12, 25), datetime(2024, 1, 3)]
    data = pd.DataFrame({"day": [day.strftime(date_format) for day in days], "n": [1, 5, 2]}).to_csv(index=False)
    table = read_table_bytes(tmp_path, data.encode())
    assert table.frame.day.tolist() == ["2024-03-01", "2023-12-25", "2024-01-03"]
    assert has_notice(table.notices, "dates_parsed", columns=("day",))


def test_read_table_leaves_ambiguous_dates_unparsed_without_order(tmp_path):
    data = b"day,n\n01/02/2024,1\n03/02/2024,7\n"
    table = read_table_bytes(tmp_path, data)
    assert table.frame.day.tolist() == ["01/02/2024", "03/02/2024"]
    assert has_notice(table.notices, "ambiguous_date_order", columns=("day",))
    assert read_table_bytes(tmp_path, data, dates="day first").frame.day.tolist() == ["2024-02-01", "2024-02-03"]
    assert read_table_bytes(tmp_path, data, dates="month first").frame.day.tolist() == ["2024-01-02", "2024-03-02"]


def test_parse_dates_handles_times_and_zones_and_rejects_non_dates():
    texts = pd.Series(["25/12/2023 1:30 PM", "26/12/2023 08:00", None, "2023-12-27T02:00:00+01:00"])
    assert (
        parse_dates(texts).tolist()
        == pd.to_datetime(["2023-12-25 13:30", "2023-12-26 08:00", None, "2023-12-27 01:00"]).tolist()
    )
    for non_dates in (["1.2.10", "1.3.11"], ["13/13/2020"], ["25/12/2020", "12/25/2020"], ["2024-01-01", "soon"]):
        assert parse_dates(pd.Series(non_dates)) is None


def test_read_table_rejects_decompression_bombs(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["RA1000000"] = "a", "b"
    book.save(sparse_workbook := io.BytesIO())
    with (
        zipfile.ZipFile(compressed_workbook := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/workbook.xml", "w") as member,
    ):
        for _ in range(501):
            member.write(bytes(2**20))
    pyarrow.parquet.write_table(
        pa.table({"a": pa.nulls(5_000_001), "b": pa.nulls(5_000_001)}), long_parquet := io.BytesIO()
    )
    for data, expected_error in (
        (sparse_workbook, (wb.LimitExceededError, "file_too_large", "500 MB", "1,000,000 rows")),
        (compressed_workbook, (wb.LimitExceededError, "file_too_large", "500 MB")),
        (long_parquet, (wb.LimitExceededError, "too_many_rows", "5,000,000")),
    ):
        with raises_code(*expected_error):
            read_table_bytes(tmp_path, data.getvalue())


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    some.sampled_from([FILES["workbook"], FILES["parquet"], FRAME.to_csv().encode()]),
    some.lists(some.tuples(some.integers(0, 10_000), some.binary(max_size=3)), min_size=1, max_size=4),
)
def test_corrupt_file_parses_or_raises_workbench_error(original, mutations):
    data = bytearray(original)
    for offset, replacement in mutations:
        data[offset % len(data) : offset % len(data) + 2] = replacement
    try:
        assert read_upload("table", bytes(data)).cells.grid.num_rows > 0
    except wb.WorkbenchError as error:
        assert str(error).endswith(".")
