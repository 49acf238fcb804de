"""Other tools, each with its defaults. Only the learning call is timed, not reading the data."""

import io
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from workbench.graph.causal_graph import CausalGraph, Edge, Mark, make_pair
from workbench.graph.equivalence import compute_cpdag
from workbench.graph.knowledge import DirectedEdge

SCRIPT_DIRECTORY = Path(__file__).parent
PeerTimeoutError = subprocess.TimeoutExpired


class MissingDependencyError(Exception):
    """A peer or a data set is not installed. The message says how to get it."""


@dataclass(frozen=True)
class LearnerRun:
    cpdag: CausalGraph
    seconds: float
    dag: frozenset[DirectedEdge] = frozenset()


def run_bnlearn(frame: pd.DataFrame, *learners: str, timeout: float | None = None) -> dict[str, LearnerRun]:
    """Run the `learners` that bnlearn.R names. Raise PeerTimeoutError after `timeout` seconds."""
    runs = {}
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        frame.to_csv(directory / "table.csv", index=False)
        _run_command(
            _find_rscript(),
            SCRIPT_DIRECTORY / "bnlearn.R",
            directory / "table.csv",
            directory,
            *learners,
            timeout=timeout,
        )
        for learner in learners:
            arcs = pd.read_csv(directory / f"{learner}.csv").itertuples(index=False, name=None)
            build_run = _build_run_from_cpdag if learner == "pc.stable" else _build_run_from_dag
            runs[learner] = build_run(frame, arcs, float((directory / f"{learner}.txt").read_text()))
    return runs


def run_pyagrum(frame: pd.DataFrame, learner: str) -> LearnerRun:
    """Run pyAgrum's `learner`: "miic", or "hc" with BIC."""
    _require_package("pyagrum")
    import pyagrum

    pyagrum.setNumberOfThreads(os.cpu_count())
    search = pyagrum.BNLearner(frame.astype(str))
    if learner == "miic":
        search.useMIIC()
    else:
        search.useGreedyHillClimbing()
        search.useScoreBIC()
        search.useNoPrior()
    start = time.perf_counter()
    dag = search.learnDAG()
    seconds = time.perf_counter() - start
    return _build_run_from_dag(frame, ((search.nameFromId(a), search.nameFromId(b)) for a, b in dag.arcs()), seconds)


def run_flop(frame: pd.DataFrame) -> LearnerRun:
    _require_package("flopsearch")
    import flopsearch

    matrix = frame.to_numpy()
    start = time.perf_counter()
    marks = flopsearch.flop(matrix, 2.0, restarts=20)
    seconds = time.perf_counter() - start
    return _build_run_from_cpdag(frame, ((frame.columns[a], frame.columns[b]) for a, b in np.argwhere(marks)), seconds)


def run_causalnex_notears(matrix: np.ndarray, penalty: float) -> tuple[np.ndarray, float]:
    """Return the NOTEARS weights for `matrix`, before any threshold, and the seconds taken."""
    return _run_causalnex_script("causalnex_notears.py", penalty, matrix=matrix)


def run_causalnex_dynotears(present: np.ndarray, past: np.ndarray, penalty: float) -> tuple[np.ndarray, float]:
    """Return the DYNOTEARS weights and the seconds taken.

    The weights are indexed [column of `present` and then of `past`, column of `present`].
    """
    return _run_causalnex_script("causalnex_dynotears.py", penalty, present=present, past=past)


def _run_causalnex_script(script: str, penalty: float, **arrays: np.ndarray) -> tuple[np.ndarray, float]:
    python = os.environ.get("CAUSALNEX_PYTHON")
    if not python:
        raise MissingDependencyError("set CAUSALNEX_PYTHON to a Python that has causalnex")
    with tempfile.TemporaryDirectory() as name:
        input_path, output_path = Path(name) / "given.npz", Path(name) / "weights.npy"
        np.savez(input_path, **arrays)
        seconds = float(
            _run_command(
                python, SCRIPT_DIRECTORY / script, input_path, str(penalty), output_path, OPENBLAS_NUM_THREADS="1"
            )
        )
        return np.load(output_path), seconds


@cache
def _find_rscript() -> str:
    executable = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
    if not executable or subprocess.run([executable, "-e", "library(bnlearn)"], capture_output=True).returncode:
        raise MissingDependencyError("put an Rscript that has bnlearn on PATH, or name it in RSCRIPT")
    return executable


def _require_package(package: str) -> None:
    if not find_spec(package):
        raise MissingDependencyError(f"pip install {package}")


def _run_command(*command: str | Path, timeout: float | None = None, **environment: str) -> str:
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, check=True, timeout=timeout, env=os.environ | environment
    ).stdout


def _build_run_from_dag(frame: pd.DataFrame, arcs: Iterable[DirectedEdge], seconds: float) -> LearnerRun:
    dag = frozenset(arcs)
    return LearnerRun(compute_cpdag(frame.columns, dag), seconds, dag)


def _build_run_from_cpdag(frame: pd.DataFrame, arcs: Iterable[DirectedEdge], seconds: float) -> LearnerRun:
    """Build a run from `arcs`, in which an undirected edge appears in both directions."""
    all_arcs = set(arcs)
    directed_edges = frozenset(arc for arc in all_arcs if arc[::-1] not in all_arcs)
    return LearnerRun(
        CausalGraph(
            tuple(frame.columns), directed_edges, frozenset(make_pair(*arc) for arc in all_arcs - directed_edges)
        ),
        seconds,
    )


def run_causal_learn_fci(frame: pd.DataFrame) -> LearnerRun:
    """Run causal-learn's FCI with Fisher's z test at the level of ours."""
    _require_package("causallearn")
    from causallearn.search.ConstraintBased.FCI import fci

    start = time.perf_counter()
    with redirect_stdout(io.StringIO()):
        matrix = fci(frame.to_numpy(), alpha=0.01, show_progress=False)[0].graph
    seconds, marks = time.perf_counter() - start, {-1: Mark.TAIL, 1: Mark.ARROW, 2: Mark.CIRCLE}
    edges = (
        Edge(frame.columns[a], frame.columns[b], (marks[matrix[a, b]], marks[matrix[b, a]]))
        for a, b in np.argwhere(matrix)
    )
    return LearnerRun(CausalGraph.from_edges(frame.columns, edges), seconds)


def run_gies(frame: pd.DataFrame, environments: pd.Series, targets: Mapping[str, Sequence[str]]) -> LearnerRun:
    _require_package("gies")
    import gies

    labels, samples = zip(*((label, rows.to_numpy()) for label, rows in frame.groupby(environments)), strict=True)
    start = time.perf_counter()
    matrix = gies.fit_bic(
        samples, [[frame.columns.get_loc(name) for name in targets.get(label, ())] for label in labels]
    )[0]
    arcs = ((frame.columns[a], frame.columns[b]) for a, b in np.argwhere(matrix))
    return _build_run_from_cpdag(frame, arcs, time.perf_counter() - start)
