"""Forms on the Learn page: background knowledge and discovery options."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from workbench.discovery.learner import Capability, LearnerOption
from workbench.discovery.registry import LEARNERS
from workbench.project.facade import Project
from workbench.project.state import LearningRequest, LearningRun, ProjectState
from workbench.ui import session
from workbench.ui.text import escape_markdown


def render_knowledge_editor(project: ProjectState, names: list[str]) -> None:
    """Render the editor for tiers, roots, sinks, and required and forbidden edges among `names`."""
    knowledge, get_label = project.knowledge, project.labels.__getitem__

    def save_field(field: str, value: Any) -> None:
        Project(project.path).set_knowledge(replace(knowledge, **{field: value}))

    def save_tier(index: int, members: list[str]) -> None:
        save_field("tiers", [*knowledge.tiers[:index], members, *knowledge.tiers[index + 1 :]])

    def render_nodes(label: str, key: str, selected: Sequence[str], save: Any, excluded: Collection[str] = ()) -> None:
        options = [name for name in project.column_ids if name in selected or (name in names and name not in excluded)]
        st.multiselect(label, options, format_func=get_label, **session.bind_value(key, list(selected), save))

    left, right = st.columns(2)
    with left:
        render_nodes("Nothing causes these", "no_causes", knowledge.no_causes, partial(save_field, "no_causes"))
    with right:
        render_nodes("These cause nothing", "no_effects", knowledge.no_effects, partial(save_field, "no_effects"))

    st.markdown("**What comes first.** Nothing in a later tier may cause anything in an earlier one.")
    tiered_names = {name for tier in knowledge.tiers for name in tier}
    for index, tier in enumerate([*knowledge.tiers, ()]):
        label = f"Tier {index + 1}{' (earliest)' if index == 0 else ''}"
        render_nodes(label, f"tier:{index}", tier, partial(save_tier, index), tiered_names)
    if knowledge.tiers and (others := set(names) - tiered_names):
        with st.container(horizontal=True):
            session.render_action_button("Put all others before these", save_field, "tiers", [others, *knowledge.tiers])
            session.render_action_button("Put all others after these", save_field, "tiers", [*knowledge.tiers, others])

    st.markdown("**Single edges**")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        cause = st.selectbox("Cause", names, None, get_label, key="known_cause")
        effect = st.selectbox("Effect", [name for name in names if name != cause], None, get_label, key="known_effect")
        for label, field in (("Require", "required"), ("Forbid", "forbidden")):
            add_edge = partial(save_field, field, [*getattr(knowledge, field), (cause, effect)])
            session.render_action_button(label, add_edge, key=f"add_{field}", disabled=not (cause and effect))
    for field in ("required", "forbidden"):
        if edges := list(getattr(knowledge, field)):
            binding = session.bind_value(field, edges, partial(save_field, field))
            st.multiselect(field.title(), edges, format_func=lambda edge: " → ".join(map(get_label, edge)), **binding)


def select_discovery_request(project: ProjectState, has_graph: bool) -> tuple[LearningRequest, str | None]:
    """Render the discovery options, and return the request and the Dask scheduler address (or None).

    The defaults come from the last learned run. `has_graph` enables starting from the reviewed graph.
    """
    last = next((run.request for run in reversed(project.runs) if run.is_learned), LearningRequest())
    persist = partial(session.get_persistence_options, project)
    methods, captions = list(LEARNERS), [learner.guidance for learner in LEARNERS.values()]
    index = methods.index(last.method)
    method = st.radio("Method", methods, index, lambda key: LEARNERS[key].title, captions=captions, **persist("method"))
    learner, last_options = LEARNERS[method], last.options if method == last.method else {}
    with st.container(horizontal=True):
        options = {
            option.name: _select_option_value(project, method, option, last_options.get(option.name, option.default))
            for option in learner.options
            if project.lags or not option.is_for_series
        }
    from_reviewed = within_groups = False
    if Capability.WARM_START in learner.capabilities:
        from_reviewed = st.checkbox("Start from the reviewed graph", disabled=not has_graph, **persist("from_reviewed"))
    if project.question.group and not project.source.experiments and Capability.WITHIN_CLUSTERS in learner.capabilities:
        label = f"Compare rows only within each {escape_markdown(project.labels[project.question.group])}"
        help_text = (
            "Removes every cause that a whole group shares. Columns that never vary within a group are set aside."
        )
        within_groups = st.checkbox(label, True, help=help_text, **persist("within_groups"))
    with st.container(horizontal=True):
        help_text = "How often to learn again from a random part of the rows, to see which edges come back."
        bootstrap = st.number_input("Resamples", 0, 10_000, last.bootstrap, 50, help=help_text, **persist("bootstrap"))
        seed = st.number_input(
            "Seed", 0, 2**31, last.seed, help="The same seed gives the same graph.", **persist("seed")
        )
        scheduler_address = st.text_input(
            "Dask cluster for the resamples",
            placeholder="Optional: its scheduler's address",
            help="The table is sent to that cluster. Without one, this computer's cores are used.",
            **persist("cluster"),
        )
    request = LearningRequest(method, options, seed, bootstrap, from_reviewed and has_graph, within_groups)
    return request, scheduler_address.strip() or None


def _select_option_value(project: ProjectState, method: str, option: LearnerOption, value: Any) -> Any:
    widget_options = session.get_persistence_options(project, f"{method}:{option.name}")
    widget_options["help"] = escape_markdown(option.help)
    if option.bounds is None:
        return st.selectbox(option.label, option.choices, option.choices.index(value), **widget_options)
    if isinstance(option.default, int):
        return st.number_input(option.label, int(option.bounds[0]), int(option.bounds[1]), value, **widget_options)
    return st.number_input(option.label, *option.bounds, value, float(option.default), "%g", **widget_options)


def format_run_title(run: LearningRun) -> str:
    """Return a title with the id, method and non-default options of `run`."""
    if not run.is_learned:
        return f"Run {run.id}: from {run.request.options['file']}"
    method, request = LEARNERS[run.request.method], run.request
    extras = [
        f"{option.label.lower()} {request.options[option.name]}"
        for option in method.options
        if request.options.get(option.name, option.default) != option.default
    ]
    extras += [f"seed {request.seed}"] if request.seed else []
    extras += ["from the reviewed graph"] if request.from_reviewed else []
    extras += ["within groups"] if request.within_groups else []
    return ", ".join([f"Run {run.id}: {method.title}", *extras])
