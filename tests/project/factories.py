"""Factories for test projects."""

from workbench.project import jobs, samples
from workbench.project.state import LearningRequest
from workbench.project.storage import records


def run_learning_job(path, allow_error=False, **request):
    """Learn a graph for the project at `path`, wait for the job, and return `path`.

    With `allow_error`, the job may fail with a WorkbenchError.
    """
    job = jobs.start_learning(records.load_project(path), LearningRequest(**{"bootstrap": 0, **request}))
    assert job.finished.wait(300)
    assert job.error is None or (allow_error and "unexpected" not in job.error)
    return path


def create_tutoring_project():
    return samples.create_sample_project(samples.list_samples()[0])
