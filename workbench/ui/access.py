"""Access control. A shared server answers only requests that carry a valid access token.

Opening a secret link moves its token into a cookie, so a URL copied from the browser does not disclose it.
"""

import os
from collections.abc import Mapping

import streamlit as st
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit import config
from streamlit.runtime.scriptrunner import get_script_run_ctx

from workbench.project import access_tokens
from workbench.project.access_tokens import AccessToken
from workbench.project.permissions import Actor

SHARE_ENVIRONMENT_VARIABLE = "CAUSAL_WORKBENCH_SHARE"
COOKIE_NAME = "causal_workbench_keys"
LOOPBACK_NAMES = frozenset({"127.0.0.1", "localhost", "::1"})
_FORWARDING_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_MAX_TOKEN_COUNT = 40
_COOKIE_MAX_AGE_SECONDS = 90 * 86_400
_ACCESS_DENIED_MESSAGE = "You need a secret link to come in. If yours has stopped working, ask the owner for a new one."
_ACCESS_DENIED_HTML = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Causal Workbench</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<body style="font: 17px/1.5 system-ui; max-width: 32rem; margin: 20vh auto; padding: 0 1rem">
<h1 style="font-size: 1.5rem">Causal Workbench</h1><p>%s</p></body></html>"""
# Neither path discloses project data. Streamlit's frontend reports a 403 on either as a CORS error.
_PUBLIC_PATHS = ("/_stcore/health", "/_stcore/host-config")
_REVOCATION_SCRIPT = """<style>.stElementContainer:has(#revocation) { display: none }</style>
<script id="revocation">
window.revocationTimer ??= setInterval(async () => {
    const response = await fetch(location.href, { method: "HEAD", cache: "no-store" }).catch(() => null);
    if (response?.status === 403) location.reload();
}, 2000);
</script>"""


def is_shared() -> bool:
    """Return whether the server is shared. Reads Streamlit's configuration, so it covers every launch method."""
    get_option = config.get_option
    host_names = {get_option("server.address"), get_option("browser.serverAddress")}
    host_names.update(get_option("server.allowedHosts") or ["*"])
    allows_cross_origin = get_option("server.corsAllowedOrigins") or not get_option("server.enableCORS")
    return bool(os.environ.get(SHARE_ENVIRONMENT_VARIABLE) or allows_cross_origin or host_names - LOOPBACK_NAMES)


def read_access_tokens(cookies: Mapping[str, str]) -> list[AccessToken]:
    """Return the valid access tokens in `cookies`, most recently opened first."""
    return access_tokens.find_valid_tokens(cookies.get(COOKIE_NAME, "").split(".")[:_MAX_TOKEN_COUNT])


def get_guest_project_ids(cookies: Mapping[str, str]) -> tuple[str, ...] | None:
    """Return the project ids that `cookies` grant access to, most recent token first, or None for the owner."""
    if not is_shared():
        return None
    project_ids = [token.project for token in read_access_tokens(cookies)]
    return None if None in project_ids else tuple(filter(None, project_ids))


def get_session_actor(project_id: str | None) -> Actor:
    """Return the session's actor for `project_id`. Tokens are read on each call, so revocation is immediate."""
    if get_script_run_ctx(suppress_warning=True) is None:  # a background job, authorized when it was started
        return Actor()
    reviewer, guest_project_ids = st.session_state.get("reviewer", ""), get_guest_project_ids(st.context.cookies)
    if guest_project_ids is None:
        return Actor(reviewer)
    if project_id not in guest_project_ids:
        return Actor(reviewer, "", frozenset())
    token = next(token for token in read_access_tokens(st.context.cookies) if token.project == project_id)
    return Actor(token.made_for or reviewer, token.id, token.permissions)


def inject_revocation_script() -> None:
    """On a shared server, poll from the browser and reload into the access-denied page on HTTP 403."""
    if is_shared():
        st.html(_REVOCATION_SCRIPT, unsafe_allow_javascript=True)


class AccessMiddleware:
    """ASGI middleware that authenticates every request, including downloads and uploads."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or (scope["type"] == "http" and _is_public_path(scope["path"])):
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        if not is_shared():
            if any(header in request.headers for header in _FORWARDING_HEADERS):
                message = "This server is for its own computer only. To serve through a proxy, start it with --share."
                return await _deny_request(scope, receive, send, message)
            return await self.app(scope, receive, send)
        cookie_tokens = read_access_tokens(request.cookies)
        if scope["type"] == "http" and (
            tokens := access_tokens.find_valid_tokens([request.query_params.get("key", "")])
        ):
            return await _build_login_redirect(request, tokens[0], cookie_tokens)(scope, receive, send)
        if not cookie_tokens:
            return await _deny_request(scope, receive, send, _ACCESS_DENIED_MESSAGE)

        async def receive_if_authorized() -> Message:
            """Receive the next message, closing the WebSocket if a token was revoked since it connected."""
            message = await receive()
            if message["type"] == "websocket.receive" and read_access_tokens(request.cookies) != cookie_tokens:
                await send({"type": "websocket.close", "code": 1008})
                return {"type": "websocket.disconnect", "code": 1008}
            return message

        return await self.app(scope, receive_if_authorized, send)


def _is_public_path(path: str) -> bool:
    base_path = config.get_option("server.baseUrlPath").strip("/")
    return path.removeprefix(f"/{base_path}" if base_path else "") in _PUBLIC_PATHS


def _build_login_redirect(
    request: HTTPConnection, new_token: AccessToken, cookie_tokens: list[AccessToken]
) -> Response:
    """Return a redirect that stores `new_token`, followed by `cookie_tokens`, in the cookie."""
    # The location is only a query string, which preserves a proxy's scheme, host and path.
    response = RedirectResponse(f"?project={new_token.project}" if new_token.project else "?", 303)
    keys = list(dict.fromkeys(token.key for token in (new_token, *cookie_tokens)))[:_MAX_TOKEN_COUNT]
    is_https = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    response.set_cookie(COOKIE_NAME, ".".join(keys), _COOKIE_MAX_AGE_SECONDS, httponly=True, secure=is_https)
    response.headers["Cache-Control"] = "no-store"
    return response


async def _deny_request(scope: Scope, receive: Receive, send: Send, message: str) -> None:
    """Close a WebSocket with code 1008, or answer an HTTP request with status 403 and `message`."""
    if scope["type"] == "websocket":
        await send({"type": "websocket.close", "code": 1008})
    else:
        await HTMLResponse(_ACCESS_DENIED_HTML % message, 403, {"Cache-Control": "no-store"})(scope, receive, send)
