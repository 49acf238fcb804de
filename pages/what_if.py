"""What if page: compare the outcome under observation (conditioning) and intervention (do-operator)."""

import streamlit as st

from workbench.errors import WorkbenchError
from workbench.project.scenarios import build_do_mapping
from workbench.ui import outcomes, scenario_editor, session, what_if_view
from workbench.ui.canvas import component, graph_views

st.title("What if")
project, model = session.require_model()
component.load_vis_library()
get_label = project.labels.__getitem__
with st.container(horizontal=True):
    outcome = outcomes.select_variable(project, "Outcome", "asked")
    measure = outcomes.select_measure(project, model.variables[outcome])

candidates = [name for name in project.column_ids if name in model.variables and name != outcome]
preferred_names = *project.question.changeable, *model.tables[outcome].parents, *candidates
default_treatments = [name for name in preferred_names if name in candidates][:1]
left, right = st.columns(2)
with left:
    persistence = session.get_persistence_options(project, f"changed:{outcome}")
    treatments = st.multiselect("What if", candidates, default_treatments, get_label, **persistence)
    interventions = scenario_editor.select_interventions(project, model, treatments)
with right:
    label, others = "Only among cases where we see", [name for name in candidates if name not in treatments]
    persistence = session.get_persistence_options(project, f"seen:{outcome}")
    observed_names = st.multiselect(label, others, None, get_label, placeholder="Optional", **persistence)
    evidence = scenario_editor.select_evidence(project, model, observed_names)
    options = scenario_editor.select_contrast(project, model, interventions)
baseline = what_if_view.render_what_if_answer(project, model, outcome, measure, evidence, interventions, options)
outcomes.render_assumptions_caption()

st.header("The variables, before and after")
st.caption("Hollow bars: as things are. Filled bars: in this scenario. Point at a variable for its numbers.")
try:
    graph_views.render_marginals_graph(project, model, evidence, build_do_mapping(interventions), outcome)
except WorkbenchError as error:
    session.render_warning(error)

st.header("Saved scenarios")
scenario_editor.render_scenario_form(project, model, evidence, interventions)
if project.scenarios and baseline:
    scenario_editor.render_scenario_comparison(project, model, outcome, measure, baseline)
session.render_page_link("sensitivity", "Next: find where to act")
