"""Public tables and networks that some tests read from a `shared/data` directory beside the checkout."""

import os
from pathlib import Path

import pytest

PUBLIC_DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"


def skip_outside_ci(reason):
    """Skip with `reason`, or fail in CI, where a skip would go unnoticed."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def list_public_files(pattern):
    if not (paths := sorted(PUBLIC_DATA_DIRECTORY.glob(pattern))):
        skip_outside_ci(f"{pattern} is not in a shared/data directory beside the checkout")
    return paths


def get_public_file(name):
    return list_public_files(name)[0]
