"""Test access to the local scores, which only compiled code otherwise calls."""

import numpy as np

from workbench.data.variables import coerce_variables
from workbench.discovery.algorithms.hill_climbing import _create_climb_state
from workbench.discovery.task import EdgeConstraints
from workbench.graph.knowledge import Knowledge
from workbench.kernels.families import FIXED_POINT_SCALE, SCORE, ScoredTable, make_scorers
from workbench.kernels.scores import make_score_parameters
from workbench.kernels.tabu_search import ADD, run_tabu_search
from workbench.stats.preparation import prepare_table


def make_dag_scorer(frame, rule):
    """Return a function from a DAG's edges to its score under `rule`, relative to the empty graph."""
    prepared = prepare_table(coerce_variables(frame).frame)
    constraints = EdgeConstraints.from_knowledge(Knowledge(), prepared.names)
    score = make_score_parameters(prepared.columns, rule)
    (scorer,) = make_scorers(ScoredTable(prepared.columns, score), {}, constraints, np.zeros(1, np.int64))

    def score_dag(edges):
        state = _create_climb_state(scorer)  # no candidate parents, so only `moves` are applied
        moves = [(prepared.get_column_index(a), prepared.get_column_index(b), ADD) for a, b in edges]
        run_tabu_search(scorer, state, np.array(moves, np.int64).reshape(-1, 3), 0, False)
        return state.families[:, SCORE].sum() / FIXED_POINT_SCALE

    return score_dag
