"""Whatever a run does to files, wherever they lie, its seal names each change and its rerun gets the same answers."""

import contextlib
import json
import os
import random
import stat
import time
from pathlib import Path

import pytest

from sealcase.format.digest import digest_of
from sealcase.format.predicate import Artifact
from tests.client.rerun import file_calls
from tests.client.rerun.test_engine import edited
from tests.client.rerun.test_sealed_view import reproduces

pytestmark = [pytest.mark.needs("git"), pytest.mark.usefixtures("tracer_and_sandbox")]

RESULT_FOLDERS = ("src", "build", "node_modules", "../home/data")
CACHES = (".mypy_cache", "../home/.cache")
LONG_AGO = 1_200_000_000

TWO_VERSIONS = "mkdir live next; echo old > live/app; echo new > next/app; echo new > next/more; chmod +x live/app"
SCRIPTS = {
    "an overwritten program": "echo built > live/app",
    "a replaced file that is then removed": "mv next/app live/app; rm live/app",
    "a change that reads nothing": "truncate -cs 2 live/app; chmod 700 next/app",
    "a listing after a move": "mv next final; ls final",
    "a folder in the place of another": "rm -r live; mv next live; echo more >> live/app; cat live/app",
    "a link in the place of a folder": "ls live; rm -r live; ln -s next live; ls live/",
    "a folder that is moved away and back": "mv live aside; mv aside live",
    "a file that is moved away and back": "mv live/app aside; mv aside live/app",
    "a move after one that failed": 'python -c \'import os; os.rename("none", "live/app")\' || mv live/app moved',
    "a file that is opened for writing and left as it was": "touch -a live/app",
    "a copy by hard links": "cp -al . ../copy; rm -r ../copy",
    "old folders that are cleared away": "python -c 'import os; print(os.stat(\"live\").st_mtime)'; rm -r live",
    "an archive with the times of folders": "tar --sort=name -cf - live | cksum",
}


@pytest.fixture
def project(desk):
    desk.write(**{".gitignore": "build\nnode_modules\n.mypy_cache\n"})
    desk.commit()
    return desk


def make_old(top):
    for path in (top, *top.rglob("*")):
        os.utime(path, (LONG_AGO, LONG_AGO), follow_symlinks=False)
    # Files that changed in the same tick as the run's start can't be told from its own.
    time.sleep(0.05)


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
@pytest.mark.parametrize("folder", ["build", "../home/data"])
def test_work_beyond_the_workspaces_own_files_reproduces(project, folder, script):
    project.sh(f"mkdir -p {folder}/site; cd {folder}/site; {TWO_VERSIONS}; ln -s app next/alias")
    make_old(project.project / folder)
    reproduces(project, f"cd {folder}/site; {script}")


@pytest.mark.parametrize("folder", ["build", "../home/data"])
def test_a_write_whose_time_is_put_back_makes_an_artifact(project, folder):
    project.put(f"{folder}/prices", "100")
    script = f"cd {folder}; touch -r prices $TMPDIR/time; printf 2 1<> prices; touch -r $TMPDIR/time prices"
    assert digest_of(b"200") in [artifact.sha256 for artifact in reproduces(project, script).written]


def test_a_link_with_another_target_and_the_same_time_is_an_artifact(project):
    script = "rm -f current; ln -s {} current; touch -h -d @1000 current"
    project.sh(script.format("a"))
    assert [artifact.path for artifact in reproduces(project, script.format("b")).written] == ["current"]


def test_a_link_that_is_moved_away_and_back_is_no_artifact_unless_the_seal_says_so(project):
    project.sh("ln -s a current")
    seal = reproduces(project, "mv current aside; mv aside current")
    assert seal.written == ()
    # Release 0.1.0 listed it.
    earlier = edited(seal, artifact_seal=(Artifact("current", digest_of(b"a"), 1, (), link=True),))
    assert project.rerun(earlier).verdict == "reproduced"


def test_a_file_in_a_cache_that_is_changed_unread_is_there_but_no_input(project):
    project.put("../home/.cache/tool", "private words")
    seal = reproduces(project, "chmod +x ~/.cache/tool && truncate -cs 2 ~/.cache/tool && echo done")
    assert seal.predicate.outside == ()
    assert seal.predicate.gaps == ()


def set_up(path, other, kind):
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "folder":
        path.mkdir()
    elif kind == "link":
        path.symlink_to(other)
    elif kind == "relative link":
        path.symlink_to(os.path.relpath(other, path.parent))
    else:
        with path.open("x") as file:
            file.write(str(path))
        path.chmod(0o755 if kind == "program" else 0o644)


def draw_case(chance, folders):
    """Fills some folders, and returns calls on their paths. Few names make calls meet."""

    def any_path():
        depth = chance.choice([1, 1, 1, 2, 2, 3])
        return chance.choice(folders).joinpath(*chance.choices("ab", k=depth))

    for folder in folders:
        folder.mkdir(parents=True)
    paths = [any_path() for _ in range(chance.randint(2, 8))]
    for path in paths:
        with contextlib.suppress(OSError):
            set_up(path, any_path(), chance.choice([*["file"] * 5, "program", "folder", "link", "relative link"]))
    paths += [any_path() for _ in paths]
    names = chance.choices([*file_calls.CALLS, *["read", "rename"] * 4], k=chance.randint(3, 25))
    return [(name, str(chance.choice(paths)), str(chance.choice(paths))) for name in names]


def contents(tops):
    """Returns the digest of each file and link, and whether it is a program."""
    found = {}
    for top in tops:
        for folder, folders, files in os.walk(top):
            for path in (Path(folder, name) for name in folders + files):
                if path.is_symlink():
                    found[path] = (digest_of(os.fsencode(path.readlink())), False)
                elif path.is_file():
                    found[path] = (digest_of(path.read_bytes()), bool(path.stat().st_mode & stat.S_IXUSR))
    return found


@pytest.mark.parametrize("seed", range(3))
def test_generated_work_is_sealed_whole_and_reproduces(project, seed):
    chance = random.Random(seed)
    tops = [(project.project / name).resolve() for name in (*RESULT_FOLDERS, *CACHES)]
    plan = []
    for case in range(150):
        plan += draw_case(chance, [top / str(case) for top in chance.sample(tops, chance.choice([1, 1, 2]))])
    project.write(plan_json=json.dumps(plan), calls_py=Path(file_calls.__file__).read_text())
    for top in tops:
        make_old(top)

    before = contents(tops[: len(RESULT_FOLDERS)])
    seal = project.seal("python calls.py")
    after = contents(tops[: len(RESULT_FOLDERS)])

    artifacts = {project.project / each.path: each for each in seal.predicate.artifact_seal}
    changed = {path for path in before.keys() | after.keys() if before.get(path) != after.get(path)}
    assert len(changed) > 100
    assert changed - artifacts.keys() == set()
    for path, artifact in artifacts.items():
        assert after.get(path, (None, False)) == (artifact.sha256, artifact.executable), path
    assert seal.predicate.gaps == ()
    report = project.rerun(seal)
    differing = [output for output in report.outputs if output.status != "same"]
    assert (report.verdict, report.stdout_diff, differing) == ("reproduced", None, [])
