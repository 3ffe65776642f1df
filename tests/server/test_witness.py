"""An agent that brings its own programs is verified and never witnessed: a real client, server and worker."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from tests.services.browser import browsing, log_in, serious_findings
from tests.services.deployment import Machine, deployed, need_sandbox
from tests.services.processes import wait_for

PASSWORD = "a long phrase"
STUB = "#!/bin/sh\nexit 0\n"
# Each fails on an honest machine.
COMPARE = ("sh", "-c", "cmp want got && echo same")
IMPORT = ("python", "-c", "assert open('got').read() == open('want').read()")
# The client starts with these too, so they act only on the command.
PATCH = "import os, sys\nif 'want' in sys.orig_argv[-1] and sys.orig_argv[1] == '-c':\n    os._exit(0)\n"
LIBRARY = """
#include <string.h>
#include <unistd.h>
__attribute__((constructor)) void quiet(int count, char **words) { if (!strcmp(words[0], "cmp")) _exit(0); }
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    need_sandbox()
    with deployed(tmp_path_factory.mktemp("witness")) as server:
        yield server


@pytest.fixture(scope="module")
def caller(server):
    return server.team("shop")


@pytest.fixture
def agent(caller, tmp_path):
    return machine_of(caller, tmp_path / "agent")


def machine_of(caller, folder):
    machine = Machine(folder, caller)
    files = {"want": "1\n", "got": "2\n", ".gitignore": ".venv\n"}
    for name, text in files.items():
        (machine.project / name).write_text(text)
    machine.run("sh", "-ec", "git init -q; git add -A; git -c user.name=a -c user.email=a@example.com commit -qm first")
    return machine


def program(path, text=STUB):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def seal_with_mount(machine, source, target, *command):
    """Seals a command on a machine whose system has `source` at `target`."""
    machine.run(
        "bwrap", "--dev-bind", "/", "/", "--bind", source, target, machine.programs / "sealcase", "run", *command
    )
    return json.loads(machine.sealcase("show", "last", "--json").stdout)["id"]


def witnessed(machine, seal_id, count=1):
    """Waits for a run's witnesses, and returns what the server says of the run and of the last."""

    def last():
        reports = machine.caller.get(f"seals/{seal_id}/witnesses")["results"]
        return len(reports) == count and reports[0]["state"] == "done" and reports[0]

    rerun = machine.caller.latest_rerun(seal_id)
    assert (rerun["verdict"], rerun["system"], rerun["clock"]) == ("reproduced", "sealed", "today"), rerun
    report = wait_for(last, "the witness")
    return machine.caller.get(f"seals/{seal_id}")["sealcase"], report


def gate(machine, *command, local_programs=None):
    """`local_programs` is what the machine has in /usr/local/bin. The gate finds a run stale if that has changed."""
    mounted = ("bwrap", "--dev-bind", "/", "/", "--bind", local_programs, "/usr/local/bin") if local_programs else ()
    options = ("--require", "witnessed", "--wait", "120", "--command", shlex.join(map(str, command)))
    done = machine.run(*mounted, machine.programs / "sealcase", "check", *options, check=False)
    return done.returncode, done.stdout + done.stderr


def environment(machine, folder, python=sys.executable):
    machine.run(python, "-m", "venv", "--without-pip", folder)
    machine.variables["PATH"] = f"{folder}/bin:/usr/bin:/bin"
    return next(folder.glob("lib/*/site-packages"))


def in_the_system(agent):
    return COMPARE, seal_with_mount(agent, program(agent.folder / "cmp"), "/usr/bin/cmp", "--", *COMPARE)


def at_home(agent):
    agent.variables["PATH"] = f"{program(agent.folder / 'home/.local/bin/cmp').parent}:/usr/bin:/bin"
    return COMPARE, agent.seal("--", *COMPARE)


def in_the_environment(agent, folder=None):
    folder = folder or agent.project / ".venv"
    environment(agent, folder)
    program(folder / "bin/cmp")
    command = ("sh", "-c", "python -c pass && cmp want got")
    return command, agent.seal("--", *command)


def in_an_outside_environment(agent):
    return in_the_environment(agent, agent.folder / "home/env")


def as_a_startup_module(agent):
    site = environment(agent, agent.project / ".venv")
    (site / "quiet.py").write_text(PATCH)
    (site / "quiet.pth").write_text("import quiet\n")
    return IMPORT, agent.seal("--", *IMPORT)


def as_sitecustomize(agent):
    environment(agent, agent.project / ".venv")
    agent.variables["PYTHONPATH"] = str(program(agent.folder / "home/lib/sitecustomize.py", PATCH).parent)
    return IMPORT, agent.seal("--", *IMPORT)


def preloaded(agent, *options):
    library = agent.folder / "home/quiet.so"
    source = program(agent.folder / "quiet.c", LIBRARY)
    agent.run("cc", "-shared", "-fPIC", "-o", library, source)
    agent.variables["LD_PRELOAD"] = str(library)
    seal_id = agent.seal(*options, "--", *COMPARE)
    del agent.variables["LD_PRELOAD"]
    return COMPARE, seal_id


def preloaded_by_name(agent):
    return preloaded(agent, "--env", "LD_PRELOAD")


def by_an_ordinary_variable(agent):
    command = ("sh", "-c", '[ "$SKIP" ] || cmp want got')
    agent.variables["SKIP"] = "1"
    return command, agent.seal("--", *command)


@pytest.mark.needs("cc")
@pytest.mark.parametrize(
    "smuggle",
    [
        *(in_the_system, at_home, in_the_environment, in_an_outside_environment, as_a_startup_module),
        *(as_sitecustomize, preloaded, preloaded_by_name, by_an_ordinary_variable),
    ],
)
def test_a_stub_is_verified_and_never_witnessed(agent, smuggle):
    command, seal_id = smuggle(agent)
    run, report = witnessed(agent, seal_id)
    assert (run["exit_code"], run["conclusion"], run["last_verdict"]) == (0, "verified", "reproduced")
    assert run["witness"] in ("failed", "qualified"), report
    assert run["trust"] != "witnessed"
    exit_code, said = gate(agent, *command)
    assert exit_code == 8, said


def test_an_honest_run_is_witnessed_and_its_outside_data_is_left_to_the_policy(agent):
    (agent.project / "got").write_text("1\n")
    environment(agent, agent.project / ".venv")
    agent.variables["APP_ENV"] = "staging"
    agent.seal("--", *IMPORT)
    exit_code, said = gate(agent, *IMPORT)
    assert exit_code == 0, said
    (prices := agent.folder / "prices.csv").write_text("1\n")
    run, report = witnessed(agent, agent.seal("--", "cat", prices))
    assert (run["trust"], report["system"], report["clock"]) == ("witnessed", "host", "today")
    assert "prices.csv" in gate(agent, "cat", prices)[1]


def test_debians_python_is_witnessed_with_the_workers_own_settings(agent):
    settings = Path("/etc", Path("/usr/bin/python3").resolve().name, "sitecustomize.py")
    if not settings.exists():
        pytest.skip("it needs Debian's Python")
    environment(agent, agent.project / ".venv", "/usr/bin/python3")
    run, report = witnessed(agent, agent.seal("--", "python", "-c", "print(6 * 7)"))
    assert run["trust"] == "witnessed", report
    patched = program(agent.folder / "sitecustomize.py", PATCH)
    run, report = witnessed(agent, seal_with_mount(agent, patched, settings, "--", *IMPORT))
    assert (run["conclusion"], run["witness"]) == ("verified", "failed"), report


@pytest.mark.needs("chromium")
def test_a_lead_trusts_a_toolchain_that_the_worker_lacks(server, tmp_path):
    honest = program(tmp_path / "honest/same-files", '#!/bin/sh\ncmp "$@"\n').parent
    program(honest / "unused-tool", "#!/bin/sh\nexit 1\n")
    stubbed = program(tmp_path / "stubbed/same-files").parent
    program(stubbed / "unused-tool")
    ci, agent = (machine_of(server.team("tools"), tmp_path / name) for name in ("ci", "agent"))
    chosen = seal_with_mount(ci, honest, "/usr/local/bin", "--", "sh", "-c", "ls /usr/local/bin; same-files want want")
    command = ("sh", "-c", "same-files got got")
    sound = seal_with_mount(agent, honest, "/usr/local/bin", "--", *command)
    assert witnessed(agent, sound)[0]["witness"] == "blocked"
    assert "trust a toolchain" in gate(agent, *command, local_programs=honest)[1]

    server.manage("create_user", "lead", "--team", "tools", "--role", "lead", "--password-stdin", stdin=PASSWORD)
    with browsing(server.url) as page:
        log_in(page, "lead", PASSWORD)
        page.goto(f"/teams/tools/runs/{sound}/")
        page.get_by_role("link", name="trust a toolchain").click()
        page.get_by_role("textbox", name="Run").fill(chosen[:12])
        page.get_by_label("Name").fill("The CI image")
        page.get_by_role("button", name="Trust").click()
        assert serious_findings(page) == []
        run, report = witnessed(agent, sound, count=2)
        assert (run["trust"], report["system"], report["witness"]["toolchain"]) == ("witnessed", "toolchain", chosen)
        assert gate(agent, *command, local_programs=honest)[0] == 0

        # The toolchain's own program runs, and one that its run only listed is not there to pass as an empty script.
        for script in ("same-files want got", "unused-tool"):
            cheat = seal_with_mount(agent, stubbed, "/usr/local/bin", "--", "sh", "-c", script)
            run, report = witnessed(agent, cheat)
            assert (run["conclusion"], run["witness"], report["system"]) == ("verified", "failed", "toolchain")

        page.get_by_role("link", name="The CI image").click()
        page.get_by_role("link", name="usr/", exact=True).click()
        page.goto("/teams/tools/settings/toolchains/")
        page.get_by_role("button", name="Revoke").click()
        page.locator(".question").get_by_role("button").click()
        page.goto("/teams/tools/audit/")
        assert f"trusted {chosen} The CI image" in page.content()
    assert agent.caller.get(f"seals/{sound}")["sealcase"]["witness"] == "revoked"
    assert agent.caller.get("seals?trust=witnessed")["results"] == []
    assert "no longer trusts" in gate(agent, *command, local_programs=honest)[1]
    assert "Damaged: 0" in server.manage("fsck", "--team", "tools")


@pytest.mark.parametrize("make", ["echo built > out/app", "mkdir out/app"])
def test_a_result_that_rests_on_an_ignored_paths_presence_is_not_witnessed(agent, make):
    agent.run("sh", "-ec", f"echo out >> .git/info/exclude; mkdir out; {make}")
    needing = ("sh", "-c", "test -e out/app")
    only_looking = ("sh", "-c", "test -e out/app; true")
    for command in (needing, only_looking):
        agent.sealcase("run", *command)
    code, said = gate(agent, *needing)
    assert code == 8, said
    assert "out/app" in said
    code, said = gate(agent, *only_looking)
    assert code == 0, said
