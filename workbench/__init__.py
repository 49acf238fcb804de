"""Causal discovery from tabular data, expert review of the graph, and effect estimation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from workbench.messages import Notice
from workbench.version import __version__

if TYPE_CHECKING:
    from workbench.data.readers.table import TableReadOptions as TableReadOptions
    from workbench.data.readers.table import read_table as read_table
    from workbench.data.settings import ColumnMetadata as ColumnMetadata
    from workbench.data.settings import ColumnSettings as ColumnSettings
    from workbench.data.settings import RowFilter as RowFilter
    from workbench.data.timeseries.lags import Timeline as Timeline
    from workbench.data.timeseries.lags import lagged as lagged
    from workbench.discovery.comparison import compare as compare
    from workbench.discovery.learning import learn as learn
    from workbench.effects.answers import effect as effect
    from workbench.effects.answers import what_if as what_if
    from workbench.effects.diagnostics import diagnose_effect as diagnose_effect
    from workbench.effects.fitted_model import fit as fit
    from workbench.effects.ranking import rank_levers as rank_levers
    from workbench.errors import ConflictError as ConflictError
    from workbench.errors import ExecutionError as ExecutionError
    from workbench.errors import FileFormatError as FileFormatError
    from workbench.errors import ImpossibleEvidenceError as ImpossibleEvidenceError
    from workbench.errors import InsufficientDataError as InsufficientDataError
    from workbench.errors import InvalidDataError as InvalidDataError
    from workbench.errors import InvalidGraphError as InvalidGraphError
    from workbench.errors import InvalidParameterError as InvalidParameterError
    from workbench.errors import LimitExceededError as LimitExceededError
    from workbench.errors import NotIdentifiedError as NotIdentifiedError
    from workbench.errors import ProjectStateError as ProjectStateError
    from workbench.errors import WorkbenchError as WorkbenchError
    from workbench.exchange.graphs import read_graph as read_graph
    from workbench.exchange.graphs import read_knowledge as read_knowledge
    from workbench.exchange.graphs import write_graph as write_graph
    from workbench.graph.knowledge import Knowledge as Knowledge
    from workbench.lifting.prediction import predict_probes as predict_probes
    from workbench.model.bins import Bins as Bins
    from workbench.model.evaluation import evaluate as evaluate
    from workbench.model.formats import read_model as read_model
    from workbench.model.network import Model as Model
    from workbench.model.overrides import Override as Override
    from workbench.model.prediction import predict as predict
    from workbench.model.scenarios import Rule as Rule
    from workbench.model.sensitivity import derivatives as derivatives
    from workbench.model.sensitivity import rank_findings as rank_findings
    from workbench.progress import observe_progress as observe_progress
    from workbench.project.facade import Project as Project
    from workbench.project.facade import create_project as create_project
    from workbench.project.facade import list_projects as list_projects
    from workbench.project.facade import open_project as open_project
    from workbench.relational.discovery import discover_linked as discover_linked
    from workbench.relational.flattening import flatten as flatten
    from workbench.relational.linking import link_tables as link_tables
    from workbench.relational.model import RelationalModel as RelationalModel
    from workbench.stats.independence import independence_test as independence_test

# Imported on first use, so that --help and the first page do not wait for numba and scipy.
_MODULE_BY_NAME = {
    "Bins": "model.bins",
    "ColumnMetadata": "data.settings",
    "ColumnSettings": "data.settings",
    "ConflictError": "errors",
    "ExecutionError": "errors",
    "FileFormatError": "errors",
    "ImpossibleEvidenceError": "errors",
    "InsufficientDataError": "errors",
    "InvalidDataError": "errors",
    "InvalidGraphError": "errors",
    "InvalidParameterError": "errors",
    "Knowledge": "graph.knowledge",
    "LimitExceededError": "errors",
    "Model": "model.network",
    "NotIdentifiedError": "errors",
    "Override": "model.overrides",
    "Project": "project.facade",
    "ProjectStateError": "errors",
    "RelationalModel": "relational.model",
    "RowFilter": "data.settings",
    "Rule": "model.scenarios",
    "TableReadOptions": "data.readers.table",
    "Timeline": "data.timeseries.lags",
    "WorkbenchError": "errors",
    "compare": "discovery.comparison",
    "create_project": "project.facade",
    "derivatives": "model.sensitivity",
    "diagnose_effect": "effects.diagnostics",
    "discover_linked": "relational.discovery",
    "effect": "effects.answers",
    "evaluate": "model.evaluation",
    "fit": "effects.fitted_model",
    "flatten": "relational.flattening",
    "independence_test": "stats.independence",
    "lagged": "data.timeseries.lags",
    "learn": "discovery.learning",
    "link_tables": "relational.linking",
    "list_projects": "project.facade",
    "observe_progress": "progress",
    "open_project": "project.facade",
    "predict": "model.prediction",
    "predict_probes": "lifting.prediction",
    "rank_findings": "model.sensitivity",
    "rank_levers": "effects.ranking",
    "read_graph": "exchange.graphs",
    "read_knowledge": "exchange.graphs",
    "read_model": "model.formats",
    "read_table": "data.readers.table",
    "what_if": "effects.answers",
    "write_graph": "exchange.graphs",
}
__all__ = ["Notice", "__version__"]
__all__ += list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    return getattr(import_module(f"workbench.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
