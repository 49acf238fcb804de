"""The command-line interface. A command's module, with its slow imports, is loaded only when it runs."""

import io
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from workbench.cli.arguments import build_parser
from workbench.errors import WorkbenchError


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` (by default `sys.argv`), and return the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal may be unable to encode a name
    args = build_parser().parse_args(argv, Namespace(notices=[]))
    module_name, function_name = args.command.split(".")
    try:
        getattr(import_module(f"workbench.cli.{module_name}"), function_name)(args)
        sys.stdout.flush()
        sys.stderr.writelines(f"{notice}\n" for notice in dict.fromkeys(args.notices))
    except WorkbenchError as error:
        print(f"causal-workbench: {' '.join(str(error).split())}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as head, closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
