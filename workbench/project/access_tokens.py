"""Access tokens for sharing. Each is a file outside the projects, so an exported project contains none."""

import hashlib
import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from workbench.atomic_io import write_atomically
from workbench.errors import ExecutionError
from workbench.project import catalog
from workbench.project.permissions import Permission, require_permission
from workbench.project.storage.database import get_timestamp
from workbench.project.storage.value_schemas import ValueSchema

# The permissions that an invitation can grant in addition to REVIEW.
GRANTABLE_PERMISSIONS = (Permission.MODEL, Permission.LEARN)


@dataclass(frozen=True)
class AccessToken:
    """A secret `key` that grants access to one project. The field names are the keys of its JSON file."""

    key: str
    project: str | None  # a project id; None for the owner's token, which opens every project
    made_for: str
    time: str
    grants: tuple[str, ...] = ()  # values of GRANTABLE_PERMISSIONS

    @property
    def id(self) -> str:
        """An identifier for the change history that does not disclose `key`."""
        return _get_token_path(self.key).stem[:16]

    @property
    def permissions(self) -> frozenset[Permission]:
        return frozenset({Permission.REVIEW, *(grant for grant in GRANTABLE_PERMISSIONS if grant in self.grants)})


class _AccessTokenSchema(ValueSchema):
    value_type = AccessToken
    key: str
    project: str | None
    made_for: str
    time: str
    grants: tuple[str, ...] = ()


def create_token(project_id: str | None, recipient: str = "", grants: Iterable[Permission] = ()) -> AccessToken:
    """Create and store a token for `project_id`, or an owner token if `project_id` is None."""
    require_permission(None)
    token = AccessToken(secrets.token_urlsafe(24), project_id, recipient.strip(), get_timestamp(), tuple(grants))
    path = _get_token_path(token.key)
    try:
        for directory in (path.parent.parent, path.parent):
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, _AccessTokenSchema.encode_json(token).encode(), mode=0o600)
    except OSError as error:
        message = f"The link could not be saved: {error.strerror}. Check {path.parent}."
        raise ExecutionError(message, code="write_failed") from error
    return token


def revoke_token(token: AccessToken) -> None:
    require_permission(None)
    _get_token_path(token.key).unlink(missing_ok=True)


def list_project_tokens(project_id: str | None) -> list[AccessToken]:
    """Return the tokens for `project_id`, oldest first."""
    tokens = _read_tokens(_get_token_path("").parent.glob("*.json"))
    return sorted((token for token in tokens if token.project == project_id), key=lambda token: (token.time, token.key))


def get_or_create_owner_token() -> AccessToken:
    return next(iter(list_project_tokens(None)), None) or create_token(None)


def find_valid_tokens(keys: Iterable[str]) -> list[AccessToken]:
    """Return the tokens for `keys` that are not revoked and whose project still exists."""
    tokens = _read_tokens(map(_get_token_path, keys))
    return [token for token in tokens if token.project is None or catalog.find_project_path(token.project)]


def _get_token_path(key: str) -> Path:
    """Return the file for `key`, named by its SHA-256 hash to prevent path traversal and timing attacks."""
    return catalog.get_project_directory() / "links" / f"{hashlib.sha256(key.encode()).hexdigest()}.json"


def _read_tokens(paths: Iterable[Path]) -> list[AccessToken]:
    tokens = []
    for path in paths:
        with suppress(OSError, ValueError):  # revoked, or truncated by a full disk
            tokens.append(_AccessTokenSchema.decode_json(path.read_text(encoding="utf-8")))
    return tokens
