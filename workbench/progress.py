"""Progress reporting and cancellation. The callback is context-local, because cached functions cannot take one."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

type ProgressCallback = Callable[[float, str], None]

_CALLBACK: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)
_LAST_REPORT: ContextVar[tuple[float, str]] = ContextVar("last_report", default=(0.0, "Working"))


class OperationCancelledError(Exception):
    """Raised by a progress callback to cancel the operation that called it."""


@contextmanager
def observe_progress(callback: ProgressCallback | None) -> Iterator[None]:
    """Report the progress of every operation in this context and thread to `callback`.

    Parameters
    ----------
    callback : callable or None
        Called with the completed fraction and a description of the current step. An exception that it raises
        cancels the operation, and propagates. None keeps the enclosing callback.

    Examples
    --------
    >>> fractions = []
    >>> with wb.observe_progress(lambda fraction, step: fractions.append(fraction)):
    ...     result = wb.learn(frame)
    >>> fractions[-1]
    1.0
    """
    with _CALLBACK.set(callback or _CALLBACK.get()):
        yield


def is_progress_observed() -> bool:
    return _CALLBACK.get() is not None


def report_progress(fraction: float, step: str) -> None:
    if callback := _CALLBACK.get():
        _LAST_REPORT.set((fraction, step))
        callback(fraction, step)


def track_progress[Item](items: Collection[Item], step: str) -> Iterator[Item]:
    """Yield `items`, reporting the fraction that is done before each."""
    for index, item in enumerate(items):
        report_progress(index / len(items), step)
        yield item


def scale_progress(start: float, end: float) -> AbstractContextManager[None]:
    """Return a context whose progress from 0 to 1 is reported as from `start` to `end`."""
    outer = _CALLBACK.get()
    return observe_progress(outer and (lambda fraction, step: outer(start + (end - start) * fraction, step)))


@contextmanager
def mute_progress() -> Iterator[None]:
    """Repeat the enclosing loop's last report in place of those in this context, which can still be cancelled."""
    outer, last_report = _CALLBACK.get(), _LAST_REPORT.get()
    with observe_progress(outer and (lambda *_: outer(*last_report))), _LAST_REPORT.set(last_report):
        yield
