"""Times the whole product, and prints Markdown. Memory is read from Linux's /proc.

python -m benchmarks.everything [--seed N] [functions] [commands] [pages] [server]
"""

import argparse
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.everything.commands import benchmark_commands
from benchmarks.everything.functions import benchmark_functions
from benchmarks.everything.measuring import SIZES, Part, Size, measure_at_size
from benchmarks.everything.pages import benchmark_pages
from benchmarks.everything.server import benchmark_server
from benchmarks.learning.report import format_markdown_table, format_measurement, print_parts


def _measure_all_sizes(part: Part, sizes: list[Size], seed: int) -> Iterator[str]:
    """Run `part` at each of `sizes` in a new process, so that none inherits caches or memory."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        results = [pool.submit(measure_at_size, part, size, seed).result() for size in sizes]
    yield format_markdown_table(
        ["Seconds / peak MB", *(f"{row_count:,} × {column_count}" for row_count, column_count in sizes)],
        [
            [
                name,
                *(
                    f"{format_measurement(measurements[name].seconds)} / {measurements[name].megabytes:,.0f}"
                    for measurements in results
                ),
            ]
            for name in results[0]
        ],
    )


def main() -> int:
    parts = {
        part.__name__.removeprefix("benchmark_"): part
        for part in (benchmark_functions, benchmark_commands, benchmark_pages, benchmark_server)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=0, help="another seed gives other tables")
    parser.add_argument("--size", type=int, nargs=2, action="append", metavar=("ROWS", "COLUMNS"))
    arguments = parser.parse_args()
    return print_parts(
        (
            part.__doc__,
            benchmark_server(arguments.seed)
            if part is benchmark_server
            else _measure_all_sizes(part, arguments.size or SIZES, arguments.seed),
        )
        for part in map(parts.__getitem__, arguments.parts)
    )


if __name__ == "__main__":
    sys.exit(main())
