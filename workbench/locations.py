"""The application directory, and the suffixes of project and model files."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).resolve().parent
# app.py, pages/ and sample_data/ are inside the package once installed, and beside it in a checkout.
APP_DIRECTORY = _PACKAGE_DIRECTORY / "_app" if (_PACKAGE_DIRECTORY / "_app").is_dir() else _PACKAGE_DIRECTORY.parent

PROJECT_SUFFIX = ".workbench"
MODEL_SUFFIXES = (".json", ".xmlbif", ".bifxml", ".xml", ".bif", ".net")
