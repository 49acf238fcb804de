"""Tables with a known graph. Columns are shuffled and standardized, so that neither leaks the order."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from benchmarks.learning.peers import MissingDependencyError
from workbench.graph.causal_graph import CausalGraph
from workbench.graph.equivalence import compute_cpdag
from workbench.graph.knowledge import DirectedEdge

PUBLIC_DATA = Path(__file__).parents[3] / "shared" / "data"
Tables = dict[str, tuple[list[str], np.ndarray]]  # parents first; each array is [*parents, state]
MECHANISMS = {
    "linear": [lambda x: x],
    "saturating": [lambda x: 1.5 * np.tanh(2 * x)],
    "non-monotone": [lambda x: 0.7 * x * x, lambda x: 1.4 * np.sin(2 * x), lambda x: 1.5 * np.abs(x), lambda x: x],
}
NOISE_SAMPLERS = {
    "Gaussian": lambda generator, size: generator.standard_normal(size),
    "uniform": lambda generator, size: generator.uniform(-(3**0.5), 3**0.5, size),
    "exponential": lambda generator, size: generator.exponential(size=size) - 1,
}


@dataclass(frozen=True, eq=False)
class LearningCase:
    name: str
    frame: pd.DataFrame
    dag: frozenset[DirectedEdge]

    @cached_property
    def truth(self) -> CausalGraph:
        return compute_cpdag(self.frame.columns, self.dag)


def get_public_data_path(name: str) -> Path:
    if not (PUBLIC_DATA / name).exists():
        raise MissingDependencyError(f"{name} is not in a shared/data directory beside the checkout")
    return PUBLIC_DATA / name


def sample_published_network(network: str, row_count: int, seed: int) -> LearningCase:
    return _sample_from_cpts(
        f"{network} {row_count:,}", _read_network(network), row_count, np.random.default_rng([seed, row_count])
    )


def simulate_categorical(
    node_count: int, degree: float, row_count: int, seed: int, concentration: float = 0.5
) -> LearningCase:
    """Simulate two to four states and at most four parents a node, with Dirichlet-distributed CPT rows."""
    generator = np.random.default_rng([seed, node_count])
    parents = _sample_dag(node_count, degree, generator, max_parent_count=4)
    cardinalities = {node: generator.integers(2, 5) for node in parents}
    tables = {
        node: (
            node_parents,
            generator.dirichlet(
                [concentration] * cardinalities[node], [cardinalities[parent] for parent in node_parents]
            ),
        )
        for node, node_parents in parents.items()
    }
    return _sample_from_cpts(f"random {node_count}", tables, row_count, generator)


def simulate_gaussian(node_count: int, degree: float, row_count: int, seed: int) -> LearningCase:
    generator = np.random.default_rng([seed, node_count, int(degree)])
    parents, values = _sample_dag(node_count, degree, generator), {}
    for node, node_parents in parents.items():
        noise = generator.standard_normal(row_count) * np.sqrt(generator.uniform(0.5, 2))
        values[node] = sum((_draw_coefficient(generator) * values[parent] for parent in node_parents), noise)
    return _build_shuffled_case(
        f"{node_count} nodes, degree {degree}",
        {n: _standardize_values(v) for n, v in values.items()},
        parents,
        generator,
    )


def simulate_mixed(node_count: int, degree: float, row_count: int, seed: int) -> LearningCase:
    """Simulate half the columns as numbers, linear in their parents, and the rest as logistic categories."""
    generator = np.random.default_rng([seed, node_count, row_count])
    parents = _sample_dag(node_count, degree, generator)
    cardinalities = dict(zip(parents, generator.permutation([0, 2, 0, 3, 0, 4] * node_count)[:node_count], strict=True))
    values: dict[str, np.ndarray] = {}
    for node, entry in parents.items():
        output_count = max(cardinalities[node], 1)
        total = np.zeros((row_count, output_count))
        for parent in entry:
            # Random coefficients of a fixed norm, so that no true edge is negligible.
            coefficients = generator.standard_normal((max(cardinalities[parent], 1), output_count))
            for axis in np.flatnonzero(np.array(coefficients.shape) > 1):
                coefficients -= coefficients.mean(axis=axis, keepdims=True)
            coefficients *= _draw_coefficient(generator) / np.sqrt((coefficients**2).mean())
            total += coefficients[values[parent]] if cardinalities[parent] else values[parent][:, None] * coefficients
        if cardinalities[node]:
            values[node] = (total + generator.gumbel(size=total.shape)).argmax(axis=1)
        else:
            values[node] = _standardize_values(total[:, 0] + generator.standard_normal(row_count))
    columns = {node: _to_categorical(entry) if cardinalities[node] else entry for node, entry in values.items()}
    return _build_shuffled_case(f"{node_count} nodes, {row_count:,} rows", columns, parents, generator)


def simulate_additive(
    mechanisms: str, noise: str, row_count: int, seed: int, node_count: int = 14, degree: float = 3
) -> LearningCase:
    """Simulate an additive noise model. `mechanisms` and `noise` are keys of MECHANISMS and NOISE_SAMPLERS."""
    generator, functions = np.random.default_rng([seed, node_count]), MECHANISMS[mechanisms]
    parents, values = _sample_dag(node_count, degree, generator), {}
    row_generator = np.random.default_rng([seed, row_count])  # separate, so that every row count has the same model
    for node, node_parents in parents.items():
        total = generator.uniform(0.6, 1.2) * NOISE_SAMPLERS[noise](row_generator, row_count)
        for parent in node_parents:
            coefficient = generator.uniform(0.5, 1) * generator.choice([-1, 1])
            total += coefficient * functions[generator.integers(len(functions))](values[parent])
        values[node] = _standardize_values(total)
    return _build_shuffled_case(f"{mechanisms}, {noise} noise, {row_count:,} rows", values, parents, generator)


def simulate_interactions(row_count: int, seed: int, node_count: int = 14, degree: float = 3) -> LearningCase:
    """Simulate numbers whose first two parents act through their product, with main effects in half of the nodes."""
    generator = np.random.default_rng([seed, node_count, row_count])
    parents, values = _sample_dag(node_count, degree, generator), {}
    for node, node_parents in parents.items():
        terms = [values[parent] for parent in node_parents]
        if len(terms) > 1:
            terms = [terms[0] * terms[1], *terms[2 * generator.integers(2) :]]
        total = sum(generator.uniform(0.5, 1) * generator.choice([-1, 1]) * term for term in terms)
        values[node] = _standardize_values(total + generator.standard_normal(row_count))
    return _build_shuffled_case(f"products, {row_count:,} rows", values, parents, generator)


def simulate_hidden(node_count: int, hidden_count: int, row_count: int, seed: int, degree: float = 3) -> LearningCase:
    """Simulate a linear Gaussian table without `hidden_count` of its nodes, those with several children first."""
    case = simulate_gaussian(node_count, degree, row_count, seed)
    hidden = sorted(case.frame, key=lambda name: sum(source == name for source, _ in case.dag) < 2)[:hidden_count]
    return LearningCase(f"{node_count} nodes, {hidden_count} hidden", case.frame.drop(columns=hidden), case.dag)


def simulate_experiments(
    node_count: int, degree: float, environment_count: int, row_count: int, seed: int
) -> tuple[LearningCase, dict[str, list[str]]]:
    """Simulate a linear Gaussian table with `row_count` rows for each value of its column "condition".

    The first condition is observational, and each other sets one variable to random values. Return their targets too.
    """
    generator = np.random.default_rng([seed, node_count, environment_count])
    parents, values = _sample_dag(node_count, degree, generator), {}
    intervened = generator.permutation(list(parents))[: environment_count - 1].tolist()
    environments = np.repeat(np.arange(environment_count), row_count)
    for node, node_parents in parents.items():
        noise = generator.standard_normal(len(environments))
        total = sum((_draw_coefficient(generator) * values[parent] for parent in node_parents), noise)
        is_set = environments == (intervened.index(node) + 1 if node in intervened else -1)
        values[node] = np.where(is_set, generator.uniform(-3, 3) + generator.uniform(0.3, 1) * noise, total)
    frame = pd.DataFrame(dict(sorted(values.items()))).assign(condition=[f"c{index}" for index in environments])
    dag = frozenset((parent, node) for node in parents for parent in parents[node])
    targets = {f"c{index}": [node] for index, node in enumerate(intervened, 1)}
    return LearningCase(f"{node_count} nodes, {environment_count} conditions", frame, dag), targets


def discretize_to_scales(case: LearningCase, seed: int, level_count: int = 5) -> LearningCase:
    """Record each standardized column of `case` on a scale from 1 to `level_count`, with random thresholds."""
    generator, thresholds = np.random.default_rng(seed), np.linspace(-2, 2, level_count + 1)[1:-1]
    frame = case.frame.apply(
        lambda column: np.digitize(column, thresholds * generator.uniform(0.8, 1.3) + generator.uniform(-0.4, 0.4)) + 1
    )
    return LearningCase(f"{level_count}-point scales, {len(frame):,} rows", frame, case.dag)


def add_missing_values(case: LearningCase, fraction: float, seed: int) -> LearningCase:
    return LearningCase(
        case.name, case.frame.mask(np.random.default_rng(seed).random(case.frame.shape) < fraction), case.dag
    )


@cache
def _read_network(name: str) -> Tables:
    from pgmpy.readwrite import BIFReader

    model = BIFReader(get_public_data_path(f"networks/{name}.bif")).get_model()
    tables = (model.get_cpds(node) for node in nx.lexicographical_topological_sort(model))
    return {table.variable: (table.variables[1:], np.moveaxis(table.values, 0, -1)) for table in tables}


def _sample_dag(
    node_count: int, degree: float, generator: np.random.Generator, max_parent_count: int | None = None
) -> dict[str, list[str]]:
    names = [f"v{index}" for index in generator.permutation(node_count)]
    adjacency = generator.random((node_count, node_count)) < degree / (node_count - 1)
    return {
        name: [names[j] for j in np.flatnonzero(adjacency[i, :i])[:max_parent_count]] for i, name in enumerate(names)
    }


def _sample_from_cpts(name: str, tables: Tables, row_count: int, generator: np.random.Generator) -> LearningCase:
    codes: dict[str, np.ndarray] = {}
    for node, (parents, table) in tables.items():
        bounds = table.cumsum(axis=-1)[tuple(codes[parent] for parent in parents)][..., :-1]
        codes[node] = (generator.random((row_count, 1)) > bounds).sum(axis=1).astype(np.int8)
    columns = {node: _to_categorical(node_codes) for node, node_codes in codes.items()}
    return _build_shuffled_case(name, columns, {node: parents for node, (parents, _) in tables.items()}, generator)


def _build_shuffled_case(
    name: str, columns: dict, parents: dict[str, list[str]], generator: np.random.Generator
) -> LearningCase:
    # Rename as well as reorder, so that learners that sort by name do not see the generating order.
    names = {str(node): f"x{index:03}" for index, node in enumerate(generator.permutation(list(columns)))}
    frame = pd.DataFrame({new: columns[old] for old, new in names.items()})
    return LearningCase(
        name, frame, frozenset((names[a], names[b]) for b, node_parents in parents.items() for a in node_parents)
    )


def _to_categorical(codes: np.ndarray) -> pd.Categorical:
    return pd.Categorical.from_codes(
        codes, [f"s{state}" for state in range(codes.max() + 1)]
    ).remove_unused_categories()


def _draw_coefficient(generator: np.random.Generator) -> float:
    return generator.uniform(0.25, 1) * generator.choice([-1, 1])


def _standardize_values(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()
