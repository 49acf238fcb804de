"""The company example of Lee and Honavar (2016), and simulation of data from a relational model."""

import networkx as nx
import numpy as np
import pandas as pd

from workbench.relational.dependencies import Dependency
from workbench.relational.linking import LinkedTables
from workbench.relational.means import compute_column_means
from workbench.relational.model import RelationalModel
from workbench.relational.schema import Entity, Relationship, Schema
from workbench.relational.skeleton import Skeleton

_E, _D, _P, _F, _B = "Employee", "Develops", "Product", "Funds", "Business unit"
COMPANY = RelationalModel(
    Schema(
        (Entity(_B, ("Revenue", "Budget")), Entity(_E, ("Competence", "Salary")), Entity(_P, ("Success",))),
        (
            Relationship(_D, {_E: "many", _P: "many"}, roles={_E: "developer"}),
            Relationship(_F, {_P: "one", _B: "many"}, roles={_B: "funder"}),
        ),
    ),
    (
        Dependency((_E,), "Competence", "Salary"),
        Dependency((_P, _D, _E), "Competence", "Success"),
        Dependency((_B, _F, _P), "Success", "Revenue"),
        Dependency((_B,), "Revenue", "Budget"),
        Dependency((_E, _D, _P, _F, _B), "Budget", "Salary"),
    ),
)
# The (location, scale) that maps each simulated attribute to a realistic range.
_ATTRIBUTE_SCALES = {
    "Competence": (100, 15),
    "Salary": (60_000, 6_000),
    "Success": (50, 8),
    "Revenue": (900_000, 110_000),
    "Budget": (400_000, 40_000),
}


def generate_company_skeleton(employee_count: int, rng: np.random.Generator) -> Skeleton:
    """Generate a skeleton with `employee_count` employees, as many products and half as many business units.

    An employee develops about two products, and each product has one funder.
    """
    counts = {_E: employee_count, _P: employee_count, _B: employee_count // 2}
    keys = {name: np.array([f"{name[0]}{i + 1:04}" for i in range(count)], object) for name, count in counts.items()}
    developer, product = np.divmod(np.unique(rng.integers(employee_count**2, size=2 * employee_count)), employee_count)
    links = {
        _D: {_E: keys[_E][developer], _P: keys[_P][product]},
        _F: {_P: keys[_P], _B: rng.choice(keys[_B], employee_count)},
    }
    return Skeleton.from_keys(COMPANY.schema, keys, links)


def company_tables(employees: int = 2_000, seed: int = 0) -> dict[str, pd.DataFrame]:
    """Generate the tables of the company example, in the form that a user would upload.

    Parameters
    ----------
    employees : int, default 2000
        Number of employees. There are as many products and half as many business units.
    seed : int, default 0
        Seed of the random number generator.

    Returns
    -------
    dict of str to pandas.DataFrame
        One table per entity and relationship, by name.

    Examples
    --------
    >>> from workbench.relational.examples import company_tables
    >>> sorted(company_tables(20))
    ['Business unit', 'Develops', 'Employee', 'Funds', 'Product']
    """
    rng = np.random.default_rng(seed)
    linked = simulate_linked_tables(COMPANY, skeleton := generate_company_skeleton(employees, rng), rng)
    columns = {entity.name: {"ID": skeleton.keys[entity.name]} for entity in COMPANY.schema.entities}
    for attribute, entity in COMPANY.schema.class_by_attribute.items():
        location, scale = _ATTRIBUTE_SCALES[attribute]
        columns[entity][attribute] = (location + scale * linked.values[attribute]).round(1)
    for (name, entity), items in skeleton.members.items():
        role = COMPANY.schema.relationship_by_name[name].roles.get(entity, entity)
        columns.setdefault(name, {})[f"{role.capitalize()} ID"] = skeleton.keys[entity][items]
    return {name: pd.DataFrame(table) for name, table in columns.items()}


def simulate_linked_tables(
    model: RelationalModel, skeleton: Skeleton, rng: np.random.Generator, coefficient: float = 0.8
) -> LinkedTables:
    """Simulate the attributes of `model` on `skeleton`.

    Each attribute is `coefficient` times the sum of its causes' means, plus standard normal noise.
    """
    values: dict[str, pd.Series] = {}
    linked = LinkedTables(skeleton, values)
    for attribute in nx.lexicographical_topological_sort(model.class_graph()):
        total = rng.normal(size=skeleton.count_items(model.schema.class_by_attribute[attribute]))
        for dependency in model.dependencies:
            if dependency.effect == attribute:
                means = compute_column_means(linked, dependency.path, values[dependency.cause].to_frame())
                total += coefficient * np.nan_to_num(means[:, 0])
        values[attribute] = pd.Series(total)
    return linked
