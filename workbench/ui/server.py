"""Starting the server, which accepts only local connections unless it is shared."""

import errno
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import streamlit as st
from streamlit import config, net_util
from streamlit.web import cli

from workbench.errors import ExecutionError, InvalidParameterError, WorkbenchError
from workbench.locations import APP_DIRECTORY
from workbench.project import access_tokens
from workbench.ui import access, session

SHELL_SCRIPT = Path(__file__).with_name("shell.py")
_LOOPBACK_ADDRESS = "127.0.0.1"
_STARTED_EVENT = threading.Event()


def disable_ip_lookups() -> None:
    """Disable the IP lookups that Streamlit makes over the internet when a cross-origin page opens a WebSocket."""
    for name in ("get_external_ip", "get_internal_ip"):
        if not hasattr(net_util, name):  # setattr would succeed, and leave the renamed function enabled
            raise AttributeError(f"streamlit.net_util has no function {name}, so its IP lookup cannot be disabled.")
        setattr(net_util, name, lambda: None)


def pin_import_path() -> None:
    """Add the shell script's directory to `sys.path` permanently.

    Otherwise Streamlit changes `sys.path` on each run, which can break a concurrent import in a job.
    """
    sys.path.append(str(SHELL_SCRIPT.parent))


def render_uncaught_error(error: Exception) -> bool:
    """Render a message in place of the traceback of `error`, which Streamlit has already logged."""
    message = "Something went wrong on this page. Your project is unharmed; the server's log has the details."
    session.render_error(error if isinstance(error, WorkbenchError) else message)
    st.page_link(session.create_page("start" if session.is_owner() else "welcome"), label="Back to the first page")
    return True


def run_server(
    port: int | None,
    open_browser: bool,
    is_shared: bool = False,
    address: str = _LOOPBACK_ADDRESS,
    allowed_hosts: Sequence[str] = (),
) -> None:
    """Run the app on `address` and `port`, or on the first free port from 8501 if `port` is None.

    `is_shared` requires access tokens. `allowed_hosts` lists the host names that clients use, e.g. a proxy's.
    """
    if port is not None and not 0 < port < 2**16:
        raise InvalidParameterError(f"There is no port {port}. Choose one from 1 to 65535.", code="invalid_port")
    candidates = [port] if port else range(8501, 8601)
    free_port = next((candidate for candidate in candidates if _is_port_free(address, candidate)), None)
    if free_port is None:
        raise ExecutionError(f"Port {port or 8501} is in use. Choose another with --port.", code="port_in_use")
    if is_shared:
        os.environ[access.SHARE_ENVIRONMENT_VARIABLE] = "1"
    if open_browser:
        threading.Thread(target=_open_browser_when_ready, daemon=True).start()
    # Command-line flags take precedence over Streamlit's environment variables.
    flags = [f"--server.port={free_port}", f"--server.address={address}"]
    if allowed_hosts or address != _LOOPBACK_ADDRESS:
        # Without `allowed_hosts`, accept any host: a page on another site does not receive the token cookie.
        host_names = [*(allowed_hosts or ([] if address in access.LOOPBACK_NAMES else ["*"])), *access.LOOPBACK_NAMES]
        flags += [f"--server.allowedHosts={name}" for name in host_names]
    cli.main(["run", str(APP_DIRECTORY / "app.py"), *flags], prog_name="streamlit")


@asynccontextmanager
async def announce_urls(app: object) -> AsyncIterator[None]:
    """Print the server's URLs. As the ASGI lifespan handler, this runs for every launch method."""
    print(f"Causal Workbench is at {_get_owner_url()}", flush=True)
    if access.is_shared():
        owner_key = access_tokens.get_or_create_owner_token().key
        for host in sorted(set(config.get_option("server.allowedHosts")) - access.LOOPBACK_NAMES - {"*"}):
            print(f"Through a TLS proxy: https://{host}/{_get_base_path()}?key={owner_key}")
        print("That is your secret link, to every project. Make links for others on the Export page.", flush=True)
        if config.get_option("server.address") in access.LOOPBACK_NAMES:
            print("Other computers reach it only through a tunnel or a proxy, or with --address.", flush=True)
    _STARTED_EVENT.set()
    yield


def _get_base_path() -> str:
    return f"{config.get_option('server.baseUrlPath').strip('/')}/".lstrip("/")


def _get_owner_url() -> str:
    address = config.get_option("server.address")
    host = _LOOPBACK_ADDRESS if address in (None, "0.0.0.0", "::") else f"[{address}]" if ":" in address else address
    scheme = "https" if config.get_option("server.sslCertFile") else "http"
    query = f"?key={access_tokens.get_or_create_owner_token().key}" if access.is_shared() else ""
    return f"{scheme}://{host}:{config.get_option('server.port')}/{_get_base_path()}{query}"


def _is_port_free(address: str, port: int) -> bool:
    try:
        socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET).close()
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            reason = os.strerror(error.errno or 0)
            message = f"Cannot listen on {address}, port {port}: {reason}. Check --address and --port."
            raise ExecutionError(message, code="cannot_listen") from error
        return False
    return True


def _open_browser_when_ready() -> None:
    _STARTED_EVENT.wait()
    webbrowser.open(_get_owner_url())
