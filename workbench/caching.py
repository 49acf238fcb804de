"""Process-wide memoization that can be cleared at once, so that deleted data does not stay in memory."""

import gc
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

_clear_callbacks: list[Callable[[], object]] = []
_generation = 0


def memoize[**P, R](maxsize: int) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Return an LRU cache decorator of `maxsize` entries that `clear_caches` empties."""

    def decorate_function(function: Callable[P, R]) -> Callable[P, R]:
        cached: Any = lru_cache(maxsize)(function)
        register_cache(cached.cache_clear)

        @wraps(function)
        def call_cached(*args: P.args, **kwargs: P.kwargs) -> R:
            generation = _generation
            result = cached(*args, **kwargs)
            if generation != _generation:  # the call began before a clear, so it may have stored deleted data
                cached.cache_clear()
            return result

        return call_cached

    return decorate_function


def register_cache(clear: Callable[[], object]) -> None:
    """Have `clear_caches` call `clear`."""
    _clear_callbacks.append(clear)


def clear_caches() -> None:
    """Empty every registered cache, and collect the reference cycles that its entries were part of."""
    global _generation
    _generation += 1
    for clear in _clear_callbacks:
        clear()
    gc.collect()
