"""Probabilities page: CPTs and their overrides, discretisation, and predictive performance."""

import pandas as pd
import streamlit as st

from workbench.errors import WorkbenchError
from workbench.graph.districts import find_conditioning_sets
from workbench.messages import pluralize, quote_name
from workbench.model.cpt import PRIORS
from workbench.model.cpt_sizes import compute_cpt_sizes, discretize_variables
from workbench.project import results
from workbench.project.facade import Project
from workbench.project.permissions import Permission
from workbench.ui import bins_editor, charts, cpt_view, session
from workbench.ui.outcomes import select_variable
from workbench.ui.text import escape_markdown

st.title("Probabilities")
project = session.require_graph()
labels, graph = project.labels, results.get_reviewed_graph(project)
st.markdown("Each variable has a table: how likely each of its states is, given its direct causes.")
name = select_variable(project, "Variable", "table")
parents = find_conditioning_sets(graph.extension)
if project.saved_model:
    cpt_view.render_cpt(project, results.get_model(project), name)
    session.render_notices(project.runs[-1].notices)
    session.render_page_link("what_if", "Next: ask what if")
    st.stop()
frame = results.get_dataset(project.source).frame
tab_titles = ["Table", "Bins and states", "How well it predicts", "Predict for a file"]
cpt_tab, bins_tab, evaluation_tab, predict_tab = st.tabs(tab_titles, key="probabilities_tab", on_change="rerun")

model, can_edit = None, session.has_permission(Permission.MODEL)
if not bins_tab.open:  # bins must be editable before fitting, and when fitting fails
    with session.report_errors(), st.spinner("Working out the probabilities"):
        model = results.get_model(project)
try:
    bins = results.get_applicable_bins(project)
    variables = model.variables if model else discretize_variables(frame, parents, bins)[0]
except WorkbenchError as error:
    set_bins = Project(project.path).set_bins
    session.render_action_button(
        "Go back to automatic bins", set_bins, dict.fromkeys(project.bins), disabled=not can_edit
    )
    session.stop_with_link(error, "data", "Go to Data")

if cpt_tab.open:
    with cpt_tab:
        if model:
            cpt_view.render_cpt(project, model, name)
        if model and can_edit:
            with st.expander("Override a line, or rule out a state", key="override_box"):
                cpt_view.render_override_editor(project, model, name)
        cpt_view.render_override_list(project, parents, variables)
        with st.expander("How probabilities are estimated", key="prior_box"):
            binding = session.bind_value("prior", project.prior, Project(project.path).set_prior)
            st.radio("Method", PRIORS, format_func=PRIORS.__getitem__, disabled=not can_edit, **binding)
        session.render_notices(model.notices if model else ())

if bins_tab.open:
    with bins_tab:
        variable, sizes = variables[name], compute_cpt_sizes(variables, parents, len(frame))
        label, cardinality = escape_markdown(labels[name]), len(variable.states)
        if variable.means is None:
            st.markdown(f"{label} has {pluralize(cardinality, 'state')}. Merging rare ones fills its tables better.")
            if can_edit:
                bins_editor.render_merge_editor(project, frame, variable)
        else:
            st.markdown(f"{label} is a number, so it is cut into {pluralize(cardinality, 'bin')}.")
            title = " in ".join(filter(None, [labels[name], project.column_metadata[name].unit]))
            charts.render_histogram(frame[name], variable.cuts, title)
            if can_edit:
                bins_editor.render_bins_editor(project, frame, variable)
        st.header("Do the rows fill the tables?")
        if sparse_cpt := next((size for size in sizes if size.parent_to_coarsen), None):
            session.render_warning(
                f"The table of {quote_name(sparse_cpt.name)} spreads {pluralize(len(frame), 'row')} over "
                f"{pluralize(sparse_cpt.configuration_count, 'line')}. {quote_name(sparse_cpt.parent_to_coarsen)} "
                "is cut most finely: give it fewer states, or reject a weak edge."
            )
        table = pd.DataFrame(
            {
                "Table": labels[size.name],
                "Lines": size.configuration_count,
                "Cells": size.cell_count,
                "Rows a line": round(size.rows_per_configuration, 1),
                "Cut too finely": labels.get(size.parent_to_coarsen or "", ""),
            }
            for size in sizes
        )
        st.dataframe(table, hide_index=True)

if model and (evaluation_tab.open or predict_tab.open):
    from workbench.ui import prediction_view  # lazy import: scikit-learn takes a second to load

    with evaluation_tab if evaluation_tab.open else predict_tab:
        if evaluation_tab.open:
            prediction_view.render_evaluation(project, name)
        else:
            prediction_view.render_predictions(project, model, name)
session.render_page_link("what_if", "Next: ask what if")
