"""Welcome page: instructions for a guest reviewer who opens a secret link."""

import streamlit as st

from workbench.project import catalog
from workbench.ui import session

st.title("Welcome")
path = session.get_open_project_path()
if path and catalog.get_project_kind(path) != "table":
    home = session.get_home_page(path)
    st.markdown("You have been invited to look at this project.")
    session.render_page_link(home, f"Go to {session.PAGES[home][0]}")
    st.stop()
st.markdown(
    """
You have been asked to check a map of causes that was drawn from data. You need no statistics, only what you know.

1. **Put your name** under “Signed”, so that others can see who said what.
2. **Look at one edge at a time.** An arrow says that one thing directly causes another. A dotted line says that
   the two are linked, and the data cannot tell which is the cause.
3. **Keep it, reverse it or reject it,** and say why if you can. “Unsure” is a good answer too.

Short of time? Choose **Guide me**: it starts with the edges that matter most, and says when you can stop.
Everything is saved at once, and can be undone.
"""
)
session.render_page_link("review", "Start reviewing")
