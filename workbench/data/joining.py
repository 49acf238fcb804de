"""Left join of a group-level table onto a row-level table."""

from dataclasses import replace

import pyarrow.compute as pc

from workbench.data.readers.cells import CellGrid
from workbench.errors import InvalidDataError
from workbench.messages import Notice, format_names, pluralize, quote_name


def join_group_table(rows: CellGrid, key: str, groups: CellGrid, group_key: str) -> CellGrid:
    """Left-join `groups` onto `rows`, matching `group_key` to `key` as text. An empty key matches nothing."""
    row_keys, group_keys = (
        cells.grid[name].combine_chunks().dictionary_decode() for cells, name in ((rows, key), (groups, group_key))
    )
    group_keys = pc.if_else(pc.equal(group_keys, ""), None, group_keys)
    key_counts = pc.value_counts(group_keys.drop_null()).to_pylist()
    if duplicate_keys := [entry["values"] for entry in key_counts if entry["counts"] > 1]:
        message = f"The table of groups has more than one row for {format_names(duplicate_keys)}. Keep one row a group."
        raise InvalidDataError(message, code="duplicate_key")
    added_columns = [name for name in groups.grid.column_names if name != group_key]
    if conflicts := [name for name in added_columns if name in rows.grid.column_names]:
        message = f"Both tables have {format_names(conflicts)}. Rename or remove them in the table of groups."
        raise InvalidDataError(message, code="duplicate_column")
    group_indices = pc.index_in(row_keys, group_keys)
    if (unmatched_count := group_indices.null_count) == len(group_indices):
        raise InvalidDataError(
            f"No value of {quote_name(key)} occurs in {quote_name(group_key)}. Choose the columns that hold the key.",
            code="no_matching_keys",
        )
    grid, notices = rows.grid, [*rows.notices, *groups.notices]
    for name in added_columns:
        cells = groups.grid[name].combine_chunks().dictionary_decode().take(group_indices).fill_null("")
        grid = grid.append_column(name, cells.dictionary_encode())
    if unmatched_count:
        examples = format_names(row_keys.filter(group_indices.is_null()).unique().to_pylist(), 4)
        text = f"{pluralize(unmatched_count, 'row')} matched no group ({examples}), so their group's cells are blank."
        notices.append(Notice(text, code="unmatched_rows"))
    if unused_keys := group_keys.filter(pc.invert(pc.is_in(group_keys, row_keys))).drop_null().to_pylist():
        text = f"{pluralize(len(unused_keys), 'group')} had no rows: {format_names(unused_keys, 4)}."
        notices.append(Notice(text, code="unmatched_groups"))
    return replace(rows, grid=grid, notices=tuple(notices))
