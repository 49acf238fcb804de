"""Progress bar and cancellation for computations that block a page."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from workbench.progress import OperationCancelledError, observe_progress

_PROGRESS_DELAY_SECONDS = 0.7  # before the progress bar appears
_UPDATE_INTERVAL_SECONDS = 0.2
_STYLE = """<style>
div:has(> [class*="st-key-waiting"]) { position: absolute }
[class*="st-key-waiting"] { position: fixed; z-index: 99; right: 2rem; bottom: 1.5rem; width: 26rem;
    padding-right: 6rem; backdrop-filter: blur(24px) }
.st-key-stop { position: fixed; z-index: 100; right: 3rem; bottom: 2.3rem }
body:not(:has([class*="st-key-waiting"])) .st-key-stop { display: none }
</style>"""


def render_stop_button() -> None:
    """Render the Stop button, once per run. CSS shows it only next to a progress bar.

    It must be outside any fragment, where a click would be handled only after the computation ends.
    """
    st.html(_STYLE)
    st.button("Stop", key="stop")


@contextmanager
def track_page_progress(key: str) -> Iterator[None]:
    """Show a progress bar for the enclosed block, and handle its cancellation.

    After a click, Streamlit interrupts a run at its next rendering call, so updating the bar is what makes
    the block cancellable. A fragment needs its own context and `key`: if it updates the page's bar, its next
    run breaks the page.
    """
    placeholder, progress_bar, next_update_time = st.empty(), None, time.monotonic() + _PROGRESS_DELAY_SECONDS

    def update_progress(fraction: float, step: str) -> None:
        nonlocal progress_bar, next_update_time
        if time.monotonic() < next_update_time:
            return
        if st.session_state.get("stop"):
            raise OperationCancelledError
        if progress_bar is None:
            progress_bar = placeholder.container(border=True, key=f"waiting_{key}").empty()
        progress_bar.progress(fraction, text=step)
        next_update_time = time.monotonic() + _UPDATE_INTERVAL_SECONDS

    try:
        with observe_progress(update_progress):
            yield
    except OperationCancelledError:
        _render_resume_prompt("Stopped. Ask something else, or carry on.", key)
    finally:
        if progress_bar is not None:
            placeholder.empty()


def is_upload_cancelled(file_id: str) -> bool:
    """Return whether reading the upload `file_id` is cancelled, rendering a resume button if so.

    Call this before reading. After Stop, only "Carry on" restarts the reading; other reruns must not.
    """
    if st.session_state.get("stop"):
        st.session_state[f"stopped:{file_id}"] = True
    elif st.session_state.get(f"carry_on:{file_id}"):
        st.session_state.pop(f"stopped:{file_id}", None)
    if is_cancelled := f"stopped:{file_id}" in st.session_state:
        _render_resume_prompt("Stopped. Choose another file, or carry on.", file_id)
    return is_cancelled


def _render_resume_prompt(message: str, key: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.info(message)
        st.button("Carry on", key=f"carry_on:{key}")
