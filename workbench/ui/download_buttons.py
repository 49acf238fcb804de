"""Download buttons that build their file on click."""

import secrets
from collections.abc import Callable
from typing import Any

import streamlit as st

from workbench.ui import session

# The button may render after this script runs, and Streamlit may run the script again on a redraw.
_AUTO_CLICK_SCRIPT = """<script>{
const timer = setInterval(() => {
    const button = document.querySelector(".st-key-%s button");
    if (button && !button.dataset.pressed) {
        button.dataset.pressed = "yes";
        button.click();
    }
}, 20);
setTimeout(() => clearInterval(timer), 10000);
}</script>"""


def _get_button_style(is_primary: bool) -> dict[str, Any]:
    return {"icon": ":material/download:", "type": "primary" if is_primary else "secondary"}


def render_download_button(label: str, build_content: Callable[[], bytes | str], file_name: str, key: str) -> None:
    st.download_button(label, build_content, file_name, key=key, on_click="ignore", **_get_button_style(False))


def render_cancellable_download(
    label: str, build_content: Callable[[], bytes], file_name: str, key: str, is_primary: bool = False
) -> None:
    """Render a download button whose `build_content` reports progress and can be cancelled.

    Streamlit builds deferred downloads outside the script run, where neither is possible. So a regular
    button builds the file, and is then replaced by a download button that a script clicks.
    """
    with st.container(width="content", gap=None):
        placeholder = st.empty()
        if not placeholder.button(label, key=key, **_get_button_style(is_primary)):
            return
        with session.report_errors():
            content, download_key = build_content(), f"ready-{secrets.token_hex(4)}"
            placeholder.download_button(label, content, file_name, key=download_key, **_get_button_style(is_primary))
            st.html(_AUTO_CLICK_SCRIPT % download_key, unsafe_allow_javascript=True)
