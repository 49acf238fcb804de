"""Which (variable, lag) each node of a time series stands for, and time shifts of nodes.

This is the only module that relates a name such as “sales (t-1)” to a lag.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import cast

from workbench.errors import InvalidDataError
from workbench.messages import quote_name

_LAGGED_NAME_PATTERN = re.compile(r"(.*) \(t-([1-9][0-9]{0,5})\)", re.DOTALL)


def format_lagged_name(variable: str, lag: int) -> str:
    return f"{variable} (t-{lag})" if lag else variable


@lru_cache(maxsize=4096)
def _parse_lagged_name(name: str) -> tuple[str, int]:
    match = _LAGGED_NAME_PATTERN.fullmatch(name)
    return (match[1], int(match[2])) if match else (name, 0)


def validate_variable_names(variables: Collection[str]) -> None:
    """Raise if one of `variables` has the name that a lagged value of another would get."""
    for name in variables:
        variable, lag = _parse_lagged_name(name)
        if lag and variable in variables:
            raise InvalidDataError(
                f"{quote_name(name)} is also the name of an earlier value of {quote_name(variable)}. "
                "Rename that column, or leave it out.",
                code="ambiguous_lagged_name",
            )


@dataclass(frozen=True)
class TimeAxis:
    """The lag order of a time series, and its `variables`, which have lag 0 whatever their names.

    The default axis is that of an ordinary table. It is false, every name on it has lag 0, and shifts do nothing.
    A tuple of names is canonical if its smallest lag is 0.
    """

    lags: int = 0
    variables: frozenset[str] = frozenset()

    @classmethod
    def from_nodes(cls, nodes: Iterable[str], lags: int) -> TimeAxis:
        """Return the axis of a graph or lagged table with these `nodes`: a variable is a node that has a lag 1."""
        names = set(nodes) if lags else set()
        return cls(lags, frozenset(name for name in names if format_lagged_name(name, 1) in names))

    def __bool__(self) -> bool:
        return self.lags > 0

    def locate(self, name: str) -> tuple[str, int]:
        """Return the variable and the lag of `name`."""
        return _parse_lagged_name(name) if self.lags and name not in self.variables else (name, 0)

    def get_variable(self, name: str) -> str:
        return self.locate(name)[0]

    def get_lag(self, name: str) -> int:
        return self.locate(name)[1]

    def shift_names[Names: tuple[str, ...]](self, names: Names, offset: int) -> Names:
        located = map(self.locate, names)
        return cast(Names, tuple(format_lagged_name(variable, lag + offset) for variable, lag in located))

    def shift_to_present[Names: tuple[str, ...]](self, names: Names) -> Names:
        """Return the canonical shift of `names`, in the same order."""
        return self.shift_names(names, -min(map(self.get_lag, names))) if self.lags else names

    def is_canonical(self, names: Iterable[str]) -> bool:
        return not all(map(self.get_lag, names))

    def list_shifts[Names: tuple[str, ...]](self, names: Names) -> list[Names]:
        """Return every shift of `names` within the lag order, the canonical one first."""
        canonical = self.shift_to_present(names)
        shift_count = self.lags - max(map(self.get_lag, canonical)) + 1
        return [self.shift_names(canonical, offset) for offset in range(shift_count)]

    def unroll[Names: tuple[str, ...]](self, groups: Iterable[Names]) -> frozenset[Names]:
        """Return every shift of each of `groups`."""
        return frozenset(shifted for names in groups for shifted in self.list_shifts(names))

    def is_backward(self, source: str, target: str) -> bool:
        return self.get_lag(source) < self.get_lag(target)

    def orient_forward(self, a: str, b: str) -> tuple[str, str]:
        """Return `a` and `b` with the larger lag first, or in this order if their lags are equal."""
        return (b, a) if self.is_backward(a, b) else (a, b)
