"""Input over a size limit is rejected before allocation, so these tests run under a memory limit."""

import subprocess
import sys

import pytest

from workbench.locations import APP_DIRECTORY

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA and /proc require Linux")

SCRIPT = """
import resource, sys, zipfile
from pathlib import Path
import networkx as nx, numpy as np, pandas as pd
import workbench as wb
from workbench.model.inference import engine

def write_file(name, text):
    path = Path(sys.argv[1], name)
    path.write_text(text)
    return path

with open(huge := write_file("huge.csv", ""), "r+b") as opened:
    opened.truncate(501 * 2**20)
with zipfile.ZipFile(bomb := write_file("bomb.xlsx", ""), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
    packed.writestr("xl/workbook.xml", "<workbook/>")
    with packed.open("xl/worksheets/sheet1.xml", "w") as sheet:
        for _ in range(501):
            sheet.write(b" " * 2**20)
codes = pd.DataFrame(np.random.default_rng(0).integers(100, size=(2000, 36))).astype(str).add_prefix("v")
grid = nx.DiGraph([(f"v{a}", f"v{b}") for a in range(36) for b in (a + 1, a + 6) if b < 36])
dense = wb.fit(grid, codes.map(lambda code: "abcdefghijklmnopqrst"[int(code) % 20]), "k2")
engine.compile_inference_kernels()
attempts = [
    lambda: wb.read_table(huge),
    lambda: wb.read_table(bomb),
    lambda: wb.read_table(write_file("long.csv", "a,b\\n" + "1,2\\n" * 5_000_010)),
    lambda: wb.read_table(write_file("wide.csv", ",".join(f"c{n}" for n in range(501)) + "\\n" + "1," * 500 + "1")),
    lambda: wb.fit(nx.DiGraph(["ab"]), pd.DataFrame({"a": list(map(str, range(201))) * 9, "b": list("xyz") * 603})),
    lambda: wb.fit(nx.DiGraph([(f"v{n}", "v9") for n in range(8)]), codes).table("v9"),
    lambda: wb.derivatives(dense, "v35", "a"),
]
in_use = int(next(line for line in open("/proc/self/status") if line.startswith("VmData")).split()[1]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (in_use + 300 * 2**20,) * 2)
for attempt in attempts:
    try:
        attempt()
        print("accepted")
    except wb.LimitExceededError as error:
        print(error.code, error)
"""


def test_oversized_input_is_rejected_under_memory_limit(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, tmp_path], cwd=APP_DIRECTORY, text=True)
    expected_errors = [
        ("file_too_large", "500 MB"),
        ("file_too_large", "500 MB"),
        ("too_many_rows", "5,000,000"),
        ("too_many_columns", "500"),
        ("too_many_states", "200"),
        ("cpt_too_large", "1,000,000"),
        ("inference_too_large", "2 GB"),
    ]
    for (code, limit), line in zip(expected_errors, output.splitlines(), strict=True):
        assert line.startswith(f"{code} ") and limit in line
