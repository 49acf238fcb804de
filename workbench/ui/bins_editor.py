"""Editors for a variable's states: discretisation of a numeric column and merging of categories."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from workbench.data.variables import format_state
from workbench.errors import InvalidParameterError
from workbench.messages import quote_name
from workbench.model.bins import BINNING_METHODS, Bins, DiscreteVariable, discretize_column, transfer_bin_names
from workbench.project import results
from workbench.project.facade import Project
from workbench.project.state import ProjectState
from workbench.ui import session

_METHOD_LABELS = {"automatic": "Automatic"} | {key: title for key, title in BINNING_METHODS.items() if key != "merge"}


def _save_bins(project: ProjectState, frame: pd.DataFrame, name: str, bins: Bins | None) -> None:
    discretize_column(frame, name, bins)  # raises if `bins` is invalid for the column's values
    Project(project.path).set_bins({name: bins})


def render_bins_editor(project: ProjectState, frame: pd.DataFrame, variable: DiscreteVariable) -> None:
    """Render the discretisation settings of the numeric `variable`, saving each change."""
    name, current_bins = variable.name, results.get_applicable_bins(project).get(variable.name)
    other_columns = [other for other in frame if other != name]

    def save_with_names(bins: Bins | None) -> None:
        has_names = current_bins and current_bins.names
        _save_bins(project, frame, name, transfer_bin_names(frame, variable, bins) if bins and has_names else bins)

    def save_method(method: str) -> None:
        outcome = project.question.outcome
        target = outcome if outcome in other_columns else next(iter(other_columns), None)
        default_arguments: dict[str, dict[str, Any]] = {
            "cuts": {"cuts": variable.cuts or [frame[name].median()]},
            "percentiles": {"percentiles": [25, 75]},
            "tree": {"target": target},
            "mdlp": {"target": target},
        }
        bin_count = max(len(variable.states), 2)
        save_with_names(None if method == "automatic" else Bins(method, bin_count, **default_arguments.get(method, {})))

    def bind_field(field: str, value: Any, parse: Callable[[Any], Any] = lambda value: value) -> dict[str, Any]:
        def save_field(new_value: Any) -> None:
            bins = replace(current_bins or Bins("cuts", cuts=variable.cuts), **{field: parse(new_value)})
            if field == "names":
                _save_bins(project, frame, name, bins)
            else:
                save_with_names(bins)

        return session.bind_value(f"{field}:{name}", value, save_field)

    method = current_bins.method if current_bins else "automatic"
    with st.container(horizontal=True):
        binding = session.bind_value(f"method:{name}", method, save_method)
        st.selectbox("Cut into bins by", _METHOD_LABELS, format_func=_METHOD_LABELS.__getitem__, **binding)
        if method in ("cuts", "percentiles"):
            binding = bind_field(method, " ".join(map(format_state, getattr(current_bins, method))), _parse_numbers)
            help_text = "A value equal to a cut goes in the bin above it."
            st.text_input(f"{method.title()}, with spaces between", help=help_text, **binding)
        if current_bins and method in ("quantiles", "width", "tree"):
            st.number_input("Number of bins", 2, 200, **bind_field("count", current_bins.count))
        if current_bins and current_bins.target:
            binding = bind_field("target", current_bins.target)
            st.selectbox("To predict", other_columns, format_func=project.labels.__getitem__, **binding)
        binding = bind_field("names", "; ".join(current_bins.names if current_bins else ()), _parse_state_names)
        st.text_input("Names, with semicolons between", placeholder="; ".join(variable.states), **binding)


def render_merge_editor(project: ProjectState, frame: pd.DataFrame, variable: DiscreteVariable) -> None:
    """Render a form that merges or renames categories of `variable`."""
    name, merge_map = variable.name, dict(variable.merged)
    categories = frame[name].cat.categories.tolist()
    with session.open_inline_form(f"merge:{name}"):
        help_text = "Pick one to rename it, or several to merge them."
        selected = st.multiselect("Values", categories, key=f"merge_values:{name}", help=help_text)
        new_name = st.text_input("Call them", key=f"merge_name:{name}").strip() or " or ".join(selected)
        if st.form_submit_button("Merge", key="merge") and selected:
            new_map = merge_map | dict.fromkeys(selected, new_name)
            _save_bins(project, frame, name, Bins(merge=tuple(new_map.items())))
            st.rerun()
    if merge_map:
        st.text("\n".join(f"{category} counts as {merged_name}" for category, merged_name in merge_map.items()))
        session.render_action_button("Separate them again", _save_bins, project, frame, name, None, key="separate")


def _parse_state_names(text: str) -> tuple[str, ...]:
    return tuple(part.strip() for part in text.split(";")) if text.strip() else ()


def _parse_numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(float(part) for part in re.split(r",?\s+|;\s*", text.strip()))
    except ValueError:
        message = f"Cannot read {quote_name(text)}. Write numbers with spaces between: 10 12.5 20."
        raise InvalidParameterError(message, code="invalid_number") from None
