"""Start page: upload a file, or open a sample or an existing project."""

from pathlib import Path

import streamlit as st

from workbench.locations import MODEL_SUFFIXES
from workbench.project import catalog, imports, samples
from workbench.ui import session
from workbench.ui.cancellation import is_upload_cancelled
from workbench.ui.project_list import render_project_list
from workbench.ui.uploading import TABLE_FORMATS_TEXT, read_uploaded_table, retain_upload

st.title("Causal Workbench")
st.markdown("Turn a table into a map of causes, have an expert check it, and ask what happens if you act.")

st.header("Upload a table")
label = "with a line of column names. A project file or a model (JSON, XMLBIF, BIF, NET) opens here too."
file = st.file_uploader(f"{TABLE_FORMATS_TEXT} {label}", key="upload")
if file and Path(file.name).suffix.lower() in (catalog.SUFFIX, *MODEL_SUFFIXES):
    retain_upload(file)
    with session.report_errors():
        if not is_upload_cancelled(file.file_id):
            session.open_project(imports.import_project_or_model(file.name, file.getvalue()))
elif file and (upload := read_uploaded_table(file, "upload")):
    session.open_project(catalog.create_project_from_upload(Path(file.name).stem, upload))

st.header("Or try a sample")
bundled_samples = samples.list_samples()
for column, sample in zip(st.columns(len(bundled_samples)), bundled_samples, strict=True):
    with column.container(border=True, height="stretch"):
        st.markdown(f"**{sample.title}**  \n{sample.about}")
        st.caption(sample.credit)
        st.space("stretch")
        is_first = sample is bundled_samples[0]
        if st.button("Open this sample", key=f"sample:{sample.file}", type="primary" if is_first else "secondary"):
            session.open_project(samples.create_sample_project(sample), "data")

with st.container(horizontal=True):
    session.render_page_link("linked", "I have several tables that refer to each other")
    session.render_page_link("probes", "I have a network, and tried suggesting links")

render_project_list()
