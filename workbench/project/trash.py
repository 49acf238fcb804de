"""Recoverable deletion: a deleted project stays in the trash directory until it is restored or purged."""

from pathlib import Path

from workbench.caching import clear_caches
from workbench.project import access_tokens, catalog, jobs
from workbench.project.permissions import require_permission
from workbench.project.storage import database


def get_trash_directory() -> Path:
    return catalog.get_project_directory() / "trash"


def list_trashed_projects() -> list[catalog.ProjectListing]:
    return catalog.scan_projects(get_trash_directory())


def trash_project(path: Path) -> None:
    """Move the project at `path` to the trash. Its invitations stop working until it is restored."""
    require_permission(path)
    jobs.cancel_job(path)
    _move_project(path, get_trash_directory())
    clear_caches()


def restore_project(path: Path) -> None:
    """Move the trashed project at `path` back to the project directory."""
    require_permission(path)
    _move_project(path, catalog.get_project_directory())


def purge_project(path: Path) -> None:
    """Delete the trashed project at `path` permanently, with its invitations."""
    require_permission(path)
    with database.translate_errors(path):
        for token in access_tokens.list_project_tokens(path.stem):
            access_tokens.revoke_token(token)
        for file in get_trash_directory().glob(f"{path.stem}.*"):
            file.unlink(missing_ok=True)


def _move_project(path: Path, directory: Path) -> None:
    """Move the file at `path` and its rollback journal to `directory`. Do nothing if the file is missing."""
    with database.translate_errors(path):
        directory.mkdir(mode=0o700, exist_ok=True)
        for file in path.parent.glob(f"{path.name}*"):
            file.rename(directory / file.name)
