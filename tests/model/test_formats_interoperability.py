"""Model files exchanged with pgmpy, pyAgrum and bnlearn keep their probabilities."""

import networkx as nx
import numpy as np
import pytest

from tests.exchange.samples import SPECIAL_CHARACTER_NAMES, run_r_script
from tests.public_data import get_public_file
from workbench.graph.causal_graph import from_networkx
from workbench.model.bins import DiscreteVariable
from workbench.model.cpt import ProbabilityTable
from workbench.model.formats import read_model
from workbench.model.formats.interchange import INTERCHANGE_FORMATS
from workbench.model.network import Model

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pyagrum")  # from pyAgrum's use of NumPy

SPECIAL_NAMES = [
    *SPECIAL_CHARACTER_NAMES,
    *("<5", ">5", "0", "1", "-1", "1.5", "1e5", "5-12", "12+", "0 to 4", "_a", "A", "a", "a_b", "a b", "TRUE", "e1"),
    *("table", "default", "variable", "probability", "property", "type", "discrete", "network", "net", "data"),
    *("states", "potential", "label", "position", "lymph node", "my_variable", "experience", "name", "?", "model_data"),
]


@pytest.fixture(scope="module")
def model():
    """A model in which each of SPECIAL_NAMES is a variable name, and a state of another variable."""
    rng, variables, tables = np.random.default_rng(0), {}, {}
    for index, name in enumerate(SPECIAL_NAMES):
        variables[name] = DiscreteVariable(name, tuple((SPECIAL_NAMES * 2)[index + 1 : index + 3 + index % 2]))
        parents = tuple(SPECIAL_NAMES[parent_index] for parent_index in rng.permutation(index)[: index % 4])
        shape = [len(variables[parent].states) for parent in parents]
        tables[name] = ProbabilityTable(parents, rng.dirichlet([0.2] * len(variables[name].states), shape))
    graph = nx.DiGraph([(parent, name) for name in tables for parent in tables[name].parents])
    graph.add_nodes_from(SPECIAL_NAMES)
    return Model(variables, tables, from_networkx(graph)[0])


def save_model(model, format_key, directory):
    """Save `model` in `directory`. Return the path, and each variable's written name, states, parents and CPT."""
    model.save(path := directory / f"m.{format_key}")
    written = INTERCHANGE_FORMATS[format_key].read(path.read_bytes())
    if format_key == "xmlbif":
        assert written.states == {name: item.states for name, item in model.variables.items()}
    names = dict(zip(model.variables, written.states, strict=True))
    return path, [
        (names[name], written.states[names[name]], [names[item] for item in table.parents], table.values)
        for name, table in model.tables.items()
    ]


def assert_same_as_pyagrum(network, name, states, parents, values):
    table = network.cpt(name)
    assert network.variable(name).labels() == states
    actual = table.toarray().transpose([table.names[::-1].index(member) for member in (*parents, name)])
    np.testing.assert_allclose(actual / actual.sum(axis=-1, keepdims=True), values, atol=1e-6)


@pytest.mark.parametrize("format_key", INTERCHANGE_FORMATS)
def test_pgmpy_reads_exported_model(model, format_key, tmp_path):
    from pgmpy.readwrite import BIFReader, NETReader, XMLBIFReader

    path, families = save_model(model, format_key, tmp_path)
    network = {"bif": BIFReader, "net": NETReader, "xmlbif": XMLBIFReader}[format_key](str(path)).get_model()
    assert len(network) == len(families)
    for name, states, parents, values in families:
        cpd = network.get_cpds(name)
        assert tuple(cpd.state_names[name]) == states
        actual = cpd.values.transpose([cpd.variables.index(member) for member in (*parents, name)])
        np.testing.assert_allclose(actual, values, atol=1e-12)


@pytest.mark.parametrize("format_key", INTERCHANGE_FORMATS)
def test_pyagrum_reads_exported_model(model, format_key, tmp_path):
    pyagrum = pytest.importorskip("pyagrum")
    path, families = save_model(model, format_key, tmp_path)
    network = pyagrum.loadBN(str(path.rename(path.with_suffix(".bifxml")) if format_key == "xmlbif" else path))
    for family in families:
        assert_same_as_pyagrum(network, *family)


@pytest.mark.parametrize("format_key", ["bif", "net"])
def test_bnlearn_reads_exported_model(model, format_key, tmp_path):
    _, families = save_model(model, format_key, tmp_path)
    code = f"""for (node in bnlearn::read.{format_key}("m.{format_key}")) {{
        cat(node$node, "|", dimnames(node$prob)[[1]], "|", names(dimnames(node$prob))[-1], "|", node$prob, "\\n")
    }}"""
    actual = {line.split()[0]: [part.split() for part in line.split("|")[1:]] for line in run_r_script(code, tmp_path)}
    for name, states, parents, values in families:
        assert actual[name][:2] == [list(states), parents]
        np.testing.assert_allclose(np.array(actual[name][2], float), np.moveaxis(values, -1, 0).ravel("F"), atol=1e-6)


@pytest.mark.parametrize(
    "name",
    [
        *(f"networks/{name}.bif" for name in ("alarm", "andes", "asia", "hepar2", "insurance", "munin1", "sachs")),
        *("formats/alarm.net", "formats/alarm.bifxml", "formats/dog.bifxml"),
        *("formats/hugin_test1.net", "formats/hugin_test2.net"),
    ],
)
def test_read_model_matches_pyagrum_on_public_networks(name):
    network = pytest.importorskip("pyagrum").loadBN(str(get_public_file(name)))
    imported_model = read_model(get_public_file(name))
    assert set(imported_model.variables) == network.names()
    for variable_name, table in imported_model.tables.items():
        assert_same_as_pyagrum(
            network, variable_name, imported_model.variables[variable_name].states, table.parents, table.values
        )
