"""The serve command."""

from argparse import Namespace

from workbench.project import access_tokens
from workbench.ui import server


def run_serve_command(args: Namespace) -> None:
    for access_token in access_tokens.list_project_tokens(None) if args.new_link else ():
        access_tokens.revoke_token(access_token)
    server.run_server(args.port, not args.no_browser, args.share, args.address, args.allow_host)
