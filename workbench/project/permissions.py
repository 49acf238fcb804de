"""Who is acting on a project, and which changes they are authorized to make."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from workbench.errors import WorkbenchError


class Permission(StrEnum):
    """The values are stored in invitations and in the change history."""

    REVIEW = "review"  # verdicts, node positions and the actor's own scenarios
    MODEL = "model"  # bins, overrides, the prior and saved model versions
    LEARN = "learn"  # starting and cancelling structure learning
    MANAGE = "manage"  # everything else; never granted to a guest


_DENIAL_MESSAGES = {
    Permission.REVIEW: "Your link does not open this project. Ask the owner for a new one.",
    Permission.MODEL: "Your invitation does not include changing the model. Ask the owner.",
    Permission.LEARN: "Your invitation does not include learning the graph. Ask the owner.",
    Permission.MANAGE: "Only the project's owner can do that. Ask them.",
}


class PermissionDeniedError(WorkbenchError):
    """The actor lacks the permission that an operation requires."""


@dataclass(frozen=True)
class Actor:
    """The user who performs an operation. `guest_id` identifies a guest's invitation, and is None for the owner."""

    name: str = ""
    guest_id: str | None = None
    permissions: frozenset[Permission] = frozenset(Permission)

    def can_modify(self, guest_id: str | None) -> bool:
        """Return whether this actor may delete or undo what the actor with `guest_id` created."""
        return self.guest_id in (None, guest_id)


_actor_provider: Callable[[str | None], Actor] | None = None


def set_actor_provider(provider: Callable[[str | None], Actor]) -> None:
    """Register the function that returns the current actor for a project id. Without one, the owner acts."""
    global _actor_provider
    _actor_provider = provider


def get_actor(path: Path | None) -> Actor:
    """Return the current actor on the project at `path`, or on the project directory if `path` is None."""
    return _actor_provider(path.stem if path else None) if _actor_provider else Actor()


def require_permission(path: Path | None, permission: Permission = Permission.MANAGE) -> Actor:
    """Return the current actor, or raise PermissionDeniedError if they lack `permission` on `path`."""
    actor = get_actor(path)
    if permission not in actor.permissions:
        raise PermissionDeniedError(_DENIAL_MESSAGES[permission], code="permission_denied")
    return actor
