"""Selection of how each ordered column enters a regression: raw values, normal scores or indicators.

A wrong choice makes linear relations nonlinear, and the learners would compensate with false edges.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from workbench.kernels.columns import NOMINAL, NUMERIC, ORDINAL

_NONLINEARITY_THRESHOLD = 0.3  # the ratio of nonlinear to trend association above which a column is nominal
_MAX_NOMINAL_CARDINALITY = 32  # a numeric column with more distinct values is never recoded as nominal
_HEAVY_TAIL_KURTOSIS = 12  # above this, a few rows dominate a correlation
_MAX_SAMPLE_CELLS = 10_000_000
_MAX_SAMPLE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class LazyRanks:
    """The codes of a numeric column, computed on demand because sorting is several times faster than ranking."""

    values: np.ndarray
    value_range: np.ndarray  # minimum and maximum
    levels: np.ndarray  # the distinct values, standardised

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        """Return the codes at `rows`. A missing value gets the code after the last level."""
        return np.searchsorted(self.levels, self.standardize_values(self.values[rows]))

    def standardize_values(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.value_range, self.levels[[0, -1]])


@dataclass(frozen=True, eq=False)
class EncodedVariable:
    """One encoded column. Apart from `codes`, its arrays have one entry per distinct value."""

    kind: int
    is_category: bool
    codes: np.ndarray | LazyRanks  # -1 where missing
    counts: np.ndarray
    levels: np.ndarray | None = None  # standardised values, if it is ordered
    normal_scores: np.ndarray | None = None  # standardized, if it is ordered
    bins: np.ndarray | None = None


def compute_weighted_mean(levels: np.ndarray, counts: np.ndarray) -> float:
    return float(np.einsum("i,i", levels, counts, dtype=float) / counts.sum())


def select_transformations(variables: Sequence[EncodedVariable]) -> list[EncodedVariable]:
    """Return `variables` with integer-coded categories made nominal, and normal scores where they fit better."""
    return _apply_normal_scores(_recode_nominal_columns(variables))


def _recode_nominal_columns(variables: Sequence[EncodedVariable]) -> list[EncodedVariable]:
    """Make nominal each low-cardinality column whose associations with the others do not follow its order."""
    result = list(variables)
    candidate_indices = [
        index
        for index, variable in enumerate(variables)
        if variable.levels is not None
        and 2 < len(variable.counts) <= min(_MAX_NOMINAL_CARDINALITY, len(variable.codes) / 5)
    ]
    if not candidate_indices:
        return result
    feature_maps = [
        _build_indicators(v) if v.kind != NUMERIC or v.normal_scores is None else v.normal_scores[None]
        for v in variables
    ]
    features, rows = _sample_features(variables, feature_maps)
    column_by_feature = np.repeat(np.arange(len(feature_maps)), [len(feature_map) for feature_map in feature_maps])
    df = np.array([max(len(feature_map) - 1, 1) for feature_map in feature_maps])
    is_scale = np.array([v.kind == ORDINAL and len(v.counts) > 2 for v in variables])
    nominal_indices = []
    for index in candidate_indices:
        variable = variables[index]
        assert variable.normal_scores is not None
        indicators = variable.codes[rows] == np.arange(len(variable.counts))[:, None]
        sizes, sums = indicators.sum(axis=1), indicators.astype(float) @ features.T
        # Pearson's chi-squared statistic against every other column, and its linear trend component.
        pearson = np.bincount(column_by_feature, (sums**2 / np.maximum(sizes, 1)[:, None]).sum(axis=0), len(df))
        trend = np.bincount(column_by_feature, (variable.normal_scores @ sums) ** 2 / max(sizes.sum(), 1), len(df))
        pearson[index] = trend[index] = 0
        nonlinearity = pearson - trend - (len(sizes) - 2) * df * np.log(len(rows)) - 2 * np.log(len(variables))
        # Between two scales, even a bivariate normal with correlation r has the higher-order part r^4 / (1 - r^2).
        nonlinearity -= is_scale * trend**2 / np.maximum(len(rows) - trend, 1)
        if nonlinearity[nonlinearity > 0].sum() > _NONLINEARITY_THRESHOLD * trend.sum():
            nominal_indices.append(index)
    ordinal_indices = [index for index in candidate_indices if variables[index].kind != NUMERIC]
    if len(nominal_indices) >= max(len(ordinal_indices) / 3, 3):
        nominal_indices += ordinal_indices  # the table codes its categories as integers, so no order is reliable
    for index in nominal_indices:
        result[index] = replace(variables[index], kind=NOMINAL, is_category=True)
    return result


def _apply_normal_scores(variables: Sequence[EncodedVariable]) -> list[EncodedVariable]:
    """Use normal scores for the `variables` that have heavy tails or that become more predictable with them.

    A column that is already normal keeps its values, because ranks add noise that matters in strong relations.
    """
    result, undecided_indices = list(variables), []
    for index, variable in enumerate(variables):
        levels, scores, counts = variable.levels, variable.normal_scores, variable.counts
        if variable.kind == NOMINAL or levels is None or scores is None:
            continue
        if compute_weighted_mean((levels**2) ** 2, counts) > _HEAVY_TAIL_KURTOSIS:
            result[index] = replace(variable, levels=scores)
        elif compute_weighted_mean((levels - scores) ** 2, counts) > 8 / counts.sum():
            undecided_indices.append(index)
    if undecided_indices:
        for index in np.array(undecided_indices)[_choose_normal_scores(result, undecided_indices)]:
            result[index] = replace(result[index], levels=result[index].normal_scores)
    return result


def _choose_normal_scores(variables: Sequence[EncodedVariable], indices: list[int]) -> np.ndarray:
    """Return for each of `indices` whether normal scores lower the determinant of the correlation matrix.

    All the columns are first switched together, and then individually.
    """
    feature_maps = [
        _build_indicators(v)[1:] if v.kind == NOMINAL or v.levels is None else v.levels[None] for v in variables
    ]
    offsets = np.cumsum([0, *map(len, feature_maps)])
    alternatives = [variables[index] for index in indices]
    score_maps = [np.asarray(variable.normal_scores)[None] for variable in alternatives]
    features, rows = _sample_features([*variables, *alternatives], [*feature_maps, *score_maps])
    features /= np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)
    # The ridge increases with the ratio of features to rows, so that the matrix stays invertible.
    correlation = features @ features.T + np.eye(len(features)) * (1e-6 + (offsets[-1] / len(rows)) ** 2)
    slots, feature_options = offsets[indices], np.array([offsets[indices], offsets[-1] + np.arange(len(indices))])
    arange = np.arange(len(indices))

    def select_features(use_scores: np.ndarray) -> np.ndarray:
        selected = np.arange(offsets[-1])
        selected[slots] = feature_options[use_scores.astype(int), arange]
        return selected

    def compute_log_determinant(use_scores: np.ndarray) -> float:
        return np.linalg.slogdet(correlation[np.ix_(select_features(use_scores), select_features(use_scores))])[1]

    uniform_masks = np.ones(len(indices), bool), np.zeros(len(indices), bool)
    best = min(uniform_masks, key=lambda mask: round(compute_log_determinant(mask), 6))
    for _ in range(3):
        selected, unselected = select_features(best), feature_options[(~best).astype(int), arange]
        precision = np.linalg.inv(correlation[np.ix_(selected, selected)])
        cross = correlation[np.ix_(selected, unselected)]
        coefficients = precision @ cross
        residual_variance = 1 / precision[slots, slots]
        # The residual variance of the alternative transformation given all other columns.
        given_selected = correlation[unselected, unselected] - (cross * coefficients).sum(axis=0)
        alternative_variance = given_selected + coefficients[slots, arange] ** 2 * residual_variance
        switched = best ^ (alternative_variance < residual_variance * (1 - 1e-6))
        if compute_log_determinant(switched) >= compute_log_determinant(best):
            break
        best = switched
    return best


def _build_indicators(variable: EncodedVariable) -> np.ndarray:
    """Return centered [feature, state] indicators of the first states, scaled as in Pearson's statistic."""
    frequencies = variable.counts / max(variable.counts.sum(), 1)
    indicators = (np.eye(len(frequencies)) - frequencies[:, None]) / np.sqrt(frequencies)[:, None]
    return indicators[:_MAX_NOMINAL_CARDINALITY]


def _sample_features(
    variables: Sequence[EncodedVariable], feature_maps: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the [feature, row] matrix on evenly spaced rows, with 0 where missing, and the row indices."""
    row_count = len(variables[0].codes)
    sample_size = min(row_count, _MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // sum(map(len, feature_maps)))
    rows = np.arange(sample_size) * row_count // sample_size
    feature_blocks = [
        np.column_stack([feature_map, np.zeros(len(feature_map))])[:, variable.codes[rows]]
        for variable, feature_map in zip(variables, feature_maps, strict=True)
    ]
    return np.concatenate(feature_blocks), rows
