"""Changes to a project's table, and to how it is read."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from workbench.data.joining import join_group_table
from workbench.data.readers.cells import CellGrid
from workbench.data.readers.table import TableReadOptions, infer_column_types
from workbench.data.settings import ColumnMetadata, ColumnSettings, RowFilter
from workbench.data.timeseries.lags import Timeline
from workbench.data.timeseries.time_axis import TimeAxis, format_lagged_name
from workbench.data.variables import check_table_shape
from workbench.errors import InvalidParameterError
from workbench.messages import format_names
from workbench.project import results
from workbench.project.edits.handle import ProjectHandle, store_column_values, validate_column_names, validate_types
from workbench.project.history import record_change
from workbench.project.state import MAIN_TABLE
from workbench.project.storage import tables
from workbench.project.storage.database import put_setting, write_transaction
from workbench.project.storage.records import read_project
from workbench.project.storage.value_schemas import COLUMN_SCHEMAS, ColumnSettingsSchema, ReadingSchema, TimelineSchema
from workbench.project.table_sources import TableSource, read_table_source


class TableEdits(ProjectHandle):
    def set_read_options(self, read_options: TableReadOptions) -> None:
        """Replace the options for parsing the table's cells. A change makes the latest run stale.

        Parameters
        ----------
        read_options : TableReadOptions
            The decimal mark, missing value markers, case merging and date order.

        Raises
        ------
        WorkbenchError
            If `read_options` is invalid, or the project has no table.

        Examples
        --------
        >>> project = wb.create_project("options.workbench", frame)
        >>> project.set_read_options(wb.TableReadOptions(blank_words=("unknown",)))
        """
        validate_types(read_options=(read_options, TableReadOptions))
        options_json = ReadingSchema.encode_json(read_options)
        with write_transaction(self.path) as connection:
            # Raises on invalid options, which would make the Data page unusable.
            infer_column_types(tables.load_cells(self.path), read_options)
            connection.execute("UPDATE tables SET reading = ? WHERE name = ?", [options_json, MAIN_TABLE])

    def update_columns(
        self,
        settings: Mapping[str, ColumnSettings | None] | None = None,
        wording: Mapping[str, ColumnMetadata | None] | None = None,
        row_filter: Mapping[str, RowFilter | None] | None = None,
    ) -> None:
        """Update per-column values. Each argument maps column names to values, or to None for the default.

        Parameters
        ----------
        settings : mapping of str to ColumnSettings, optional
            The type, category order and inclusion. A change makes the latest run stale.
        wording : mapping of str to ColumnMetadata, optional
            The label, description and unit.
        row_filter : mapping of str to RowFilter, optional
            The values of the rows to keep. A change makes the latest run stale.

        Raises
        ------
        InvalidParameterError
            If a column is unknown or a value is invalid. Nothing is changed.

        Examples
        --------
        >>> project = wb.create_project("columns.workbench", frame)
        >>> project.update_columns(row_filter={"Sleep": wb.RowFilter(low=7)})
        >>> bool(project.frame["Sleep"].min() >= 7)
        True
        """
        updates = {"settings": settings or {}, "wording": wording or {}, "row_filter": row_filter or {}}
        validate_types(**{field: (values, Mapping) for field, values in updates.items()})
        self._validate_columns(*settings or (), *wording or (), *row_filter or ())
        with record_change(self.path) as connection:
            for field, values in updates.items():
                records = {name: COLUMN_SCHEMAS[field].encode(value) for name, value in values.items()}
                store_column_values(connection, field, records)

    def set_timeline(self, timeline: Timeline | None) -> None:
        """Treat the rows as a time series, or as independent rows.

        Parameters
        ----------
        timeline : Timeline or None
            The time column, unit column and number of lags. None treats the rows as independent.

        Raises
        ------
        WorkbenchError
            If `timeline` names an unknown column, or a time is repeated within a unit.

        Examples
        --------
        >>> sales = np.random.default_rng(0).normal(size=(200, 2))
        >>> series = pd.DataFrame(sales, columns=["ads", "sales"]).assign(week=range(200))
        >>> project = wb.create_project("series.workbench", series)
        >>> project.set_timeline(wb.Timeline("week", lags=2))
        """
        if timeline is not None:
            validate_types(timeline=(timeline, Timeline))
            self._validate_columns(timeline.time, timeline.unit)
            results.get_dataset(replace(self.state.source, timeline=timeline))  # raises on duplicate times
        with write_transaction(self.path) as connection:
            project = read_project(connection, self.path)
            put_setting(connection, "timeline", TimelineSchema.encode(timeline, project.column_ids))
            tables.register_lagged_columns(connection)
            if bool(timeline) != bool(project.lags):  # time series use a different layout
                connection.execute("UPDATE columns SET position = NULL")

    def add_group_columns(self, key: str, group_cells: CellGrid, group_key: str) -> None:
        """Left-join a table with one row for each group to the project's table, which makes the latest run stale.

        Parameters
        ----------
        key : str
            The column of the project's table that identifies the group.
        group_cells : CellGrid
            The table of groups, from `workbench.data.readers.cells.read_cells`.
        group_key : str
            The column of `group_cells` that matches `key`. Keys are compared as text.

        Raises
        ------
        InvalidParameterError
            If `key` or `group_key` is not a column of its table.
        InvalidDataError
            If `group_key` has duplicates, no key matches, or the tables share another column name.

        Examples
        --------
        >>> from workbench.data.readers.cells import read_cells
        >>> schools = frame[["School"]].drop_duplicates().assign(Size=lambda table: range(len(table)))
        >>> project = wb.create_project("joined.workbench", frame)
        >>> project.add_group_columns("School", read_cells(schools.to_csv(index=False).encode()), "School")
        >>> "Size" in project.frame
        True
        """
        validate_types(group_cells=(group_cells, CellGrid))
        with record_change(self.path) as connection:
            original_cells = tables.load_cells(self.path)
            validate_column_names([key], original_cells.grid.column_names)
            validate_column_names([group_key], group_cells.grid.column_names)
            cells = join_group_table(original_cells, key, group_cells, group_key)
            check_table_shape(*cells.grid.shape)
            # The joined table exists as a file only on the Export page, so its origin uses that file's name and hash.
            original_origin = tables.read_table_origins(connection)[MAIN_TABLE]
            file_name = f"{Path(original_origin.file_name).stem}-joined.parquet"
            digest = hashlib.sha256(tables.serialize_cells(cells)).hexdigest()
            origin = tables.TableOrigin(
                file_name, digest, replace(original_origin.read_options, encoding=None, sheet=None)
            )
            tables.put_main_table(connection, tables.Upload(origin, cells))

    def replace_table(self, table: TableSource, renamed: Mapping[str, str] | None = None) -> None:
        """Replace the table, and keep the settings and verdicts. Call `learn` afterwards.

        Parameters
        ----------
        table : pandas.DataFrame or path-like
            The new rows, or the path of a table file.
        renamed : mapping of str to str, optional
            The new name of each renamed column, by its old name.

        Raises
        ------
        WorkbenchError
            If `table` cannot be read, or `renamed` does not map old columns to new ones.

        Examples
        --------
        >>> project = wb.create_project("replaced.workbench", frame)
        >>> project.replace_table(frame.head(500))
        >>> len(project.frame)
        500
        """
        (upload, default_settings), renamed = read_table_source(table), renamed or {}
        validate_types(renamed=(renamed, Mapping))
        self._validate_columns(*renamed)
        if missing := sorted(set(renamed.values()) - set(upload.cells.grid.column_names)):
            message = f"The new table has no column {format_names(missing)}. Correct `renamed`."
            raise InvalidParameterError(message, code="unknown_column")
        if len(set(renamed.values())) < len(renamed):
            message = "Two columns cannot have the same new name. Choose another for one of them."
            raise InvalidParameterError(message, code="duplicate_column")
        with record_change(self.path) as connection:
            project = read_project(connection, self.path)
            if duplicate_names := [name for name in renamed.values() if name in project.column_ids]:
                message = f"The project already has a column {format_names(duplicate_names)}. Choose another name."
                raise InvalidParameterError(message, code="duplicate_column")
            # Not the project's axis: the lagged columns of an earlier timeline are renamed too.
            time_axis = TimeAxis(1, project.removed_columns.union(project.columns))
            for name, column_id in project.column_ids.items():
                variable, lag = time_axis.locate(name)
                if variable in renamed:
                    new_name = format_lagged_name(renamed[variable], lag)
                    connection.execute("UPDATE columns SET name = ? WHERE id = ?", [new_name, column_id])
            # These options describe the data and carry over; the others describe the file.
            old = project.source.read_options
            retained = {name: getattr(old, name) for name in ("blank_words", "merge_case", "dates")}
            tables.put_main_table(connection, upload.with_options(replace(upload.origin.read_options, **retained)))
            connection.executemany(
                "UPDATE columns SET settings = ? WHERE name = ? AND settings IS NULL",
                [(ColumnSettingsSchema.encode_json(value), name) for name, value in default_settings.items()],
            )
            put_setting(connection, "credit", "")
            put_setting(connection, "replaced", True)
