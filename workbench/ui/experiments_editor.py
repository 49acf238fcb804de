"""The Data page's editor of experiments: the column that names them, and what each one set."""

from functools import partial

import streamlit as st

from workbench.caching import memoize
from workbench.data.experiments import encode_environments, suggest_environment_column
from workbench.data.settings import Dataset
from workbench.messages import pluralize, quote_name
from workbench.project.facade import Project
from workbench.project.state import ProjectState
from workbench.ui import session
from workbench.ui.text import escape_markdown


@memoize(maxsize=2)
def _get_suggested_column(dataset: Dataset) -> str | None:
    return suggest_environment_column(dataset.filtered_frame) if len(dataset.filtered_frame) else None


def render_experiments_hint(project: ProjectState, dataset: Dataset) -> None:
    """Offer to use a column as the environment, if one seems to be."""
    if (
        project.source.experiments
        or project.lags
        or project.question.group
        or not (name := _get_suggested_column(dataset))
    ):
        return
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        message = (
            f"Does {quote_name(name)} say which experiment or site each row is from? Mixing them makes unrelated "
            "things look linked, and telling them apart can show which is the cause."
        )
        st.markdown(session.format_message(message), width="stretch")
        session.render_action_button(
            "Treat as experiments", Project(project.path).set_experiments, name, key="use_experiments"
        )


def render_experiments_editor(project: ProjectState, dataset: Dataset) -> None:
    experiments, set_experiments = project.source.experiments, Project(project.path).set_experiments
    get_label, names = project.labels.__getitem__, list(dataset.frame)
    binding = session.bind_value("environment", experiments and experiments.column, set_experiments)
    label = "The column that says which experiment, site or regime a row is from"
    st.selectbox(label, project.columns, None, get_label, placeholder="None", disabled=bool(project.lags), **binding)
    if experiments is None:
        return
    st.caption("If you know what an experiment set directly, name it. Otherwise the search works out what changed.")
    targets = experiments.restrict_to(dataset.full_frame).targets_by_environment

    def save_targets(environment: str, selected: list[str]) -> None:
        set_experiments(experiments.column, targets | {environment: selected})

    counts, columns = encode_environments(dataset.full_frame[experiments.column]).value_counts(), st.columns(3)
    for index, (environment, row_count) in enumerate(counts.items()):
        selected = [name for name in targets.get(environment, ()) if name in names]
        binding = session.bind_value(f"targets:{environment}", selected, partial(save_targets, environment))
        label = f"{escape_markdown(environment)} ({pluralize(row_count, 'row')}) set"
        columns[index % 3].multiselect(
            label, names, format_func=get_label, placeholder="Nothing, or not known", select_all=False, **binding
        )
