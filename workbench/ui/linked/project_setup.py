"""Creating a relational project from the example, uploaded tables, a schema without data, or a model file."""

from pathlib import Path

import streamlit as st

from workbench.errors import FileFormatError, InvalidParameterError, WorkbenchError
from workbench.messages import pluralize, quote_name
from workbench.project import catalog
from workbench.project.linked import edits, load_linked_project, results
from workbench.project.linked.state import RelationalRequest
from workbench.project.storage.tables import Upload, read_upload
from workbench.ui import session
from workbench.ui.text import escape_markdown
from workbench.ui.uploading import read_sheet_names, read_uploaded_table, retain_upload


def render_relational_setup() -> None:
    example_column, upload_column, schema_column = st.columns([2, 3, 2], border=True)
    with example_column:
        st.markdown(
            "**Try the company example**  \nEmployees develop products, and business units fund them. "
            "The data are generated."
        )
        if st.button("Open the example", key="company", type="primary"):
            path = edits.create_company_project()
            edits.start_discovery(load_linked_project(path), RelationalRequest())
            session.open_project(path)
    with upload_column:
        st.markdown(
            "**Upload your tables**  \nOne for each kind of thing, with a key column, and any that link them. "
            "Each sheet of a workbook can be a table."
        )
        if uploads := select_tables("new"):
            session.open_project(edits.create_linked_project(", ".join(list(uploads)[:3]), uploads))
    with schema_column:
        st.markdown("**Work without data**  \nSay which tables there are, and see which directions data could settle.")
        if st.button("Describe the tables", key="define"):
            session.open_project(edits.create_linked_project("Tables without data", {}))
        if file := st.file_uploader("Or open a model file", type="json", key="model_file"):
            with session.report_errors():
                model = results.parse_relational_model(file.getvalue())
                session.open_project(edits.create_project_from_relational_model(Path(file.name).stem, model))


def render_existing_projects() -> None:
    for listing in catalog.scan_projects():
        if not listing.error_message and catalog.get_project_kind(listing.path) == "linked":
            label = (
                f"Carry on with {escape_markdown(quote_name(listing.name))}, from {listing.modified_time:%d %b %H:%M}"
            )
            if st.button(label, key=f"open:{listing.path.stem}", type="tertiary", icon=":material/folder_open:"):
                session.open_project(listing.path)


def select_tables(key: str) -> dict[str, Upload] | None:
    """Render a multi-file uploader, and return the tables by name once the user confirms them, or else None."""
    key = f"{key}:{st.session_state.get('tables_taken', 0)}"  # a new widget key clears the uploader
    files = st.file_uploader("CSV, TSV, Excel or Parquet files", accept_multiple_files=True, key=f"tables:{key}")
    named_uploads: list[tuple[str, Upload | None]] = []
    sheets = []
    for file in files:
        retain_upload(file)
    try:
        for file in files:
            heading = st.empty()
            if (sheet_names := read_sheet_names(file)) is None:
                return None
            if len(sheet_names) > 1:
                label = escape_markdown(f"Sheets of {quote_name(file.name)} that hold tables")
                selected = st.multiselect(label, sheet_names, sheet_names, key=f"sheets:{file.file_id}")
                sheets += [(file, name) for name in selected]
            else:
                named_uploads.append((Path(file.name).stem, read_uploaded_table(file, f"table:{file.file_id}")))
                if named_uploads[-1][1] is None:
                    heading.markdown(f"**{escape_markdown(file.name)}**")
        table_count = len(named_uploads) + len(sheets)
        has_unread_table = any(upload is None for _, upload in named_uploads)
        label = f"Use {pluralize(table_count, 'table')}"
        if not table_count or not st.button(label, key=f"use:{key}", type="primary", disabled=has_unread_table):
            return None
        named_uploads += [(name, _read_sheet(file.name, file.getvalue(), name)) for file, name in sheets]
        if len(dict(named_uploads)) < table_count:
            message = "Two of these tables have the same name. Rename one of the files or sheets."
            raise InvalidParameterError(message, code="duplicate_table_name")
    except WorkbenchError as error:
        session.render_error(error)
        return None
    st.session_state.tables_taken = st.session_state.get("tables_taken", 0) + 1
    return {name: upload for name, upload in named_uploads if upload}


def _read_sheet(file_name: str, data: bytes, sheet: str) -> Upload:
    try:
        return read_upload(file_name, data, sheet=sheet)
    except WorkbenchError as error:
        raise FileFormatError(f"Sheet {quote_name(sheet)}: {error}", code="unreadable_sheet") from error
