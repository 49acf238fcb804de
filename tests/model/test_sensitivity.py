from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

import workbench as wb
from tests.model.networks import compute_joint, make_binary_model, make_random_model, query_by_enumeration, sample_rows
from workbench.model.sensitivity import rank_cpt_entries


@pytest.mark.parametrize("seed", range(8))
def test_derivatives_equal_finite_differences(seed):
    model = make_random_model(np.random.default_rng(seed), 5, 0.6)
    _, treatment, outcome, _, observed = model.variables
    query = {observed: "0"}, {treatment: "1"}
    gradients = wb.derivatives(model, outcome, "1", *query)
    for name, table in model.tables.items():
        for cell in np.ndindex(table.values.shape):
            answers = []
            for step in (1e-6, -1e-6):
                values, original = table.values.copy(), table.values[cell]
                values[cell[:-1]] *= (1 - original - step) / (1 - original)
                values[cell] = original + step
                answers.append(
                    query_by_enumeration({**model.tables, name: replace(table, values=values)}, outcome, *query)[1]
                )
            assert (gradients[name][cell] if name in gradients else 0) == pytest.approx(
                (answers[0] - answers[1]) / 2e-6, abs=1e-7
            )


def test_derivatives_exist_at_zero_entries():
    model = make_binary_model(A=("", 0.5), B=("A", [0, 1]), C=("B", [0.2, 0.6]))
    assert wb.derivatives(model, "C", "1")["B"][0].tolist() == pytest.approx([-0.2, 0.2])


def test_rank_findings_matches_sklearn_mutual_information():
    model = make_random_model(np.random.default_rng(4), density=0.7)
    counts = np.round(1e9 * compute_joint(model.tables)).astype(int)
    entropy = mutual_info_score(None, None, contingency=np.diag(np.einsum("abcdef->a", counts)))
    for score in wb.rank_findings(model, "a"):
        information = mutual_info_score(None, None, contingency=np.einsum(f"abcdef->a{score.name}", counts))
        assert score.share == pytest.approx(information / entropy, abs=1e-6)


def test_rank_cpt_entries_puts_sparse_relevant_row_first():
    true_model = make_binary_model(Z=("", 0.5), X=("Z", [0.03, 0.7]), Y=("ZX", [0.1, 0.5, 0.3, 0.9]))
    model = wb.fit(true_model.graph, sample_rows(true_model, 1000, np.random.default_rng(0)))
    entry = rank_cpt_entries(model, "Y", "1", do={"X": "1"})[0]
    assert (entry.variable, entry.parent_configuration, entry.state) == ("Y", {"X": "1", "Z": "0"}, "1")
    assert entry.row_count < 40 and entry.change_at_low < 0 < entry.change_at_high
