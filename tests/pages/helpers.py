"""Helpers that run the pages with Streamlit's AppTest, without a browser."""

from contextlib import contextmanager

from streamlit.testing.v1 import AppTest

from workbench.locations import APP_DIRECTORY
from workbench.project import jobs
from workbench.ui.server import SHELL_SCRIPT

_expected_errors = []


class StrictAppTest(AppTest):
    """Fails any run that raises, or that shows an error outside `expect_error`."""

    def _run(self, *args, **kwargs):
        super()._run(*args, **kwargs)
        assert not self.exception, [(error.value, *error.stack_trace[-3:]) for error in self.exception]
        for message in (strip_markdown(error.value) for error in self.error):
            matches = [matched_messages for text, matched_messages in _expected_errors if text in message]
            assert matches, f"The page shows an unexpected error: {message}"
            matches[-1].append(message)
        return self


@contextmanager
def expect_error(text):
    """Require that a run in the block shows an error that contains `text`."""
    matched_messages = []
    _expected_errors.append((text, matched_messages))
    try:
        yield
    finally:
        _expected_errors.pop()
    assert matched_messages, f"No page showed the error {text!r}"


def start_app(path=None):
    app = StrictAppTest(SHELL_SCRIPT, default_timeout=120)
    if path:
        app.query_params["project"] = path.stem
    return app


def open_page(name, path=None):
    """Start the app, with the project at `path` if given, and run the page `name`."""
    return go_to_page(start_app(path).run(), name)


def go_to_page(app, name):
    return app.switch_page(str(APP_DIRECTORY / "pages" / f"{name}.py")).run()


def strip_markdown(text):
    return text.replace("\\", "").replace("\u2060", "").replace("**", "")


def find_widget(app, element_type, key):
    """Return the widget of `element_type` whose key starts with `key`; many keys end in the project id."""
    return next(element for element in getattr(app, element_type) if f"{element.key}:".startswith(f"{key}:"))


def get_page_text(app):
    element_types = ("markdown", "info", "warning", "error", "header", "subheader", "caption")
    return strip_markdown(
        " ".join(element.value for element_type in element_types for element in getattr(app, element_type))
    )


def run_with_tab(app, key, title):
    """Run the page with the tab `title` of the widget `key` open.

    AppTest resets the selected tab after each run, so call this after every action.
    """
    app.session_state[key] = title
    return app.run()


def learn_on_page(app, path):
    app.button(key="learn").click().run()
    assert jobs.get_latest_job(path).finished.wait(300)
    return app.run()
