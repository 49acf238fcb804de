"""Storage of a project's named tables. Each is stored as text cells, so that column types can be changed later."""

import hashlib
import io
import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow.parquet

from workbench.data.readers.cells import CellGrid, read_cells
from workbench.data.readers.table import TableReadOptions, infer_column_types
from workbench.data.timeseries.time_axis import format_lagged_name
from workbench.data.variables import check_uncompressed_size
from workbench.errors import ProjectStateError
from workbench.messages import Notice
from workbench.project.state import LAGGED_TABLE, MAIN_TABLE
from workbench.project.storage.database import put_setting, read_settings, read_transaction
from workbench.project.storage.schema import DamagedProjectError, store_cell_checksum, verify_cells
from workbench.project.storage.value_schemas import ReadingSchema


@dataclass(frozen=True)
class TableOrigin:
    """The file that a table came from, and the options for parsing its cells."""

    file_name: str
    sha256: str
    read_options: TableReadOptions


@dataclass(frozen=True, eq=False)
class Upload:
    """The text cells of a table file, with their origin."""

    origin: TableOrigin
    cells: CellGrid

    def with_options(self, read_options: TableReadOptions) -> Upload:
        return Upload(replace(self.origin, read_options=read_options), self.cells)


def read_upload(
    file_name: str, data: bytes, encoding: str | None = None, decimal: str | None = None, sheet: str | None = None
) -> Upload:
    """Parse the file content `data`. Raise if it cannot be read or typed, before anything is stored."""
    cells = read_cells(data, encoding, sheet)
    read_options = TableReadOptions(decimal, dates="auto", encoding=encoding or None, sheet=sheet)
    infer_column_types(cells, read_options)
    return Upload(TableOrigin(file_name, hashlib.sha256(data).hexdigest(), read_options), cells)


def put_table(connection: sqlite3.Connection, name: str, upload: Upload) -> None:
    """Insert `upload` as the table `name`, replacing any table of that name."""
    origin, cells = upload.origin, upload.cells
    notices = json.dumps([[notice.text, notice.columns, notice.code] for notice in cells.notices])
    options_json, blob = ReadingSchema.encode_json(origin.read_options), serialize_cells(cells)
    connection.execute(
        "INSERT OR REPLACE INTO tables VALUES (?, ?, ?, ?, ?, ?, ?)",
        [name, origin.file_name, origin.sha256, cells.separator, notices, options_json, blob],
    )
    store_cell_checksum(connection, name, blob)


def put_main_table(connection: sqlite3.Connection, upload: Upload) -> None:
    """Store `upload` as the main table. Column ids are permanent, even while a later table lacks the column."""
    put_table(connection, MAIN_TABLE, upload)
    names = upload.cells.grid.column_names
    register_columns(connection, MAIN_TABLE, names)
    stored_columns = connection.execute("SELECT id, name FROM columns WHERE table_name = ?", [MAIN_TABLE])
    put_setting(connection, "gone", [column_id for column_id, name in stored_columns if name not in names])
    register_lagged_columns(connection)


def register_columns(connection: sqlite3.Connection, table_name: str, names: Iterable[str]) -> None:
    """Assign a column id to each of `names` that has none."""
    rows = [(table_name, name) for name in names]
    connection.executemany("INSERT OR IGNORE INTO columns (table_name, name) VALUES (?, ?)", rows)


def register_lagged_columns(connection: sqlite3.Connection) -> None:
    """Assign a column id to each lagged variable, up to twice the graph's lags, as some queries require."""
    lags = (read_settings(connection).get("timeline") or {}).get("lags", 0)
    rows = connection.execute("SELECT name FROM columns WHERE table_name = ? ORDER BY id", [MAIN_TABLE])
    names = [name for (name,) in rows]
    lagged_names = (format_lagged_name(name, lag) for lag in range(1, 2 * lags + 1) for name in names)
    register_columns(connection, LAGGED_TABLE, (name for name in lagged_names if name not in names))


def drop_table(connection: sqlite3.Connection, name: str) -> None:
    connection.execute("DELETE FROM tables WHERE name = ?", [name])
    connection.execute("DELETE FROM cell_checksums WHERE table_name = ?", [name])


def read_table_origins(connection: sqlite3.Connection) -> dict[str, TableOrigin]:
    """Return the origin of each table by table name, sorted by name."""
    rows = connection.execute("SELECT name, file_name, sha256, reading FROM tables ORDER BY name")
    return {name: TableOrigin(file, sha256, ReadingSchema.decode_json(text)) for name, file, sha256, text in rows}


def serialize_cells(cells: CellGrid) -> bytes:
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(cells.grid, buffer, compression="zstd", row_group_size=max(len(cells.grid), 1))
    return buffer.getvalue()


def load_cells(path: Path, name: str = MAIN_TABLE) -> CellGrid:
    with read_transaction(path) as connection:
        query = "SELECT cells, separator, notices FROM tables WHERE name = ?"
        if not (row := connection.execute(query, [name]).fetchone()):
            message = "That needs a table, and this project has none. Upload one on the Start page."
            raise ProjectStateError(message, code="no_table")
        blob, separator, notices_json = row
        verify_cells(connection, name, blob)
    try:
        parquet_file = pyarrow.parquet.ParquetFile(io.BytesIO(blob))
        check_uncompressed_size(parquet_file.metadata.num_rows, parquet_file.metadata.num_columns)
        grid = parquet_file.read()
        grid.validate(full=True)
    except (OSError, ValueError, pyarrow.ArrowException) as error:  # formats 1 and 2 have no checksum
        raise DamagedProjectError from error
    rows = ([*row, "stored_notice"] for row in json.loads(notices_json))  # formats 1 and 2 store no code
    notices = tuple(Notice(text, tuple(columns), code=code) for text, columns, code, *_ in rows)
    return CellGrid(grid, separator, notices)
