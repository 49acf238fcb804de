"""Read Parquet files as text columns, which are then cleaned and typed like those of any other table."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from workbench.data.readers.numbers import AMBIGUOUS_DECIMAL_PATTERN
from workbench.data.variables import check_file_size, check_uncompressed_size
from workbench.errors import FileFormatError, InvalidDataError
from workbench.messages import Notice, quote_name
from workbench.progress import track_progress


def is_parquet(data: bytes) -> bool:
    return data.startswith(b"PAR1\x15")


def read_parquet_columns(data: bytes) -> tuple[list[str], list[pa.DictionaryArray], list[Notice]]:
    """Return the column names, the text columns and notices for `data`. Nested and binary columns are skipped."""
    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        metadata = file.metadata
        check_uncompressed_size(metadata.num_rows, metadata.num_columns)
        uncompressed_size = sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups))
        check_file_size(uncompressed_size, " once unpacked")
        # Dictionary encoding stores a long string once, however many rows have it.
        string_columns = [field.name for field in file.schema_arrow if field.type in (pa.string(), pa.large_string())]
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data), read_dictionary=string_columns)
        scalar_columns = [field.name for field in file.schema_arrow if _is_scalar_type(field.type)]
        table = file.read(list(dict.fromkeys(scalar_columns))).unify_dictionaries()
        names = table.column_names
        columns = [_cast_to_text(cells.combine_chunks()) for cells in track_progress(table.columns, "Reading the file")]
    except (pa.ArrowException, OSError, ValueError) as error:
        message = "This Parquet file is damaged or cut short. Save it again."
        raise FileFormatError(message, code="corrupt_file") from error
    if len(names) < 2 or not metadata.num_rows:
        message = "The file needs at least two columns of numbers or texts, and some rows."
        raise InvalidDataError(message, code="too_few_columns")
    skipped_names = (name for name in file.schema_arrow.names if name not in scalar_columns)
    texts = (f"Skipped {quote_name(name)}, whose cells are not single numbers or texts." for name in skipped_names)
    return names, columns, [Notice(text, code="unsupported_column_type") for text in texts]


def _is_scalar_type(data_type: pa.DataType) -> bool:
    predicates = (pa.types.is_nested, pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary)
    return not (isinstance(data_type, pa.BaseExtensionType) or any(predicate(data_type) for predicate in predicates))


def _cast_to_text(column: pa.Array) -> pa.DictionaryArray:
    encoded = (column.cast(pa.string()) if pa.types.is_null(column.type) else column).dictionary_encode()
    values = encoded.dictionary
    texts = values.cast(pa.string())
    if pa.types.is_boolean(values.type):
        texts = pc.utf8_capitalize(texts)
    elif pa.types.is_timestamp(values.type):
        texts = pa.array(values.to_pandas().astype("str"), pa.string())
    elif pa.types.is_floating(values.type) or pa.types.is_decimal(values.type):
        texts = pc.replace_substring_regex(texts, AMBIGUOUS_DECIMAL_PATTERN, r"\00")
        texts = pc.if_else(pc.equal(texts, "nan"), "", texts)
    distinct = pa.concat_arrays([texts, pa.array([""])]).dictionary_encode()
    indices = distinct.indices.take(encoded.indices.cast(pa.int32()).fill_null(len(texts)))
    return pa.DictionaryArray.from_arrays(indices, distinct.dictionary, ordered=encoded.type.ordered)
