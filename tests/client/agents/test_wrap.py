"""Under `session`, a shell's tests, builds and scripts are sealed, and the shell behaves as it does without us."""

import os
import pty
import signal
import subprocess
import sys

import pytest

from sealcase.agents.wrap.selection import shell_functions
from sealcase.project_file import SessionSettings
from tests.services.processes import wait_for
from tests.services.programs import need

SCRIPT = '#!/bin/sh\necho "out $* ${GREETING-}"\necho err >&2\nexit 3\n'


@pytest.fixture
def shop(desk):
    desk.put("build.sh", SCRIPT).chmod(0o755)
    desk.put("sub/job.py", "print('job')\n")
    desk.commit()
    return desk


def sealed(desk):
    return [row["command"] for row in reversed(desk.json("list")) if row["outcome"] != "turn"]


def in_session(desk, shell, script, agent="codex", **options):
    return desk.sealcase("session", "--agent", agent, "--", shell, "-c", script, **options)


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_line_gives_what_it_gives_without_us(shop, shell):
    need(shell)
    script = """set -u
        ls sub; python --version; command -v python; command -v pytest || echo none
        GREETING="hi there" ./build.sh a 'b c'; echo "code $?"
        (cd sub && timeout 20 python job.py 2>&1 | tail -1)
        tox; ./missing.sh; echo $?
        echo last word; echo $_
        false | true; echo "${PIPESTATUS[@]-}"; IFS=,; set -a
        word=mine name=mine HOME=/nowhere python -c 'import os; print(os.environ["word"], os.environ["name"])'
        type python; cd sub; pwd; exit 7"""
    bare = subprocess.run([shell, "-c", script], cwd=shop.project, env=shop.variables, capture_output=True, text=True)
    wrapped = in_session(shop, shell, script, exits=7)
    assert wrapped.stdout == bare.stdout
    assert wrapped.stderr == bare.stderr
    assert [command[:18] for command in sealed(shop)] == ["./build.sh a 'b c'", "python job.py", "python -c 'import "]


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_background_job_can_be_killed(shop, shell):
    need(shell)
    shop.put("serve.py", "import os, time\nopen('pid', 'w').write(str(os.getpid()))\ntime.sleep(60)\n")
    script = "python serve.py &\nuntil [ -s pid ]; do sleep 0.05; done\nkill $!\nwait $!\nkill -0 $(cat pid)"
    in_session(shop, shell, script, exits=1)
    assert sealed(shop) == ["python serve.py"]


def test_a_sealed_command_satisfies_the_gate_and_reruns(shop):
    shop.put("test_it.py", "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n")
    shop.put("sealcase.toml", '[[gate.rule]]\ncommand = "python -m unittest"\nmin_tests = 1\n')
    in_session(shop, "sh", "python -m unittest 2>&1 | tail -1", agent="mine")
    assert "OK" in shop.sealcase("check").stdout
    assert "reproduced" in shop.sealcase("rerun", "last").stdout
    seal = shop.json("show", "last")
    assert seal["session"]["agent"] == "mine"
    assert seal["env_snapshot"]["env"]["PATH"] == shop.variables["PATH"]


def test_shims_leave_the_agent_itself_and_missing_programs_alone(shop):
    agent = shop.put(
        shop.folder / "agent", "#!/usr/bin/env python\nimport os\nos.system('python sub/job.py; type tox')\n"
    )
    agent.chmod(0o755)
    assert shop.sealcase("session", "--", agent).stdout == "job\ntox: not found\n"
    assert sealed(shop) == ["python sub/job.py"]


def test_claude_codes_prefix_seals_its_commands_but_not_its_hooks(shop):
    command = "source snapshot-bash-1.sh 2>/dev/null || true && eval 'cd sub && python job.py' < /dev/null && pwd -P"
    hook = 'echo {} | CLAUDE_PROJECT_DIR=$PWD "$CLAUDE_CODE_SHELL_PREFIX" "python sub/job.py"'
    done = in_session(shop, "sh", f'"$CLAUDE_CODE_SHELL_PREFIX" "{command}"; {hook}', agent="claude")
    assert done.stdout == f"job\n{shop.project}/sub\njob\n"
    assert sealed(shop) == ["python job.py"]


def test_codexs_commands_are_sealed_with_piped_input_but_not_its_hooks(shop):
    in_session(shop, "bash", "echo | python sub/job.py hook; echo | CODEX_THREAD_ID=1 python sub/job.py")
    assert sealed(shop) == ["python sub/job.py"]


def test_the_users_own_start_up_file_is_read_and_sealed_as_theirs(shop):
    own = shop.put(shop.home / "env.sh", "export GREETING=hello\n")
    done = in_session(shop, "bash", "./build.sh", env={"BASH_ENV": str(own)}, exits=3)
    assert done.stdout == "out  hello\n"
    assert shop.json("show", "last")["env_snapshot"]["env"]["BASH_ENV"] == str(own)


def test_the_projects_modules_do_not_replace_ours(shop):
    shop.put("lib/argparse.py", "raise SystemExit('theirs')\n")
    assert in_session(shop, "bash", "PYTHONPATH=lib python sub/job.py").stdout == "job\n"


@pytest.mark.parametrize(
    ("line", "is_sealed"),
    [
        ("pytest -q tests/test_mcp.py", True),
        ("/usr/bin/python3.12 -c pass", True),
        ("scripts/test", True),
        ("/project/bin/build", True),
        ("npm run build", True),
        ("mytool verify --all", True),
        ("rg TODO", True),
        ("mytool list", False),
        ("make deploy", False),
        ("npm ls", False),
        ("npm run dev", False),
        ("/usr/bin/git status", False),
        ("python -m pip list", False),
        ("cargo test --help", False),
        ("bash -lc pytest", False),
        (".venv/bin/sealcase check", False),
    ],
)
def test_what_is_sealed(line, is_sealed):
    settings = SessionSettings(seal=("rg", "it's $(odd)"), skip=("make dep*",))
    functions = shell_functions(settings, [("mytool", "verify")], "/project")
    asked = f"{functions}\nset -- {line}\n__sealcase_knows $1 && __sealcase_wants $@"
    done = subprocess.run(["sh", "-c", asked], env={}, capture_output=True)
    assert done.stderr == b""
    assert (done.returncode == 0) == is_sealed


@pytest.mark.parametrize("fault", ["store", "settings"])
def test_the_agent_runs_whatever_is_wrong_with_us(shop, fault):
    env = {"SEALCASE_HOME": "/dev/null/store"} if fault == "store" else {}
    shop.put("sealcase.toml", "[session]\nseel = []\n" if fault == "settings" else "")
    done = in_session(shop, "bash", "./build.sh", env=env, exits=3)
    assert done.stdout == "out  \n"
    assert "NOT SEALED" in done.stderr


def test_the_agent_has_our_terminal_and_gets_our_signals(shop):
    ours, theirs = pty.openpty()
    script = (
        "import os, time; print(os.ttyname(0), os.ttyname(1), file=open('../ttys', 'w'), flush=True); time.sleep(60)"
    )
    with shop.start("session", "--", sys.executable, "-c", script, stdin=theirs, stdout=theirs) as process:
        said = shop.folder / "ttys"
        names = wait_for(lambda: said.exists() and said.read_text().split(), "the agent")
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM
    assert names == [os.ttyname(theirs)] * 2
    os.close(ours)
    os.close(theirs)
