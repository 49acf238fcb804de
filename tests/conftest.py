import pytest

from workbench.project import access_tokens
from workbench.ui import access


@pytest.fixture(autouse=True)
def isolated_projects_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("CAUSAL_WORKBENCH_HOME", str(tmp_path / "projects"))


@pytest.fixture
def act_as_guest(monkeypatch):
    """Return a function that invites a guest to a project, and makes later page runs that guest's."""

    def invite_guest(path, name="", grants=()):
        monkeypatch.setenv(access.SHARE_ENVIRONMENT_VARIABLE, "1")
        access_token = access_tokens.create_token(path.stem, name, grants)
        monkeypatch.setattr(
            access, "read_access_tokens", lambda cookies: access_tokens.find_valid_tokens([access_token.key])
        )
        return access_token

    return invite_guest
