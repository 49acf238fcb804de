"""Reading and writing model files: JSON, XMLBIF, BIF and Hugin NET."""

import json
from os import PathLike
from pathlib import Path

from workbench.data.readers.documents import ExportedFile, FileFormat, parse_json, prefix_errors_with_file_name
from workbench.data.readers.table import read_file_bytes
from workbench.data.variables import check_file_size
from workbench.errors import InvalidParameterError
from workbench.messages import format_names, quote_name
from workbench.model.formats.interchange import INTERCHANGE_FORMATS, export_interchange_model, parse_interchange_model
from workbench.model.formats.json_document import JsonDocument, deserialize_model, serialize_model
from workbench.model.formats.raw_network import RawNetwork
from workbench.model.network import Model

__all__ = ["FORMATS", "SUFFIXES", "infer_model_format", "model_file", "parse_model", "read_model"]

FORMATS = {
    file_format.key: file_format
    for file_format in (
        FileFormat("json", "JSON", ".json", "The whole model, to open here again or in Python."),
        FileFormat("xmlbif", "XMLBIF", ".xmlbif", "For pgmpy and pyAgrum, with names as they are."),
        FileFormat("bif", "BIF", ".bif", "For bnlearn, pgmpy and pyAgrum, with plainer names."),
        FileFormat("net", "Hugin NET", ".net", "For Hugin, bnlearn, pgmpy and pyAgrum, with plainer names."),
    )
}
SUFFIXES = {file_format.suffix: key for key, file_format in FORMATS.items()} | {".bifxml": "xmlbif", ".xml": "xmlbif"}


def infer_model_format(path: str | PathLike[str]) -> str:
    """Return the key in FORMATS for the suffix of `path`."""
    if (suffix := Path(path).suffix.lower()) not in SUFFIXES:
        raise InvalidParameterError(
            f"{quote_name(Path(path).name)} is not named as a model file. "
            f"End the name in one of {', '.join(SUFFIXES)}.",
            code="unknown_format",
        )
    return SUFFIXES[suffix]


def model_file(model: Model, format: str) -> ExportedFile:
    """Serialize a model to bytes, as `Model.save` does to a file.

    Parameters
    ----------
    model : Model
        The model to serialize.
    format : {"json", "xmlbif", "bif", "net"}
        The file format.

    Returns
    -------
    ExportedFile
        The file content (`data`), and `notices` on what other tools will not read from it.

    Raises
    ------
    InvalidParameterError
        If `format` is unknown.
    LimitExceededError
        If the file would exceed the limits for reading it back.

    Examples
    --------
    >>> from workbench.model.formats import model_file
    >>> model_file(model, "bif").data.splitlines()[0]
    b'network workbench {'
    """
    if format not in FORMATS:
        raise InvalidParameterError(
            f"There is no model format {quote_name(format)}. Choose from {format_names(FORMATS)}.",
            code="unknown_format",
        )
    model.validate_tables()
    size_checker = RawNetwork()
    for name, variable in model.variables.items():
        size_checker.add_variable(name, variable.states)
    for name, table in model.tables.items():
        size_checker.reserve_cpt(name, table.parents)
    if format == "json":
        document, notices = serialize_model(model)
        export = ExportedFile(_format_json_document(document).encode(), tuple(notices))
    else:
        export = export_interchange_model(model, INTERCHANGE_FORMATS[format])
    check_file_size(len(export.data))
    return export


def _format_json_document(document: JsonDocument) -> str:
    """Return `document` as JSON, with one line per variable, edge and CPT."""

    def format_value(value: object) -> str:
        if isinstance(value, list) and value:
            return "[\n  " + ",\n  ".join(json.dumps(item, ensure_ascii=False) for item in value) + "\n ]"
        return json.dumps(value)

    return "{\n" + ",\n".join(f' "{key}": {format_value(value)}' for key, value in document.items()) + "\n}\n"


def parse_model(data: bytes, file_name: str) -> Model:
    """Parse a model from bytes, as `read_model` does from a file.

    Parameters
    ----------
    data : bytes
        The file content.
    file_name : str
        The file name. Its suffix selects the format.

    Returns
    -------
    Model
        A model without training rows. Its `notices` list the changes made while parsing.

    Raises
    ------
    InvalidParameterError
        If the suffix is unknown.
    FileFormatError
        If `data` is not a valid model in that format.
    LimitExceededError
        If the file or the model exceeds a size limit.

    Examples
    --------
    >>> from workbench.model.formats import model_file, parse_model
    >>> parse_model(model_file(model, "json").data, "model.json").variables["Tutoring"].states
    ('no', 'yes')
    """
    format = infer_model_format(file_name)
    check_file_size(len(data))
    with prefix_errors_with_file_name(file_name):
        if format == "json":
            return deserialize_model(parse_json(data))
        return parse_interchange_model(data, INTERCHANGE_FORMATS[format])


def read_model(path: str | PathLike[str]) -> Model:
    """Read a model from a JSON, XMLBIF, BIF or Hugin NET file.

    Parameters
    ----------
    path : str or path-like
        The file. Its suffix selects the format: .json, .xmlbif (.bifxml, .xml), .bif or .net.

    Returns
    -------
    Model
        A model without training rows. Its `notices` list the changes made while parsing.

    Raises
    ------
    InvalidParameterError
        If the suffix is unknown.
    FileFormatError
        If the file is not a valid model in that format.
    LimitExceededError
        If the file or the model exceeds a size limit.

    Examples
    --------
    >>> notices = model.save("model.bif")
    >>> wb.read_model("model.bif").variables["Tutoring"].states
    ('no', 'yes')
    """
    return parse_model(read_file_bytes(path), Path(path).name)
