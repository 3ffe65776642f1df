"""What `docs/reference/backup.md` says: a server is moved to PostgreSQL and S3, backed up from there, and restored."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.fixtures import chunked
from tests.fixtures.released import SETS, unpacked
from tests.services import backends
from tests.services.deployment import deployed, idle
from tests.services.samples import plain_seal


@pytest.fixture
def old(tmp_path):
    """A server with every kind of row, from the first release."""
    return idle(tmp_path, SEALCASE_DATA_DIR=str(unpacked(SETS[0], tmp_path / "set") / "server"))


def _in_order(row):
    """PostgreSQL sorts the keys of JSON."""
    return tuple(json.dumps(json.loads(each), sort_keys=True) if str(each).startswith('{"') else each for each in row)


def contents(data):
    """Every row and every object of a data folder."""
    with closing(sqlite3.connect(data / "sealcase.sqlite3")) as database:
        names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        rows = {name: set(map(_in_order, database.execute(f"SELECT * FROM {name}"))) for name in names}
    del rows["django_migrations"], rows["sqlite_sequence"]
    objects = {path.relative_to(data): path.read_bytes() for path in (data / "objects").rglob("*") if path.is_file()}
    return rows, objects, (data / "secret-key").read_bytes()


def test_a_server_moves_to_postgres_and_s3_and_comes_back_the_same(old, tmp_path):
    data = tmp_path / "set/server"
    checked = old.manage("fsck")
    before = contents(data)
    with backends.postgres() as database, backends.s3() as store:
        settings = {"SEALCASE_DATA_DIR": str(data), **database, **store}
        moved = idle(tmp_path, **settings)
        moved.manage("restore", data)
        assert contents(data) == before
        assert "in use" in moved.refusal("restore", data)
        shutil.rmtree(data / "objects")
        (data / "sealcase.sqlite3").unlink()
        moved.manage("backup", tmp_path / "backup")
        assert contents(tmp_path / "backup") == before
        assert moved.manage("fsck") == checked
        with deployed(tmp_path, **settings) as server:
            assert server.team("new").call("POST", "seals", plain_seal())[0] == 201


def test_a_running_server_is_backed_up_and_restored_elsewhere(old, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    old.manage("backup", first)
    with deployed(tmp_path, SEALCASE_DATA_DIR=str(tmp_path / "set/server")) as server:
        agent = server.team("later")
        seal_id = agent.call("POST", "seals", plain_seal())[1]["id"]
        assert "not empty" in server.refusal("backup", first)
        server.manage("backup", second, "--link-to", first)
        new = idle(tmp_path, SEALCASE_DATA_DIR=str(tmp_path / "new"))
        assert "Stop the server" in new.refusal("restore", tmp_path / "set/server")
    assert {path.stat().st_nlink for path in (second / "objects").rglob("*") if path.is_file()} == {2}
    new.manage("restore", second)
    assert contents(tmp_path / "new") == contents(second)
    assert seal_id in repr(contents(second)[0]["seals_run"])
    assert "Damaged: 0" in new.manage("fsck")


def test_a_backup_names_damage_and_takes_none_from_an_earlier_one(old, tmp_path):
    before = contents(tmp_path / "set/server")[1]
    *damaged, lost = (tmp_path / "set/server" / name for name in before)
    assert damaged
    lost.unlink()
    for path in damaged:
        path.write_bytes(bytes(byte ^ 1 for byte in path.read_bytes()))
    assert f"in the backup: {len(before)} objects" in old.refusal("backup", tmp_path / "first")
    assert len(contents(tmp_path / "first")[1]) == len(damaged)
    for name, data in before.items():
        (tmp_path / "set/server" / name).write_bytes(data)
    old.manage("backup", tmp_path / "second", "--link-to", tmp_path / "first")
    assert contents(tmp_path / "second")[1] == before


def test_a_database_of_a_later_release_is_refused(old, tmp_path):
    with closing(sqlite3.connect(tmp_path / "set/server/sealcase.sqlite3")) as database, database:
        database.execute("INSERT INTO django_migrations (app, name, applied) VALUES ('seals', '9999_x', '2099-01-01')")
    assert "later release" in old.refusal("fsck")


def test_chunks_are_backed_up_restored_and_checked(tmp_path):
    data = unpacked(chunked.ARCHIVE, tmp_path / "set") / "server"
    old, new = (idle(tmp_path, SEALCASE_DATA_DIR=str(folder)) for folder in (data, tmp_path / "new"))
    old.manage("backup", tmp_path / "backup")
    new.manage("restore", tmp_path / "backup")
    assert contents(tmp_path / "new") == contents(data)
    assert len(contents(data)[0]["seals_chunklist"]) == len(chunked.VERSIONS)
    assert "Damaged: 0" in new.manage("fsck")
    pack = next(data.glob("objects/**/chunks/*/*"))
    pack.write_bytes(pack.read_bytes()[:-1])
    assert "Lost or damaged" in old.refusal("backup", tmp_path / "second")
