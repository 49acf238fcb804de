"""Downloads on the Export page. Each file is built from the project's state at the time of the click."""

from collections.abc import Callable, Mapping

import streamlit as st

from workbench.data.readers.documents import ExportedFile, FileFormat
from workbench.data.spreadsheets import to_safe_csv
from workbench.errors import WorkbenchError
from workbench.exchange.graphs import OUTPUT_FORMATS
from workbench.exchange.pictures import PICTURE_FORMATS
from workbench.project import catalog, exports, results
from workbench.project.facade import Project
from workbench.project.state import ProjectState
from workbench.ui import session
from workbench.ui.download_buttons import render_cancellable_download, render_download_button

_MAX_SIMULATED_ROW_COUNT = 1_000_000


def _render_export_controls(
    project: ProjectState,
    kind: str,
    formats: Mapping[str, FileFormat],
    export: Callable[[ProjectState, str], ExportedFile],
) -> None:
    """Render a selector over `formats`, a download button and the notices of `export`. `kind` is graph or model."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        format_key = st.selectbox("Format", formats, 0, lambda key: formats[key].title, key=f"{kind}_format", width=200)
        suffix, button_container = formats[format_key].suffix, st.container(width="content")
    st.caption(formats[format_key].description)
    file_name = f"{exports.sanitize_file_stem(project.name)}{'-model' if kind == 'model' else ''}{suffix}"

    def build_content() -> bytes:
        return export(Project(project.path).state, format_key).data

    with session.report_errors():
        # Exporting now reveals what the format cannot store. Images store everything and are slow to render.
        notices = () if kind == "graph" and format_key in PICTURE_FORMATS else export(project, format_key).notices
        with button_container:
            render_download_button(f"Download {suffix}", build_content, file_name, f"download_{kind}")
        for notice in notices:
            session.render_caption(notice)


def render_graph_download(project: ProjectState) -> None:
    st.markdown(f"**The graph**  \n{exports.summarize_graph(results.get_ranked_edges(project))}")
    _render_export_controls(project, "graph", OUTPUT_FORMATS, exports.export_graph)


def render_model_download(project: ProjectState) -> None:
    from workbench.model.formats import FORMATS  # lazy import: graph exports do not need numba

    st.markdown("**The model**  \nThe graph with its probability tables, and none of your rows.")
    with st.spinner("Working out the probabilities"):
        _render_export_controls(project, "model", FORMATS, exports.export_model)


def render_report_download(project: ProjectState) -> None:
    from workbench.project.answers import compute_project_answers
    from workbench.project.report import build_report
    from workbench.project.reproduction_script import build_reproduction_script
    from workbench.ui import outcomes

    st.markdown(
        "**The report**  \nOne printable page for someone who was not in the room: the answers, the graph, every "
        "verdict with who and why, what is unreviewed, the checks and the assumptions."
    )
    try:
        with st.spinner("Working out the probabilities"):
            model = results.get_model(project)
    except WorkbenchError as error:
        session.render_error(error)
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        outcome = outcomes.select_variable(project, "Outcome", "asked")
        state = outcomes.select_measure(project, model.variables[outcome]).state
        stem = exports.sanitize_file_stem(project.name)
        is_lower_better = outcomes.select_goal(project, outcome)

        def build_html() -> bytes:
            return build_report(Project(project.path).state, outcome, state, is_lower_better)

        def build_script() -> bytes:
            current = Project(project.path).state
            return build_reproduction_script(current, compute_project_answers(current, outcome, state)).encode()

        render_cancellable_download("Report", build_html, f"{stem}-report.html", "report", is_primary=True)
        render_cancellable_download("Python script", build_script, f"{stem}-answers.py", "script")


def render_simulation_download(project: ProjectState) -> None:
    st.markdown("**Simulated rows**  \nMade-up cases drawn from the model. A binned number comes as its bin.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        row_count = st.number_input("Rows", 10, _MAX_SIMULATED_ROW_COUNT, 1_000, 1_000, key="simulated_rows", width=150)
        seed = st.number_input("Seed", 0, 2**31, key="simulated_seed", width=120)
        name = f"{exports.sanitize_file_stem(project.name)}-simulated"

        def simulate_csv() -> bytes:
            return to_safe_csv(results.get_model(Project(project.path).state).simulate(row_count, seed))

        render_cancellable_download("Simulated rows", simulate_csv, f"{name}.csv", "simulate")
        if project.saved_model and session.is_owner() and st.button("Open as a new project", key="open_simulated"):
            session.open_project(catalog.create_project_from_bytes(name, f"{name}.csv", simulate_csv()))
