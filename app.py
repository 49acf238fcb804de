"""Launcher: `streamlit run app.py`.

The pages are run from workbench/ui/shell.py. If this file were the main script, Streamlit would discover
the adjacent pages/ directory and open a deep-linked page without the navigation.
"""

import streamlit as st
from starlette.middleware import Middleware

from workbench.ui import access, server

server.disable_ip_lookups()
server.pin_import_path()
app = st.App(
    server.SHELL_SCRIPT,
    lifespan=server.announce_urls,
    middleware=[Middleware(access.AccessMiddleware)],
    on_script_error=server.render_uncaught_error,
)
