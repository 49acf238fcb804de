"""Local scores compared with independent reference implementations."""

from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import gammaln, log_softmax, logsumexp, multigammaln
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from benchmarks.learning import cases
from tests.discovery.scoring import make_dag_scorer
from workbench.discovery.learning import learn
from workbench.kernels.scores import DIRICHLET_PRIORS

ROW_COUNT = 900


def make_parent_edges(child, parents):
    return [(parent, child) for parent in parents]


def list_families(frame, max_parent_count=4):
    child, *others = frame.columns
    return [(child, others[:size]) for size in range(1, max_parent_count + 1)]


@pytest.mark.parametrize("rule", ["bic", "aic", "bdeu"])
def test_categorical_scores_match_pgmpy(rule):
    from pgmpy.structure_score import AIC, BIC, BDeu

    frame = cases.simulate_categorical(6, 4, ROW_COUNT, seed=7).frame
    oracle = {"bic": BIC, "aic": AIC, "bdeu": lambda data: BDeu(data, equivalent_sample_size=1)}[rule](frame)
    score_dag = make_dag_scorer(frame, rule)
    for child, parents in list_families(frame):
        expected = oracle.local_score(child, tuple(parents)) - oracle.local_score(child, ())
        assert score_dag(make_parent_edges(child, parents)) == pytest.approx(expected, abs=1e-4)


def test_adaptive_score_averages_dirichlet_marginal_likelihoods():
    frame = cases.simulate_categorical(6, 4, ROW_COUNT, seed=7).frame
    score_dag = make_dag_scorer(frame, "adaptive")

    def compute_marginal_likelihood(counts, pseudocounts):
        normalizers = gammaln(pseudocounts.sum()) - gammaln(counts.sum(axis=1) + pseudocounts.sum())
        return normalizers.sum() + (gammaln(counts + pseudocounts) - gammaln(pseudocounts)).sum()

    for child, parents in list_families(frame):
        counts = pd.crosstab([frame[parent] for parent in parents], frame[child]).to_numpy()
        marginal_counts, uniform = counts.sum(axis=0), np.full(counts.shape[1], 1 / counts.shape[1])
        uncentered_scores = [
            compute_marginal_likelihood(marginal_counts[None], sample_size * uniform)
            for sample_size, marginal_weight in DIRICHLET_PRIORS
            if not marginal_weight
        ]
        log_bayes_factors = [
            compute_marginal_likelihood(
                counts,
                sample_size
                * (marginal_weight * (marginal_counts + uniform) / (ROW_COUNT + 1) + (1 - marginal_weight) * uniform),
            )
            - (
                marginal_counts @ np.log(marginal_counts / ROW_COUNT)
                if marginal_weight
                else logsumexp(uncentered_scores, b=1 / len(uncentered_scores))
            )
            for sample_size, marginal_weight in DIRICHLET_PRIORS
        ]
        expected = logsumexp(log_bayes_factors, b=1 / len(log_bayes_factors)) - len(parents) * np.log(6)
        assert score_dag(make_parent_edges(child, parents)) == pytest.approx(expected, abs=1e-4)


def compute_likelihood_gain(y, design):
    design = np.column_stack([np.ones(len(y)), design]).astype(float)
    return len(y) / 2 * np.log(y.var(ddof=0) / (y - design @ np.linalg.lstsq(design, y)[0]).var(ddof=0))


@pytest.mark.parametrize("has_category", [False, True], ids=["fast path", "general path"])
@pytest.mark.parametrize(("rule", "cost"), [("bic", np.log(ROW_COUNT) / 2), ("aic", 1)])
def test_gaussian_scores_match_least_squares(rule, cost, has_category):
    frame = cases.simulate_gaussian(6, 3, ROW_COUNT, seed=7).frame
    score_dag = make_dag_scorer(frame.assign(z=["a", "b"] * (ROW_COUNT // 2)) if has_category else frame, rule)
    for child, parents in list_families(frame):
        expected = compute_likelihood_gain(frame[child], frame[parents]) - cost * len(parents)
        assert score_dag(make_parent_edges(child, parents)) == pytest.approx(expected, abs=1e-3)


def test_bdeu_on_numeric_data_matches_normal_wishart_marginal_likelihood():
    frame = cases.simulate_gaussian(6, 3, ROW_COUNT, seed=7).frame

    def compute_marginal_likelihood(names):
        size, df = len(names), len(names) + 2
        scatter = np.eye(size) / 2 + frame[names].T @ frame[names]
        gammas = multigammaln((ROW_COUNT + df) / 2, size) - multigammaln(df / 2, size)
        return gammas + df * size / 2 * np.log(1 / 2) - (ROW_COUNT + df) / 2 * np.linalg.slogdet(scatter)[1]

    for child, parents in list_families(frame):
        expected = (
            compute_marginal_likelihood([child, *parents])
            - compute_marginal_likelihood(parents)
            - compute_marginal_likelihood([child])
        )
        assert make_dag_scorer(frame, "bdeu")(make_parent_edges(child, parents)) == pytest.approx(expected, abs=1e-3)


def test_linear_score_selects_additive_or_stratified_model():
    rng = np.random.default_rng(0)
    (a, b), (x, noise) = rng.integers(3, size=(2, ROW_COUNT)), rng.standard_normal((2, ROW_COUNT))
    frame = pd.DataFrame({"a": a.astype(str), "b": b.astype(str), "x": x})
    designs = {"additive": pd.get_dummies(frame), "cells": pd.get_dummies(frame.a + frame.b).assign(x=x)}
    for effect, design, coefficient_count in [((a - b) / 3, "additive", 5), (0.7 * (a == b), "cells", 9)]:
        table = frame.assign(y=effect + x + noise)
        expected = compute_likelihood_gain(table.y, designs[design]) - coefficient_count * np.log(ROW_COUNT) / 2
        assert make_dag_scorer(table, "bic")(make_parent_edges("y", "abx")) == pytest.approx(expected, abs=1e-3)


def test_nominal_child_score_matches_multinomial_logistic_regression():
    rng = np.random.default_rng(0)
    x, codes = rng.standard_normal(ROW_COUNT), rng.integers(3, size=ROW_COUNT)
    y = (np.column_stack([x, -x, codes - 1]) + rng.gumbel(size=(ROW_COUNT, 3))).argmax(axis=1)
    design = np.column_stack([x, codes == 0, codes == 1])
    fitted = LogisticRegression(alpha=1e-6, tol=1e-8).fit(design, y).predict_proba(design)
    expected = ROW_COUNT * (stats.entropy(np.bincount(y)) - log_loss(y, fitted)) - 6 * np.log(ROW_COUNT) / 2
    frame = pd.DataFrame({"x": x, "g": codes.astype(str), "y": y.astype(str)})
    assert make_dag_scorer(frame, "bic")(make_parent_edges("y", "gx")) == pytest.approx(expected, abs=0.2)


def test_ordinal_child_score_matches_adjacent_category_logit():
    rng = np.random.default_rng(0)
    parents = rng.integers(2, size=(ROW_COUNT, 3))

    def compute_logits(weights):
        return np.append(weights[:2], 0) + np.outer(parents @ weights[2:], [0, 1, 2])

    y = (compute_logits(np.array([2, 1, 0.8, 0.8, -0.8])) + rng.gumbel(size=(ROW_COUNT, 3))).argmax(axis=1)
    loss = optimize.minimize(
        lambda w: -log_softmax(compute_logits(w), axis=1)[np.arange(ROW_COUNT), y].sum(), np.zeros(5)
    ).fun
    expected = ROW_COUNT * stats.entropy(np.bincount(y)) - loss - 3 * np.log(ROW_COUNT) / 2
    frame = pd.DataFrame(parents, columns=list("abc")).assign(y=y)
    assert make_dag_scorer(frame, "bic")(make_parent_edges("y", "abc")) == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("column_count", [5, 6])
@pytest.mark.parametrize("simulate", [cases.simulate_categorical, cases.simulate_gaussian, cases.simulate_mixed])
def test_order_search_matches_exhaustive_search(simulate, column_count, seed):
    frame = simulate(column_count, 3, 500, seed).frame
    score_dag = make_dag_scorer(frame, "adaptive")
    subsets = [frozenset(names) for size in range(column_count) for names in combinations(frame, size)]
    scores = {
        (child, parents): score_dag(make_parent_edges(child, parents))
        for child in frame
        for parents in subsets
        if child not in parents
    }
    best = {
        (child, predecessors): max(scores[child, parents] for parents in subsets if parents <= predecessors)
        for child, predecessors in scores
    }
    optimum = max(
        sum(best[child, frozenset(order[:index])] for index, child in enumerate(order)) for order in permutations(frame)
    )
    graph = learn(frame, keep=frame.columns).graph
    assert sum(scores[child, frozenset(graph.pred[child])] for child in graph) == pytest.approx(optimum, abs=0.02)


def test_hill_climbing_returns_local_optimum():
    frame = cases.simulate_categorical(16, 3, ROW_COUNT, seed=7).frame
    score_dag, edges = make_dag_scorer(frame, "bic"), set(learn(frame, "hill-climb").graph.edges)
    neighbors = [edges ^ {edge} for edge in permutations(frame, 2)] + [edges ^ {edge, edge[::-1]} for edge in edges]
    best = max(score_dag(neighbor) for neighbor in neighbors if nx.is_directed_acyclic_graph(nx.DiGraph(neighbor)))
    assert best <= score_dag(edges) + 0.01
