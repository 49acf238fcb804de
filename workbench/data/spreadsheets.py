"""CSV output that is escaped against formula injection in spreadsheets."""

import re

import pandas as pd

from workbench.progress import track_progress

FORMULA_PATTERN = re.compile(r"'*\s*([=@]|[+-](?![\d.,]*\d$))")  # a signed number is not a formula
_BATCH_CELL_COUNT = 500_000


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `to_safe_csv` put before `cell`."""
    return cell[1:] if cell.startswith("'") and FORMULA_PATTERN.match(cell) else cell


def to_safe_csv(frame: pd.DataFrame) -> bytes:
    """Return `frame` as UTF-8 CSV, with an apostrophe before any text that a spreadsheet would evaluate."""

    def escape_formula(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and FORMULA_PATTERN.match(cell) else cell

    batch_size = max(1, _BATCH_CELL_COUNT // max(len(frame.columns), 1))
    escaped, chunks = frame.map(escape_formula).rename(columns=escape_formula), []
    for start in track_progress(range(0, max(len(frame), 1), batch_size), "Writing the rows"):
        batch = escaped.iloc[start : start + batch_size]
        chunks.append(batch.to_csv(index=False, header=start == 0, lineterminator="\n").encode())
    return b"".join(chunks)
