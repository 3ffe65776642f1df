import pytest

import sealcase


@pytest.fixture
def client(desk):
    return sealcase.Client(desk.project, home=desk.store, url="")


def test_run_load_read_rerun_and_compare(desk, client):
    command = ["sh", "-c", "cat - rate > out; echo $MODE; exit 2"]
    options = {"environ": desk.variables | {"MODE": "fast"}, "allow_env": ["MODE"], "stdin": b"rate "}
    desk.write(rate="1")
    first = client.run(command, claim="-one", labels={"step": "1"}, **options)
    desk.write(rate="2")
    second = client.run(command, **options)
    assert (first.exit_code, first.claim, first.labels, first.gaps) == (2, "-one", {"step": "1"}, ())
    assert (client.read(first), client.read(first, "out")) == (b"fast\n", b"rate 1")
    assert (client.load(first.id[:8]), client.load()) == (first, second)
    assert client.rerun(first).verdict == "reproduced"
    assert {("state", "rate"), ("artifact", "out")} <= {
        (each.layer, each.subject) for each in client.compare(first, second)
    }


def test_a_run_without_a_seal_raises_with_the_reason(desk, client):
    with pytest.raises(sealcase.NotSealed, match="command not found") as raised:
        client.run(["no-such-program"], environ=desk.variables)
    assert raised.value.process.returncode == 127
    with pytest.raises(sealcase.SealcaseError, match="must be a list"):
        client.run("echo hi")


def test_every_public_name_exists():
    assert all(getattr(sealcase, name) for name in sealcase.__all__)
