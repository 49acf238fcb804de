"""Progress reporting and cancellation while a file is read or written."""

import io

import pandas as pd
import pytest

import workbench as wb
from tests.pages.helpers import get_page_text, open_page
from workbench.data import spreadsheets
from workbench.data.readers.cells import read_cells
from workbench.locations import APP_DIRECTORY
from workbench.progress import OperationCancelledError, observe_progress
from workbench.project import catalog

SAMPLE_PATH = APP_DIRECTORY / "sample_data" / "tutoring.csv"


def cancel_midway(fraction_done, step):
    if fraction_done > 0.4:
        raise OperationCancelledError


@pytest.mark.parametrize("writer_name", ["to_csv", "to_excel", "to_parquet"])
def test_cancelled_table_read_is_not_reported_as_a_format_error(writer_name):
    getattr(pd.read_csv(SAMPLE_PATH).head(50), writer_name)(file := io.BytesIO(), index=False)
    with observe_progress(cancel_midway), pytest.raises(OperationCancelledError):
        read_cells(file.getvalue())


@pytest.mark.parametrize("suffix", ["json", "xmlbif", "bif", "net"])
def test_read_model_can_be_cancelled(suffix, tmp_path):
    frame = pd.read_csv(SAMPLE_PATH)
    wb.fit(wb.learn(frame).graph, frame).save(tmp_path / f"m.{suffix}")
    with observe_progress(cancel_midway), pytest.raises(OperationCancelledError):
        wb.read_model(tmp_path / f"m.{suffix}")


@pytest.mark.parametrize("row_count", [0, 1, 7])
def test_csv_written_in_chunks_equals_single_write(row_count, monkeypatch):
    frame = pd.DataFrame({"=a": pd.Categorical(["=1", "b"] * 4), "n": [1.0, 2.5, None, 4.0] * 2}).head(row_count)
    expected = spreadsheets.to_safe_csv(frame)
    monkeypatch.setattr(spreadsheets, "_BATCH_CELL_COUNT", 4)
    assert spreadsheets.to_safe_csv(frame) == expected
    assert expected.splitlines()[:2] == [b"'=a,n", b"'=1,1.0"][: row_count + 1]


def test_cancelled_upload_stays_cancelled_until_resumed():
    app = open_page("start")
    app.file_uploader(key="upload").upload("pupils.csv", SAMPLE_PATH.read_bytes())
    app.button(key="stop").click().run()
    app.run()
    assert "Stopped" in get_page_text(app)
    assert catalog.scan_projects() == []
    next(item for item in app.button if item.label == "Carry on").click().run()
    assert [item.name for item in catalog.scan_projects()] == ["pupils"]
