"""Predictive performance of the model, and predictions for an uploaded table."""

from typing import Any

import pandas as pd
import streamlit as st

from workbench.caching import memoize
from workbench.messages import format_percent, pluralize
from workbench.model.evaluation import PredictiveEvaluation, evaluate
from workbench.model.network import Model
from workbench.project import results
from workbench.project.predictions import predict_upload
from workbench.project.state import ProjectState
from workbench.ui import charts, session
from workbench.ui.download_buttons import render_cancellable_download
from workbench.ui.text import escape_markdown
from workbench.ui.uploading import render_table_uploader

_MAX_CURVE_COUNT = 7


@memoize(maxsize=8)
def _evaluate_project_model(
    project: ProjectState, target: str, folds: int, test_fraction: float | None, group: str | None, seed: int
) -> PredictiveEvaluation:
    graph, frame = results.get_reviewed_graph(project).graph, results.get_frame_with_clusters(project.source, group)
    bins = results.get_applicable_bins(project)
    options: dict[str, Any] = {"prior": project.prior, "bins": bins, "overrides": project.overrides}
    return evaluate(graph, frame, target, folds=folds, test_share=test_fraction, group=group, seed=seed, **options)


def render_evaluation(project: ProjectState, target: str) -> None:
    """Render cross-validation or holdout metrics for `target`, compared with a constant baseline."""
    summary_container, cluster_column = st.container(), project.question.group
    with st.expander("How the rows are split"), st.container(horizontal=True, vertical_alignment="bottom"):
        is_holdout = (
            st.selectbox("Test", ["Every row in turn", "One held-out part"], key="split") != "Every row in turn"
        )
        test_fraction = st.number_input("Held out (%)", 5, 90, 20, 5, key="held_out") / 100 if is_holdout else None
        fold_count = 5 if is_holdout else st.number_input("Parts (folds)", 2, 20, 5, key="folds")
        seed = st.number_input("Seed", 0, 2**31, key="split_seed")
        if cluster_column:
            label = f"Keep each {escape_markdown(project.labels[cluster_column])} together"
            cluster_column = cluster_column if st.checkbox(label, True, key="by_group") else None
    with summary_container, st.spinner("Fitting on some rows and testing on the others"):
        evaluation = _evaluate_project_model(project, target, fold_count, test_fraction, cluster_column, seed)
        scores, baseline = evaluation.model, evaluation.constant
        comparison_text = "better than" if scores.log_loss < 0.99 * baseline.log_loss else "no better than"
        st.info(
            f"On {pluralize(evaluation.row_count, 'row')} that it had not seen, the model names the right "
            f"{escape_markdown(project.labels[target])} **{format_percent(scores.accuracy)}** of the time; "
            f"a constant guess manages {format_percent(baseline.accuracy)}. Its chances are {comparison_text} "
            f"the guess's: log loss **{scores.log_loss:.3f}** against {baseline.log_loss:.3f}, where lower is better."
        )
    metric_titles = {"precision": "Right when named (precision)", "recall": "Found (recall)", "f1": "F1", "auc": "AUC"}
    report = pd.DataFrame({"State": scores.report.index, "Rows": scores.report["rows"]})
    for key, title in metric_titles.items():
        pairs = zip(scores.report[key], baseline.report[key], strict=True)
        report[title] = ["not testable" if pd.isna(a) else f"{a:.2f}  (guess {b:.2f})" for a, b in pairs]
    st.dataframe(report, hide_index=True)
    left, right = st.columns(2)
    with left:
        _render_confusion_matrix(scores.confusion, "The model said")
    with right:
        _render_confusion_matrix(baseline.confusion, "The constant guess said")
    frequent_states = scores.report["rows"].nlargest(_MAX_CURVE_COUNT).index
    left, right = st.columns(2)
    with left:
        st.markdown("**Hits against false alarms (ROC).** The diagonal is a constant guess.")
        points = scores.roc[scores.roc["state"].isin(frequent_states)].rename(
            columns={"false_alarms": "x", "hits": "y"}
        )
        charts.render_unit_curves(points, "False alarms", "Hits", False, "ROC curve for each state")
    with right:
        st.markdown("**Do the chances come true?** On the diagonal they do, as a constant guess's would.")
        points = scores.calibration.rename(columns={"predicted": "x", "observed": "y"})
        points = points[points["state"].isin(frequent_states) & (points["rows"] >= 5)]
        charts.render_unit_curves(points, "Said", "Happened", True, "Calibration")
    session.render_notices(evaluation.notices)


def _render_confusion_matrix(confusion: pd.DataFrame, title: str) -> None:
    totals = confusion.sum(axis=1).clip(lower=1)
    cells = (
        charts.HeatMapCell(actual, predicted, count / totals[actual], str(count), str(count))
        for (actual, predicted), count in confusion.stack().items()
    )
    charts.render_heat_map(cells, title, "It was", "Rows by true and predicted state")


def render_predictions(project: ProjectState, model: Model, target: str) -> None:
    if project.lags:
        st.info("Predicting for a file is not offered for a time series: its trends are known only for these rows.")
        return
    upload = render_table_uploader("A table with any of the same columns. Blank cells are fine.", "to_predict")
    if upload is None:
        return
    predictions = predict_upload(model, project.source.read_options, upload, target)
    st.dataframe(predictions.get_preview(200), hide_index=True, placeholder="")
    session.render_notices(predictions.notices)
    render_cancellable_download("Download the predictions", predictions.to_csv, "predictions.csv", "predictions")
