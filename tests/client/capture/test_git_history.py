import pytest

from tests.client.desk import every_stored_byte, gaps_of

pytestmark = pytest.mark.needs("git")

PASSWORD = "k9Xw2Qp7zz41"
SHAPED = "ghp_" + "a1B2" * 9
HISTORY = """
git config --global user.name agent; git config --global user.email agent@example.com
git init -qb main .; mkdir src
for n in 1 2 3 4 5 6 7 8; do
    seq $((n * 200)) > src/lines; echo "note $n" > notes; git add -A; git commit -qm "step number $n"
    if [ $n = 2 ]; then git tag -am "first release" v1.0; fi
done
git checkout -qb side HEAD~4; echo aside > other; git add -A; git commit -qm "unread side branch"; git checkout -q main
"""
MOVE_AWAY = "mv $PWD ../origin; cd ..; "
LAYOUTS = {
    "loose": "",
    "packed": "git gc -q",
    "shallow": MOVE_AWAY + "git clone -q --depth 7 file://$PWD/origin project",
    "worktree": "git gc -q; " + MOVE_AWAY + "git -C origin worktree add -qb work ../project",
    "borrowing": MOVE_AWAY + "git clone -q --bare origin bare; git -C bare gc -q; git clone -q --shared bare project",
}
READERS = (
    "git log --oneline --decorate -n 3",
    "git describe --always --dirty",
    "git blame src/lines",
    "git diff HEAD~3",
    "git shortlog -s HEAD",
    "git status",
    "git branch -r",
    "git for-each-ref",
    "git reflog",
    "git rev-list --count HEAD",
    "git rev-parse --is-shallow-repository",
)


def reproduces(desk, script, *options, **more):
    seal = desk.seal(script, *options, **more)
    assert seal.predicate.receipt.exit_code == 0
    assert gaps_of(seal) == []
    report = desk.rerun(seal)
    assert report.verdict == "reproduced", report
    return seal


def holds_a_pack(desk):
    stored = every_stored_byte(desk.store)
    return any(pack.read_bytes() in stored for pack in desk.folder.rglob("objects/pack/*.pack"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_history_that_a_run_read_is_sealed_with_no_option(desk, layout):
    desk.sh(HISTORY + LAYOUTS[layout])
    reproduces(desk, " && ".join(READERS))
    assert not holds_a_pack(desk)


def test_a_commit_graph_answers_for_commits_that_are_never_read(desk):
    desk.sh(HISTORY + "git gc -q")
    reproduces(desk, "git rev-list --count HEAD && git describe && git rev-parse side")
    reproduces(desk, "git diff HEAD~3 && git rev-list HEAD~5")


def test_what_the_run_never_read_is_not_sealed(desk):
    desk.sh(HISTORY + "git repack -qad --window 0; git pack-refs --all")
    reproduces(desk, "git log -n 2 && git status")
    stored = every_stored_byte(desk.store)
    assert b"step number 7" in stored
    for unread in (b"step number 3", b"note 7", b"unread side branch", b"refs/heads/side"):
        assert unread not in stored


def test_a_run_that_moves_the_branch_starts_from_where_it_was(desk):
    desk.sh(HISTORY + "git gc -q")
    reproduces(desk, "git log --format=%s -n 2 && git reset -q --hard HEAD~2 && git branch -D side && cat notes")


@pytest.mark.parametrize("clone", ["", "--bare"])
def test_a_repository_outside_the_workspace(desk, clone):
    desk.sh(HISTORY + f"git clone -q {clone} . ~/other; git -C ~/other gc -q; rm -rf .git")
    seal = reproduces(desk, "git -C ~/other log -p -n 2 && git -C ~/other describe")
    assert not holds_a_pack(desk)
    desk.sealcase("restore", seal.id, str(desk.folder / "restored"))
    assert {path.name for path in (desk.folder / "restored").iterdir()} == {"notes", "src"}


def test_an_outside_repository_that_the_run_changed_is_a_gap(desk):
    desk.sh(HISTORY + "git clone -q . ~/other")
    seal = desk.seal("git -C ~/other reset -q --soft HEAD~1")
    assert gaps_of(seal) == [("git_history", f"{desk.home}/other")]


def test_secrets_in_history_are_withheld_and_masked(desk):
    desk.write(_env=f"DB_PASSWORD={PASSWORD}\n", deploy_sh=f"login {SHAPED}\n", private_csv="left out\n", plain="a\n")
    desk.sh(HISTORY + "git rm -q .env deploy.sh private.csv; git commit -qm tidy; git gc -q")
    desk.write(_sealignore="private.csv\n")
    unnamed = desk.sh("echo nameless blob | git hash-object -w --stdin").strip()
    script = f"git show HEAD~:.env HEAD~:deploy.sh; git show HEAD~:private.csv {unnamed} | wc -l"
    seal = desk.seal(script)
    assert sorted(gaps_of(seal)) == [
        ("left_out", "private.csv"),
        ("secret_file", ".env"),
        ("secret_file", ".git"),
        ("secret_file", "deploy.sh"),
    ]
    stored = every_stored_byte(desk.store)
    for kept_out in (PASSWORD, SHAPED, "left out\n", "nameless blob"):
        assert kept_out.encode() not in stored
    assert desk.rerun(seal).verdict == "blocked"


def test_another_reader_of_packs_is_a_gap_unless_all_history_is_sealed(desk):
    desk.sh(HISTORY + "git gc -q")
    script = "cat .git/objects/pack/*.pack > /dev/null; git log -n 1"
    assert [kind for kind, _ in gaps_of(desk.seal(script))] == ["git_history"]
    reproduces(desk, script, "--git-history")


def test_git_logs_its_reads_even_with_a_cleared_environment(desk):
    desk.sh(HISTORY + "git gc -q")
    reproduces(desk, "env -i /usr/bin/git show HEAD~3:notes $(yes HEAD~2:notes | head -n 500)")


def test_the_users_own_log_of_pack_reads_stays_theirs(desk):
    desk.sh(HISTORY + "git gc -q")
    seal = desk.seal("git log -n 3", env={"GIT_TRACE_PACK_ACCESS": str(desk.tmp / "log")})
    assert ".pack " in (desk.tmp / "log").read_text()
    assert [kind for kind, _ in gaps_of(seal)] == ["git_history"]


def test_restore_gives_a_sound_repository(desk):
    desk.sh(HISTORY + "git gc -q")
    in_part = desk.seal("git log --oneline --decorate -n 3")
    whole = reproduces(desk, "git log --oneline -n 1", "--git-history")
    for seal, commits in ((in_part, "1\n"), (whole, "9\n")):
        desk.sealcase("restore", seal.id, str(desk.folder / seal.id))
        assert desk.sh(f"cd ../{seal.id}; git fsck > /dev/null; git gc -q; git rev-list --all --count") == commits


def test_a_cause_offers_all_history_when_git_misses_an_object(desk):
    desk.sh(HISTORY + "git repack -qad --window 0")
    report = desk.rerun(desk.seal("git cat-file -s " + desk.sh("git rev-parse HEAD~3:notes").strip()))
    assert "--git-history" in next(cause.fix for cause in report.causes if cause.subject == ".git")


def test_a_secret_in_a_blob_without_a_path_is_masked_in_the_output(desk):
    secret = "fk7Qw2Zr9Lm4Xv8B"
    desk.write(_env=f"API_TOKEN={secret}\n")
    desk.commit()
    oid = desk.sh("git rev-parse HEAD:.env").strip()
    desk.sh("git rm -q .env")
    desk.commit()
    seal = desk.seal(f"git cat-file -p {oid}")
    assert desk.read(seal.predicate.streams.stdout).startswith(b"API_TOKEN=[secret:")
    assert secret.encode() not in every_stored_byte(desk.store)
