"""Whatever an earlier release stored, this one opens whole. It may add fields to its answers, and change none."""

import json
import platform
from urllib.parse import urlencode

import pytest

from tests.fixtures.released import SETS, unpacked
from tests.services.deployment import Caller, Machine, deployed, need_sandbox
from tests.services.samples import plain_seal

assert SETS


@pytest.fixture(params=SETS, ids=lambda archive: archive.name)
def stored(request, tmp_path):
    return unpacked(request.param, tmp_path / "set")


@pytest.fixture
def expected(stored):
    return json.loads((stored / "expected.json").read_text())


def as_of(old, new):
    """`new`, less the fields that `old` doesn't know."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: as_of(old[name], value) for name, value in new.items() if name in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_of, old, new))
    return new


def check_shown(machine, expected, seal_id):
    machine.sealcase("verify", seal_id)
    shown = expected["shown"][seal_id]
    assert as_of(shown, json.loads(machine.sealcase("show", seal_id, "--json").stdout)) == shown


def check_steps(machine, expected):
    steps = json.loads(machine.sealcase("steps", expected["ids"]["recorded"], "--json").stdout)
    assert as_of(expected["steps"], steps) == expected["steps"]


def check_found(lead, expected):
    """The migrations have indexed what that release did not."""
    seal_id = expected["ids"]["steady"]
    seal = lead.get(f"seals/{seal_id}")
    words = " ".join(reversed(seal["receipt"]["command"].upper().replace('"', " ").split()))
    for query in (words[:500], seal["streams"]["stdout"][:12], seal["env_snapshot"]["workdir"]):
        assert seal_id in [run["id"] for run in lead.get(f"seals?{urlencode({'q': query})}")["results"]], query


def check_counted_by_model_and_age(lead, expected):
    recorded = expected["ids"]["recorded"]
    (model,) = lead.get(f"seals/{recorded}")["recording"]["models"]
    assert recorded in [run["id"] for run in lead.get(f"seals?model={model}")["results"]]
    metrics = lead.get("teams/released/metrics?days=36500&by=model")
    assert model in [share["value"] for share in metrics["breakdown"]]
    aged = sum(entry["replay_success_rate"]["denominator"] for entry in metrics["by_age"])
    assert aged == metrics["replay_success_rate"]["denominator"] > 0


def test_a_local_store(stored, expected, tmp_path):
    machine, steady = Machine(tmp_path / "machine", None), expected["ids"]["steady"]
    machine.variables["SEALCASE_HOME"] = str(stored / "store")
    for seal_id in expected["ids"].values():
        check_shown(machine, expected, seal_id)
    check_steps(machine, expected)
    assert machine.sealcase("key").stdout == expected["key"]
    machine.sealcase("restore", steady, tmp_path / "restored")
    assert (tmp_path / "restored/link").read_text() == "b\nü\na\n"
    machine.sealcase("verify", machine.seal("--", "true"))
    need_sandbox()
    # A set holds its programs only by their hashes, and this machine may have others.
    machine.sealcase("rerun", steady, "--system", "host")
    if "static" in expected["ids"] and platform.machine() == "x86_64":
        report = json.loads(machine.sealcase("rerun", expected["ids"]["static"], "--json").stdout)
        assert (report["verdict"], report["system"]) == ("reproduced", "sealed")


def test_a_bundle(stored, expected, tmp_path):
    machine = Machine(tmp_path / "machine", None)
    (key := tmp_path / "key.pem").write_text(expected["key"])
    machine.sealcase("verify", stored / "run.bundle", "--key", key)
    machine.sealcase("import", stored / "run.bundle")
    check_shown(machine, expected, expected["ids"]["recorded"])
    check_steps(machine, expected)


def test_a_database_and_its_objects(stored, expected, tmp_path):
    with deployed(tmp_path, SEALCASE_DATA_DIR=str(stored / "server")) as server:
        lead = Caller(server, "released", expected["token"])
        for route, answer in expected["answers"].items():
            assert as_of(answer, json.loads(json.dumps(lead.get(route)).replace(server.url, "URL"))) == answer, route
        assert as_of(expected["fsck"], json.loads(server.manage("fsck", "--json"))) == expected["fsck"]
        check_found(lead, expected)
        check_counted_by_model_and_age(lead, expected)
        assert lead.call("POST", "seals", plain_seal())[0] == 201
        machine = Machine(tmp_path / "machine", lead)
        machine.sealcase("pull", expected["ids"]["recorded"])
        check_shown(machine, expected, expected["ids"]["recorded"])
