"""Uploading a table: the file uploader, sheet selector and parsing options."""

from typing import Any

import streamlit as st
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from workbench.data.readers.excel import list_sheet_names
from workbench.errors import WorkbenchError
from workbench.project.storage.tables import Upload, read_upload
from workbench.ui.cancellation import is_upload_cancelled
from workbench.ui.text import escape_markdown

TABLE_FORMATS_TEXT = "A CSV, TSV, Excel or Parquet file"
DECIMAL_MARK_LABELS = {None: "Work it out", ".": "Point, as in 1,234.5", ",": "Comma, as in 1.234,5"}


def retain_upload(file: UploadedFile) -> dict[str, Any]:
    """Keep `file` in memory for this run, and return the cache of what has been read from it."""
    st.session_state.retained_uploads.add(file.file_id)
    return st.session_state.setdefault("upload_caches", {}).setdefault(file.file_id, {})


def release_unused_uploads() -> None:
    """Free the uploads that the completed run did not retain. Streamlit would keep them for the whole session."""
    caches, context = st.session_state.get("upload_caches", {}), get_script_run_ctx()
    for file_id in caches.keys() - st.session_state.retained_uploads:
        del caches[file_id]
        if context and isinstance(context.uploaded_file_mgr, MemoryUploadedFileManager):
            context.uploaded_file_mgr.remove_file(context.session_id, file_id)


def read_sheet_names(file: UploadedFile) -> list[str] | None:
    """Return the cached sheet names of `file`, or None if the user cancelled reading it."""
    cache = retain_upload(file)
    if "sheets" not in cache and not is_upload_cancelled(file.file_id):
        cache["sheets"] = list_sheet_names(file.getvalue())
    return cache.get("sheets")


def read_uploaded_table(file: UploadedFile, key: str) -> Upload | None:
    """Return the table in `file`, or None if a sheet must be selected or reading failed or was cancelled.

    Parsing controls are rendered only when needed. `key` is the prefix of their widget keys.
    """
    cache, sheet = retain_upload(file), None
    decimal_key, encoding_key = f"{key}:decimal:{file.file_id}", f"{key}:encoding:{file.file_id}"
    decimal, encoding = st.session_state.get(decimal_key), st.session_state.get(encoding_key)
    try:
        if (sheets := read_sheet_names(file)) is None:
            return None
        if len(sheets) > 1:
            sheet = st.selectbox("Which sheet holds the table?", sheets, None, key=f"{key}:sheet")
            if sheet is None:
                return None
        parsing_options = ((encoding or "").strip(), decimal, sheet)
        if cache.get("choices") != parsing_options:
            if is_upload_cancelled(file.file_id):
                return None
            cache.update(upload=read_upload(file.name, file.getvalue(), *parsing_options), choices=parsing_options)
        upload = cache["upload"]
    except WorkbenchError as error:
        st.error(escape_markdown(error), icon=":material/error:")
        upload = None
    if upload is None or decimal or encoding:
        with st.container(horizontal=True):
            st.selectbox("Decimal mark", DECIMAL_MARK_LABELS, 0, DECIMAL_MARK_LABELS.__getitem__, key=decimal_key)
            st.text_input("Text encoding", placeholder="For example cp1251 or shift_jis", key=encoding_key)
    return upload


def render_table_uploader(label: str, key: str) -> Upload | None:
    """Render a file uploader, and return the parsed table or None."""
    file = st.file_uploader(label, key=key)
    return read_uploaded_table(file, key) if file else None
