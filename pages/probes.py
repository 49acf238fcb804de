"""Link probes page: predict whether a suggested link in a network would form."""

import streamlit as st

from workbench.project import probes
from workbench.ui import session
from workbench.ui.probes import project_setup

st.title("Link probes")
if path := session.get_open_project_path("probes"):
    # Lazy import: the setup form does not need numba or scikit-learn.
    from workbench.ui.probes.overview import render_probes_project

    render_probes_project(probes.load_probes_project(path))
elif session.is_owner():
    project_setup.render_probes_setup()
