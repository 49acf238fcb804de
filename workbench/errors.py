"""The exception hierarchy. Callers tell errors apart by class and `code`, never by message."""

import copyreg
from typing import Any


class WorkbenchError(Exception):
    """The base class of every error that the product raises on purpose.

    Parameters
    ----------
    message
        Names the cause and the remedy.
    code
        A stable identifier of the cause, such as "unknown_column".

    Examples
    --------
    >>> try:
    ...     wb.learn(frame, method="magic")
    ... except wb.InvalidParameterError as error:
    ...     print(error.code)
    unknown_method
    """

    def __init__(self, message: str = "", *, code: str = "") -> None:
        super().__init__(message)
        self.code = code

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickle without calling `__init__`, whose parameters differ between subclasses."""
        return copyreg.__newobj__, (type(self), *self.args), self.__dict__  # type: ignore[attr-defined]


class InvalidParameterError(WorkbenchError):
    """An argument, option or name is invalid."""


class InvalidDataError(WorkbenchError):
    """A table's content is unsuitable for the operation."""


class InsufficientDataError(WorkbenchError):
    """The rows hold too little of what the operation needs."""


class FileFormatError(WorkbenchError):
    """A file cannot be parsed, or a value cannot be written in the requested format."""


class InvalidGraphError(WorkbenchError):
    """A graph is cyclic or malformed."""


class ConflictError(WorkbenchError):
    """Background knowledge, verdicts or edits contradict each other."""


class LimitExceededError(WorkbenchError):
    """The input, or the work that it needs, exceeds a documented limit."""


class NotIdentifiedError(WorkbenchError):
    """The graph does not determine the answer, because of a latent confounder or an unoriented edge."""


class ImpossibleEvidenceError(WorkbenchError):
    """The evidence has probability zero under the model."""


class ProjectStateError(WorkbenchError):
    """An earlier step of the project is missing or stale."""


class ExecutionError(WorkbenchError):
    """A cluster, port, file or optional dependency is unavailable."""
