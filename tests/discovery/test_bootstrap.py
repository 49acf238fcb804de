import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.learning import cases
from tests.assertions import raises_code
from tests.discovery.simulation import simulate_frame
from workbench.discovery import replicates
from workbench.discovery.bootstrap import EdgeStability
from workbench.discovery.learning import learn, resample
from workbench.discovery.registry import LEARNERS
from workbench.errors import ExecutionError
from workbench.graph.knowledge import Knowledge


def test_stability_counts_undirected_edge_half_in_each_direction():
    stability = EdgeStability(10, {("b", "a"): 5, ("a", "b"): 1, ("c", "d"): 2}, {("a", "b"): 2, ("b", "c"): 10})
    assert (stability.get_stability("a", "b"), stability.get_direction_share("b", "a")) == (0.8, 0.75)
    assert (stability.get_doubt("b", "a", True), stability.get_doubt("a", "b", True)) == pytest.approx((0.49, 0.83))
    assert stability.get_doubt("b", "a", True, is_model_confirmed=True) == pytest.approx(0.052, abs=0.001)
    assert stability.get_doubt("a", "b", False) == stability.get_doubt("b", "a", False) == pytest.approx(0.6)
    assert (
        stability.get_stability("a", "z"),
        stability.get_direction_share("a", "z"),
        stability.get_doubt("a", "z", True),
    ) == (0, 0.5, 1)
    assert stability.list_stable_edges() == [("b", "c"), ("b", "a")]


@pytest.mark.parametrize("method", LEARNERS)
def test_resample_matches_learn_for_any_worker_count(method):
    frame = cases.add_missing_values(cases.simulate_mixed(8, 3, 300, seed=7), 0.02, seed=7).frame
    result = learn(frame, method, bootstrap=6, seed=3, workers=1)
    assert result.stability == resample(frame, method, None, 6, 3, workers=3)
    assert result.stability != resample(frame, method, None, 6, 4)
    edges_without_bootstrap = learn(frame, method, seed=3).edges
    pd.testing.assert_frame_equal(result.edges[edges_without_bootstrap.columns], edges_without_bootstrap)


def test_bootstrap_marks_strong_edges_stable_and_required_edges_fixed():
    result = learn(simulate_frame("a>c b>c d>e f g"), knowledge=Knowledge(required=[("f", "g")]), bootstrap=20)
    edges = result.edges.set_index(["source", "target"])
    assert list(edges)[3:] == ["stability", "doubt", "direction_share", "fixed"]
    assert (edges.stability == 1).all()
    assert edges.doubt["a", "c"] < 0.2
    assert edges.doubt[~edges.direction_known].tolist() == pytest.approx([0.35])
    assert edges.index[edges.fixed].tolist() == [("f", "g")]
    assert result.missing_edges.empty


def test_missing_edges_lists_stable_edges_absent_from_graph():
    result = learn(cases.simulate_gaussian(20, 6, 1000, seed=7).frame, "hill-climb", bootstrap=20)
    expected = [
        endpoints
        for endpoints in result.stability.list_stable_edges()
        if not result.graph.to_undirected().has_edge(*endpoints)
    ]
    assert list(zip(result.missing_edges.source, result.missing_edges.target, strict=True)) == expected != []


def test_doubt_is_higher_for_incorrect_edges():
    case = cases.simulate_categorical(40, 3, 400, seed=7)
    edges = learn(case.frame, bootstrap=30).edges
    is_correct = np.array([edge in case.dag for edge in zip(edges.source, edges.target, strict=True)])
    assert edges.doubt[~is_correct].mean() > edges.doubt[is_correct].mean() + 0.2


def test_resample_on_dask_matches_local_result_after_worker_failure():
    distributed = pytest.importorskip("distributed")
    frame, killed_at = cases.simulate_categorical(30, 3, 2000, seed=7).frame, []
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        workers = [subprocess.Popen(command, cwd=Path(__file__).parents[2], stderr=subprocess.DEVNULL) for _ in "ab"]

        def kill_first_worker(fraction, step):
            if fraction > 0.1 and not killed_at:
                killed_at.append(fraction)
                workers[0].kill()

        try:
            cluster.wait_for_workers(2, timeout=120)
            remote = resample(frame, replicates=150, cluster=cluster.scheduler_address, progress=kill_first_worker)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert killed_at[0] < 1
    assert remote == resample(frame, replicates=150)


def test_resample_raises_for_unreachable_scheduler(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(replicates, "_CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as unresponsive_socket:
        unresponsive_socket.bind(("127.0.0.1", 0))
        with raises_code(ExecutionError, "scheduler_unreachable"):
            resample(simulate_frame("a>b"), cluster=f"tcp://127.0.0.1:{unresponsive_socket.getsockname()[1]}")
