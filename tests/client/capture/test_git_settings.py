"""A rerun's git has the repository's own settings, and nobody else gets those that run a program."""

import pytest

from sealcase.rerun.witness import seal_to_witness
from tests.client.capture.test_git_history import HISTORY, reproduces
from tests.client.desk import SEALCASE, every_stored_byte, gaps_of
from tests.client.rerun.test_sealed_clock import passed_in_2021

pytestmark = pytest.mark.needs("git")

HOOK = """
mkdir hooks; printf '#!/bin/sh\\necho checked\\n' > hooks/pre-commit; chmod +x hooks/pre-commit
git config core.hooksPath hooks
"""
FILTER = """
git config filter.upper.clean 'tr a-z A-Z'; git config filter.upper.smudge 'tr A-Z a-z'
echo 'notes filter=upper' > .gitattributes; git add --renormalize .; git add -A; git commit -qm filtered
"""
USES = {
    "hook": (HOOK, "git commit --allow-empty -m next 2>&1"),
    "filter": (FILTER, "echo more >> notes; git diff"),
    "alias": ("""git config alias.last '!git log -1 --format="%s; #%an" | tr " " "\\t"'""", "git last"),
    "format": ("git config log.date short; git config format.pretty '%ad %s'", "git log -n 2"),
    "no value": ("printf '[status]\\n\\tshort\\n' >> .git/config; echo x > notes", "git status"),
    "included": ("git config -f more alias.two 'log -2'; git config include.path ../more", "git two"),
    "sparse": ("git sparse-checkout set docs", "git status; git sparse-checkout list; git commit --allow-empty -m x"),
    "own times": ("git config core.trustctime false", "sleep 1.1; chmod 644 notes; git diff-index --exit-code HEAD"),
    "listed": (
        "git remote add origin https://example.com/a.git; git config pull.rebase true; git config core.editor 'vi -n'",
        "git config --list; cat .git/config",
    ),
}


@pytest.mark.parametrize("name", USES)
def test_a_setting_of_the_repository_acts_in_a_rerun(desk, name):
    setup, script = USES[name]
    desk.sh(HISTORY + setup)
    reproduces(desk, script)


def test_git_finds_restored_files_unchanged_without_reading_them(desk):
    desk.sh(HISTORY)
    reproduces(desk, "git diff-index --exit-code HEAD")


@pytest.mark.usefixtures("tracer_and_sandbox")
def test_it_does_so_on_the_sealed_date_too(desk):
    desk.sh(HISTORY)
    seal = passed_in_2021(desk, 'git diff-index --exit-code HEAD && test "$(date +%Y)" = 2021')
    assert desk.rerun(seal, diagnose=True).verdict == "reproduced"


def test_no_command_of_the_repository_reaches_a_witness_or_a_restored_workspace(desk):
    desk.sh(HISTORY + "git config alias.check '!true'; git config core.hooksPath src")
    seal = reproduces(desk, "git check")
    assert desk.rerun(seal_to_witness(seal, None), system="host", witness=True).verdict == "failed"
    desk.sealcase("restore", "last", str(desk.folder / "restored"))
    restored = desk.sh("git -C ../restored config --local --list")
    assert "core.filemode" in restored
    assert "alias" not in restored
    assert "hookspath" not in restored


def test_settings_that_may_hold_a_credential_are_not_sealed(desk):
    keys = ("credential.helper", "http.extraHeader", "core.sshCommand", "sendemail.smtpPass", "forge.login")
    desk.sh(HISTORY + "".join(f"git config {key} quietword\n" for key in keys))
    desk.sh("git config url.https://quietword@example.com/.insteadOf https://example.com/")
    desk.sh("git config branch.main.pushRemote https://quietword@example.com/a.git")
    reproduces(desk, "git status")
    assert b"quietword" not in every_stored_byte(desk.store)


@pytest.mark.parametrize(
    "command",
    [
        "openssl enc -k quietword",
        "openssl enc -pass pass:quietword",
        "gpg --passphrase quietword",
        "curl -u me:quietword localhost",
        "mysql -pquietword",
        "curl https://example.com/hooks/quietword",
        "sed s/@DB@/quietword/",
        "deploy quietword7Z",
    ],
)
def test_a_command_that_may_hold_a_password_is_left_out_with_the_rest_of_its_filter(desk, command):
    desk.sh(HISTORY + "git config filter.upper.required true")
    desk.sh(f"git config filter.upper.clean '{command}'; git config alias.go '!{command}'")
    seal = reproduces(desk, "git rev-parse HEAD")
    state = desk.read(desk.listing(seal.predicate.files.git[0].tree)["state.json"].ref)
    assert b"core.filemode" in state
    assert b"filter.upper" not in state
    assert b"quietword" not in every_stored_byte(desk.store)


def test_an_alias_is_not_sealed_with_a_run_that_used_no_git(desk):
    desk.sh(HISTORY + "git config alias.hello '!echo quietword'")
    reproduces(desk, "cat notes")
    assert b"quietword" not in every_stored_byte(desk.store)


@pytest.mark.parametrize("what", ["-a", "a.txt"])
def test_a_run_in_a_commit_hook_gets_the_index_that_is_being_committed(desk, what):
    desk.write(a_txt="one\n")
    desk.commit()
    hook = desk.put(".git/hooks/pre-commit", f"#!/bin/sh\n{' '.join(SEALCASE)} run -- git diff --cached\n")
    hook.chmod(0o755)
    desk.write(a_txt="two\n")
    desk.sh(f"git -c user.name=agent -c user.email=agent@example.com commit -m second {what}")
    seal = desk.last()
    assert b"+two" in desk.read(seal.predicate.streams.stdout)
    assert gaps_of(seal) == []
    assert desk.rerun(seal).verdict == "reproduced"
