"""Marginal distributions before and after a scenario, for the graph on the What if page."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError
from workbench.model.network import Model
from workbench.progress import mute_progress, track_progress


def list_nearest_variables(model: Model, outcome: str, query_variables: Collection[str], max_count: int) -> list[str]:
    """Return `outcome`, `query_variables` and their nearest variables in the graph, up to `max_count` in all.

    `outcome` and `query_variables` are included even if they exceed `max_count`.
    """
    layers = nx.bfs_layers(model.graph.to_undirected(as_view=True), list({outcome, *query_variables}))
    return [name for layer in layers for name in sorted(layer)][: max(max_count, len(query_variables) + 1)]


def compare_distributions(
    model: Model, names: Sequence[str], evidence: dict[str, str], do: dict[str, Any], outcome: str
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Return the baseline distribution of each variable in `names`, and its bounds under `evidence` and `do`.

    The values equal those of `what_if`. A variable that the intervention cannot affect in the graph keeps its
    observational distribution. A variable whose query raises WorkbenchError is missing from the second mapping.
    """
    from workbench.effects.answers import estimate_state_ranges

    scenario, before, after = model.parse_scenario(evidence, do), {}, {}
    possible_descendants = model.dag_extensions.find_possible_descendants(do)
    prior_marginals, posterior_marginals = _try_compute_marginals(model, {}), _try_compute_marginals(model, evidence)
    for name in track_progress(names, "Estimating each variable"):
        before[name] = prior_marginals[name].to_numpy() if prior_marginals else estimate_state_ranges(model, name)[0]
        with suppress(WorkbenchError), mute_progress():
            if name in evidence:
                after[name] = np.tile(model.variables[name].get_state_values(evidence[name]), (2, 1))
            elif name in do and not scenario.interventions[name].parents:
                after[name] = np.tile(scenario.interventions[name].values, (2, 1))
            elif name in do:
                after[name] = model.query_range(name, evidence, do).to_numpy().T
            else:
                is_affected = name == outcome or not possible_descendants.isdisjoint([name, *evidence])
                if posterior_marginals and not (do and is_affected):
                    after[name] = np.tile(posterior_marginals[name].to_numpy(), (2, 1))
                else:
                    after[name] = estimate_state_ranges(model, name, evidence, do if is_affected else None)
    return before, after


def _try_compute_marginals(model: Model, evidence: dict[str, str]) -> Mapping[str, pd.Series] | None:
    """Return all marginals given `evidence` from one inference pass, or None if that raises WorkbenchError."""
    try:
        return model.marginals(evidence)
    except WorkbenchError:
        return None
