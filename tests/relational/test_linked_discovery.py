import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.random_relational import sample_relational_model
from tests.assertions import has_notice, raises_code
from tests.relational.test_models import parse_path
from workbench.errors import InvalidDataError, InvalidParameterError
from workbench.relational.dependencies import Dependency, RelationalVariable
from workbench.relational.discovery import discover_linked, discover_with
from workbench.relational.examples import COMPANY, company_tables, generate_company_skeleton, simulate_linked_tables
from workbench.relational.flattening import flatten
from workbench.relational.keys import TableKeys, infer_keys
from workbench.relational.linking import link_tables
from workbench.relational.means import MeanAggregationTest
from workbench.relational.orientation import OrientationConstraint
from workbench.relational.resolution import resolve_orientations
from workbench.relational.rpcd import oracle


def make_shop_tables():
    return {
        "customers": pd.DataFrame({"id": ["007", "7", "8"], "age": [7, 8, 8], "tier": ["a", "b", None]}),
        "products": pd.DataFrame({"id": [1, 2, 3], "age": [2.0, 4.0, np.nan], "maker_id": ["m1", "m1", None]}),
        "firms": pd.DataFrame({"code": ["m1", "m2"], "kind": ["big", "little"]}),
        "buys": pd.DataFrame({"customer_id": ["007", "007", "7", "007"], "product_id": [1, 2, 2, 3]}),
    }


def get_undirected_dependencies(model):
    return {dependency.undirected for dependency in model.dependencies}


@pytest.mark.parametrize("seed", range(60))
def test_rpcd_with_oracle_recovers_completed_pattern(seed):
    model = sample_relational_model(np.random.default_rng(seed), 3, 2, 5 + seed % 2, 6, hops := 2 + seed % 3)
    result = discover_with(model.schema, oracle(model), hops)
    assert (get_undirected_dependencies(result.model), result.conflicts) == (get_undirected_dependencies(model), ())
    assert result.pattern.arrows == model.completed_pattern().arrows
    assert result.model.is_equivalent(model)


@pytest.mark.parametrize(("employee_count", "run_count", "min_fraction"), [(1_000, 50, 0.8), (4_000, 20, 0.95)])
def test_discover_linked_recovers_company_model(employee_count, run_count, min_fraction):
    exact_count = 0
    for seed in range(run_count):
        rng = np.random.default_rng(seed)
        result = discover_linked(simulate_linked_tables(COMPANY, generate_company_skeleton(employee_count, rng), rng))
        exact_count += set(result.model.dependencies) == set(COMPANY.dependencies) and not result.model.unsettled
    assert exact_count >= min_fraction * run_count


def test_discover_linked_is_invariant_to_scale_and_order():
    tables = company_tables(600)
    shuffled = {name: table.sample(frac=1, random_state=0).iloc[:, ::-1] for name, table in reversed(tables.items())}
    shuffled["Employee"] = shuffled["Employee"].assign(Salary=lambda frame: frame.Salary * 1e-9 + 5)
    first, second = discover_linked(tables), discover_linked(shuffled)
    assert first.model.schema.has_same_structure(COMPANY.schema)
    assert first.edges.weight.is_monotonic_decreasing
    pd.testing.assert_frame_equal(first.edges, second.edges, rtol=1e-5)


def test_discover_linked_handles_categories_and_missing_values():
    tables, rng = company_tables(3_000), np.random.default_rng(0)
    staff = tables["Employee"]
    staff["Site"] = rng.choice(["north", "south", "west"], len(staff))
    staff["Salary"] += 6_000 * (staff.Site == "south")
    staff["Remote"] = rng.random(len(staff)) < 0.5
    for table, name in (("Employee", "Site"), ("Business unit", "Revenue"), ("Employee", "Competence")):
        tables[table][name] = tables[table][name].mask(rng.random(len(tables[table])) < 0.2)
    result = discover_linked(tables, level=0.001)
    assert get_undirected_dependencies(result.model) == get_undirected_dependencies(COMPANY) | {
        Dependency(("Employee",), "Salary", "Site")
    }
    assert has_notice(result.notices, "missing_values", "“Competence” and “Site”")


def test_mean_aggregation_test_matches_scipy():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(80, 3)), columns=list("xyz")).assign(g=rng.choice(list("abcd"), 80))
    test = MeanAggregationTest(link_tables({"t": frame}))
    y, z, g = (RelationalVariable(("t",), name) for name in "yzg")
    anova = stats.f_oneway(*(values for _, values in frame.groupby("g").x))
    assert test.measure_association("x", g, frozenset()).p_value == pytest.approx(anova.pvalue)
    r = stats.pearsonr(
        *(frame[column] - np.polyval(np.polyfit(frame.z, frame[column], 1), frame.z) for column in "xy")
    )[0]
    expected = 2 * stats.t.sf(abs(r) * np.sqrt(77 / (1 - r * r)), 77)
    assert test.measure_association("x", y, frozenset([z])).p_value == pytest.approx(expected)
    assert test.measure_association("x", y, frozenset([y])) is None


def test_discover_linked_reports_too_few_rows_as_untestable():
    result = discover_linked(make_shop_tables())
    assert result.edges.empty
    assert has_notice(result.notices, "untestable_dependencies")


def test_discovery_respects_knowledge_and_reports_conflicts():
    required, forbidden = Dependency(parse_path("EDP"), "Success", "Salary"), COMPANY.dependencies[3]
    result = discover_linked(company_tables(1_000), required=[required], forbidden=[forbidden.reverse])
    assert required in result.model.dependencies
    assert forbidden.undirected not in get_undirected_dependencies(result.model)

    constraints = [
        *COMPANY.pattern().constraints,
        OrientationConstraint("collider", ("Success", "Competence", "Success")),
    ]
    conflicting = resolve_orientations(COMPANY.schema, COMPANY.dependencies, constraints)
    assert conflicting.conflicts
    assert conflicting.model.unsettled >= {("Competence", "Success"), ("Budget", "Revenue")}
    resolved = resolve_orientations(COMPANY.schema, COMPANY.dependencies, constraints, [("Competence", "Success")])
    assert (resolved.conflicts, resolved.overridden, resolved.model) == ((), (constraints[-1],), COMPANY)


def test_link_tables_infers_keys_cardinalities_and_roles():
    assert infer_keys(make_shop_tables()) == {
        "buys": TableKeys(None, {"customer_id": "customers", "product_id": "products"}),
        "customers": TableKeys("id"),
        "firms": TableKeys("code"),
        "products": TableKeys("id", {"maker_id": "firms"}),
    }
    buys, made_by = link_tables(make_shop_tables()).schema.relationships
    assert buys.cardinalities == {"customers": "many", "products": "many"}
    assert (made_by.cardinalities, made_by.roles) == ({"products": "one", "firms": "many"}, {"firms": "maker"})


def test_flatten_matches_expected_aggregates():
    linked = link_tables(make_shop_tables())
    flat = flatten(linked, "customers")
    assert flat.index.tolist() == ["007", "7", "8"]
    np.testing.assert_array_equal(flat["Mean age (products) of their products"], [3, 4, np.nan])
    flat = flatten(linked, "products")
    assert flat["kind of its maker"].tolist()[:2] == ["big", "big"]
    assert flat["kind of its maker"].isna().tolist() == [False, False, True]
    assert flat["Tier of its customers: share b"].tolist() == [0, 0.5, 0]


@pytest.mark.parametrize(
    ("table", "column", "values", "expected_error"),
    [
        (
            "buys",
            "customer_id",
            ["007", "07", "7", "007"],
            (InvalidDataError, "dangling_key", "Row 2", "“buys”", "“07”"),
        ),
        ("buys", "customer_id", ["007", "007", None, "007"], (InvalidDataError, "dangling_key", "Row 3", "“buys”")),
        (
            "customers",
            "id",
            ["007", "7", "007"],
            (InvalidDataError, "duplicate_key", "Rows 1 and 3", "“customers”", "“007”"),
        ),
        ("customers", "id", ["007", "7", ""], (InvalidDataError, "missing_key", "Row 3", "“customers”")),
        ("firms", "parent", ["m2", "m2"], (InvalidDataError, "self_relationship", "“parent”", "“firms”")),
    ],
)
def test_link_tables_error_names_invalid_row(table, column, values, expected_error):
    tables = make_shop_tables()
    tables[table][column] = values
    with raises_code(*expected_error):
        link_tables(tables)


def test_link_tables_checks_cardinality_and_can_skip_dangling_keys():
    references = {"customer_id": "customers", "product_id": "products"}
    with raises_code(InvalidDataError, "cardinality_violation", "“2”", "rows 2 and 3"):
        link_tables(make_shop_tables(), {"buys": TableKeys(None, references, {"product_id": "one"})})
    tables = make_shop_tables()
    tables["buys"].loc[1, "product_id"] = 9
    linked = link_tables(tables, skip_dangling=True)
    assert linked.skeleton.keys["buys"].tolist() == ["1", "3", "4"]
    assert has_notice(linked.notices, "dangling_keys_skipped", "row 2")


def test_infer_keys_requires_id_name_for_integer_foreign_keys():
    rows = np.arange(1, 31)
    tables = {
        "villages": pd.DataFrame({"VillageId": np.arange(1, 101), "Altitude": 0.5}),
        "pupils": pd.DataFrame({"student_id": rows, "age": rows % 9 + 6, "village_name": "x" + rows.astype(str)}),
        "lives": pd.DataFrame({"id": rows, "student_id": rows, "VillageId": rows % 7 + 1}),
    }
    assert infer_keys(tables) == {
        "lives": TableKeys(None, {"student_id": "pupils", "VillageId": "villages"}, left_out=("id",)),
        "pupils": TableKeys("student_id"),
        "villages": TableKeys("VillageId"),
    }


def test_link_tables_rejects_keys_for_unknown_table():
    tables = make_shop_tables()
    with raises_code(InvalidParameterError, "unknown_table", "“clients”"):
        link_tables(tables, {"clients": infer_keys(tables)["customers"]})
