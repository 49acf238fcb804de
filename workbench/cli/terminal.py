"""Command output. Results go to standard output; notices and progress go to standard error."""

import json
import re
import sys
from argparse import Namespace
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from workbench.data.readers.documents import ExportedFile, write_exported_file
from workbench.errors import InvalidParameterError
from workbench.messages import quote_name
from workbench.progress import observe_progress

_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def sanitize_line(text: object) -> str:
    """Replace the control characters in `text`, which a terminal would interpret, with spaces."""
    return _CONTROL_CHARACTER_PATTERN.sub(" ", str(text))


def queue_notices(args: Namespace, notices: Iterable[object]) -> None:
    """Queue `notices` to print after the command succeeds, so that a failure prints only its error."""
    args.notices += map(sanitize_line, notices)


def print_result(args: Namespace, result: object, lines: Iterable[object]) -> None:
    """Print `result` as JSON if `args.json` is set, and otherwise `lines`."""
    print(json.dumps(result, indent=1) if args.json else "\n".join(map(sanitize_line, lines)))


def align_columns(rows: Sequence[Sequence[object]]) -> list[str]:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, map(str, row), widths, strict=False)).rstrip() for row in rows]


@contextmanager
def show_progress() -> Iterator[None]:
    """Draw the progress of this context on standard error if it is a terminal."""
    last_text = ""

    def draw_progress(fraction: float, step: str) -> None:
        nonlocal last_text
        if (text := f"{fraction:4.0%} {step}" if step else "") != last_text:
            print(f"\r\x1b[K{(last_text := text)}", end="", file=sys.stderr, flush=True)

    callback = draw_progress if sys.stderr.isatty() else None
    try:
        with observe_progress(callback):
            yield
    finally:
        draw_progress(1, "")


def validate_output_path(args: Namespace, output: Path | None, suffixes: Collection[str]) -> None:
    """Raise unless `output` has one of `suffixes`, is in an existing directory and is not an input file.

    Call this before any slow work.
    """
    if output is None:
        return
    if output.suffix.lower() not in suffixes:
        message = f"Cannot write {quote_name(output.name)}. End the name in {' or '.join(suffixes)}."
        raise InvalidParameterError(message, code="unknown_format")
    if not output.absolute().parent.is_dir():
        message = f"The output directory {quote_name(output.parent)} does not exist. Create it first."
        raise InvalidParameterError(message, code="missing_directory")
    for input_path in filter(None, (getattr(args, name, None) for name in ("data", "graph", "knowledge"))):
        if output.exists() and input_path.exists() and output.samefile(input_path):
            message = f"The output {quote_name(output)} would overwrite an input. Choose another name."
            raise InvalidParameterError(message, code="output_is_input")


def write_output(args: Namespace, exported_file: ExportedFile, description: str) -> None:
    queue_notices(args, [*write_exported_file(args.output, exported_file), f"Wrote {description} to {args.output}."])
    if args.json:
        print_result(args, {"output": str(args.output), "notices": list(map(str, exported_file.notices))}, ())
