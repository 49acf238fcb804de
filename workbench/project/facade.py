"""The Python interface to a project file."""

from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import networkx as nx
import pandas as pd

from workbench.data.readers.documents import ExportedFile, write_exported_file
from workbench.data.readers.table import TableReadOptions, read_file_bytes
from workbench.discovery.registry import resolve_options
from workbench.errors import InvalidParameterError
from workbench.exchange.edge_list import build_reviewed_edge_table
from workbench.exchange.graphs import OUTPUT_FORMATS, infer_graph_format
from workbench.graph.provenance import attach_provenance
from workbench.locations import MODEL_SUFFIXES, PROJECT_SUFFIX
from workbench.messages import Notice, quote_name
from workbench.project import catalog, exports, learning, results
from workbench.project.edits.handle import validate_types
from workbench.project.edits.review import ReviewEdits
from workbench.project.edits.settings import SettingEdits
from workbench.project.edits.table import TableEdits
from workbench.project.state import LearningRequest
from workbench.project.table_sources import TableSource, read_table_source
from workbench.review.decision_log import LogEntry, Verdict

if TYPE_CHECKING:
    from workbench.model.network import Model

_LOG_COLUMNS = [field.name for field in (*fields(Verdict), *fields(LogEntry)) if field.name != "verdict"]


class Project(TableEdits, SettingEdits, ReviewEdits):
    """A handle on a project file, from `create_project`, `open_project` or `list_projects`.

    It holds no state. Each property reads the current file, and each method commits before it returns, so the
    app and other processes may work on the same file.

    Attributes
    ----------
    path : pathlib.Path
        The absolute path of the file.

    Examples
    --------
    >>> project = wb.create_project("study.workbench", frame)
    >>> project.learn(bootstrap=0)
    >>> project.add_verdict("Tutoring", "Exam score", "causes")
    >>> project.graph.has_edge("Tutoring", "Exam score")
    True
    """

    @property
    def name(self) -> str:
        """The name that the app shows."""
        return self.state.name

    @property
    def frame(self) -> pd.DataFrame:
        """The typed rows, with the row filter applied."""
        return results.get_dataset(self.state.source).filtered_frame.copy()

    @property
    def training_frame(self) -> pd.DataFrame:
        """What `model` is fitted to: the variables in use, with the group column or the lagged variables."""
        state = self.state
        return results.get_frame_with_clusters(state.source, state.question.group).copy()

    @property
    def notices(self) -> tuple[Notice, ...]:
        """Notices about columns dropped or retyped while reading the table, and those of the latest run."""
        state = self.state
        table_notices = () if state.saved_model else results.get_dataset(state.source).notices
        run_notices = {text: Notice(text, code="stored_notice") for run in state.runs[-1:] for text in run.notices}
        return tuple((run_notices | {notice.text: notice for notice in table_notices}).values())

    @property
    def graph(self) -> nx.DiGraph:
        """The reviewed graph. Raises ProjectStateError if there is no run, or the latest run is stale."""
        state = self.state
        return attach_provenance(results.get_reviewed_graph(state).graph, results.get_provenance(state))

    @property
    def edges(self) -> pd.DataFrame:
        """The edges of the reviewed graph by descending weight, each with its review status."""
        state = self.state
        return build_reviewed_edge_table(results.get_ranked_edges(state), results.get_reviewed_graph(state).pdag)

    @property
    def log(self) -> pd.DataFrame:
        """Every verdict, undo and redo, oldest first."""
        rows = [asdict(entry.verdict) | vars(entry) for entry in self.state.log]
        return pd.DataFrame(rows, columns=_LOG_COLUMNS).astype({"statement": "str"})

    @property
    def model(self) -> Model:
        """The reviewed graph fitted to the rows, with the project's bins, overrides and groups."""
        return results.get_model(self.state)

    def learn(
        self,
        method: str = "order",
        *,
        bootstrap: int = 100,
        seed: int = 0,
        within_groups: bool = True,
        workers: int | None = None,
        cluster: str | None = None,
        **options: Any,
    ) -> None:
        """Learn a graph under the project's knowledge and verdicts, and store it as the latest run.

        Parameters
        ----------
        method : {"order", "hill-climb", "pc", "fci", "notears"}, default "order"
            The structure learning algorithm, as in `workbench.learn`.
        bootstrap : int, default 100
            The number of bootstrap replicates. They give the edge stabilities that order the review.
        seed : int, default 0
            The random seed.
        within_groups : bool, default True
            Whether to compare rows only within their cluster, if the question names a group column.
        workers : int, optional
            The number of local cores to use; all by default.
        cluster : str, optional
            The address of a Dask scheduler on which to run the bootstrap.
        **options
            Options of `method`, as in `workbench.learn`.

        Raises
        ------
        InvalidParameterError
            If `method` or an option is unknown or invalid. No run is stored.

        Examples
        --------
        >>> project = wb.create_project("learned.workbench", frame)
        >>> project.learn(bootstrap=0)
        >>> "Exam score" in project.graph
        True
        """
        from workbench.discovery.task_setup import validate_integers  # deferred: it imports numba

        resolve_options(method, options)
        validate_integers(bootstrap=(bootstrap, 0), seed=(seed, 0))
        state = self.state
        within_groups = within_groups and bool(state.question.group) and not state.source.experiments
        request = LearningRequest(method, options, seed, bootstrap, within_groups=within_groups)
        learning.learn_project_graph(state, request, cluster=cluster, workers=workers)

    def export(self, path: str | PathLike[str], *, model: bool = False) -> tuple[Notice, ...]:
        """Write the project, its reviewed graph or its model, according to the suffix of `path`.

        Parameters
        ----------
        path : path-like
            The output file. An existing project file is never replaced.
        model : bool, default False
            Whether a suffix that graphs and models share, such as .json, selects the model.

        Returns
        -------
        tuple of Notice
            One notice for each feature that the format cannot represent.

        Raises
        ------
        WorkbenchError
            If the suffix is unknown, or the file cannot be written.

        Examples
        --------
        >>> project = wb.create_project("exported.workbench", frame)
        >>> project.learn(bootstrap=0)
        >>> notices = project.export("reviewed.graphml")
        """
        validate_types(path=(path, str | PathLike))
        suffix = Path(path).suffix.lower()
        graph_suffixes = {graph_format.suffix for graph_format in OUTPUT_FORMATS.values()}
        if model or (suffix in MODEL_SUFFIXES and suffix not in graph_suffixes):
            return self.model.save(path)
        if suffix != PROJECT_SUFFIX:
            return write_exported_file(path, exports.export_graph(self.state, infer_graph_format(path)))
        _validate_new_path(Path(path))
        return write_exported_file(path, ExportedFile(catalog.export_project(self.path)))

    def copy_to_app(self) -> Project:
        """Copy the project into the app's project directory, so that the app lists it.

        Returns
        -------
        Project
            The copy. Verdicts given in the browser appear in it immediately.

        Examples
        --------
        >>> project = wb.create_project("draft.workbench", frame)
        >>> shared = project.copy_to_app()  # doctest: +SKIP
        """
        return Project(catalog.import_project(catalog.export_project(self.path)).absolute())


def create_project(
    path: str | PathLike[str], table: TableSource, read_options: TableReadOptions | None = None
) -> Project:
    """Create a project file. The stem of `path` becomes the project's name.

    Parameters
    ----------
    path : path-like
        A path that ends in .workbench and does not exist.
    table : pandas.DataFrame or path-like
        A DataFrame, whose column types are kept, or the path of a table file.
    read_options : TableReadOptions, optional
        How to parse a table file. By default it is inferred.

    Returns
    -------
    Project
        A handle on the new file.

    Raises
    ------
    WorkbenchError
        If `path` exists or cannot be written, or `table` cannot be read. No file is created.

    Examples
    --------
    >>> wb.create_project("tutoring.workbench", frame).name
    'tutoring'
    """
    path = Path(path).absolute()
    _validate_new_path(path)
    upload, settings = read_table_source(table, read_options)
    with TemporaryDirectory() as directory:
        temporary_path = catalog.create_project_from_upload(path.stem, upload, Path(directory))
        if settings:
            Project(temporary_path).update_columns(settings=settings)
        Project(temporary_path).export(path)
    return Project(path)


def open_project(path: str | PathLike[str]) -> Project:
    """Verify a project file and open it in place. A file of an earlier format is upgraded by its first change.

    Parameters
    ----------
    path : path-like
        A file from `create_project`, the command line or the app's Export page.

    Returns
    -------
    Project
        A handle on the file.

    Raises
    ------
    WorkbenchError
        If the file is missing or damaged, or holds linked tables or link probes.

    Examples
    --------
    >>> path = wb.create_project("saved.workbench", frame).path
    >>> wb.open_project(path).name
    'saved'
    """
    path = Path(path).absolute()
    try:
        path.open("rb").close()
    except OSError:
        read_file_bytes(path)  # raises WorkbenchError with the cause
    catalog.validate_project_file(path)
    if not _is_single_table(path):
        message = f"{quote_name(path)} holds linked tables or link probes. Open it in the app."
        raise InvalidParameterError(message, code="unsupported_project_kind")
    return Project(path)


def list_projects() -> list[Project]:
    """List the app's readable single-table and model projects.

    Returns
    -------
    list of Project
        The projects, most recently changed first.

    Examples
    --------
    >>> projects = {project.name: project for project in wb.list_projects()}
    """
    paths = (listing.path.absolute() for listing in catalog.scan_projects() if listing.error_message is None)
    return [Project(path) for path in paths if _is_single_table(path)]


def _is_single_table(path: Path) -> bool:
    return catalog.get_project_kind(path) in ("table", "model")


def _validate_new_path(path: Path) -> None:
    if path.suffix.lower() != PROJECT_SUFFIX:
        message = f"{quote_name(path.name)} is not named as a project. End the name in {PROJECT_SUFFIX}."
        raise InvalidParameterError(message, code="invalid_suffix")
    if path.exists():
        message = f"{quote_name(path)} exists, and may hold verdicts. Choose another name, or delete it."
        raise InvalidParameterError(message, code="file_exists")
