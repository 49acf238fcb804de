"""The Worth suggesting tab: pairs ranked by link probability, and predictions for an uploaded list of pairs."""

from functools import partial

import pandas as pd
import streamlit as st

from workbench.data.spreadsheets import to_safe_csv
from workbench.errors import WorkbenchError
from workbench.lifting.study import ProbeStudy
from workbench.lifting.suggestions import PairSuggestions
from workbench.messages import pluralize
from workbench.project.probes import results
from workbench.project.probes.state import ProbesProject
from workbench.ui import session
from workbench.ui.download_buttons import render_download_button
from workbench.ui.probes.pair_view import format_percent_interval, select_network_node
from workbench.ui.probes.tables_view import render_row_problems
from workbench.ui.uploading import render_table_uploader

_MAX_DISPLAYED_ROW_COUNT = 5000


def render_ranking_tab(project: ProbesProject, study: ProbeStudy, suggestions: PairSuggestions) -> None:
    node = select_network_node(study, "Only the partners for", None, f"probes:partner:{project.path.stem}", None)
    try:
        if node:
            with st.spinner("Ranking the partners"):
                suggestions = results.suggest_partners(study, node)
    except WorkbenchError as error:
        session.render_info(error)
        return
    pairs_text = pluralize(suggestions.candidate_count, "pair")
    scope_text = f"all {pairs_text}" if suggestions.is_complete else f"a sample of {pairs_text}"
    st.markdown(
        f"The {len(suggestions.pairs):,} likeliest to form a link, out of {scope_text} "
        "that are neither linked nor probed."
        + ("" if suggestions.is_complete else " Choose a node above to rank every one of its partners.")
    )
    _render_prediction_table(suggestions.pairs, "suggestions")
    with st.expander("Ask about your own list of pairs"):
        if upload := render_table_uploader("A table with a row for each pair", "probes:pairs"):
            with st.spinner("Answering"):
                predictions, problems = results.predict_uploaded_pairs(study, upload)
            _render_prediction_table(predictions, "answers")
            if problems:
                st.warning("These rows could not be answered.")
                render_row_problems(problems, "probes:unanswered")


def _render_prediction_table(predictions: pd.DataFrame, name: str) -> None:
    displayed_rows = predictions.head(_MAX_DISPLAYED_ROW_COUNT)
    table = pd.DataFrame(
        {
            "From": displayed_rows["source"].astype(str),
            "To": displayed_rows["target"].astype(str),
            "Chance": (100 * displayed_rows["probability"]).clip(0.1, 99.9),
            "90% interval": [format_percent_interval(row.low, row.high) for row in displayed_rows.itertuples()],
            "Evidence": [
                row.evidence
                + ", exact symmetry undetermined" * (row.symmetry == "undetermined")
                + ", already linked" * row.already_linked
                for row in displayed_rows.itertuples()
            ],
            "Probes behind it": displayed_rows["effective_probes"],
        }
    )
    probability_column = st.column_config.ProgressColumn(format="%.1f%%", min_value=0, max_value=100, color="blue")
    st.dataframe(table, hide_index=True, column_config={"Chance": probability_column})
    label = f"Download {pluralize(len(predictions), 'pair')} as CSV"
    render_download_button(label, partial(to_safe_csv, predictions), f"{name}.csv", f"probes:{name}")
