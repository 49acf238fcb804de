"""Rows from several experiments, sites or regimes ("environments"), and the variables that each one set."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from workbench import limits
from workbench.data.variables import format_state, is_numeric_column
from workbench.errors import InvalidParameterError, LimitExceededError
from workbench.messages import format_names, quote_name

type Targets = Mapping[Any, str | Iterable[str]]

BLANK_ENVIRONMENT = "(blank)"
_ENVIRONMENT_NAME_PATTERN = re.compile(
    r"(?<![a-z])(experiment|condition|environment|regime|intervention|perturbation|batch|site)s?(?![a-z])",
    re.IGNORECASE,
)
_MAX_SUGGESTED_COUNT, _MIN_SUGGESTED_ROWS = 50, 30


@dataclass(frozen=True)
class Experiments:
    """The environments of a table.

    Attributes
    ----------
    column : str
        The column that names each row's environment.
    targets : tuple of (str, str)
        (environment, variable) for each variable that an environment set, or whose mechanism it changed.
    varying : tuple of str
        The variables whose mechanism differs among most environments, so that none is the usual one.
    """

    column: str
    targets: tuple[tuple[str, str], ...] = ()
    varying: tuple[str, ...] = ()

    @classmethod
    def from_arguments(cls, environment: str | None, targets: Targets | None) -> Experiments | None:
        if targets is not None and (environment is None or not isinstance(targets, Mapping)):
            raise InvalidParameterError(
                "targets must map each environment to the variables that it set, and needs the column `environment`; "
                f"got {environment=}, {targets=}.",
                code="invalid_targets",
            )
        pairs = {
            (format_state(label), str(name))
            for label, names in (targets or {}).items()
            for name in ([names] if isinstance(names, str) else names)
        }
        return None if environment is None else cls(str(environment), tuple(sorted(pairs)))

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Experiments:
        targets = tuple((str(label), str(name)) for label, name in fields.get("targets", ()))
        return cls(str(fields.get("column")), targets, tuple(map(str, fields.get("varying", ()))))

    @property
    def targets_by_environment(self) -> dict[str, list[str]]:
        """The variables that each environment set. Environments that set none are omitted."""
        return {label: [name for other, name in self.targets if other == label] for label, _ in self.targets}

    def restrict_to(self, frame: pd.DataFrame) -> Experiments:
        """Return a copy without the variables and the environments that `frame` lacks."""
        labels = encode_environments(frame[self.column]).categories if self.column in frame else ()
        targets = tuple((label, name) for label, name in self.targets if name in frame and label in labels)
        return replace(self, targets=targets, varying=tuple(name for name in self.varying if name in frame))

    def read_labels(self, frame: pd.DataFrame) -> pd.Categorical:
        """Return each row's environment. Raise if the column or a target does not match `frame`."""
        names = [str(name) for name in frame.columns]
        if unknown := sorted({self.column, *(name for _, name in self.targets)}.difference(names)):
            message = f"The table has no column {format_names(unknown)}. Check the spelling."
            raise InvalidParameterError(message, code="unknown_column")
        if any(name == self.column for _, name in self.targets):
            message = f"{quote_name(self.column)} names the environments, so it cannot be a target. Remove it."
            raise InvalidParameterError(message, code="invalid_targets")
        labels = encode_environments(frame.iloc[:, names.index(self.column)])
        if len(labels.categories) > limits.MAX_STATE_COUNT:
            message = f"{quote_name(self.column)} has over {limits.MAX_STATE_COUNT} values. Use it as a group instead."
            raise LimitExceededError(message, code="too_many_states")
        if unknown := sorted({label for label, _ in self.targets}.difference(labels.categories)):
            raise InvalidParameterError(
                f"No row has {format_names(unknown)} in {quote_name(self.column)}. "
                f"Choose from {format_names(labels.categories, 12)}.",
                code="unknown_environment",
            )
        return labels

    def find_intervened_rows(self, labels: pd.Categorical, names: Collection[str]) -> np.ndarray:
        """Return a mask of the rows in which any of the variables `names` was set."""
        return labels.isin([label for label, name in self.targets if name in names])


def encode_environments(column: pd.Series) -> pd.Categorical:
    """Return the values of `column` as text, in order of appearance. Missing values form one more environment."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    texts = np.array([BLANK_ENVIRONMENT if pd.isna(value) else format_state(value) for value in values], object)
    text_codes, categories = pd.factorize(texts)
    return pd.Categorical.from_codes(text_codes[codes], categories)


def suggest_environment_column(frame: pd.DataFrame) -> str | None:
    """Return a column of `frame` that seems to name experiments.

    It has few values, each with enough rows, and either its name says so or the rows come in one block per value.
    """
    for name, column in sorted(frame.items(), key=lambda item: not _ENVIRONMENT_NAME_PATTERN.search(item[0])):
        is_named = bool(_ENVIRONMENT_NAME_PATTERN.search(name))
        if is_named or not is_numeric_column(column):
            codes = pd.factorize(column, use_na_sentinel=False)[0]
            counts, block_count = np.bincount(codes), np.count_nonzero(np.diff(codes)) + 1
            is_plausible = 2 <= len(counts) <= _MAX_SUGGESTED_COUNT and counts.min() >= _MIN_SUGGESTED_ROWS
            if is_plausible and (is_named or block_count == len(counts) > 3):
                return name
    return None
