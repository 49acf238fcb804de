"""A toy learner: the maximum spanning tree of the absolute correlations (Chow and Liu 1968)."""

import networkx as nx
import numpy as np

from workbench.discovery.dag_search import build_learner_output
from workbench.discovery.learner import Capability, LearnerOption


class ChowLiuLearner:
    title = "Tree"
    guidance = "Choose this for a graph without loops."
    options = (LearnerOption("floor", "Weakest link", "Weaker links are left out.", 0.1, bounds=(0.0, 1.0)),)
    capabilities = Capability.NONE

    def fit(self, task, columns, rng, monitor):
        correlations = np.abs(np.corrcoef(columns.codes))
        is_candidate = task.constraints.allowed & task.constraints.allowed.T & (correlations >= task.settings["floor"])
        tree = nx.maximum_spanning_tree(nx.from_numpy_array(correlations * is_candidate))
        adjacency = np.zeros(correlations.shape, bool)
        for parent, child in nx.dfs_edges(tree):
            adjacency[parent, child] = True
        return build_learner_output(task, columns, adjacency)
