"""The benchmark's tasks as regression tests: all that need no package index, and one of each kind that does."""

import pytest

from benchmarks.machines import ScratchMachine, load_tasks
from sealcase.rerun.engine import rerun
from sealcase.rerun.options import RerunOptions
from sealcase.store.catalog import Catalog
from sealcase.store.local import LocalStore

WITH_INDEX = (
    "old_pin editable_install private_index_package patched_package uv_run base_python_with_user_site untraced "
    "pytest_in_parallel coverage_reports invoice_as_pdf random_total_in_a_pdf"
)
TASKS = [
    task
    for task in load_tasks()
    if task.fits_one_machine and not task.slow and (not task.uses_index or task.name in WITH_INDEX.split())
]


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture
def report(task, tmp_path, downloads, rerun_cache, tracer_and_sandbox):
    if task.lacks:
        pytest.skip(f"the task needs {task.lacks}")
    machine = ScratchMachine(task, tmp_path / "machine", tmp_path / "store", downloads)
    machine.build()
    machine.seal()
    machine.drift()
    with LocalStore(tmp_path / "store") as store:
        catalog = Catalog(store)
        return rerun(catalog.load(catalog.ids()[0]), store, RerunOptions(cache=rerun_cache, diagnose=False))


@pytest.mark.parametrize("task", [task for task in TASKS if task.group != "differing"], ids=lambda task: task.name)
def test_a_run_reproduces_after_its_machine_is_wiped(task, report):
    assert report.verdict == "reproduced", f"{report.causes} {report.outputs}"
    assert report.exit_code == task.exit


@pytest.mark.parametrize("task", [task for task in TASKS if task.group == "differing"], ids=lambda task: task.name)
def test_a_run_that_differs_is_not_reproduced_and_its_cause_is_named(task, report):
    assert report.verdict in ("changed", "failed", "blocked"), report
    subjects = [cause.subject for cause in report.causes]
    assert task.cause in subjects if task.cause else subjects
