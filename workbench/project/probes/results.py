"""The analysis of a link probes project, computed in a background job and cached until its inputs change."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from workbench.caching import memoize, register_cache
from workbench.data.readers.cells import CellGrid
from workbench.data.readers.table import infer_column_types
from workbench.errors import InvalidDataError
from workbench.lifting.prediction import predict_pairs
from workbench.lifting.study import ProbeStudy, study_probes
from workbench.lifting.suggestions import PairSuggestions, suggest_pairs
from workbench.lifting.validation import ENDPOINT_COLUMNS, RowProblem
from workbench.messages import Notice, format_names
from workbench.progress import scale_progress
from workbench.project import jobs
from workbench.project.probes.roles import infer_column_roles
from workbench.project.probes.state import ProbesProject, ProbesSetup
from workbench.project.storage.tables import Upload, load_cells

MAX_SUGGESTION_COUNT = 1000
_MAX_CACHED_PROJECT_COUNT = 4


@dataclass(frozen=True, eq=False)
class ProbesAnalysis:
    study: ProbeStudy
    suggestions: PairSuggestions | None  # None where lifting does not apply
    notices: tuple[Notice, ...]


@dataclass(eq=False)
class AnalysisTask:
    """A background analysis of `setup`. `results` holds the analysis once `job` succeeds, and is otherwise empty."""

    setup: ProbesSetup
    job: jobs.Job
    results: list[ProbesAnalysis]


_TASKS_BY_PATH: dict[Path, AnalysisTask] = {}
register_cache(_TASKS_BY_PATH.clear)


def get_or_start_analysis(project: ProbesProject) -> AnalysisTask:
    """Return the analysis task of `project`, starting one unless it was already started with the same setup."""
    task = _TASKS_BY_PATH.pop(project.path, None)
    if task is None or task.setup != project.setup:
        analyses: list[ProbesAnalysis] = []
        job = jobs.start_job(project.path, lambda job: analyses.append(analyze_probes_project(project)))
        task = AnalysisTask(project.setup, job, analyses)
    _TASKS_BY_PATH[project.path] = task
    for path in [*_TASKS_BY_PATH][:-_MAX_CACHED_PROJECT_COUNT]:
        _TASKS_BY_PATH.pop(path, None)
    return task


def discard_analysis(path: Path) -> None:
    _TASKS_BY_PATH.pop(path, None)


def analyze_probes_project(project: ProbesProject) -> ProbesAnalysis:
    """Load the tables of `project`, run the study and, if causal lifting applies, suggest pairs."""
    setup, frames, notices = project.setup, {}, []
    attributes = [column for column in setup.candidate_attributes if column not in setup.ignored_columns]
    for table, roles in setup.roles.items():
        cells = load_cells(project.path, table)
        if cells.grid.column_names != setup.columns[table]:
            message = f"The table of {table} does not have the columns it had. Upload it again."
            raise InvalidDataError(message, code="columns_changed")
        frames[table], table_notices = _select_role_columns(cells, roles), cells.notices
        if table == "nodes" and attributes:
            typed = infer_column_types(cells, setup.origins[table].read_options)
            frames[table] = frames[table].join(typed.frame[attributes].rename(columns={"node": "node (attribute)"}))
            table_notices += tuple(notice for notice in typed.notices if set(notice.columns) & set(attributes))
        texts = (f"{table.capitalize()}: {notice}" for notice in dict.fromkeys(table_notices))
        notices += [Notice(text, code="table_notice") for text in texts]
    links, probes, nodes = frames["links"], frames["probes"], frames.get("nodes")
    with scale_progress(0, 0.7):
        study = study_probes(
            links, probes, nodes=nodes, kind=setup.network_kind, ordered=setup.is_ordered, skip_bad_rows=True
        )
    for table in ("links", "probes"):
        header = [setup.roles[table][role] for role in ENDPOINT_COLUMNS]
        if set(header) <= set(study.network.names):
            raise InvalidDataError(
                f"The first line of the {table} ({format_names(header)}) names two nodes, not the columns. "
                "Add a line of column names at the top, and replace the table.",
                code="missing_header",
            )
    suggestions = None
    if study.is_applicable:
        with scale_progress(0.7, 1):
            suggestions = suggest_pairs(study, MAX_SUGGESTION_COUNT)
    return ProbesAnalysis(study, suggestions, (*notices, *study.notices))


@memoize(maxsize=8)
def suggest_partners(study: ProbeStudy, node: str) -> PairSuggestions:
    return suggest_pairs(study, MAX_SUGGESTION_COUNT, node=node)


@memoize(maxsize=1)
def predict_uploaded_pairs(study: ProbeStudy, upload: Upload) -> tuple[pd.DataFrame, list[RowProblem]]:
    """Return predictions for the valid rows of the pair table `upload`, and the problems with its other rows."""
    pairs = _select_role_columns(upload.cells, infer_column_roles(upload, ENDPOINT_COLUMNS))
    problems = study.network.resolve_pairs(pairs, "pairs")[2]
    valid_pairs = pairs.drop(index={problem.row - 1 for problem in problems})
    return predict_pairs(study, valid_pairs), problems


def _select_role_columns(cells: CellGrid, roles: Mapping[str, str | None]) -> pd.DataFrame:
    """Return the columns of `cells` named by role, as untyped text: 007 and 7, or Ann and ANN, are different nodes."""
    return pd.DataFrame({role: cells.grid[name].to_pandas() for role, name in roles.items() if name})
