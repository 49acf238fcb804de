"""Sensitivity page: rank interventions, and measure how the answer depends on CPT entries and edges."""

import streamlit as st

from workbench.ui import outcomes, sensitivity_views, session

_VIEWS = {
    "Where to act": sensitivity_views.render_treatment_advice,
    "What to look at": sensitivity_views.render_information_ranking,
    "Which probabilities matter": sensitivity_views.render_cpt_sensitivity,
    "Which assumptions matter": sensitivity_views.render_edge_sensitivity,
}

st.title("Sensitivity")
project, model = session.require_model()
with st.container(horizontal=True):
    outcome = outcomes.select_variable(project, "Outcome", "asked")
    measure = outcomes.select_measure(project, model.variables[outcome])
    is_lower_better = outcomes.select_goal(project, outcome)
query = sensitivity_views.SensitivityQuery(project, model, outcome, measure, is_lower_better)

tabs = st.tabs(list(_VIEWS), key="sensitivity_tab", on_change="rerun")
for tab, render_tab in zip(tabs, _VIEWS.values(), strict=True):
    if tab.open:
        with tab, st.spinner("Trying each variable"):
            render_tab(query)
outcomes.render_assumptions_caption()
session.render_page_link("export", "Next: export")
