"""Control of the BLAS thread pools."""

from collections.abc import Iterator
from contextlib import contextmanager

import scipy.special  # noqa: F401 (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

_THREADPOOL_CONTROLLER = ThreadpoolController()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread. On small arrays, synchronization costs more than threads save."""
    with _THREADPOOL_CONTROLLER.limit(limits=1, user_api="blas"):
        yield
