"""Local scores: the log-likelihood gain of a parent set over the empty set, minus a complexity penalty.

A discrete child is modeled by a CPT and, if the table has numeric features, by a logistic regression. A
numeric child is modeled by a linear regression, with either additive effects of its categorical parents or
a mean for each of their configurations. The higher score is used. With `splines`, the additive regression may be
nonlinear in its numeric parents, and with `null_negentropy` its residuals may have any distribution.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import entr, gammaln

from workbench.kernels.columns import CHUNK_SIZE, MAX_FEATURE_COUNT, NUMERIC, ORDINAL, EncodedColumns, ScratchBuffers
from workbench.kernels.compiled import compile_kernel, compile_subroutine
from workbench.kernels.counting import compute_cell_count, count_contingency_table
from workbench.kernels.dependence import partition_nominal_first, sum_x_log_x
from workbench.kernels.linear import (
    can_stratify,
    compute_covariance,
    compute_wilks_statistic,
    count_features,
    eliminate_features,
)
from workbench.kernels.logistic import count_coefficients_per_feature, fit_logistic
from workbench.kernels.simd import LANE_COUNT, add_scaled, approximate_exp, approximate_log
from workbench.kernels.splines import NO_SPLINES, SplineFeatures, compute_negentropy, fit_splines

SCORE_NAMES = ("adaptive", "bic", "aic", "bdeu")
ADAPTIVE, BIC, AIC, BDEU = range(4)
INFEASIBLE_SCORE = -5e7  # for a family too large for any model; below every real score

# The adaptive score averages over Dirichlet priors for each parent configuration: (equivalent sample size,
# weight of the child's marginal distribution against the uniform one in the prior mean). Weak priors suit
# near-deterministic CPTs, and strong priors centered on the marginal suit weak effects.
DIRICHLET_PRIORS = np.array([(0.25, 0), (1, 0), (3, 0), (8, 0), (2, 0.9), (8, 1), (24, 1), (72, 1)])
_CATEGORICAL_ROWS_PER_NUMERIC_ROW = 12  # for equal information about a coefficient
_STIRLING_CONSTANT = math.log(2 * math.pi) / 2
_LOOKUP_TABLE_SIZE = 64  # counts below this are looked up
_BGE_SCALE = 0.5  # prior scatter of the BGe score, with prior sample size 1 and two extra degrees of freedom
_MIN_LINEAR_PERPLEXITY = 3.0  # from this effective level count, an ordinal column is modeled as numeric


class ScoreParameters(NamedTuple):
    """A scoring rule, with the quantities that are precomputed for one table."""

    rule: int
    has_numeric_features: bool
    edge_cost: float
    parameter_cost: float
    categorical_discount: float  # penalty reduction per coefficient that involves a categorical column
    regression_penalty: np.ndarray  # [k]: for k coefficients
    is_linear: np.ndarray  # [column]: whether it is modeled by linear regression
    null_likelihood: np.ndarray  # [column]: the log-likelihood without parents
    null_cpt_score: np.ndarray  # [column, prior]: the CPT score without parents
    state_offsets: np.ndarray  # [column]: its first entry below; one entry per state, then their total
    pseudocounts: np.ndarray  # [entry, prior]
    log_gamma: np.ndarray  # of the pseudocounts
    log_rising_factorial: np.ndarray  # [entry, count, prior]: of the pseudocounts
    splines: SplineFeatures = NO_SPLINES
    null_negentropy: np.ndarray = np.empty(0)  # [column]; if empty, residuals are taken to be Gaussian
    is_approximate: bool = False  # whether regressions use only the covariance, with no pass over the rows


def find_linear_columns(columns: EncodedColumns) -> np.ndarray:
    """Return whether each column is modeled by linear regression: numeric, or ordinal and spread over its levels."""
    is_linear = columns.kind == NUMERIC
    for column in np.flatnonzero((columns.kind == ORDINAL) & (columns.cardinality >= _MIN_LINEAR_PERPLEXITY)):
        frequencies = np.bincount(columns.codes[column]) / columns.codes.shape[1]
        is_linear[column] = math.exp(entr(frequencies).sum()) >= _MIN_LINEAR_PERPLEXITY
    return is_linear


def make_score_parameters(columns: EncodedColumns, name: str = "adaptive") -> ScoreParameters:
    """Precompute the scoring rule `name` for `columns`, which must have no missing values."""
    rule, (column_count, row_count) = SCORE_NAMES.index(name), columns.codes.shape
    parameter_cost = 1.0 if rule == AIC else math.log(row_count) / 2
    edge_cost = math.log(column_count) if rule == ADAPTIVE else 0.0
    category_cost = (
        math.log(row_count / _CATEGORICAL_ROWS_PER_NUMERIC_ROW + _CATEGORICAL_ROWS_PER_NUMERIC_ROW) / 2
    )  # about BIC's for small samples
    entry_counts = columns.cardinality + 1
    state_offsets = np.cumsum(entry_counts) - entry_counts
    counts, sign = np.zeros(entry_counts.sum()), np.ones((entry_counts.sum(), 1))
    _count_marginals(columns.codes, state_offsets, counts)
    counts[state_offsets + columns.cardinality], sign[state_offsets + columns.cardinality] = row_count, -1
    likelihood = np.add.reduceat(counts * np.log(np.maximum(counts, 1) / row_count), state_offsets)
    is_linear = find_linear_columns(columns)

    uniform = np.where(sign < 0, 1, np.repeat(1 / columns.cardinality, entry_counts)[:, None])
    equivalent_sample_size, marginal_weight = (
        DIRICHLET_PRIORS.T if rule == ADAPTIVE else (np.ones(LANE_COUNT), np.zeros(LANE_COUNT))
    )
    pseudocounts = equivalent_sample_size * (
        marginal_weight * (counts[:, None] + uniform) / (row_count + 1) + (1 - marginal_weight) * uniform
    )
    log_gamma = gammaln(pseudocounts)
    marginal = np.add.reduceat(sign * (gammaln(counts[:, None] + pseudocounts) - log_gamma), state_offsets)
    # A centered prior uses the column's marginal distribution, so its null model uses it too.
    uncentered_score = np.logaddexp.reduce(marginal[:, marginal_weight == 0], axis=1) - math.log(
        (marginal_weight == 0).sum()
    )
    null_cpt_score = np.where(marginal_weight > 0, likelihood[:, None], uncentered_score[:, None])
    if rule in (BIC, AIC):
        null_cpt_score[:, 0] = likelihood - parameter_cost * (columns.cardinality - 1)
    log_rising_factorial = np.zeros(
        (len(counts) if rule == ADAPTIVE and not is_linear.all() else 0, _LOOKUP_TABLE_SIZE, LANE_COUNT)
    )
    if len(log_rising_factorial):
        np.cumsum(
            np.log(pseudocounts[:, None] + np.arange(_LOOKUP_TABLE_SIZE - 1)[:, None]),
            axis=1,
            out=log_rising_factorial[:, 1:],
        )
    return ScoreParameters(
        rule=rule,
        has_numeric_features=len(columns.covariance) > 0,
        edge_cost=edge_cost,
        parameter_cost=parameter_cost,
        categorical_discount=max(parameter_cost - category_cost, 0.0) if rule == ADAPTIVE else 0.0,
        regression_penalty=_compute_regression_penalties(rule, row_count, parameter_cost, edge_cost),
        is_linear=is_linear,
        null_likelihood=likelihood,
        null_cpt_score=null_cpt_score,
        state_offsets=state_offsets,
        pseudocounts=pseudocounts,
        log_gamma=log_gamma,
        log_rising_factorial=log_rising_factorial,
    )


def _compute_regression_penalties(rule: int, row_count: int, parameter_cost: float, edge_cost: float) -> np.ndarray:
    """Return the penalty of `rule` on a regression, indexed by the number of coefficients."""
    coefficient_counts = np.arange(max(1, min(row_count - 3, 4 * MAX_FEATURE_COUNT)))
    if rule == BDEU:
        constant = (
            gammaln((row_count + 3 + coefficient_counts) / 2)
            - gammaln((3 + coefficient_counts) / 2)
            + coefficient_counts * math.log(_BGE_SCALE)
        )
        return constant[0] - constant
    if rule != ADAPTIVE:
        return coefficient_counts * parameter_cost
    # With few residual degrees of freedom, a null coefficient gains more likelihood than chi-squared predicts.
    excess = (parameter_cost + edge_cost) * (coefficient_counts + 2) / np.maximum(row_count - coefficient_counts - 2, 1)
    return np.cumsum(np.where(coefficient_counts > 0, parameter_cost + excess, 0))


@compile_kernel
def _count_marginals(codes: np.ndarray, state_offsets: np.ndarray, counts: np.ndarray) -> None:
    for column in range(len(codes)):
        column_counts = counts[state_offsets[column] :]
        for state in codes[column]:
            column_counts[state] += 1


@compile_subroutine
def compute_local_score(
    columns: EncodedColumns, score: ScoreParameters, members: np.ndarray, use_logistic: bool, scratch: ScratchBuffers
) -> float:
    """Return the score of the last of `members` with the others as parents.

    A logistic regression is fitted only if `use_logistic` is set.
    """
    child, parents = members[-1], members[:-1]
    if not len(parents):
        return 0.0
    best = INFEASIBLE_SCORE
    if score.is_linear[child]:
        best = _compute_linear_score(columns, score, members, scratch)
    else:
        max_configuration_count = columns.codes.shape[1] * (1 / 16 if score.is_approximate else 4)
        is_small = compute_cell_count(columns.cardinality, parents) <= max_configuration_count
        cell_count = count_contingency_table(columns, members, scratch) if is_small else 0
        if cell_count:
            best = _compute_cpt_score(
                score, child, scratch.counts[:cell_count], columns.cardinality[child], scratch.chunk
            )
        if score.has_numeric_features and use_logistic:
            if score.is_approximate:
                gain = _compute_discriminant_gain(columns, members, scratch)
                if len(score.null_negentropy):  # numeric children then gain their true information, which is bounded
                    gain = min(gain, -score.null_likelihood[child])
            else:
                likelihood, row_count = fit_logistic(columns, members, 0, scratch)
                gain = likelihood - score.null_likelihood[child] if row_count else INFEASIBLE_SCORE
            coefficient_count = count_features(columns.feature_count, parents) * count_coefficients_per_feature(
                columns, child
            )
            if coefficient_count < len(score.regression_penalty):
                penalty = (
                    coefficient_count * score.parameter_cost
                    if score.rule == BDEU
                    else score.regression_penalty[coefficient_count]
                )
                best = max(best, gain - penalty + coefficient_count * score.categorical_discount)
    return best - score.edge_cost * len(parents)


@compile_subroutine
def _compute_discriminant_gain(columns: EncodedColumns, members: np.ndarray, scratch: ScratchBuffers) -> float:
    """Return the log-likelihood gain of the last of `members` if its indicators were Gaussian (Andrews et al. 2019)."""
    size, child_size = count_features(columns.feature_count, members), columns.feature_count[members[-1]]
    if size > len(scratch.matrix):
        return INFEASIBLE_SCORE
    compute_covariance(columns, members[-1:], 0, scratch)
    log_determinant = eliminate_features(scratch.matrix, 0, child_size, child_size)[0]
    compute_covariance(columns, members, 0, scratch)
    eliminate_features(scratch.matrix, 0, size - child_size, size)
    log_determinant -= eliminate_features(scratch.matrix, size - child_size, size, size)[0]
    return columns.codes.shape[1] / 2 * log_determinant


@compile_subroutine
def is_promising_parent(
    columns: EncodedColumns,
    score: ScoreParameters,
    child: int,
    parents: np.ndarray,
    column: int,
    scratch: ScratchBuffers,
) -> bool:
    """Return whether adding `column` gains most of its penalty in a linear model. This avoids most logistic fits."""
    members = scratch.reordered_members[: len(parents) + 2]
    for position, parent in enumerate(parents):
        members[position] = parent
    members[-2], members[-1] = column, child
    statistic, df, _ = compute_wilks_statistic(columns, members, 0, scratch)
    return statistic / 2 > 0.7 * (df * (score.parameter_cost - score.categorical_discount) + score.edge_cost)


@compile_subroutine
def _compute_linear_score(
    columns: EncodedColumns, score: ScoreParameters, members: np.ndarray, scratch: ScratchBuffers
) -> float:
    """Return the better score of the additive and the stratified regression of the last of `members`."""
    child, matrix, row_count = members[-1], scratch.matrix, columns.codes.shape[1]
    variance = columns.covariance[columns.first_feature[child], columns.first_feature[child]]
    reordered = scratch.reordered_members[: len(members)]
    nominal_count = partition_nominal_first(columns.kind, members, reordered)
    best, negentropy = INFEASIBLE_SCORE, 0.0
    for stratifier_count in range(0, nominal_count + 1, max(nominal_count, 1)):
        feature_count = count_features(columns.feature_count, reordered[stratifier_count:])
        if stratifier_count and (
            stratifier_count < 2
            or score.is_approximate
            or not can_stratify(columns, reordered[:stratifier_count], feature_count, scratch)
        ):
            continue
        coefficient_count = feature_count + compute_cell_count(columns.cardinality, reordered[:stratifier_count]) - 2
        if feature_count > len(matrix) or coefficient_count >= len(score.regression_penalty):
            continue
        compute_covariance(columns, reordered, stratifier_count, scratch)
        prior = _BGE_SCALE / row_count if score.rule == BDEU else 0.0
        for feature in range(feature_count):
            matrix[feature, feature] += prior
        parent_log_determinant = eliminate_features(matrix, 0, feature_count - 1, feature_count)[0]
        log_residual_variance = eliminate_features(matrix, feature_count - 1, feature_count, feature_count)[0]
        gain = row_count / 2 * (math.log(variance + prior) - log_residual_variance)
        if score.rule == BDEU:
            gain += 3 / 2 * math.log(variance + prior) - (3 + coefficient_count) / 2 * log_residual_variance
            gain -= parent_log_determinant / 2 + coefficient_count * math.log(row_count)
        categorical_coefficient_count = coefficient_count - (len(members) - 1 - nominal_count)
        if len(score.splines.covariance) and not stratifier_count:
            spline_gain, spline_count = fit_splines(columns, score.splines, members, score.parameter_cost, scratch)
            if 0 <= spline_count < len(score.regression_penalty) - coefficient_count:
                gain, coefficient_count = gain + spline_gain, coefficient_count + spline_count
                if len(score.null_negentropy) and columns.kind[child] == NUMERIC:
                    negentropy = compute_negentropy(columns, score.splines, members, scratch)
        best = max(
            best,
            gain
            - score.regression_penalty[coefficient_count]
            + categorical_coefficient_count * score.categorical_discount,
        )
    return best + (negentropy - score.null_negentropy[child] if len(score.null_negentropy) else 0.0)


@compile_subroutine
def _compute_cpt_score(
    score: ScoreParameters, child: int, counts: np.ndarray, cardinality: int, workspace: np.ndarray
) -> float:
    """Return the score of `child` under a CPT, from its contingency table `counts`."""
    configuration_count = len(counts) // cardinality
    if score.rule == ADAPTIVE:
        return _compute_adaptive_score(score, child, counts, cardinality, workspace)
    total, configuration_pseudocount = -score.null_cpt_score[child, 0], 1 / configuration_count
    for start in range(0, configuration_count, CHUNK_SIZE):
        chunk_counts = counts[start * cardinality : (start + CHUNK_SIZE) * cardinality]
        totals = workspace[0, : min(CHUNK_SIZE, configuration_count - start)]
        for configuration in range(len(totals)):
            totals[configuration] = 0
            for state in range(cardinality):
                totals[configuration] += chunk_counts[configuration * cardinality + state]
        if score.rule == BDEU:
            total += _sum_log_rising_factorials(
                chunk_counts, configuration_pseudocount / cardinality
            ) - _sum_log_rising_factorials(totals, configuration_pseudocount)
        else:
            total += sum_x_log_x(chunk_counts) - sum_x_log_x(totals)
    return total if score.rule == BDEU else total - score.parameter_cost * configuration_count * (cardinality - 1)


@compile_subroutine
def _sum_log_rising_factorials(counts: np.ndarray, pseudocount: float) -> float:
    total, base = 0.0, math.lgamma(pseudocount)
    for cell in counts:
        if cell:
            total += math.lgamma(cell + pseudocount) - base
    return total


@compile_subroutine
def _compute_adaptive_score(
    score: ScoreParameters, child: int, counts: np.ndarray, cardinality: int, workspace: np.ndarray
) -> float:
    """Return the log of the marginal likelihood averaged over the priors, with one SIMD lane per prior."""
    sums, large_counts, signs, pending_count = workspace[0, :LANE_COUNT], workspace[1], workspace[2], 0
    offset = score.state_offsets[child]
    for prior in range(LANE_COUNT):
        sums[prior] = -score.null_cpt_score[child, prior]
    for start in range(0, len(counts), cardinality):
        row_count = 0
        for state in range(cardinality):
            row_count += counts[start + state]
        for state in range(cardinality + 1 if row_count else 0):
            cell, sign = (np.int64(counts[start + state]), 1.0) if state < cardinality else (row_count, -1.0)
            if cell < _LOOKUP_TABLE_SIZE:
                add_scaled(sums, score.log_rising_factorial[offset + state, cell], sign)
                continue
            add_scaled(sums, score.log_gamma[offset + state], -sign)
            for prior in range(LANE_COUNT):
                large_counts[pending_count * LANE_COUNT + prior] = cell + score.pseudocounts[offset + state, prior]
            signs[pending_count] = sign
            pending_count += 1
            if pending_count * LANE_COUNT == len(large_counts):
                _add_log_gammas(sums, large_counts, signs[:pending_count])
                pending_count = 0
    _add_log_gammas(sums, large_counts, signs[:pending_count])
    max_sum, total = sums[0], 0.0
    for prior in range(LANE_COUNT):
        max_sum = max(max_sum, sums[prior])
    for prior in range(LANE_COUNT):
        total += approximate_exp(sums[prior] - max_sum)
    return max_sum + approximate_log(total / LANE_COUNT)


@compile_subroutine
def _add_log_gammas(sums: np.ndarray, large_counts: np.ndarray, signs: np.ndarray) -> None:
    """Add the log-gamma of `large_counts`, times `signs`, to `sums`, using Stirling's series."""
    for index in range(len(signs) * LANE_COUNT):
        x = large_counts[index]
        large_counts[index] = (x - 0.5) * approximate_log(x) - x + _STIRLING_CONSTANT + 1 / (12 * x)
    for index in range(len(signs)):
        add_scaled(sums, large_counts[index * LANE_COUNT :], signs[index])
