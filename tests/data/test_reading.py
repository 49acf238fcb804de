import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.assertions import has_notice, raises_code
from tests.public_data import get_public_file
from workbench import limits
from workbench.data.readers.cells import read_cells
from workbench.data.readers.table import TableReadOptions, infer_column_types, read_table
from workbench.errors import (
    FileFormatError,
    InsufficientDataError,
    InvalidDataError,
    LimitExceededError,
    WorkbenchError,
)

CLEAN_CSV = "town,pay,age\nSão João,1234.5,30\nEspaña,20.25,41\nEspaña,,52\nOslo,7,63\n"


def parse_table(text, **options):
    return infer_column_types(
        read_cells(text if isinstance(text, bytes) else text.encode()), TableReadOptions(**options)
    )


@pytest.mark.parametrize(
    "content",
    [
        CLEAN_CSV.replace(",", ";"),
        CLEAN_CSV.replace(",", "\t"),
        CLEAN_CSV.replace(",", "|"),
        CLEAN_CSV.replace(",", " , "),
        CLEAN_CSV.replace("\n", "\r\n"),
        CLEAN_CSV.replace("\n", "\r"),
        CLEAN_CSV.replace("\n", ",\n"),
        CLEAN_CSV.replace("\n", ",\n", 1),
        CLEAN_CSV.encode("utf-8-sig"),
        CLEAN_CSV.encode("utf-16"),
        CLEAN_CSV.encode("cp1252"),
        "sep=;\n" + CLEAN_CSV.replace(",", ";"),
        "Pay survey,,\n\n" + CLEAN_CSV,
        CLEAN_CSV + ",,\n\nTotal,1261.75,186\nSource: the pay office,,\n",
        CLEAN_CSV.replace("age\n", "age\n,EUR,years\n"),
        CLEAN_CSV + "town,pay,age\n",
        CLEAN_CSV.replace(",", ";").replace("1234.5", "1.234,5").replace("20.25", "20,25"),
        CLEAN_CSV.replace("1234.5", ' "$1,234.50"'),
        CLEAN_CSV.replace("España,,", "españa,NA,"),
        CLEAN_CSV.replace("20.25", "２０．２５"),
    ],
)
def test_csv_variants_parse_like_clean_csv(content):
    frame = parse_table(content).frame
    assert frame["town"].tolist() == ["São João", "España", "España", "Oslo"]
    assert frame["pay"].fillna(-1).tolist() == [1234.5, 20.25, -1, 7]
    assert frame["age"].tolist() == [30, 41, 52, 63]
    assert frame.shape == (4, 3)


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [
        (b"", (FileFormatError, "empty_file")),
        (b" \n,,\n", (FileFormatError, "empty_file")),
        ("age\n1\n2\n", (InvalidDataError, "too_few_columns")),
        ("a,b\n", (InsufficientDataError, "no_rows")),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", (FileFormatError, "ragged_row", "Line 3", "2 cells")),
        ("a,b\n1,2,3\n4,5\n6,7\n", (FileFormatError, "ragged_row", "Line 2", "3 cells")),
        ("a,b\nr1,2,3\nr2,4,5\n", (FileFormatError, "ragged_row", "Line 2", "3 cells")),
        ('a,b\n1,x\n2,"y\n3,z\n4,z\n', (FileFormatError, "unclosed_quote", "line 3")),
        (
            b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x00\x01\x00" + bytes(range(256)),
            (FileFormatError, "undecodable_text"),
        ),
        ("a;b\n1.234;x\n2.500;y\n", (InvalidDataError, "ambiguous_decimal_mark")),
        ("1.5,x\n2.5,y\n3.5,x\n", (InvalidDataError, "missing_header")),
        (
            ",".join(f"c{i}" for i in range(501)) + "\n" + "1," * 500 + "1\n",
            (LimitExceededError, "too_many_columns", "500"),
        ),
    ],
)
def test_invalid_csv_raises_with_cause(content, expected_error):
    with raises_code(*expected_error):
        parse_table(content)


def test_read_table_rejects_file_over_size_limit(tmp_path, monkeypatch):
    (tmp_path / "big.csv").write_text(CLEAN_CSV, encoding="utf-8")
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10)
    with raises_code(LimitExceededError, "file_too_large"):
        read_table(tmp_path / "big.csv")


def test_decimal_option_resolves_ambiguous_numbers():
    assert parse_table("a;b\n1.234;x\n2.500;y\n", decimal=",").frame["a"].tolist() == [1234, 2500]


@pytest.mark.parametrize("marker", ["NA", "?", "*"])
def test_missing_marker_in_numeric_column_applies_to_text_columns(marker):
    text = f"n,t\n1,a\n{marker},b\n3,{marker}\n"
    assert parse_table(text).frame.isna().sum().tolist() == [1, 1]
    assert has_notice(parse_table(text).notices, "missing_markers_applied")
    assert parse_table(text, blank_words=()).frame["t"].tolist() == ["a", "b", marker]


def test_missing_marker_only_in_text_columns_remains_a_state():
    table = parse_table("n,t\n1,NA\n2,None\n3,EU\n")
    assert table.frame["t"].tolist() == ["NA", "None", "EU"]
    assert has_notice(table.notices, "missing_marker_retained", columns=("t",))


def test_non_numeric_value_in_numeric_column_is_reported():
    table = parse_table("n,t\n" + "".join(f"{i}.5,a\n" for i in range(20)) + "pending,b\n")
    assert table.frame["n"].dtype == float
    assert has_notice(table.notices, "non_numeric_values", "“pending”", columns=("n",))


def test_type_inference_preserves_codes_scales_and_genotypes():
    frame = parse_table("zip,risk,gene\n007,high,AA\n010,low,Aa\n120,medium,aa\n").frame
    assert frame["zip"].tolist() == ["007", "010", "120"]
    assert frame["risk"].dtype == pd.CategoricalDtype(["low", "medium", "high"], ordered=True)
    assert frame["gene"].nunique() == 3


def test_duplicate_and_empty_column_names_are_made_unique():
    assert list(parse_table("a,a,,b\n1,2,3,4\n5,6,7,8\n").frame) == ["a", "a (2)", "Column 3", "b"]


def test_read_table_reports_excluded_penguin_columns():
    table = read_table(get_public_file("tables/penguins_raw.csv"))
    excluded_names = {notice.columns[0] for notice in table.notices if notice.code == "column_excluded"}
    assert excluded_names == {"Sample Number", "Region", "Stage", "Individual ID", "Date Egg", "Comments"}


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text(alphabet='ab10.,;"\n\t -é$', max_size=60))
def test_arbitrary_text_parses_or_raises_workbench_error(text):
    try:
        frame = parse_table(text).frame
    except WorkbenchError as error:
        assert str(error).endswith(".")
    else:
        assert len(frame) > 0
