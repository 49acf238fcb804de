"""A modal confirmation for destructive actions."""

from collections.abc import Callable

import streamlit as st

from workbench.messages import quote_name
from workbench.ui import session
from workbench.ui.text import escape_markdown


def confirm_action(title: str, text: str, button_label: str, action: Callable[[], object], subject_id: str) -> None:
    """Open a dialog that runs `action` once confirmed.

    The button's key holds `subject_id`, so a late or repeated click cannot confirm another subject's dialog.
    """

    @st.dialog(escape_markdown(title))
    def render_dialog() -> None:
        st.markdown(escape_markdown(text))
        with st.container(horizontal=True):
            is_confirmed = session.render_action_button(
                button_label, action, key=f"confirm:{subject_id}", type="primary"
            )
            if st.button("Cancel", key="cancel_confirmation") or is_confirmed:
                st.rerun()

    render_dialog()


def confirm_table_removal(name: str, remove: Callable[[], object]) -> None:
    text = "Its rows are erased from the project. To get them back, upload the file again."
    confirm_action(f"Remove the table {quote_name(name)}?", text, "Remove it", remove, name)
