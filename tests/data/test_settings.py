import numpy as np
import pandas as pd

from tests.assertions import has_notice, raises_code
from workbench.data.readers.cells import read_cells
from workbench.data.readers.table import TableReadOptions
from workbench.data.screening import screen_variables
from workbench.data.settings import (
    ColumnMetadata,
    ColumnSettings,
    RowFilter,
    build_dataset,
    build_display_names,
    read_data_dictionary,
)
from workbench.data.variables import coerce_variables
from workbench.errors import InvalidDataError

CELLS = read_cells(b"size,code,site\nbig,1,x\ntiny,2.0,x\nbig,10,y\ntiny,2,z\n")


def test_build_dataset_applies_kind_order_exclusion_and_filter():
    columns = {
        "size": ColumnSettings("ordered", ("tiny", "big")),
        "code": ColumnSettings("category"),
        "site": ColumnSettings(included=False),
    }
    dataset = build_dataset(CELLS, TableReadOptions(), columns, {"site": RowFilter(states=("x", "y"))})
    assert dataset.frame["size"].dtype == pd.CategoricalDtype(["tiny", "big"], ordered=True)
    assert dataset.frame["code"].cat.categories.tolist() == ["1", "2", "10"]
    assert dataset.frame.shape == (3, 2)
    assert has_notice(dataset.notices, "rows_filtered", "3 of 4", columns=("site",))


def test_read_data_dictionary_updates_labels():
    current_metadata = {"size": ColumnMetadata(unit="cm"), "code": ColumnMetadata()}
    metadata, notices = read_data_dictionary(read_cells(b"column,Label\nsize,Body size\nage,Age\n"), current_metadata)
    assert metadata == {"size": ColumnMetadata("Body size", unit="cm")}
    assert has_notice(notices, "unknown_column", "“age”")
    assert build_display_names("ab", {"a": ColumnMetadata("b")}) == {"a": "b (a)", "b": "b"}


def test_coerce_variables_returns_floats_and_string_states():
    frame = pd.DataFrame(
        {0: [True, False, None], "n": pd.array([1, None, 3]), "c": pd.Categorical([2, 1, 2]), "t": ["b", " ", "a"]}
    )
    typed = coerce_variables(frame).frame
    states = {name: typed[name].cat.categories.tolist() for name in ["0", "c", "t"]}
    assert states == {"0": ["False", "True"], "c": ["1", "2"], "t": ["a", "b"]}
    assert typed["n"].dtype == float
    with raises_code(InvalidDataError, "duplicate_column", "“a”"):
        coerce_variables(pd.DataFrame([[1, 2]], columns=["a", "a"]))


def test_screen_variables_excludes_constants_identifiers_and_duplicates():
    x = np.random.default_rng(0).normal(size=50)
    frame = pd.DataFrame({"x": x, "y": -2 * x, "seven": 7, "row": range(50), "id": [f"p{i}" for i in range(50)]})
    table = screen_variables(frame)
    assert list(table.frame) == ["x"]
    assert {notice.columns[0] for notice in table.notices} == {"y", "seven", "row", "id"}
    assert list(screen_variables(frame, keep=["row", "seven"]).frame) == ["x", "row"]
