"""Follows the fix that a report offers for a result that varies, and reruns again."""

import shlex

import pytest

from sealcase.rerun.compare.excuses.text import Excerpt
from sealcase.rerun.explain.masks import proposed_masks
from tests.client.desk import causes_of

DRAW = "od -An -N8 -tx8 /dev/urandom | tr -d ' '"
BUILD = f"""
id=$({DRAW}); mkdir -p out/site/$id; echo same > out/notes.txt; echo $id > stamp.txt; echo $id > build.log
for page in a b c $id/d; do echo $id > out/site/$page.html; done; echo $id > out/site/$id/e.html
"""


def test_one_fix_covers_all_files_that_vary_and_a_folder_of_them_is_one_cause(desk):
    desk.write(build_sh=BUILD, sealcase_toml="[compare]\nignore = ['*.log']\n")
    report = desk.rerun(desk.seal("sh build.sh"), diagnose=True)
    assert list(causes_of(report)) == [("nondeterminism", "out/site/"), ("nondeterminism", "stamp.txt")]
    assert "differ in 7 files here, such as out/site/" in report.causes[0].message
    assert [cause.fix for cause in report.causes] == [
        '[compare]\nignore = ["*.log", "./out/site/", "./stamp.txt"]',
        None,
    ]

    desk.write(sealcase_toml=report.causes[0].fix)
    fixed = desk.rerun(desk.seal("sh build.sh"))
    assert fixed.verdict == "reproduced"
    assert [output.path for output in fixed.outputs] == ["out/notes.txt"]


def test_a_withheld_artifact_that_varies_says_why_it_has_no_diff(desk):
    desk.write(build_sh=f"echo SIGNING_KEY=$({DRAW}) > .env")
    report = desk.rerun(desk.seal("sh build.sh"), diagnose=True)
    (keys,) = report.outputs
    assert (report.verdict, keys.status) == ("changed", "changed")
    assert keys.diff.startswith("It is withheld as a secret, so only its hash was compared")


def test_lines_in_another_order_are_changed_and_the_fix_sorts_them_with_the_exit_code_kept(desk):
    report = desk.rerun(desk.seal("seq 50 | shuf; exit 3", exits=3), diagnose=True)
    assert report.verdict == "changed"
    assert list(causes_of(report)) == [("nondeterminism", "stdout")]
    assert "the same lines in another order" in report.causes[0].message

    desk.sealcase(*shlex.split(report.causes[0].fix)[1:], exits=3)
    fixed = desk.rerun(desk.last())
    assert (fixed.verdict, fixed.stdout) == ("reproduced", "same")


def test_another_order_that_each_rerun_repeats_is_the_first_cause(desk):
    # Such a value is not sealed, and nothing spells out the variable's name.
    seal = desk.seal("seq 3 | sort $(env | sed -n 's/^ORDE[R]=//p')", env={"ORDER": "--reverse"})
    report = desk.rerun(seal, diagnose=True)
    assert report.verdict == "changed"
    assert list(causes_of(report)) == [("artifact", "stdout"), ("state", "unsealed state")]
    assert "| sort" in report.causes[0].fix


def test_other_lines_are_not_called_another_order(desk):
    report = desk.rerun(desk.seal(f"seq 50 | shuf; {DRAW}"), diagnose=True)
    assert "order" not in report.causes[0].message
    assert "--ignore-stdout" in report.causes[0].fix


@pytest.mark.parametrize("more", ["", f"{DRAW} > stamp.txt"])
def test_a_printed_seed_gets_a_mask_that_leaves_the_rest_verified(desk, more):
    script = f"echo \"seed (drawn): $(od -An -N4 -tu4 /dev/urandom | tr -d ' ')\"; echo total 7; {more}"
    report = desk.rerun(desk.seal(script), diagnose=True)
    (fix,) = [cause.fix for cause in report.causes if cause.fix]
    assert fix.endswith(r'mask = ["seed \\(drawn\\): \\d+"]')

    desk.write(sealcase_toml=fix)
    assert desk.rerun(desk.seal(script)).verdict == "reproduced"
    assert desk.rerun(desk.seal(f"{script}\n{DRAW}")).verdict == "changed"


@pytest.mark.parametrize(
    ("first", "second", "masks"),
    [
        ("job id=3f9a-77 done", "job id=b210-0c done", [r"job id=\w[\w.+-]*"]),
        ("41 retries\n7 retries", "5 retries\n8 retries", [r"\d+ retries"]),
        ("status: passed", "status: failed", []),
        ("1 2 3", "1 5 3", []),
        ("seed 1\nso far, so good", "seed 2\nso good", []),
        ("a 1, b 1, c 1, d 1, e 1, f 1", "a 2, b 2, c 2, d 2, e 2, f 2", []),
    ],
)
def test_masks_are_proposed_only_for_a_few_labelled_values(first, second, masks):
    assert proposed_masks(Excerpt(first.encode(), second.encode())) == masks
