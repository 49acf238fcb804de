"""Assertions on errors and notices by class and code, independent of the wording of their messages.

`fragments` are substrings that the message must contain. Use them for data only: a name, value, line number or limit.
"""

import pytest


def raises_code(error_class, code, *fragments):
    """Return a `pytest.raises` context that expects `error_class` with `code` and all `fragments`."""

    def check_error(error):
        assert error.code == code, f"Expected code {code!r}, got {error.code!r}: {error}"
        for fragment in fragments:
            assert fragment in str(error), f"Expected {fragment!r} in the message: {error}"
        return True

    return pytest.raises(error_class, check=check_error)


def has_notice(notices, code, *fragments, columns=None):
    """Return whether one of `notices` has `code`, all `fragments` and, unless it is None, exactly `columns`."""
    return any(
        notice.code == code
        and all(fragment in notice.text for fragment in fragments)
        and (columns is None or notice.columns == columns)
        for notice in notices
    )
