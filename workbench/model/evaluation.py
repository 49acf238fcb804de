"""Out-of-sample evaluation of how well the model of a graph predicts one variable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np
import pandas as pd
from sklearn import metrics

from workbench.data.sampling_design import ClusteredDesign, SamplingDesign, TimeSeriesDesign
from workbench.data.timeseries.lags import STEP_INDEX_NAME
from workbench.data.variables import coerce_variables
from workbench.errors import InsufficientDataError, InvalidDataError, InvalidParameterError
from workbench.graph.districts import find_conditioning_sets
from workbench.graph.latent_projection import read_measured_graph
from workbench.graph.provenance import read_provenance
from workbench.messages import Notice, format_names, pluralize, quote_name
from workbench.model.bins import Bins
from workbench.model.cpt_sizes import discretize_variables
from workbench.model.fitting import fit_network, validate_columns
from workbench.model.overrides import Override, get_inactive_reason
from workbench.model.prediction import predict
from workbench.progress import track_progress
from workbench.stats.clusters import encode_clusters

_CALIBRATION_BIN_COUNT = 10
_MIN_PROBABILITY = 1e-15
_TIME_SPLIT_MESSAGE = (
    "Each test row is later than all the rows that its model was fitted on. Any trend or season that was taken "
    "out was estimated on the whole series, so this is no test of forecasting those."
)


@dataclass(frozen=True, eq=False)
class ClassificationScores:
    """The classification metrics of one predictor on the test rows.

    Attributes
    ----------
    accuracy : float
        Fraction of rows in which the most probable state is the true state.
    log_loss : float
        Mean negative log probability of the true state, in nats.
    report : pandas.DataFrame
        One row per state, with the columns precision, recall, f1, auc and rows. The AUC is NaN for a state
        without test rows.
    confusion : pandas.DataFrame
        Confusion matrix, with true states as rows and predicted states as columns.
    roc : pandas.DataFrame
        ROC curves, with the columns state, false_alarms (false positive rate) and hits (true positive rate).
    calibration : pandas.DataFrame
        Calibration curves, with the columns state, predicted, observed and rows.
    """

    accuracy: float
    log_loss: float
    report: pd.DataFrame
    confusion: pd.DataFrame
    roc: pd.DataFrame
    calibration: pd.DataFrame


@dataclass(frozen=True, eq=False)
class PredictiveEvaluation:
    """The result of `evaluate`.

    Attributes
    ----------
    model : ClassificationScores
        Metrics of the model.
    constant : ClassificationScores
        Metrics of a baseline that always predicts the state frequencies of the training rows.
    row_count : int
        Number of test rows.
    notices : tuple of Notice
        Caveats, and the rows that were not tested.
    """

    model: ClassificationScores
    constant: ClassificationScores
    row_count: int
    notices: tuple[Notice, ...]


def evaluate(
    graph: nx.DiGraph,
    frame: pd.DataFrame,
    target: str,
    *,
    folds: int = 5,
    test_share: float | None = None,
    group: str | None = None,
    steps: Sequence[int] | np.ndarray | None = None,
    seed: int = 0,
    prior: str = "smooth",
    bins: Mapping[str, Bins] | None = None,
    overrides: Sequence[Override] = (),
) -> PredictiveEvaluation:
    """Evaluate how well the model of `graph` predicts `target`, by cross-validation or one holdout split.

    Bins and CPTs are fitted on the training rows only; the graph is not relearned. A time series is tested
    on rows later than the training rows.

    Parameters
    ----------
    graph : networkx.DiGraph
        The causal graph, as for `fit`.
    frame : pandas.DataFrame
        The data, with a column for each node.
    target : str
        The variable to predict from all other observed values of a row.
    folds : int, default 5
        Number of cross-validation folds, at least 2.
    test_share : float, optional
        Fraction to hold out in a single split, instead of cross-validation.
    group : str, optional
        A column of cluster labels. The rows of a cluster stay on the same side of each split. With fewer
        than 20 clusters, the rows within each cluster are split instead.
    steps : sequence of int, optional
        The time step of each row. Defaults, for a time series, to the index of the `frame` that `learn`
        returned. Cannot be combined with `group`.
    seed : int, default 0
        Seed of the random split.
    prior : {"smooth", "bdeu", "k2", "mle"}, default "smooth"
        The prior of the CPTs.
    bins : mapping of str to Bins, optional
        Discretization by column.
    overrides : sequence of Override, optional
        Expert changes to the CPTs.

    Returns
    -------
    PredictiveEvaluation
        The metrics of the model (`model`) and of a constant baseline (`constant`).

    Raises
    ------
    InvalidParameterError
        If a column is unknown, or the rows cannot be split as requested.
    InvalidDataError
        If `target` has only one state.
    InsufficientDataError
        If `target` is missing in every test row.

    Examples
    --------
    >>> scores = wb.evaluate(graph, frame, "Tutoring", folds=2)
    >>> scores.model.report.columns.tolist()
    ['precision', 'recall', 'f1', 'auc', 'rows']
    """
    pdag, dag = read_measured_graph(graph, [])
    lags = pdag.lags
    if steps is None and lags and isinstance(frame, pd.DataFrame):
        steps = _get_time_steps(frame)
    frame, bins_by_variable = coerce_variables(frame).frame, dict(bins or {})
    for name in (target, *([group] if group else [])):
        if name not in frame or (name == target and name not in map(str, graph)):
            raise InvalidParameterError(
                f"{quote_name(name)} is not in the table and the graph. Check the spelling.", code="unknown_column"
            )
    parents = find_conditioning_sets(pdag.with_dag(dag))
    validate_columns(frame, parents)
    variables = discretize_variables(frame, parents, bins_by_variable)[0]
    variable = variables[target]
    if len(variable.states) < 2:
        raise InvalidDataError(
            f"{quote_name(target)} has only one state, so there is nothing to predict. Choose another.",
            code="constant_column",
        )
    target_codes = variable.encode_column(frame[target])
    text = "Bins and tables were learned on the training rows alone. The graph was not, which flatters it a little."
    notices = [Notice(text, code="graph_not_cross_validated")]
    # The target's states define the task, and an override refers to states, so these bins are fixed across splits.
    overrides = [
        replace(override, basis=None)
        for override in overrides
        if not get_inactive_reason(override, parents.get(override.variable), variables)
    ]
    overridden_names = (name for override in overrides for name in (override.variable, *dict(override.line or ())))
    fixed_names = [name for name in dict.fromkeys([target, *overridden_names]) if variables[name].means is not None]
    if fixed_names:
        text = f"The bins of {format_names(fixed_names)} define the question, so they are the same in every split."
        notices.append(Notice(text, code="fixed_bins"))
    for name in fixed_names:
        codes = variables[name].encode_column(frame[name])
        frame = frame.assign(**{name: pd.Categorical.from_codes(codes, variables[name].states)})
        bins_by_variable.pop(name, None)
    design = ClusteredDesign.from_labels(encode_clusters(frame[group])) if group else SamplingDesign(len(frame))
    if steps is not None:
        if group is not None or len(steps) != len(frame):
            raise InvalidParameterError(
                f"A time series is split by its steps alone: steps needs one value per row (got {len(steps)} "
                f"for {len(frame)} rows), and group must be None (got {group!r}).",
                code="invalid_steps",
            )
        design = TimeSeriesDesign.from_steps(np.asarray(steps), lags)
        notices.append(Notice(_TIME_SPLIT_MESSAGE, code="time_series_split"))
    splits, results = list(design.split_rows(folds, test_share, seed)), []
    for is_train, is_test in track_progress(splits, "Fitting on some rows and testing on the others"):
        train_frame, experiments = frame[is_train], read_provenance(graph).experiments
        experiments = experiments and experiments.restrict_to(train_frame)
        model = fit_network(
            graph, train_frame, prior, bins=bins_by_variable, overrides=overrides, experiments=experiments
        )
        test_indices = np.flatnonzero(is_test & (target_codes >= 0))
        predicted = predict(model, frame.iloc[test_indices], target).frame.to_numpy()
        counts = np.bincount(target_codes[is_train & (target_codes >= 0)], minlength=variable.cardinality) + 0.5
        results.append((target_codes[test_indices], predicted, np.tile(counts / counts.sum(), (len(test_indices), 1))))
    true_codes, probabilities, baseline_probabilities = map(np.concatenate, zip(*results, strict=True))
    if not len(true_codes):
        raise InsufficientDataError(
            f"No test row has a value of {quote_name(target)}. Hold out more rows.", code="no_test_rows"
        )
    if (is_impossible := np.isnan(probabilities[:, 0])).any():
        probabilities[is_impossible] = baseline_probabilities[is_impossible]
        text = f"The model held {pluralize(int(is_impossible.sum()), 'row')} impossible; the constant guess stood in."
        notices.append(Notice(text, code="impossible_rows"))
    if missing_count := int((target_codes < 0).sum()):
        text = f"Not tested: {pluralize(missing_count, 'row')} where {quote_name(target)} is blank."
        notices.append(Notice(text, (target,), code="missing_target_values"))
    # The baseline is constant within a split but differs between splits. Tie its ranking scores, so that its
    # AUC is 0.5.
    scores = (
        _compute_classification_scores(true_codes, probabilities, probabilities, variable.states),
        _compute_classification_scores(true_codes, baseline_probabilities, 0 * baseline_probabilities, variable.states),
    )
    return PredictiveEvaluation(*scores, len(true_codes), tuple(notices))


def _get_time_steps(frame: pd.DataFrame) -> np.ndarray:
    if frame.index.name != STEP_INDEX_NAME:
        raise InvalidParameterError(
            "This graph is of a time series, and the table does not say which rows are later. "
            "Pass the .frame that learn returned, or give steps.",
            code="missing_steps",
        )
    return frame.index.to_numpy()


def _compute_classification_scores(
    true_codes: np.ndarray, probabilities: np.ndarray, ranking_scores: np.ndarray, states: tuple[str, ...]
) -> ClassificationScores:
    """Score the predicted `probabilities` against `true_codes`. The ROC curves use `ranking_scores`."""
    predicted_codes, labels = probabilities.argmax(axis=1), np.arange(len(states))
    precision, recall, f1, support = metrics.precision_recall_fscore_support(
        true_codes, predicted_codes, labels=labels, average=None, zero_division=0
    )
    auc_by_state, roc_points, calibration_points = {}, [], []
    for index, state in enumerate(states):
        is_state, predicted = true_codes == index, probabilities[:, index]
        if 0 < is_state.sum() < len(true_codes):
            fpr, tpr, _ = metrics.roc_curve(is_state, ranking_scores[:, index].round(12))
            auc_by_state[state] = metrics.auc(fpr, tpr)
            roc_points += [(state, fpr[i], tpr[i]) for i in np.unique(np.linspace(0, len(tpr) - 1, 200).astype(int))]
        bin_indices = np.minimum(predicted * _CALIBRATION_BIN_COUNT, _CALIBRATION_BIN_COUNT - 1).astype(int)
        for mask in (bin_indices == bin_index for bin_index in np.unique(bin_indices)):
            calibration_points.append((state, predicted[mask].mean(), is_state[mask].mean(), mask.sum()))
    columns = {"precision": precision, "recall": recall, "f1": f1, "auc": pd.Series(auc_by_state, dtype=float)}
    return ClassificationScores(
        float((predicted_codes == true_codes).mean()),
        float(-np.log(np.maximum(probabilities[np.arange(len(true_codes)), true_codes], _MIN_PROBABILITY)).mean()),
        pd.DataFrame({**columns, "rows": support.astype(int)}, list(states)),
        pd.DataFrame(metrics.confusion_matrix(true_codes, predicted_codes, labels=labels), states, states),
        pd.DataFrame(roc_points, columns=["state", "false_alarms", "hits"]),
        pd.DataFrame(calibration_points, columns=["state", "predicted", "observed", "rows"]),
    )
