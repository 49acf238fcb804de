"""Editors on the Data page: column settings, state order, row filters and parsing options."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from workbench import limits
from workbench.caching import memoize
from workbench.data.settings import ColumnSettings, Dataset, RowFilter, get_column_kind, read_data_dictionary
from workbench.data.summary import ColumnSummary, summarize_column
from workbench.data.variables import is_numeric_column
from workbench.messages import pluralize, substitute_labels
from workbench.project.facade import Project
from workbench.project.state import ProjectState
from workbench.ui import session
from workbench.ui.text import escape_markdown
from workbench.ui.uploading import DECIMAL_MARK_LABELS, render_table_uploader

_KIND_LABELS = {"number": "Number", "ordered": "Ordered", "category": "Category"}
_KIND_HELP = "Ordered: states that run from low to high. Numbers that are only codes are a category."
_DATE_ORDER_LABELS = {
    "auto": "Work it out",
    "day first": "Day first: 31/12/2024",
    "month first": "Month first: 12/31/2024",
    None: "Leave as written",
}


@memoize(maxsize=2)
def _summarise_columns(dataset: Dataset) -> dict[str, ColumnSummary]:
    return {name: summarize_column(column) for name, column in dataset.full_frame.items()}


def render_column_editor(project: ProjectState, dataset: Dataset) -> None:
    """Render an editable table with one row per column of `dataset`."""
    exclusion_texts = {
        name: f"Set aside: {substitute_labels(reason, project.labels)}"
        for name, reason in dataset.exclusion_reasons.items()
    }
    if experiments := project.source.experiments:
        exclusion_texts[experiments.column] = "Names the experiments"
    rows = [
        {
            "included": name in dataset.frame,
            "name": name,
            "label": project.column_metadata[name].label,
            "kind": _KIND_LABELS[get_column_kind(dataset.full_frame[name])],
            "bars": summary.histogram,
            "values": exclusion_texts.get(name, summary.values),
            "blanks": summary.missing_count,
            "unit": project.column_metadata[name].unit,
            "description": project.column_metadata[name].description,
        }
        for name, summary in _summarise_columns(dataset).items()
    ]
    key, config = f"columns:{project.id}:{st.session_state.get('columns_reset', 0)}", st.column_config

    def save_edits() -> None:
        changes = {
            rows[index]["name"]: {field: value for field, value in cells.items() if value != rows[index][field]}
            for index, cells in st.session_state[key]["edited_rows"].items()
        }
        save_column_edits(Project(project.path).state, changes)

    st.data_editor(
        pd.DataFrame(rows),
        key=key,
        on_change=session.run_callback,
        args=(save_edits,),
        hide_index=True,
        height="content" if len(rows) <= 14 else 500,
        disabled=["name", "bars", "values", "blanks"],
        alt="Each column with its kind, spread and blank cells",
        column_config={
            "included": config.CheckboxColumn("Use", width=64),
            "name": config.TextColumn("Column", width=min(220, 30 + 7 * max(8, *map(len, project.column_ids)))),
            "label": config.TextColumn("Label", width=140, help="Shown in place of the column's name"),
            "kind": config.SelectboxColumn(
                "Kind", options=list(_KIND_LABELS.values()), required=True, width=95, help=_KIND_HELP
            ),
            "bars": config.BarChartColumn("Spread", y_min=0, color="#0072B2", width=110),
            "values": config.TextColumn("Values", width=220),
            "blanks": config.NumberColumn("Blank", width=60),
            "unit": config.TextColumn("Unit", width=100),
            "description": config.TextColumn("Description", width="large"),
        },
    )


def save_column_edits(project: ProjectState, changes: Mapping[str, Mapping[str, Any]]) -> None:
    """Save `changes`, the edited cells of the column editor keyed by column name, to `project`."""
    settings, metadata = {}, {}
    for name, cells in changes.items():
        settings[name] = current = _get_column_settings(project, name)
        if "included" in cells:
            # Reverting the checkbox restores the default, so the graph does not become stale.
            is_reverted = current.included is (not cells["included"])
            settings[name] = replace(current, included=None if is_reverted else cells["included"])
        if "kind" in cells:
            settings[name] = replace(settings[name], kind=cells["kind"].lower())
        texts = {field: (cells[field] or "").strip() for field in ("label", "unit", "description") if field in cells}
        metadata[name] = replace(project.column_metadata[name], **texts)
    Project(project.path).update_columns(settings=settings, wording=metadata)


def render_cluster_selector(project: ProjectState, **options: Any) -> None:
    """Render the selector of the cluster column. `options` are passed to `st.selectbox`."""
    binding = session.bind_value("group", project.question.group, Project(project.path).set_group_column)
    st.selectbox("Rows belong together by", project.columns, None, project.labels.__getitem__, **binding, **options)


def _get_column_settings(project: ProjectState, name: str) -> ColumnSettings:
    return dict(project.source.columns).get(name, ColumnSettings())


def render_state_order_editor(project: ProjectState, dataset: Dataset) -> None:
    names = [name for name in project.columns if name in dataset.frame and not is_numeric_column(dataset.frame[name])]
    name = st.selectbox("Column", names, format_func=project.labels.__getitem__, key="order_column")
    if name is None:
        return
    states = dataset.full_frame[name].cat.categories.tolist()
    st.text(f"Now: {', '.join(states)}")
    order = st.multiselect("Pick the states from lowest to highest", states, key=f"order:{name}", select_all=False)
    if st.button("Use this order", key="save_order", disabled=len(order) < len(states) - 1):
        ordered_settings = replace(_get_column_settings(project, name), kind="ordered", order=tuple(order))
        Project(project.path).update_columns(settings={name: ordered_settings})
        session.reset_column_editor()
        st.rerun()


def render_filter_editor(project: ProjectState, dataset: Dataset) -> None:
    all_columns = dataset.full_frame
    filters = {name: row_filter for name, row_filter in project.source.filters if name in all_columns}
    names = [
        name
        for name, column in all_columns.items()
        if name in filters or is_numeric_column(column) or len(column.cat.categories) <= limits.MAX_STATE_COUNT
    ]

    def save_filtered_columns(selected: list[str]) -> None:
        added = {name: RowFilter() for name in selected if name not in filters}
        Project(project.path).update_columns(row_filter=added | dict.fromkeys(filters.keys() - set(selected)))

    binding = session.bind_value("filters", list(filters), save_filtered_columns)
    st.multiselect("Filter by", names, format_func=project.labels.__getitem__, **binding)
    for name, row_filter in filters.items():
        _render_column_filter(project, all_columns[name], row_filter)


def _render_column_filter(project: ProjectState, column: pd.Series, row_filter: RowFilter) -> None:
    name, label = str(column.name), escape_markdown(project.labels[str(column.name)])

    def save_filter(**changes: Any) -> None:
        Project(project.path).update_columns(row_filter={name: RowFilter(**changes)})

    if is_numeric_column(column):
        with st.container(horizontal=True):
            low, high = row_filter.low, row_filter.high
            binding = session.bind_value(f"low:{name}", low, lambda value: save_filter(low=value, high=high))
            st.number_input(f"{label}: at least", format="%g", **binding)
            binding = session.bind_value(f"high:{name}", high, lambda value: save_filter(low=low, high=value))
            st.number_input(f"{label}: at most", format="%g", **binding)
    else:
        states = column.cat.categories[: limits.MAX_STATE_COUNT].tolist()
        selected = [state for state in row_filter.states or () if state in states]
        binding = session.bind_value(f"keep:{name}", selected, lambda value: save_filter(states=tuple(value) or None))
        st.multiselect(f"{label} is one of", states, **binding)


def render_dictionary_import(project: ProjectState) -> None:
    """Render an uploader for a data dictionary, and apply its labels, descriptions and units."""
    label = "A table with the column names first, then columns headed label, description or unit"
    upload = render_table_uploader(label, "dictionary")
    # Apply each upload only once; otherwise a rerun would overwrite later label edits.
    is_new, st.session_state.applied = upload is not st.session_state.get("applied"), upload
    if upload and is_new:
        with session.report_errors():
            metadata = {name: project.column_metadata[name] for name in project.columns}
            updates, notices = read_data_dictionary(upload.cells, metadata)
            Project(project.path).update_columns(wording=updates)
            session.reset_column_editor()
            st.session_state.imported = [f"Read {pluralize(len(updates), 'column')}.", *notices]
            st.rerun()
    session.render_notices(st.session_state.pop("imported", ()))


def render_parsing_options(project: ProjectState) -> None:
    options = project.source.read_options

    def save_option(field: str, value: Any) -> None:
        Project(project.path).set_read_options(replace(options, **{field: value}))

    def render_selector(label: str, field: str, labels: Mapping[str | None, str]) -> None:
        # The widget's values are the labels, because it treats the value None as no selection.
        values = {text: value for value, text in labels.items()}
        binding = session.bind_value(
            field, labels[getattr(options, field)], lambda text: save_option(field, values[text])
        )
        st.selectbox(label, list(values), **binding)

    with st.container(horizontal=True):
        render_selector("Decimal mark", "decimal", DECIMAL_MARK_LABELS)
        render_selector("Dates", "dates", _DATE_ORDER_LABELS)
    tokens, save_tokens = options.blank_words, partial(save_option, "blank_words")
    binding = session.bind_value("own_blanks", tokens is not None, lambda is_on: save_tokens(() if is_on else None))
    st.checkbox("Choose the blank words myself", **binding)
    if tokens is not None:
        label = "Blank words: cells that say one of these count as blank. Type to add another."
        choices = list(dict.fromkeys(["NA", "N/A", "None", "?", "*", "-", *tokens]))
        binding = session.bind_value("blank_words", list(tokens), lambda selected: save_tokens(tuple(selected)))
        st.multiselect(label, choices, accept_new_options=True, **binding)
    binding = session.bind_value("merge_case", options.merge_case, partial(save_option, "merge_case"))
    st.checkbox("Treat “Yes”, “yes” and “YES” as one value", **binding)
