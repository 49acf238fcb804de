import numpy as np
import pandas as pd
import pytest

from workbench.kernels.columns import NOMINAL, NUMERIC, ORDINAL
from workbench.stats.preparation import prepare_table


def prepare_column(columns, name):
    """Return the kind and the encoded values of the column `name` of `columns`."""
    prepared = prepare_table(pd.DataFrame(columns).astype(float))
    index = prepared.get_column_index(name)
    return prepared.cells.kind[index], prepared.cells.values[prepared.cells.value_row[index]]


def test_prepare_table_linearizes_skewed_column():
    x, noise = np.random.default_rng(0).standard_normal((2, 2000))
    for skewed in (np.exp(x / 3), np.exp(2 * x)):
        kind, values = prepare_column({"x": skewed, "y": x + noise / 2}, "x")
        assert kind == NUMERIC
        assert np.corrcoef(values, x)[0, 1] > 0.998


def test_prepare_table_keeps_non_normal_values_of_linear_relation():
    x, noise = np.random.default_rng(0).exponential(size=(2, 2000))
    assert prepare_column({"x": x, "y": x + noise / 2}, "x")[1] == pytest.approx((x - x.mean()) / x.std())


def test_integer_column_is_ordinal_only_if_association_is_monotonic():
    rng = np.random.default_rng(0)
    code, noise = rng.integers(4, size=1000), rng.standard_normal(1000)
    assert prepare_column({"x": code, "y": code + noise}, "x")[0] == ORDINAL
    assert prepare_column({"x": code, "y": code % 2 + noise}, "x")[0] == NOMINAL


def test_zero_inflated_column_is_encoded_as_ordinal():
    rng = np.random.default_rng(0)
    amount = rng.exponential(size=1000) * (rng.random(1000) < 0.05)
    amount[0] = np.nan
    kind, values = prepare_column({"x": amount}, "x")
    assert (kind, len(set(values[1:]))) == (ORDINAL, 4)
    assert ((values == values.min()) == (amount == 0)).all()


def test_lazy_ranks_match_eager_ranks(monkeypatch):
    normal = np.random.default_rng(0).standard_normal((5, 3_000))
    frame = pd.DataFrame(
        {
            "plain": 1e6 + normal[0],
            "skewed": np.exp(2 * normal[0] + normal[1]),
            "tied": normal[2].round(2),
            "gaps": np.where(normal[3] > 1, np.nan, normal[2] + normal[4]),
            "mostly zero": np.where(normal[3] > 1.5, normal[4], 0),
        }
    )
    eager_cells = prepare_table(frame).cells
    monkeypatch.setattr("workbench.stats.encoding._MAX_EAGERLY_RANKED_VALUES", 100)
    for actual, expected in zip(prepare_table(frame).cells, eager_cells, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-8)
