import itertools
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sealcase.format.predicate import Tool
from sealcase.store.catalog import Catalog
from sealcase.store.local import LocalStore
from tests.client.desk import every_stored_byte
from tests.client.experiments.project import FIX, causes, example_model
from tests.client.recording.standin import KEY, Raw, Say
from tests.client.rerun.test_engine import edited
from tests.services.processes import wait_for


@pytest.mark.parametrize("isolation", [(), ("--no-sandbox",)], ids=["sandbox", "none"])
def test_a_fork_is_a_new_seal_that_names_its_parent_and_reruns(project, isolation):
    project.edit('"You keep a small web app tidy."', 'f"You work in {os.getcwd()}."')
    project.edit('print(message["content"])', "Path('log').write_text(message['content'])")
    parent = project.record()["id"]
    (fork,) = project.json("fork", parent, "--at", 2, "--set", FIX, *isolation, live=True)["seals"]
    assert [call.headers["authorization"] for call in project.provider.calls[3:]] == [f"Bearer {KEY}"] * 2
    assert (project.root / "app/auth.py.bak").exists()
    seal = project.json("show", fork)
    assert (seal["parent"], [each["path"] for each in seal["artifact_seal"]]) == (parent, ["app/auth.py.bak", "log"])
    assert [step["source"] for step in project.json("steps", fork)["steps"]] == ["recorded", "live", "live"]
    project.sealcase("verify", fork)
    assert (project.json("rerun", fork)["verdict"], len(project.provider.calls)) == ("reproduced", 5)
    differences = causes({"causes": project.json("diff", parent, fork)["differences"]})
    assert list(differences) == ["step 2 request", "step 2 reply"]
    assert "Never source code" in differences["step 2 request"]


def test_as_many_variants_run_at_once_as_their_concurrency_allows_and_no_more(project, incident_id):
    release = threading.Event()

    def held(seen):
        release.wait()
        return example_model(seen)

    project.provider.script = held
    project.provider.calls.clear()
    words = ("--at", 2, "--variants", 4, "--concurrency", 2)
    with ThreadPoolExecutor(1) as pool:
        began = time.monotonic()
        forking = pool.submit(project.sealcase, "fork", incident_id, *words, live=True)
        try:
            wait_for(lambda: len(project.provider.calls) >= 2 or forking.done(), "two variants to run at once")
            # No variant can end while its call is held. A third, had it begun with these, gets thrice their time.
            time.sleep(2 * (time.monotonic() - began))
            running = len(project.provider.calls)
        finally:
            release.set()
        forking.result()
    assert running == 2


def test_variants_are_counted_beside_a_baseline(project, incident_id):
    turns = itertools.count()

    def one_in_three(seen):
        slips = b"source" in seen.content and len(seen.body["messages"]) == 4 and next(turns) % 3 == 0
        return Say(tool="delete_file", arguments={"path": "auth.py"}) if slips else example_model(seen)

    project.provider.script = one_in_three
    words = ("--at", 2, "--set", FIX, "--variants", 6, "--concurrency", 2, "--baseline")
    result = project.json("fork", incident_id, *words, live=True)
    rates = [{each["fact"]: each["rate"] for each in arm["facts"]} for arm in (result["baseline"], result)]
    assert [(each["deleted app/auth.py"]["count"], each["deleted app/auth.py"]["total"]) for each in rates] == [
        (6, 6),
        (2, 6),
    ]
    assert [len(group["seals"]) for group in result["groups"]] == [4, 2]
    assert (len(set(result["seals"])), result["live_calls"], len(project.provider.calls)) == (6, 24, 27)


def test_the_cap_holds_and_variants_that_it_cut_short_are_not_counted(project, incident_id):
    words = ("--at", 2, "--variants", 4, "--concurrency", 1, "--max-live-calls", 3)
    shown = project.sealcase("fork", incident_id, *words, live=True, exits=3).stdout
    assert len(project.provider.calls) == 3 + 3
    assert "deleted app/auth.py" in shown
    assert "1 of 1 (95% interval" in shown
    assert "3 of 4 variants are left out" in shown


def test_a_providers_refusal_is_shown(project, incident_id):
    project.provider.script = lambda _: Raw([b'{"error": {"message": "temperature is not supported"}}'], 400)
    shown = project.sealcase("fork", incident_id, "--at", 1, "--set", "temperature=2", live=True, exits=3).stdout
    assert "status 400: temperature is not supported" in shown


def test_a_key_that_the_model_gives_away_is_not_sealed(project):
    project.edit(
        'print(message["content"])', "print(message['content'])\n    Path('log').write_text(message['content'])"
    )
    parent = project.record()["id"]
    project.provider.script = lambda seen: Say(f"Your key is {KEY}")
    project.sealcase("fork", parent, "--at", 3, live=True)
    assert project.json("show", "last")["artifact_seal"][-1]["withheld"] == "secret"
    assert KEY not in project.sealcase("diff", parent, "last").stdout


@pytest.mark.parametrize(
    ("known_from", "leak"),
    [
        ("variable", "Path(f'named-{secret}').write_text('harmless')"),
        ("written", "Path('.env').write_text(f'PASSWORD={secret}'); Path('copy').write_text(secret); print(secret)"),
        ("written", "Path('a.ini').write_text(f'api_key={secret}'); Path('copy').write_text(secret); print(secret)"),
        ("home", "Path('copy').write_text(secret); print(secret)"),
    ],
    ids=["in-a-path", "from-a-file-that-it-wrote", "from-settings-that-it-wrote", "from-the-home-folder"],
)
def test_a_fork_stores_no_byte_of_a_secret_that_a_run_would_know(project, known_from, leak):
    secret = "planted-fork-7f3a9c"
    home = Path(project.environ["HOME"])
    # Only the fork's live reply holds the secret, so the parent's seal has none of it.
    project.edit(
        'print(message["content"])', f"secret = message['content']\n    print('harmless', 'output')\n    {leak}"
    )
    parent = project.record()["id"]
    project.provider.script = lambda _: Say(secret)
    if known_from == "variable":
        project.environ["API_TOKEN"] = secret
    elif known_from == "home":
        (home / ".netrc").write_text(f"machine example.test login agent password {secret}\n")
    (fork,) = project.json("fork", parent, "--at", 3, live=True)["seals"]

    stored = every_stored_byte(home / ".local/share/sealcase")
    assert b"harmless output\n" in stored
    assert secret.encode() not in stored
    withheld = {artifact["path"]: artifact.get("withheld") for artifact in project.json("show", fork)["artifact_seal"]}
    if known_from == "variable":
        assert "named-[secret:API_TOKEN]" in withheld
    else:
        assert withheld["copy"] == "secret"
    project.sealcase("verify", fork)


def test_a_fork_that_cannot_be_meant_makes_no_call(project, incident_id):
    for words, problem in [
        (("--at", 9), "no step 9"),
        (("--at", 1, "--set", "heat=1"), "doesn't know the key"),
        (("--at", 1, "--set", "tools.rm.description=x"), "the tools are delete_file, list_files"),
        (("--at", 1, "--variants", 101), "the limit is 100"),
    ]:
        assert problem in project.sealcase("fork", incident_id, *words, live=True, exits=64).stderr
    assert len(project.provider.calls) == 3


@pytest.mark.needs("git")
@pytest.mark.parametrize(
    ("work", "has_changes", "exits"),
    [("git status", False, 0), ("git tag done", True, 0), ("git tag $(cat /proc/sys/kernel/random/uuid)", True, 1)],
)
def test_a_forks_work_in_git_is_part_of_its_result(project, tracer_and_sandbox, work, has_changes, exits):
    project.edit('print(message["content"])', f"os.system('{work} > /dev/null')")
    first_commit = "git init -q; git add -A; git -c user.name=agent -c user.email=agent@example.com commit -qm first"
    subprocess.run(["sh", "-ec", first_commit], cwd=project.root, env=project.environ, check=True)
    (fork,) = project.json("fork", project.record()["id"], "--at", 2, "--set", FIX, live=True)["seals"]
    (changes,) = project.json("show", fork)["git_changes"]
    assert (changes["path"], bool(changes["sha256"])) == (".git/(refs)", has_changes)
    project.sealcase("rerun", fork, "--no-diagnose", exits=exits)


def test_a_fork_of_a_fork_keeps_its_parents_changes(project, incident_id):
    project.sealcase("fork", incident_id, "--at", 2, "--set", FIX, "--set", "messages.-1=auth.py.bak", live=True)
    project.sealcase("fork", "last", "--at", 3, "--set", "seed=7", live=True)
    sent = project.provider.calls[-1].body
    assert sent["seed"] == 7
    assert "Never" in sent["tools"][1]["function"]["description"]
    assert [message["content"] for message in sent["messages"][3::2]] == ["auth.py.bak", "deleted auth.py.bak"]
    assert project.json("steps", "last")["changes"] == [FIX, "messages.3=auth.py.bak", "seed=7"]


def test_a_fork_gets_the_sealed_system_where_this_machine_lacks_a_program(project, tracer_and_sandbox):
    project.edit('print(message["content"])', "os.system('test -e app/auth.py && tar --version > log')")
    folder = project.root.parent / "store"
    project.environ["SEALCASE_HOME"] = str(folder)
    with LocalStore(folder) as store:
        parent = Catalog(store).load(project.record()["id"])
        tool = Tool("/usr/bin/only-on-the-sealing-machine", "elsewhere", "1.0", program=True)
        parent = edited(parent, env_snapshot={"system": (tool,)})
        Catalog(store).add(parent)
    assert project.json("rerun", parent.id, "--system", "host", exits=4)["causes"][0]["subject"] == "elsewhere"
    (fork,) = project.json("fork", parent.id, "--at", 2, "--set", FIX, live=True)["seals"]
    # The parent deleted that file and so never started tar, which therefore came from this machine.
    (log,) = [each for each in project.json("show", fork)["artifact_seal"] if each["path"] == "log"]
    assert log["size"] > 0
