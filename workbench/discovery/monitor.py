"""Bridges `workbench.progress` to compiled kernels and worker threads, which cannot call back."""

import contextvars
import copy
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from workbench.progress import OperationCancelledError, is_progress_observed, report_progress
from workbench.stats.blas import limit_blas_threads

_POLL_INTERVAL_SECONDS = 0.1


class ProgressMonitor:
    """Shared state between a task and the thread that polls it. Kernels read `stop_flag[0]`."""

    def __init__(self) -> None:
        self.stop_flag = np.zeros(1, np.int64)
        self.last_report = [(0.0, "Looking at the columns")]
        self._start, self._length = 0.0, 1.0

    def report(self, fraction: float, step: str) -> None:
        if self.stop_flag[0]:
            raise OperationCancelledError
        self.last_report[0] = (max(self.last_report[0][0], self._start + self._length * min(fraction, 1.0)), step)

    def create_span(self, start: float, end: float) -> ProgressMonitor:
        """Return a monitor for the part of this task from the fraction `start` to `end`."""
        span = copy.copy(self)
        span._start, span._length = self._start + self._length * start, self._length * (end - start)
        return span

    def create_muted(self) -> ProgressMonitor:
        """Return a monitor that stops with this one, and discards its reports."""
        muted = ProgressMonitor()
        muted.stop_flag = self.stop_flag
        return muted


@limit_blas_threads()  # idle BLAS threads spin on the cores that the search needs
def run_monitored[Result](task: Callable[[ProgressMonitor], Result]) -> Result:
    """Run `task` in another thread, and report its progress from this one. If a report raises, `task` is stopped."""
    monitor, pool = ProgressMonitor(), ThreadPoolExecutor(1, "learning")
    try:
        report_progress(*monitor.last_report[0])
        future = pool.submit(contextvars.Context().run, task, monitor)  # its own reports go through `monitor`
        while not wait([future], _POLL_INTERVAL_SECONDS if is_progress_observed() else None).done:
            report_progress(*monitor.last_report[0])
        result = future.result()
        report_progress(1.0, "Done")
        return result
    finally:
        monitor.stop_flag[0] = 1
        pool.shutdown(wait=False)
