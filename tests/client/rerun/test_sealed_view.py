"""A rerun shows what the sealed run saw of `.git`, of bytecode, and of owners, hard links and pipes."""

import os
import shlex
import stat
import tempfile
from pathlib import Path

import pytest

from sealcase.errors import FormatError
from sealcase.format.digest import digest_of
from sealcase.format.statuses import Status, decode_statuses, encode_statuses
from sealcase.rerun.witness import seal_to_witness
from tests.client.capture.test_git_history import HISTORY, LAYOUTS, SHAPED, holds_a_pack
from tests.client.desk import SEALCASE, every_stored_byte, gaps_of
from tests.client.rerun.test_engine import edited, stored

pytestmark = pytest.mark.needs("git")

WALKS = "exec 2>&1; find . -type f; du -a; du -sb; ls -laR; git status; git log --oneline; cat .git/refs/heads/main"


def reproduces(desk, script):
    seal = desk.seal(script)
    report = desk.rerun(seal)
    assert report.verdict == "reproduced", report
    return seal


@pytest.mark.parametrize("packing", ["", "git gc -q; git commit -qm more --allow-empty"])
def test_a_walk_through_gits_folder_reproduces_beside_git_itself(desk, packing):
    desk.write(job_py="")
    desk.sh(f"{HISTORY}\n{packing}\npython -c 'import job'")
    reproduces(desk, WALKS)
    assert not holds_a_pack(desk)


def test_a_search_through_gits_folder_seals_no_object_file_and_no_token(desk):
    desk.sh(HISTORY + f"echo {SHAPED} > notes; git commit -qam leak; echo gone > notes; git commit -qam mend")
    desk.sh("git remote add origin https://agent:k9Xw2Qp7zz41@example.com/a.git")
    reproduces(desk, "grep -rn -e gone -e 'example hook' .")
    everything = every_stored_byte(desk.store)
    assert SHAPED.encode() not in everything
    assert b"k9Xw2Qp7zz41" not in everything
    assert not any(file.read_bytes() in everything for file in desk.project.glob(".git/objects/??/*"))


def test_an_archive_of_the_folder_is_judged_without_gits_files(desk):
    desk.sh(HISTORY + "git gc -q")
    assert desk.rerun(desk.seal("tar czvf ../all.tgz .")).verdict == "reproduced"
    assert desk.rerun(desk.seal("od -N8 /dev/urandom > notes; tar czf ../all.tgz .; rm notes")).verdict == "changed"


def test_a_repository_can_still_be_copied_and_removed(desk):
    desk.sh(HISTORY)
    reproduces(desk, "cp -r . $TMPDIR/copy && git -C $TMPDIR/copy status")
    reproduces(desk, "rm -r .git && ls -a")


def test_hooks_and_a_reflog_that_the_run_added_to_are_sealed(desk):
    desk.sh(HISTORY)
    desk.put(".git/hooks/pre-commit", "#!/bin/sh\necho checked > hook.txt\n").chmod(0o755)
    seal = reproduces(desk, "git commit -qm more --allow-empty && git reflog")
    assert gaps_of(seal) == []
    desk.sealcase("restore", "last", str(desk.folder / "restored"))
    assert not (desk.folder / "restored/.git/hooks").exists()


def test_a_linked_worktree_is_one_in_a_sandbox_and_never_leads_out_of_a_plain_folder(desk):
    desk.sh(HISTORY + LAYOUTS["worktree"])
    desk.put("../origin/.git/hooks/pre-commit", "#!/bin/sh\necho checked > hook.txt\n").chmod(0o755)
    reproduces(
        desk, "ls -lA; git worktree list; git rev-parse --git-dir; git commit -qm more --allow-empty; git reflog"
    )
    seal = desk.seal("git tag made-by-the-run")
    desk.sh("git tag -d made-by-the-run")
    desk.rerun(seal, sandbox=False)
    assert "made-by-the-run" not in desk.sh("git tag")


def test_a_push_is_judged_by_the_refs_of_the_bare_repository(desk):
    desk.sh(HISTORY + "git clone -q --bare . ../origin.git")
    push = "git commit -qm {} --allow-empty; git push -q ../origin.git main"
    reproduces(desk, push.format("more") + "; sleep 1")
    assert desk.rerun(desk.seal(push.format("$(od -An -N4 -tu4 /dev/urandom)"))).verdict == "changed"


def test_bytecode_that_the_run_cleared_away_was_there_first(desk):
    desk.write(job_py="")
    desk.sh("python -c 'import job'")
    reproduces(desk, "rm -rv __pycache__")


def test_a_rebase_that_was_under_way_goes_on(desk):
    desk.sh(HISTORY + "git checkout -q side; echo mine > notes; git commit -qam mine; git rebase main || true")
    reproduces(desk, "git status; echo both > notes; git add -A; GIT_EDITOR=true git rebase --continue; git log -n 3")


def test_the_sizes_of_an_old_commits_files_are_sealed_without_the_files(desk):
    desk.sh(HISTORY + "git gc -q")
    reproduces(desk, "git ls-tree -rl HEAD~6")
    assert b"note 2" not in every_stored_byte(desk.store)


def test_hard_links_pipes_and_sockets_are_restored(desk):
    desk.write(a="one\n")
    desk.sh("""ln a b; mkfifo pipe; python -c 'import socket; socket.socket(socket.AF_UNIX).bind("socket")'""")
    seal = reproduces(desk, "test -S socket && (echo hello > pipe &) && cat pipe && echo two >> a && cat b")
    assert [artifact.path for artifact in seal.written] == ["a", "b"]


def test_a_listing_shows_the_sealed_owners_links_and_times_until_the_run_changes_them(desk):
    desk.write(a="one\n", src__b="")
    desk.sh("ln a ../elsewhere; ln src/b src/c")
    if os.geteuid() == 0:
        desk.sh("chown 65534:65534 a")
    reproduces(desk, "ls -l; stat a; du -a; mkdir src/new; echo two >> src/b; ls -ld src src/b")


def test_a_sealed_status_hides_no_change_that_the_run_makes(desk):
    desk.write(a="one\n")
    seal = desk.seal("ls -l a; seq $(od -An -N2 -tu2 /dev/urandom) >> a; stat -c %s a; rm a")
    assert desk.rerun(seal).stdout == "changed"


def test_only_programs_that_describe_files_are_told_a_sealed_status_and_never_in_a_witness(desk):
    desk.write(a="one\n")
    seal = desk.seal("stat -c %s a; wc -c < a")
    made_up = encode_statuses({f"{desk.project}/a": Status(stat.S_IFREG | 0o644, 1, 1, 0, 0, 77, 0, 0, 0)})
    stored(desk, made_up, b"77\n4\n")
    seal = edited(seal, files={"statuses": digest_of(made_up)}, streams={"stdout": digest_of(b"77\n4\n")})
    assert desk.rerun(seal).verdict == "reproduced"
    assert desk.rerun(seal_to_witness(seal, None)).verdict == "changed"


@pytest.mark.parametrize("data", [b"[]", b'{"/a": [1]}', b'{"/a": [0, 1, -1, 0, 0, 0, 0, 0, 0]}', b"\xff"])
def test_damaged_statuses_are_refused(data):
    with pytest.raises(FormatError, match="statuses"):
        decode_statuses(data)


def test_a_process_id_is_excused_in_a_log_and_in_the_name_of_a_scratch_file(desk):
    reproduces(desk, "touch ztest$$.c; ls ztest* > configure.log; rm ztest$$.c")
    assert desk.rerun(desk.seal("touch z$$; echo z$(($$ + 1)) > configure.log; rm z$$")).verdict == "changed"


def test_a_labelled_number_is_excused_only_if_it_was_a_process_id(desk):
    reproduces(desk, "sleep 0 & echo pid=$! pid=$$ pid=$PPID; wait")
    assert desk.rerun(desk.seal("echo pid=$(($$ + 5000))")).verdict == "changed"


@pytest.mark.usefixtures("tracer_and_sandbox")
def test_a_containers_small_process_ids_are_told_from_small_results(desk):
    def verdict_of(script):
        container = ["bwrap", "--unshare-user", "--unshare-pid", "--dev-bind", "/", "/", "--proc", "/proc"]
        desk.sh(shlex.join([*container, *SEALCASE, "run", "--", "sh", "-c", script]))
        assert desk.last().predicate.process_ids[0].id < 100
        return desk.rerun(desk.last()).verdict

    assert verdict_of("sleep 0 & echo $$ started $!; wait") == "reproduced"
    assert verdict_of("echo $(($$ + 50)) rows") == "changed"


def test_the_fix_for_a_committed_key_leads_to_a_run_that_reproduces(desk):
    desk.write(tests__key=f"{SHAPED}\n", a="one\n")
    desk.commit()
    report = desk.rerun(desk.seal("find . -name .git -prune -o -type f -exec wc -c {} +"))
    assert report.verdict == "blocked"
    (desk.project.parent / "sealcase").write_text(f'#!/bin/sh\nexec {" ".join(SEALCASE)} "$@"\n')
    desk.sh(f"chmod +x ../sealcase; PATH=$PATH:{desk.folder}; {report.causes[0].fix}")
    assert desk.rerun(desk.last()).verdict == "reproduced"
    assert (desk.project / "tests/key").exists()
    assert SHAPED.encode() not in every_stored_byte(desk.store)


def test_the_fix_for_a_credential_file_is_the_setting_that_clears_it(desk):
    desk.put(".env", "MODE=test\n")
    report = desk.rerun(desk.seal("cat .env"))
    desk.put("sealcase.toml", report.causes[0].fix)
    reproduces(desk, "cat .env")


def test_a_new_folder_has_its_sealed_size_on_another_file_system(desk):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as in_memory:
        if not os.stat(desk.project).st_blocks or os.stat(in_memory).st_blocks:
            pytest.skip("it needs a file system that gives a folder a block, and one that doesn't")
        if os.statvfs(in_memory).f_flag & os.ST_NOEXEC:
            pytest.skip("no program may run from /dev/shm here")
        seal = desk.seal("mkdir -p dist/css; echo a > dist/css/a; du -a dist; stat -c '%s %b' dist /proc/sys")
        assert desk.rerun(seal, cache=Path(in_memory)).verdict == "reproduced"
        assert desk.rerun(edited(seal, files={"folder_bytes": None}), cache=Path(in_memory)).verdict == "changed"


def test_no_folder_size_is_sealed_for_a_run_that_shows_none(desk):
    assert desk.seal("mkdir dist").predicate.files.folder_bytes is None
