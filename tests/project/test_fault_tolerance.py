"""Project files stay consistent after killed processes, full disks and random sequences of actions."""

import os
import random
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace

import networkx as nx
import pytest

from tests.pages.helpers import get_page_text, open_page
from tests.project.factories import create_tutoring_project, run_learning_job
from workbench import Bins, WorkbenchError
from workbench.data.settings import ColumnSettings, RowFilter
from workbench.locations import APP_DIRECTORY
from workbench.project import catalog, results
from workbench.project.facade import Project
from workbench.project.storage import database, records
from workbench.project.storage.tables import read_upload
from workbench.review.decision_log import Verdict, get_effective_verdicts

SUBPROCESS_PRELUDE = """
import sys
from pathlib import Path
from workbench import WorkbenchError
from workbench.project import catalog, jobs
from workbench.project.facade import Project
from workbench.project.storage import records
from workbench.project.state import LearningRequest
from workbench.review.decision_log import Verdict
path = Path(sys.argv[1])
"""
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")


def start_subprocess(code, path):
    command = [sys.executable, "-u", "-c", SUBPROCESS_PRELUDE + code, path]
    return subprocess.Popen(command, cwd=APP_DIRECTORY, stdout=subprocess.PIPE, text=True)


def test_killed_writer_leaves_only_complete_actions():
    path = create_tutoring_project()
    writer_code = """
start = len(records.load_project(path).log)
for number in range(start, 10**6):
    verdicts = [Verdict(other, "Sleep", "no link", f"{number:50000}") for other in ("Commute", "School")]
    Project(path).record_review_step(verdicts)
    print(len(records.load_project(path).log))
"""
    for delay in (0.003, 0.011, 0.027):
        with start_subprocess(writer_code, path) as process:
            acknowledged_count = int(process.stdout.readline())
            time.sleep(delay)
            process.kill()
        database.check_integrity(path)
        entry_count = len(records.load_project(path).log)
        assert entry_count >= acknowledged_count
        assert entry_count % 2 == 0


def test_interrupted_job_is_reported_after_restart():
    path = create_tutoring_project()
    worker_code = "jobs.start_job(path, lambda job: (print('working'), job.cancelled.wait())).finished.wait()"
    with start_subprocess(worker_code, path) as process:
        assert process.stdout.readline() == "working\n"
        process.kill()
    assert "did not finish" in get_page_text(open_page("data", path))
    assert "did not finish" not in get_page_text(open_page("data", run_learning_job(path)))


@posix_only
def test_writes_on_full_disk_raise_and_preserve_project():
    path = create_tutoring_project()
    Project(path).record_review_step([Verdict("Commute", "Sleep", "causes")])
    writer_code = """
import resource
data = catalog.export_project(path)
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
for change in (
    lambda: Project(path).record_review_step([Verdict("School", "Sleep", "no link")]),
    lambda: catalog.create_project_from_bytes("new", "new.csv", b"a,b\\n1,2\\n3,5\\n"),
    lambda: catalog.import_project(data),
):
    try:
        change()
    except WorkbenchError as error:
        print(error.code)
job = jobs.start_job(path, lambda job: Project(path).start_manual_graph())
print(job.finished.wait() and jobs.get_latest_job(path).error)
"""
    with start_subprocess(writer_code, path) as process:
        lines = process.stdout.read().splitlines()
    *error_codes, job_message = lines
    assert error_codes == ["storage_unavailable"] * 3
    assert "could not be" in job_message  # the job stores only the text that the page shows
    database.check_integrity(path)
    assert [entry.verdict.pair for entry in records.load_project(path).log] == [("Commute", "Sleep")]
    assert [file.name for file in path.parent.iterdir()] == [path.name]


@pytest.mark.parametrize("seed", range(3))
def test_random_actions_preserve_acyclicity_and_verdicts(seed):
    rng, path = random.Random(seed), run_learning_job(create_tutoring_project())
    full_frame = results.get_dataset(records.load_project(path).source).full_frame
    names = list(full_frame)
    statements = ["causes", "causes", "linked", "no link", "unsure", "hidden", "causes and hidden"]

    def set_random_knowledge(project):
        field = rng.choice(["required", "forbidden"])
        Project(path).set_knowledge(replace(project.knowledge, **{field: [rng.sample(names, 2)]}))

    def replace_with_subsample(project):
        rows = full_frame.sample(600, random_state=rng.randrange(99)).drop(columns=rng.sample(names, rng.randrange(2)))
        Project(path).replace_table(read_upload("new.csv", rows.to_csv(index=False).encode()), {})

    def make_column_action(field, make_value):
        return lambda project: Project(path).update_columns(**{field: {rng.choice(project.columns): make_value()}})

    actions = [
        *[
            lambda _: Project(path).record_review_step(
                [Verdict(*rng.sample(names, 2), rng.choice(statements))], rng.choice("AB")
            )
        ]
        * 8,
        lambda _: Project(path).record_review_step("undo", rng.choice("AB")),
        lambda _: Project(path).record_review_step("redo", rng.choice("AB")),
        *[lambda _: run_learning_job(path, method=rng.choice(["order", "hill-climb", "pc"]), allow_error=True)] * 3,
        make_column_action(
            "settings", lambda: ColumnSettings(rng.choice([None, "category", "ordered"]), (), rng.choice([None, False]))
        ),
        make_column_action("row_filter", lambda: RowFilter(low=rng.choice([None, 1]))),
        lambda project: Project(project.path).set_bins({rng.choice(names): Bins(count=rng.randrange(2, 5))}),
        lambda project: Project(path).set_group_column(rng.choice([None, "School"])),
        set_random_knowledge,
        lambda _: Project(path).start_manual_graph(),
        replace_with_subsample,
    ]
    graph_count = 0
    for _ in range(90):
        before = records.load_project(path)
        with suppress(WorkbenchError):
            rng.choice(actions)(before)
        project = records.load_project(path)
        assert project.log[: len(before.log)] == before.log
        with suppress(WorkbenchError):
            reviewed_graph, graph_count = results.get_reviewed_graph(project), graph_count + 1
            assert nx.is_directed_acyclic_graph(reviewed_graph.graph)
            for verdict in get_effective_verdicts(project.log).values():
                if set(verdict.pair) <= set(reviewed_graph.pdag.nodes):
                    if verdict.is_directed:
                        assert (verdict.source, verdict.target) in reviewed_graph.pdag.directed_edges
                    if verdict.statement in ("no link", "hidden"):
                        assert verdict.target not in reviewed_graph.pdag.neighbors[verdict.source]
            results.get_ranked_edges(project)
            results.get_model(project).marginals()
    assert graph_count > 20
    assert records.load_project(catalog.import_project(catalog.export_project(path))).log == project.log


def test_create_project_deletes_only_expired_drafts():
    old, recent = (create_tutoring_project().with_suffix(".draft") for _ in range(2))
    for draft in (old, recent):
        draft.touch()
    os.utime(old, (0, 0))
    create_tutoring_project()
    assert (old.exists(), recent.exists()) == (False, True)
