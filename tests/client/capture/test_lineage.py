import shlex

import pytest

from sealcase.format.digest import digest_of
from tests.client.desk import SEALCASE, gaps_of


def sources(seal):
    return {each.path: sorted(file.path for file in each.source_inputs) for each in seal.predicate.artifact_seal}


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("cat a | sort > x; cat b | sort > y", {"x": ["a"], "y": ["b"]}),
        ("sort < a > x; sort < b > y", {"x": ["a"], "y": ["b"]}),
        ("(sort a | uniq > x) & (sort b | uniq > y) & wait", {"x": ["a"], "y": ["b"]}),
        ("cp a mid; cat mid b > x; rm mid; cp c y", {"x": ["a", "b"], "y": ["c"]}),
        ("cp a $TMPDIR/mid; mv $TMPDIR/mid x", {"x": ["a"]}),
        ("cp a x; cp b x", {"x": ["b"]}),
        ("cat a >> b", {"b": ["a", "b"]}),
        ("echo $(cat a) > x", {"x": ["a"]}),
        ("while read line; do /bin/echo $line >> x; done < a", {"x": ["a"]}),
        ("mkdir d; cp a d/x; mv d e", {"e/x": ["a"]}),
        ("bash -c 'cat <(cat a) <(cat b) > x'", {"x": ["a", "b"]}),
        ("echo made > x", {"x": []}),
        ("python -c \"open('x', 'w').write(open('c').read())\"", {"x": ["c"]}),
    ],
)
def test_each_artifact_lists_its_own_inputs(desk, script, expected):
    desk.write(a="1\n2\n", b="3\n", c="4\n")
    assert sources(desk.seal(script)) == expected


def test_outside_files_are_inputs_under_their_absolute_paths(desk):
    (desk.home / "rates").write_text("7")
    (desk.home / "unread").write_text("never needed")
    seal = desk.seal("cat ~/rates > x")
    expected = [(str(desk.home / "rates"), digest_of(b"7"))]
    assert [(each.path, each.sha256) for each in seal.predicate.outside] == expected
    assert [(each.path, each.sha256) for each in seal.predicate.artifact_seal[0].source_inputs] == expected


def test_an_outside_file_is_listed_only_if_the_sealed_state_holds_it(desk):
    desk.put("../home/thing", "1")
    desk.put("../home/other", "2")
    script = "cd; cat thing; rm thing; mkdir thing; mv other thing; ls thing"
    predicate = desk.seal(script, "--input", "~/thing").predicate
    state = desk.listing(predicate.files.state)
    assert {state[file.path[1:]].kind for file in predicate.outside} == {"file"}


@pytest.mark.parametrize(
    ("copy", "gaps"), [("tee log.txt", []), ("sed -u s/^/x/ > log.txt", [("concurrent_change", "log.txt")])]
)
def test_a_copy_that_tee_makes_of_the_output_is_no_gap(desk, copy, gaps):
    script = "echo first; until test -s log.txt; do sleep 0.05; done"
    desk.sh(f"{shlex.join([*SEALCASE, 'run', '--', 'sh', '-c', script])} | {copy}")
    assert gaps_of(desk.last()) == gaps


@pytest.mark.needs("git")
def test_a_git_hook_is_sealed_only_if_it_ran(desk):
    desk.write(a_txt="a")
    desk.commit()
    desk.put(".git/hooks/post-checkout", "#!/bin/sh\n").chmod(0o755)
    hook = f"{desk.project}/.git/hooks/post-checkout".removeprefix("/")
    assert hook not in desk.listing(desk.seal("git status").predicate.files.inputs)
    seal = desk.seal("git checkout -qb other")
    assert hook in desk.listing(seal.predicate.files.inputs)
    assert gaps_of(seal) == []
