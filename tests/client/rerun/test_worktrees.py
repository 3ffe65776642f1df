"""A rerun's git finds the index, and the worktrees that share a repository, as the sealed run did."""

import pytest

from tests.client.desk import gaps_of
from tests.client.rerun.test_git_changes import CHANCE, CHANGES, differing
from tests.client.rerun.test_sealed_view import reproduces

pytestmark = [pytest.mark.needs("git"), pytest.mark.usefixtures("tracer_and_sandbox")]

IN_TWO_WORKTREES = {
    "a commit beside one": "echo more >> a; git commit -qam more",
    "their list": "git worktree list; git branch",
    "a merge of its work": "(cd side; echo more >> d/b; git commit -qam more); git merge --ff-only side; cat d/b",
    "a branch that it holds": "git checkout side 2>&1 || git branch -D side 2>&1 || echo refused",
    "a stash that both see": "echo more >> d/b; git stash -q; cd side; git stash pop -q; git diff",
    "each one's reflog": "git reflog; git -C side reflog; git ls-files -v; git -C side ls-files -v",
    "all of their refs": "git for-each-ref; git -C side for-each-ref; git pack-refs --all",
}


@pytest.fixture
def repository(desk):
    (desk.home / ".gitconfig").write_text("[user]\nname = Agent\nemail = agent@example.com\n")
    desk.write(a="a\n", d__b="b\n")
    desk.commit()
    desk.sh("git commit -q --allow-empty -m second; git commit -q --allow-empty -m third")
    return desk


@pytest.mark.parametrize("script", IN_TWO_WORKTREES.values(), ids=IN_TWO_WORKTREES)
def test_worktrees_share_their_repository(repository, script):
    repository.sh("git worktree add -q -b side side")
    reproduces(repository, script)


@pytest.mark.parametrize("own", ["sparse-checkout set e", "bisect start HEAD HEAD~2"])
@pytest.mark.parametrize("folder", [".", "side"])
def test_a_worktree_keeps_its_own_settings_and_refs(repository, folder, own):
    repository.sh(f"git worktree add -q -b side side; git -C {folder} {own}")
    script = (
        "for each in . side; do git -C $each status; git -C $each for-each-ref; done; git pack-refs --all; git tag t"
    )
    reproduces(repository, script)


def test_a_main_worktree_outside_the_workspace_is_shared_too(repository):
    repository.sh("git worktree add -q -b side ../linked")
    repository.project = repository.folder / "linked"
    reproduces(repository, "git worktree list; git -C ../project branch; git -C ../project status")


def test_other_work_in_a_neighbouring_worktree_is_changed(repository):
    repository.sh("git worktree add -q -b side side")
    report = repository.rerun(repository.seal(f"git -C side commit -q --allow-empty -m {CHANCE}"))
    assert differing(report) == [CHANGES, f"side/{CHANGES}"]


def test_a_restored_workspace_has_a_repository_in_each_worktree(repository):
    repository.sh("git worktree add -q -b side side")
    repository.seal("git status")
    repository.sealcase("restore", "last", str(repository.folder / "restored"))
    assert repository.sh("git -C ../restored/side rev-parse --git-dir --abbrev-ref HEAD").split() == [".git", "side"]


@pytest.mark.parametrize("script", ["git reset -q --hard", "git checkout -q -- .", "git diff-files --name-only"])
def test_an_index_that_is_older_than_its_files_is_so_in_a_rerun(repository, script):
    repository.sh("touch -d yesterday a")
    seal = reproduces(repository, f"{script}; git status --short; git show HEAD:a")
    written = [artifact.path for artifact in seal.predicate.artifact_seal]
    assert written == ([] if "diff-files" in script else ["a"])


def test_a_path_of_head_may_be_only_intended_to_be_added(repository):
    repository.sh("git rm -q --cached a; git add -N a")
    reproduces(repository, "git ls-files -s; git status --short; git clean -f")


@pytest.mark.parametrize("folder", [".worktrees/side", "../side"])
@pytest.mark.parametrize(
    "script",
    [
        "git worktree list; git worktree prune -v",
        "git -C {} status; git -C {} log --oneline; git merge --no-ff -m join side; git tag joined; git -C {} tag",
    ],
)
def test_a_worktree_beyond_the_workspaces_own_files_is_there_too(repository, folder, script):
    repository.sh(f"echo .worktrees > .git/info/exclude; git worktree add -q -b side {folder}")
    repository.sh(f"cd {folder}; echo more >> a; git commit -qam more")
    seal = reproduces(repository, script.replace("{}", folder))
    assert seal.predicate.gaps == ()


def test_a_commit_in_an_ignored_worktree_is_a_gap(repository):
    repository.sh("echo side > .git/info/exclude; git worktree add -q -b side side")
    seal = repository.seal("git -C side commit -q --allow-empty -m more")
    assert gaps_of(seal) == [("git_history", "side")]


@pytest.mark.parametrize("script", ["grep bare .git/config", "echo notes >> .git/info/exclude"])
def test_a_script_may_use_gits_files_without_git(repository, script):
    reproduces(repository, script)


def test_a_stale_file_that_a_filter_cleans_is_unchanged_without_the_filter(repository):
    repository.sh("git config --global filter.upper.clean 'tr a-z A-Z'; echo 'notes filter=upper' > .gitattributes")
    repository.sh("echo words > notes; git add -A; git commit -qm notes; touch -d yesterday notes")
    assert repository.rerun(repository.seal("git status --short", "--no-trace")).verdict == "reproduced"
