import pytest
from streamlit import config

from tests.project.factories import create_tutoring_project
from workbench.project import access_tokens, catalog, trash
from workbench.ui import access

LOCAL_ONLY_OPTIONS = {
    "server.address": "127.0.0.1",
    "server.allowedHosts": ["127.0.0.1", "localhost"],
    "browser.serverAddress": "localhost",
    "server.corsAllowedOrigins": [],
    "server.enableCORS": True,
}


@pytest.mark.parametrize(
    "option_overrides",
    [
        {},
        {"server.address": "0.0.0.0"},
        {"server.address": None},
        {"server.allowedHosts": []},
        {"server.allowedHosts": ["localhost", "workbench.test"]},
        {"browser.serverAddress": "workbench.test"},
        {"server.corsAllowedOrigins": ["https://workbench.test"]},
        {"server.enableCORS": False},
    ],
)
def test_exposed_server_requires_access_token(monkeypatch, option_overrides):
    monkeypatch.setattr(config, "get_option", (LOCAL_ONLY_OPTIONS | option_overrides).__getitem__)
    assert access.get_guest_project_ids({}) == (() if option_overrides else None)


def test_token_opens_its_project_until_revoked_or_trashed(monkeypatch):
    monkeypatch.setenv(access.SHARE_ENVIRONMENT_VARIABLE, "1")
    path = create_tutoring_project()
    first, second = access_tokens.create_token(path.stem), access_tokens.create_token(path.stem)

    def get_accessible_projects(*keys):
        return access.get_guest_project_ids({access.COOKIE_NAME: ".".join(keys)})

    assert get_accessible_projects(first.key) == (path.stem,)
    assert get_accessible_projects(first.key, access_tokens.get_or_create_owner_token().key) is None
    assert get_accessible_projects("../owner", "") == ()
    assert first.key.encode() not in catalog.export_project(path)
    access_tokens.revoke_token(first)
    assert (get_accessible_projects(first.key), get_accessible_projects(second.key)) == ((), (path.stem,))
    trash.trash_project(path)
    assert get_accessible_projects(second.key) == ()
