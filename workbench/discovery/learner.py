"""The interface of a structure learner. It imports nothing heavy, so that `--help` and the first page are fast."""

from dataclasses import dataclass
from enum import Flag, auto
from numbers import Real
from typing import TYPE_CHECKING, Any, Protocol

from workbench.errors import InvalidParameterError
from workbench.messages import format_names, quote_name

if TYPE_CHECKING:
    from numpy.random import Generator

    from workbench.discovery.monitor import ProgressMonitor
    from workbench.discovery.task import DiscoveryTask, LearnerOutput
    from workbench.kernels.columns import EncodedColumns


class Capability(Flag):
    NONE = 0
    MISSING_VALUES = auto()  # without it, the learner is given imputed columns
    WITHIN_CLUSTERS = auto()  # it honors `task.within_clusters`
    ENVIRONMENTS = auto()  # it honors `task.environment_targets`
    LATENT_CONFOUNDERS = auto()  # it returns a PAG, and takes no time series
    WARM_START = auto()  # it starts from `task.initial_edges`


@dataclass(frozen=True)
class LearnerOption:
    """An option that takes one of `choices`, or a number of the default's type within the closed `bounds`."""

    name: str
    label: str
    help: str
    default: str | int | float
    choices: tuple[str, ...] = ()
    bounds: tuple[float, float] | None = None
    is_for_series: bool = False  # it has no effect on other tables

    def parse_value(self, value: Any) -> Any:
        if self.bounds is None:
            if isinstance(value, str) and value in self.choices:
                return value
            expected = f"one of {format_names(self.choices)}"
        else:
            low, high = self.bounds
            is_integer = isinstance(self.default, int)
            is_number = isinstance(value, Real) and not isinstance(value, bool)
            if is_number and low <= value <= high and not (is_integer and value % 1):
                return int(value) if is_integer else float(value)
            expected = f"a {'whole ' if is_integer else ''}number from {low:,} to {high:,}"
        raise InvalidParameterError(
            f"The option {quote_name(self.name)} cannot be {value!r}. Give {expected}.", code="invalid_option"
        )


class Learner(Protocol):
    """The Learn page, the command line and `learn` are built from these attributes."""

    title: str
    guidance: str  # when to choose it, in plain words
    options: tuple[LearnerOption, ...]
    capabilities: Capability

    def fit(
        self, task: DiscoveryTask, columns: EncodedColumns, rng: Generator, monitor: ProgressMonitor
    ) -> LearnerOutput:
        """Return a graph over `task.names` that satisfies `task.constraints`, using no randomness but `rng`."""
