"""Damaged files are rejected, failed writes lose no data, and replaced data is erased."""

import gc
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import weakref
from contextlib import closing
from pathlib import Path

import pytest

import workbench as wb
from tests.project.factories import create_tutoring_project, run_learning_job
from workbench.atomic_io import write_atomically
from workbench.caching import clear_caches, memoize
from workbench.locations import APP_DIRECTORY
from workbench.project import access_tokens, catalog, results, trash
from workbench.project.facade import Project
from workbench.project.linked import edits as linked_edits
from workbench.project.storage import records
from workbench.project.storage.schema import DamagedProjectError
from workbench.project.storage.tables import load_cells, read_upload, serialize_cells
from workbench.review.decision_log import Verdict

SAVED_DIRECTORY = Path(__file__).with_name("saved")
SMALL_TABLE = b"code,dose,cured\na,1,no\nb,2,yes\nc,3,yes\n"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and permissions")


def read_content(path):
    with closing(sqlite3.connect(path)) as connection:
        tables = ("project", "tables", "columns", "settings", "runs", "log", "changes")
        return [connection.execute(f"SELECT * FROM {table}").fetchall() for table in tables]


def flip_bit(data, index):
    damaged = bytearray(data)
    damaged[index // 8] ^= 1 << index % 8
    return bytes(damaged)


def count_fragments(blob, data):
    """Return how many 32-byte fragments from the second quarter of `blob` occur in `data`."""
    return sum(blob[start : start + 32] in data for start in range(len(blob) // 4, len(blob) // 2, 32))


@pytest.fixture
def path():
    path = run_learning_job(create_tutoring_project())
    Project(path).record_review_step([Verdict("Commute", "Sleep", "causes", "Early buses")], "first")
    return path


def test_import_rejects_bit_flip_or_reads_original_content(path):
    data, expected, rejected_count = catalog.export_project(path), read_content(path), 0
    generator = random.Random(0)
    header_bits = [*range(16 * 8, 100 * 8, 7), 63 * 8, 63 * 8 + 1]  # the last two make the version 2 and 1
    nonzero_offsets = [offset for offset, value in enumerate(data) if value]
    for index in [*header_bits, *(8 * generator.choice(nonzero_offsets) + generator.randrange(8) for _ in range(300))]:
        try:
            copy = catalog.import_project(flip_bit(data, index))
        except wb.WorkbenchError:
            rejected_count += 1
        else:
            assert read_content(copy) == expected
    assert rejected_count > 290


def test_import_of_an_older_format_raises_only_workbench_errors():
    data, generator, rejected_count = (SAVED_DIRECTORY / "format_1.workbench").read_bytes(), random.Random(0), 0
    nonzero_offsets = [offset for offset, value in enumerate(data) if value]
    for _ in range(150):
        try:
            catalog.import_project(flip_bit(data, 8 * generator.choice(nonzero_offsets) + generator.randrange(8)))
        except wb.WorkbenchError:
            rejected_count += 1
    assert rejected_count > 20


def test_damaged_record_fails_load_export_and_write(path):
    records.load_project(path)
    path.write_bytes(path.read_bytes().replace(b"Early buses", b"Early bases"))
    for operation in (records.load_project, catalog.export_project, lambda path: Project(path).set_name("Other")):
        with pytest.raises(DamagedProjectError):
            operation(path)
    assert "damaged" in catalog.scan_projects()[0].error_message


def test_damaged_cells_fail_load_and_export(path):
    data, blob = path.read_bytes(), serialize_cells(load_cells(path))
    path.write_bytes(flip_bit(data, 8 * data.index(blob[5000:5016])))
    for operation in (load_cells, catalog.export_project):
        with pytest.raises(DamagedProjectError):
            operation(path)


def test_replace_table_erases_old_cells_from_file_export_and_memory(path):
    project = records.load_project(path)
    blob = serialize_cells(load_cells(path))
    references = [weakref.ref(results.get_dataset(project.source).frame), weakref.ref(results.get_model(project))]
    results.get_ranked_edges(project)
    assert count_fragments(blob, path.read_bytes()) > 100
    Project(path).replace_table(read_upload("new.csv", SMALL_TABLE), {})
    assert count_fragments(blob, path.read_bytes() + catalog.export_project(path)) == 0
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_remove_table_erases_its_cells():
    path = linked_edits.create_company_project()
    blob = serialize_cells(load_cells(path, "Employee"))
    assert count_fragments(blob, path.read_bytes()) > 10
    linked_edits.remove_table(path, "Employee")
    assert count_fragments(blob, path.read_bytes()) == 0


def test_format_2_replaced_cells_are_erased_on_open_import_and_export():
    data = (SAVED_DIRECTORY / "format_2_replaced.workbench").read_bytes()
    old_fragment = bytes.fromhex("4a5fc89887254cc28267cf8f8c49d838")
    assert old_fragment in data
    imported = catalog.import_project(data)
    stored = imported.with_stem("0" * 16)
    stored.write_bytes(data)
    os.utime(stored, (1e9, 1e9))
    assert old_fragment not in catalog.export_project(stored)
    assert [listing.modified_time.year for listing in catalog.scan_projects()][-1] == 2001
    for path in (imported, stored):
        assert old_fragment not in path.read_bytes()
        assert len(records.load_project(path).log) == 1
        assert load_cells(path).grid["code"].to_pylist() == ["a", "b", "c"]


def test_restore_recovers_project_and_purge_deletes_all_files(path):
    expected, token = read_content(path), access_tokens.create_token(path.stem)
    reference = weakref.ref(results.get_dataset(records.load_project(path).source).frame)
    trash.trash_project(path)
    assert (catalog.scan_projects(), access_tokens.find_valid_tokens([token.key]), reference()) == ([], [], None)
    trash.restore_project(trash.list_trashed_projects()[0].path)
    assert (read_content(path), access_tokens.find_valid_tokens([token.key])) == (expected, [token])
    trash.trash_project(path)
    trash.purge_project(trash.list_trashed_projects()[0].path)
    assert not [file for file in path.parent.rglob("*") if file.is_file()]


def test_memoize_discards_a_result_computed_across_a_clear():
    calls = []

    @memoize(maxsize=1)
    def compute_result():
        calls.append(clear_caches() if not calls else None)

    for _ in range(3):
        compute_result()
    assert len(calls) == 2


@posix_only
def test_failed_command_output_keeps_the_previous_file(path, tmp_path):
    output = tmp_path / "output" / "model.json"
    output.parent.mkdir()
    output.write_text("previous")
    code = f"""
import resource, sys
from workbench.cli import main
main(["fit", {str(path)!r}, "-o", {str(tmp_path / "warm.json")!r}])
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
sys.exit(main(["fit", {str(path)!r}, "-o", {str(output)!r}]))
"""
    result = subprocess.run([sys.executable, "-c", code], cwd=APP_DIRECTORY, capture_output=True, text=True)
    assert result.returncode == 1 and "Cannot write" in result.stderr
    assert [(file.name, file.read_text()) for file in output.parent.iterdir()] == [("model.json", "previous")]


@posix_only
def test_write_atomically_keeps_permissions_and_symbolic_links(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    write_atomically(link, b"new")
    assert (link.is_symlink(), target.read_bytes(), target.stat().st_mode & 0o777) == (True, b"new", 0o600)


@posix_only
def test_read_only_directory_allows_reads_and_is_named_in_errors():
    code = f"""
import os
import urllib.request  # pathlib loads it on demand, and the other user may be unable to read it
from workbench import WorkbenchError
from workbench import Project
from workbench.project import catalog
from workbench.project.storage import tables
upload = tables.read_upload("new.csv", {SMALL_TABLE!r})
if os.geteuid() == 0:  # root ignores permissions
    os.setuid(65534)
(listing,) = catalog.scan_projects()
print(listing.name, listing.error_message)
for change in (
    lambda: Project(listing.path).set_name("Other"),
    lambda: catalog.create_project_from_upload("New", upload),
):
    try:
        change()
    except WorkbenchError as error:
        print(error.code, error)
"""
    with tempfile.TemporaryDirectory() as directory:
        Path(shutil.copy(SAVED_DIRECTORY / "format_2_replaced.workbench", f"{directory}/{'0' * 16}.workbench")).chmod(
            0o444
        )
        Path(directory).chmod(0o555)
        environment = {**os.environ, "CAUSAL_WORKBENCH_HOME": directory}
        output = subprocess.check_output([sys.executable, "-c", code], cwd=APP_DIRECTORY, env=environment, text=True)
    first_line, *errors = output.splitlines()
    assert first_line == "Replaced None"
    assert [error.startswith("read_only ") and directory in error for error in errors] == [True, True]
