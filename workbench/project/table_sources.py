"""Conversion of a DataFrame or a table file to the `Upload` that a project stores."""

from os import PathLike
from pathlib import Path

import pandas as pd

from workbench.data.readers.table import TableReadOptions, infer_column_types, read_file_bytes
from workbench.data.settings import ColumnSettings, get_column_kind
from workbench.data.variables import coerce_variables, is_numeric_column
from workbench.errors import InvalidParameterError
from workbench.project.storage.tables import Upload, read_upload

type TableSource = pd.DataFrame | str | PathLike[str] | Upload

# The values of a DataFrame are already parsed, so none of the clean-up for text files applies.
_VERBATIM_READ_OPTIONS = TableReadOptions(decimal=".", blank_words=(), merge_case=False)


def read_table_source(
    source: TableSource, read_options: TableReadOptions | None = None
) -> tuple[Upload, dict[str, ColumnSettings]]:
    """Return `source` as an upload, with settings for DataFrame columns whose type or order cannot be inferred."""
    if isinstance(source, Upload):
        return source, {}
    if isinstance(source, str | PathLike):
        options = read_options or TableReadOptions(dates="auto")
        data = read_file_bytes(source)
        upload = read_upload(Path(source).name, data, options.encoding, options.decimal, options.sheet)
        infer_column_types(upload.cells, options)  # raises if the options do not fit the cells
        return upload.with_options(options), {}
    if read_options:
        raise InvalidParameterError("`read_options` is for a file, not a DataFrame.", code="incompatible_arguments")
    frame = coerce_variables(source).frame
    upload = read_upload("table.parquet", frame.to_parquet(index=False)).with_options(_VERBATIM_READ_OPTIONS)
    settings = {}
    for name, inferred in infer_column_types(upload.cells, _VERBATIM_READ_OPTIONS).frame.items():
        if (declared := frame.get(name)) is not None and _get_settings(declared) != _get_settings(inferred):
            settings[str(name)] = _get_settings(declared)
    return upload, settings


def _get_settings(column: pd.Series) -> ColumnSettings:
    order = () if is_numeric_column(column) else tuple(column.cat.remove_unused_categories().cat.categories)
    return ColumnSettings(get_column_kind(column), order)
