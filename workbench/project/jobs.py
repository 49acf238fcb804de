"""Background jobs. They belong to the server process, so they survive a page reload or navigation."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.progress import OperationCancelledError, observe_progress
from workbench.project import learning
from workbench.project.permissions import Permission, require_permission
from workbench.project.state import LearningRequest, ProjectState

_JOB_SEMAPHORE = threading.Semaphore(2)
_JOBS_LOCK = threading.Lock()
_JOBS: dict[Path, Job] = {}
_INTERRUPTED_MESSAGE = (
    "The server stopped while it was learning or resampling for this project, so that work did not finish. "
    "Everything that was saved is whole. Start it again."
)


@dataclass(eq=False)
class Job:
    """The status of a background job, written by its worker thread and read by the pages."""

    completed_fraction: float = 0.0
    step: str = "Starting"
    has_graph: bool = False  # once set, the bootstrap is running and the graph can be reviewed
    error: str | None = None
    start_time: float = field(default_factory=time.monotonic)
    cancelled: threading.Event = field(default_factory=threading.Event)
    finished: threading.Event = field(default_factory=threading.Event)

    @property
    def is_running(self) -> bool:
        return not (self.finished.is_set() or self.cancelled.is_set())

    def mark_graph_ready(self) -> None:
        self.completed_fraction, self.has_graph = 0.0, True

    def report_progress(self, fraction: float, step: str) -> None:
        """Record the completed `fraction` and the current `step`. Raise OperationCancelledError if cancelled."""
        if self.cancelled.is_set():
            raise OperationCancelledError
        self.completed_fraction, self.step = min(max(fraction, 0.0), 1.0), step


def get_latest_job(path: Path) -> Job | None:
    """Return the latest job of the project at `path`. A job interrupted by a server exit is returned as failed."""
    if path not in _JOBS:
        with _JOBS_LOCK:
            if path not in _JOBS and _get_marker_path(path).exists():
                job = _JOBS[path] = Job(error=_INTERRUPTED_MESSAGE)
                job.finished.set()
                _get_marker_path(path).unlink(missing_ok=True)
    return _JOBS.get(path)


def _get_marker_path(path: Path) -> Path:
    """Return the path of the file that exists while a job runs. It is separate, so the project stays unchanged."""
    return path.with_suffix(".working")


def cancel_job(path: Path) -> None:
    require_permission(path, Permission.LEARN)
    if (job := get_latest_job(path)) and job.is_running:
        job.cancelled.set()


def start_job(path: Path, task: Callable[[Job], object]) -> Job:
    """Run `task` in a background thread, cancelling any running job of the project at `path`.

    Cancellation takes effect at the next progress report of `task`.
    """
    with _JOBS_LOCK:
        if (previous := _JOBS.get(path)) and previous.is_running:
            previous.cancelled.set()
        job = _JOBS[path] = Job()
        with suppress(OSError):  # on a full disk, the job's first write reports the error
            _get_marker_path(path).touch()
    threading.Thread(target=_run_job, args=(path, job, task), daemon=True).start()
    return job


def start_learning(project: ProjectState, request: LearningRequest, cluster: str | None = None) -> Job:
    require_permission(project.path, Permission.LEARN)
    return start_job(
        project.path, lambda job: learning.learn_project_graph(project, request, job.mark_graph_ready, cluster)
    )


@cache
def warm_up_in_background() -> None:
    def compile_kernels() -> None:
        from workbench.discovery.learning import warm_up_learners
        from workbench.effects.nuisance import boosting
        from workbench.model.inference import engine

        warm_up_learners()
        engine.compile_inference_kernels()
        boosting.warm_up_kernels()

    threading.Thread(target=compile_kernels, daemon=True).start()


def _run_job(path: Path, job: Job, task: Callable[[Job], object]) -> None:
    try:
        while not _JOB_SEMAPHORE.acquire(timeout=0.2):
            job.report_progress(0, "Waiting for other projects’ work to finish")
        try:
            with observe_progress(job.report_progress):
                task(job)
        finally:
            _JOB_SEMAPHORE.release()
    except OperationCancelledError:
        pass
    except WorkbenchError as error:
        job.error = str(error)
    except MemoryError:
        job.error = "The work ran out of memory; the project is unharmed. Use fewer rows or columns."
    except Exception:
        logging.getLogger(__name__).exception("A job failed")
        job.error = "The work stopped on an unexpected fault; the project is unharmed. The server's log has details."
    finally:
        with _JOBS_LOCK:
            if _JOBS[path] is job:
                _get_marker_path(path).unlink(missing_ok=True)
        job.finished.set()
