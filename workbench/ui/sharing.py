"""The owner's controls for creating and revoking access tokens for the open project."""

from pathlib import Path
from urllib.parse import urljoin

import streamlit as st

from workbench.project import access_tokens
from workbench.project.permissions import Permission
from workbench.ui import access, session
from workbench.ui.text import escape_markdown

_GRANT_TEXTS = {Permission.MODEL: "change bins and probabilities", Permission.LEARN: "learn the graph again"}


def render_sharing_controls(path: Path) -> None:
    if not access.is_shared():
        st.markdown(
            "The app is open to this computer only. To invite a reviewer, start it with "
            "`causal-workbench serve --share`, and come back here for their link."
        )
        return
    st.markdown(
        "Whoever has a link can review this project, see its charts and answers, and save their own scenarios. "
        "Make one for each person, so that you can revoke it alone."
    )
    with session.open_inline_form("invite"):
        recipient = st.text_input("Who is it for?", key="made_for", width=300)
        grants = [
            grant
            for grant in access_tokens.GRANTABLE_PERMISSIONS
            if st.checkbox(f"May also {_GRANT_TEXTS[grant]}", key=f"grant:{grant}")
        ]
        if st.form_submit_button("Make a link", key="make_link", type="primary"):
            access_tokens.create_token(path.stem, recipient, grants)
    for token in access_tokens.list_project_tokens(path.stem):
        with st.container(horizontal=True, vertical_alignment="center"):
            name = escape_markdown(token.made_for or "Unnamed")
            actions = ["review", *(text for grant, text in _GRANT_TEXTS.items() if grant in token.permissions)]
            st.markdown(f"**{name}**, {token.time[:10]}  \n:gray[May {', '.join(actions)}]", width=220)
            st.code(urljoin(st.context.url or "", f"./?key={token.key}"), language=None)
            session.render_action_button("Revoke", access_tokens.revoke_token, token, key=f"revoke:{token.id}")
