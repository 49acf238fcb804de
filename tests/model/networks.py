"""Small reference models, and inference by enumeration of their joint distribution."""

from itertools import combinations

import numpy as np
import pandas as pd

from workbench.graph.causal_graph import CausalGraph
from workbench.model.bins import DiscreteVariable
from workbench.model.cpt import ProbabilityTable
from workbench.model.network import Model


def make_model(tables):
    variables = {
        name: DiscreteVariable(name, tuple(map(str, range(cpt.values.shape[-1])))) for name, cpt in tables.items()
    }
    directed_edges = frozenset((parent, name) for name, table in tables.items() for parent in table.parents)
    return Model(variables, tables, CausalGraph(tuple(sorted(tables)), directed_edges))


def make_binary_model(**families):
    """Return a binary model. Each of `families` is (parents, P(state 1)), with the last parent varying fastest."""
    tables = {}
    for name, (parents, probabilities) in families.items():
        success_probabilities = np.reshape(np.array(probabilities, float), [2] * len(parents))
        tables[name] = ProbabilityTable(
            tuple(parents), np.stack([1 - success_probabilities, success_probabilities], axis=-1)
        )
    return make_model(tables)


CONFOUNDED_MODEL = make_binary_model(Z=("", 0.4), X=("Z", [0.2, 0.7]), Y=("ZX", [0.1, 0.5, 0.3, 0.9]))


def make_random_model(rng, node_count=6, density=0.45):
    order = [str(name) for name in rng.permutation(list("abcdefgh"[:node_count]))]
    cardinalities = {name: int(rng.integers(2, 4)) for name in order}
    directed_edges = [edge for edge in combinations(order, 2) if rng.random() < density]
    tables = {}
    for name in order:
        parents = tuple(source for source, target in directed_edges if target == name)
        values = rng.dirichlet(np.ones(cardinalities[name]), [cardinalities[parent] for parent in parents])
        tables[name] = ProbabilityTable(parents, values)
    return make_model(tables)


def compute_joint(tables):
    """Return the joint distribution of `tables`, with axes in the sorted order of the one-letter names."""
    scopes = ",".join("".join(table.parents) + name for name, table in tables.items())
    return np.einsum(f"{scopes}->{''.join(sorted(tables))}", *(table.values for table in tables.values()))


def query_by_enumeration(tables, target, evidence=None, do=None):
    tables, names = dict(tables), sorted(tables)
    for name, value in (do or {}).items():
        probabilities = value if isinstance(value, dict) else {value: 1}
        states = range(tables[name].values.shape[-1])
        tables[name] = ProbabilityTable((), np.array([probabilities.get(str(state), 0) for state in states]))
    joint = compute_joint(tables)
    for name, state in (evidence or {}).items():
        joint = joint * (np.indices(joint.shape)[names.index(name)] == int(state))
    return np.einsum(f"{''.join(names)}->{target}", joint) / joint.sum()


def sample_rows(model, row_count, rng):
    joint = compute_joint(model.tables)
    cells = np.unravel_index(rng.choice(joint.size, row_count, p=joint.ravel()), joint.shape)
    return pd.DataFrame(
        {
            name: pd.Categorical.from_codes(codes, model.variables[name].states)
            for name, codes in zip(sorted(model.tables), cells, strict=True)
        }
    )
