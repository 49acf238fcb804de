"""Helpers shared by all pages: the open project, navigation, error display and persistent widgets."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import streamlit as st

from workbench.errors import WorkbenchError
from workbench.locations import APP_DIRECTORY
from workbench.messages import substitute_labels
from workbench.project import catalog, jobs, results
from workbench.project.facade import Project
from workbench.project.permissions import Permission, get_actor
from workbench.project.state import ProjectState
from workbench.ui.text import escape_markdown

if TYPE_CHECKING:
    from workbench.model.network import Model

PAGES = {
    "start": ("Start", "home"),
    "welcome": ("Welcome", "waving_hand"),
    "data": ("Data", "table"),
    "learn": ("Learn", "auto_awesome"),
    "review": ("Review", "rate_review"),
    "probabilities": ("Probabilities", "percent"),
    "what_if": ("What if", "alt_route"),
    "sensitivity": ("Sensitivity", "tune"),
    "export": ("Export", "download"),
    "grouped": ("Grouped data", "groups"),
    "linked": ("Linked tables", "schema"),
    "probes": ("Link probes", "hub"),
}
# By project kind: the page that opens first, and the pages that a guest may use.
_HOME_PAGES = {"table": "data", "model": "what_if", "linked": "linked", "probes": "probes"}
_GUEST_PAGES = {
    "table": ("review", "probabilities", "what_if", "sensitivity", "export"),
    "model": ("probabilities", "what_if", "sensitivity", "export"),
    "linked": ("linked",),
    "probes": ("probes",),
}
_PAGES_REQUIRING_DATA = ("data", "learn", "review", "grouped")


def create_page(name: str) -> Any:
    title, icon = PAGES[name]
    script = APP_DIRECTORY / "pages" / f"{name}.py"
    return st.Page(script, title=title, icon=f":material/{icon}:", default=name in ("start", "welcome"))


def list_accessible_pages() -> list[str]:
    """Return the names of the pages that the current user may open, the default page first."""
    try:
        kind = catalog.get_project_kind(path) if (path := get_open_project_path()) else None
    except WorkbenchError:  # a corrupt project file, which shell.py reports
        kind = None
    if not is_owner():
        return ["welcome", *(_GUEST_PAGES[kind] if kind else ())]
    hidden_pages = ["welcome", *(_PAGES_REQUIRING_DATA if kind == "model" else ())]
    return [name for name in PAGES if name not in hidden_pages]


def get_home_page(path: Path) -> str:
    return _HOME_PAGES[catalog.get_project_kind(path)]


def render_page_link(page_name: str, label: str) -> None:
    """Render a link to `page_name`. The URL includes the project id, so it also works in a new tab."""
    if page_name not in list_accessible_pages():
        if not is_owner():
            st.caption(f"The {PAGES[page_name][0]} page is the owner’s; ask them.")
        return
    query_params = {"project": st.session_state.project} if st.session_state.get("project") else None
    st.page_link(create_page(page_name), label=label, icon=":material/arrow_forward:", query_params=query_params)


def is_owner() -> bool:
    """Return whether the user is the owner. A guest may not create, list or open other projects."""
    return st.session_state.get("guest_of") is None


def has_permission(permission: Permission) -> bool:
    """Return whether the user has `permission`. Only for hiding controls: the project layer enforces it."""
    return permission in get_actor(get_open_project_path()).permissions


def open_project(path: Path, page_name: str | None = None) -> NoReturn:
    st.session_state.project = path.stem
    st.switch_page(create_page(page_name or get_home_page(path)), query_params={"project": path.stem})


def get_open_project_path(kind: str | None = None) -> Path | None:
    """Return the path of the open project, or None if there is none or it is not of the given `kind`."""
    path = catalog.find_project_path(st.session_state.get("project", ""))
    return path if path and (kind is None or kind == catalog.get_project_kind(path)) else None


def load_open_project() -> ProjectState | None:
    """Return the state of the open table or model project, or None."""
    path = get_open_project_path("table") or get_open_project_path("model")
    return Project(path).state if path else None


def stop_with_link(message: object, page_name: str, label: str) -> NoReturn:
    """Stop a page whose prerequisite is missing, showing `message` and a link to `page_name`."""
    render_info(message)
    render_page_link(page_name, label)
    st.stop()


def require_project() -> ProjectState:
    """Return the open table or model project, or stop the page."""
    if project := load_open_project():
        return project
    if path := get_open_project_path():
        home = get_home_page(path)
        stop_with_link(
            "This page needs a single table, which the open project is not.", home, f"Go to {PAGES[home][0]}"
        )
    stop_with_link("No project is open. Upload a table or try a sample.", "start", "Go to Start")


def require_graph() -> ProjectState:
    """Return the open project if it has an up-to-date graph, or stop the page."""
    project = require_project()
    try:
        results.get_current_run(project)
    except WorkbenchError as error:
        job = jobs.get_latest_job(project.path)
        in_progress_message = "The graph is being learned, and will appear here by itself."
        stop_with_link(in_progress_message if job and job.is_running else error, "learn", "Go to Learn")
    return project


def require_model() -> tuple[ProjectState, Model]:
    """Return the open project and its fitted model, or stop the page."""
    project = require_graph()
    try:
        with st.spinner("Working out the probabilities"):
            return project, results.get_model(project)
    except WorkbenchError as error:
        stop_with_link(error, "probabilities", "Go to Probabilities")


def format_message(message: object) -> str:
    """Return `message` as escaped Markdown, with column names replaced by their labels."""
    try:
        project = load_open_project()
    except WorkbenchError:
        project = None
    return escape_markdown(substitute_labels(message, project.labels if project else {}))


def render_caption(message: object) -> None:
    st.caption(format_message(message))


def render_info(message: object) -> None:
    st.info(format_message(message))


def render_warning(message: object, icon: str | None = None) -> None:
    st.warning(format_message(message), icon=icon)


def render_error(error: object) -> None:
    st.error(format_message(error), icon=":material/error:")


@contextmanager
def report_errors() -> Iterator[None]:
    """Render a `WorkbenchError` that the enclosed block raises, and continue after the block."""
    try:
        yield
    except WorkbenchError as error:
        render_error(error)


def render_notices(notices: Iterable[object]) -> None:
    if lines := [f"- {format_message(notice)}" for notice in notices]:
        st.markdown("\n".join(lines))


def run_callback(callback: Callable[..., object], *arguments: Any) -> None:
    """Call `callback` with `arguments`, storing a `WorkbenchError` for shell.py to show as a toast and banner."""
    try:
        callback(*arguments)
    except WorkbenchError as error:
        st.session_state.refusal = str(error)


def render_action_button(label: str, action: Callable[..., object], *arguments: Any, **options: Any) -> bool:
    """Render a button that calls `action` with `arguments` through `run_callback`. `options` go to `st.button`."""
    return st.button(label, on_click=run_callback, args=(action, *arguments), **options)


@contextmanager
def open_inline_form(key: str) -> Iterator[None]:
    """Enclose a form that is laid out in one row and cleared on submission."""
    with st.form(key, border=False, clear_on_submit=True), st.container(horizontal=True, vertical_alignment="bottom"):
        yield


def bind_value(key: str, value: Any, save_value: Callable[[Any], object]) -> dict[str, Any]:
    """Return the options of a widget that shows the project's `value` and passes each change to `save_value`.

    If `save_value` raises a `WorkbenchError`, the widget reverts to `value`.
    """
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return {"key": key, "on_change": lambda: run_callback(save_value, st.session_state[key])}


def get_persistence_options(project: ProjectState, key: str) -> dict[str, Any]:
    """Return widget options that keep the value under `key` across pages, separately for each `project`."""
    return {"key": f"{key}:{project.id}", "persist_state": "session"}


def reset_column_editor() -> None:
    """Discard the edits cached by the Data page's column editor, which would mask changes made elsewhere."""
    st.session_state.columns_reset = st.session_state.get("columns_reset", 0) + 1
