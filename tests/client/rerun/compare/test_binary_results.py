"""SQLite databases, GCC's coverage files, and git's folder in an archive."""

import base64
import contextlib
import gzip
import hashlib
import io
import pickle
import shutil
import sqlite3
import subprocess
import tarfile
import zipfile

import pytest

from tests.client.rerun.compare.made_up import RERUN, SEALED, compare, excused, result

TABLE = "create table events(name, at);"


def database(script):
    connection = sqlite3.connect(":memory:")
    connection.executescript(script)
    return connection.serialize()


def events(at, name="'a'", more=""):
    return database(f"{TABLE} insert into events values ({name}, {at!r}); {more}")


@pytest.mark.parametrize("form", [lambda at: at.timestamp() + 0.25, lambda at: int(at.timestamp()), str])
def test_a_databases_own_times_are_excused_however_they_are_stored(form):
    assert excused(events(form(SEALED)), events(form(RERUN)), "app.db") == "container timestamp"
    assert excused(events(form(SEALED)), events(form(RERUN.replace(day=14))), "app.db") is None
    assert excused(events(form(SEALED)), events(form(RERUN), "'b'"), "app.db") is None


@pytest.fixture
def write_ahead_log(tmp_path):
    def left_by(script):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.db"
        with contextlib.closing(sqlite3.connect(path)) as connection:
            connection.executescript(f"pragma journal_mode = wal; {TABLE} {script}")
            return path.with_suffix(".db-wal").read_bytes()

    return left_by


@pytest.mark.parametrize(
    "start", ["", "insert into events values (zeroblob(9000), 0); pragma wal_checkpoint(restart);"]
)
def test_a_write_ahead_log_is_compared_without_its_salts(write_ahead_log, start):
    first, same, other = (write_ahead_log(f"{start} insert into events values ('a', {at})") for at in (2, 2, 3))
    assert excused(first, same, "app.db-wal") == "container"
    assert excused(first, other, "app.db-wal") is None


@pytest.mark.parametrize("place", [20, 28, 42, 50])
def test_a_write_ahead_log_that_sqlite_would_not_read_is_changed(write_ahead_log, place):
    first, second = (write_ahead_log("") for _ in range(2))
    damaged = second[:place] + bytes([second[place] ^ 1]) + second[place + 1 :]
    assert excused(first, damaged, "app.db-wal") is None
    assert excused(first, second[:-8], "app.db-wal") is None


def test_free_space_in_a_database_is_packing():
    removed = "insert into events values (zeroblob(9000), 2); delete from events where at = 2"
    assert excused(events(1), events(1, more=removed), "app.db") == "container"


@pytest.mark.parametrize(
    "more",
    [
        "update events set at = '1'",
        "update events set at = 1.0",
        "update events set name = x'61'",
        "update events set rowid = 7",
        "insert into events values (null, null)",
        "create index by_name on events(name)",
        "create view all_events as select * from events",
        "pragma user_version = 3",
        "pragma application_id = 3",
    ],
)
def test_any_other_difference_in_a_database_counts(more):
    assert excused(events(1), events(1, more=more), "app.db") is None


def test_tables_without_rowids_and_virtual_tables_are_compared():
    for table in ("table t(a primary key) without rowid", "virtual table t using fts5(a)"):
        one, two = (database(f"create {table}; insert into t values ('{word}')") for word in ("one", "two"))
        assert excused(one, two, "app.db") is None
        assert excused(one, one[:24] + b"\0\0\0\7" + one[28:], "app.db") == "container"


def test_a_databases_own_queries_are_never_run_and_a_damaged_one_is_compared_by_its_bytes():
    endless = "create view v as with recursive n(x) as (select 1 union all select x + 1 from n) select * from n;"
    huge = "alter table events add column big as (zeroblob(900000000))"
    old, new = (events(str(at), more=endless + huge) for at in (SEALED, RERUN))
    assert excused(old, new, "app.db") == "container timestamp"
    assert excused(events(1)[:5000], events(1)[:5001], "app.db") is None


def coverage(stamp, counter=b"\1", in_program=None):
    head = b"*22B" + stamp
    program = b"\x7fELF" + bytes(20) + (in_program or stamp)
    return result({"a.gcno": b"oncg" + head, "a.gcda": b"adcg" + head + counter, "app": program})


def test_the_stamp_of_gccs_coverage_files_is_an_id():
    found = compare(coverage(b"\1\n\3\4"), coverage(b"\5\6\7\x08"))
    assert not found.found
    assert found.masked == {"id"}
    assert compare(coverage(b"\1\2\3\4"), coverage(b"\5\6\7\x08", counter=b"\2")).found
    assert compare(coverage(b"\1\2\3\4"), coverage(b"\5\6\7\x08", in_program=b"\5\6\7\x09")).found


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return file.getvalue()


def repository(index="x", **refs):
    files = {"HEAD": "ref: refs/heads/main\n", "index": index, **refs}
    return zipped(**{f"app/.git/{name}": text for name, text in files.items()})


def test_a_repository_in_an_archive_is_compared_by_its_refs_and_the_rest_is_named():
    loose = repository(**{"refs/heads/main": f"{'a' * 40}\n"})
    packed = repository("y", **{"packed-refs": f"{'a' * 40} refs/heads/main\n"})
    found = compare(result({"a.zip": loose}), result({"a.zip": packed}))
    assert not found.found
    assert found.not_compared == ["a.zip"]
    assert excused(loose, repository(**{"refs/heads/main": f"{'b' * 40}\n"}), "a.zip") is None
    assert excused(loose, zipped(a="same"), "a.zip") is None


@pytest.mark.parametrize("name", [".gitignore", ".git/score", "__pycache__/score", "__pycache__/b.cpython-311.pyc"])
def test_what_only_looks_like_gits_or_pythons_own_counts_in_an_archive(name):
    assert excused(*(zipped(**{"a.py": "same", name: text}) for text in "xy"), "a.zip") is None


def test_bytecode_beside_its_source_does_not_count_in_an_archive():
    compiled = zipped(**{"app/a.py": "same", "app/__pycache__/": "", "app/__pycache__/a.cpython-311.pyc": "x"})
    assert excused(compiled, zipped(**{"app/a.py": "same"}), "a.zip") == "container"


def bundle(head="a", count=3, objects=b"packed"):
    pack = b"PACK\0\0\0\2" + count.to_bytes(4) + objects
    return f"# v2 git bundle\n{head * 40} refs/heads/main\n\n".encode() + pack + hashlib.sha1(pack).digest()


def test_a_git_bundle_is_compared_by_its_refs():
    assert excused(bundle(), bundle(objects=b"packed anew"), "a.bundle") == "container"
    assert excused(bundle(), bundle(head="b"), "a.bundle") is None
    assert excused(bundle(), bundle(count=4), "a.bundle") is None
    assert excused(bundle(), bundle()[:-1], "a.bundle") is None


def test_pips_hash_of_a_wheel_that_it_built_is_packing_while_the_size_is_the_same():
    line = "  Created wheel for a: filename=a-1-py3-none-any.whl size={} sha256={}\n"
    assert excused(line.format(900, "a" * 64), line.format(900, "b" * 64)) == "container"
    assert excused(line.format(900, "a" * 64), line.format(901, "b" * 64)) is None
    assert excused(f"sha256={'a' * 64}", f"sha256={'b' * 64}") is None


def test_where_stat_says_that_a_file_lies_is_an_address():
    line = "Device: {}\tInode: {} Links: {}\n"
    assert excused(line.format("254,0", 7001, 1), line.format("8,1", 93, 1)) == "address"
    assert excused(line.format("254,0", 7001, 1), line.format("8,1", 93, 2)) is None
    assert excused(line.format("8,1", 7, 1) * 2, line.format("8,1", 8, 1) + line.format("8,1", 9, 1)) is None


def test_a_pickles_own_times_are_excused():
    def saved(at, rows=2):
        return pickle.dumps({"rows": rows, "at": at.replace(tzinfo=None), "seconds": at.timestamp()})

    assert excused(saved(SEALED), saved(RERUN), "state.pkl") == "container timestamp"
    assert excused(saved(SEALED), saved(RERUN, rows=3), "state.pkl") is None
    assert excused(saved(SEALED), saved(RERUN.replace(day=14)), "state.pkl") is None
    assert excused(saved(SEALED) + b"1", saved(SEALED) + b"2", "state.pkl") is None


@pytest.mark.parametrize(
    ("old", "new", "other"),
    [
        ("listening on port 44351", "listening on port 41493", "listening on port 8080"),
        ("Stack of (140384787809984)", "Stack of (139754485384896)", "Stack of (139754485384897)"),
        ("id: 94233158263472", "id: 94501837120160", "id: 91501837120160"),
        ("from ::1 port 39498 failed", "from ::1 port 48856 failed", "from ::1 port 8011 failed"),
        ("java.lang.Object@222114ba", "java.lang.Object@3d121db3", "java.lang.Thread@3d121db3"),
        ("Main$Cart@222114ba [I@16e7dcfd", "Main$Cart@3d121db3 [I@3b07a0d6", "Main$Cart@3d121db3 [J@3b07a0d6"),
        (
            "Read at 0x00c0000122a8 by goroutine 7:\nGoroutine 7 (running) created at:",
            "Read at 0x00c000012298 by goroutine 21:\nGoroutine 21 (running) created at:",
            "Read at 0x00c000012298 by goroutine 21:\nGoroutine 21 (finished) created at:",
        ),
        ("goroutine 5 [running]:", "goroutine 18 [running]:", "goroutine 18 [select]:"),
        (
            "<Thread(a, stopped 139777764071104)>",
            "<Thread(a, stopped 140408023185088)>",
            "<Thread(a, started 140408023185088)>",
        ),
    ],
)
def test_a_chosen_port_and_a_threads_id_are_addresses(old, new, other):
    assert excused(old, new) == "address"
    assert excused(old, other) is None


def gem(at, text=b"X = 1", listed=None):
    part = gzip.compress(text, mtime=at.timestamp())
    checksums = f"SHA256:\n  metadata.gz: {listed or hashlib.sha256(part).hexdigest()}\n".encode()
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, data in {"metadata.gz": part, "checksums.yaml.gz": gzip.compress(checksums, mtime=0)}.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return file.getvalue()


def test_a_gems_hashes_of_its_own_parts_are_packing_while_they_are_true():
    assert excused(gem(SEALED), gem(RERUN), "a.gem") == "container timestamp"
    assert excused(gem(SEALED), gem(RERUN, b"X = 2"), "a.gem") is None
    assert excused(gem(SEALED), gem(RERUN, listed="0" * 64), "a.gem") is None


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<order id='482913755'>", "<order id='190284466'>"),
        ("<Mock name='a' id='140311234567'>", "<Mock name='b' id='139876543210'>"),
        ("130000000004096 bytes free", "130000000008192 bytes free"),
        ("total 130000000002000", "total 130000000006000"),
        ("share 0.140384787809984", "share 0.139754485384896"),
        ("140384787809984 is 140384787809984", "139754485384896 is 139754485384912"),
        ("uses actions/checkout@a1b2c3d", "uses actions/checkout@f9e8d7c"),
        ("deployed com.acme.App@3f2a9c1", "deployed com.acme.App@b71e0d4"),
        ("shop.Money@3d121db3", "shop.Money@3d121dc7"),
        ("shop.Price@19999", "shop.Price@24999"),
        ("mail ana.Lee@decade.org", "mail ana.Lee@facade.org"),
        ("a.Cart@222114ba is a.Cart@222114ba", "a.Cart@3d121db3 is a.Cart@3b07a0d6"),
        ("first bad block at 0x1f400000", "first bad block at 0x2a000000"),
        ("won by goroutine 5", "won by goroutine 18"),
        ("wrote /tmp/PASS", "wrote /tmp/FAIL"),
        ("wrote /tmp/tmpab12cd34/passed/a.txt", "wrote /tmp/tmpzz98yy76/failed/a.txt"),
    ],
)
def test_a_result_that_looks_like_an_address_or_a_temporary_name_counts(old, new):
    assert excused(old, new) is None


def with_line(data, line, stated=None):
    stated = stated or data
    hashes = {name: hashlib.new(name, stated).hexdigest() for name in ("md5", "sha1", "sha256", "sha512")}
    in_a_record = base64.urlsafe_b64encode(hashlib.sha256(stated).digest()).decode().rstrip("=")
    integrity = {name: base64.b64encode(hashlib.new(name, stated).digest()).decode() for name in ("sha384", "sha512")}
    text = line.format(size=len(stated), in_a_record=in_a_record, integrity=integrity, **hashes)
    return result({"app.gz": data, "SUMS": text}, stdout=text)


def packed(at, text=b"X = 1" * 99, level=9):
    return gzip.compress(text, level, mtime=at.timestamp())


@pytest.mark.parametrize(
    "line",
    [
        "{md5}  app.gz",
        "{sha1}",
        "sha256:{sha256}",
        "{sha512} *app.gz",
        "-rw-r--r-- 1 me me {size} dist/app.gz",
        "app.gz,sha256={in_a_record},{size}",
        '<script src="app.gz" integrity="sha384-{integrity[sha384]}">',
        '"integrity": "sha512-{integrity[sha512]}",',
    ],
)
def test_an_artifacts_true_checksum_and_size_follow_from_its_packing(line):
    sealed = with_line(packed(SEALED), line)
    again = with_line(packed(RERUN, level=0), line)
    found = compare(sealed, again)
    assert (found.found, found.masked) == (False, {"container", "timestamp"})
    assert compare(sealed, again, exact=True).stdout == "changed"
    # An ignored file may differ in any way, so its checksum is all that tells.
    assert compare(sealed, again, ignore=("app.gz",)).stdout == "changed"
    assert compare(sealed, with_line(packed(RERUN, b"X = 2" * 999), line)).found
    untrue = with_line(packed(RERUN, level=0), line, stated=b"other bytes")
    assert compare(sealed, untrue).stdout == "changed"


def test_the_checksum_of_a_file_that_is_gone_is_a_result():
    sealed, again = (hashlib.sha256(packed(at)).hexdigest() for at in (SEALED, RERUN))
    assert excused(sealed, again) is None


def test_a_number_that_equals_a_size_counts_unless_its_line_names_the_file():
    sealed = with_line(packed(SEALED), "{size} rows")
    assert compare(sealed, with_line(packed(RERUN, level=0), "{size} rows")).stdout == "changed"


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs GCC")
def test_the_random_names_of_link_time_sections_are_ids(tmp_path):
    def compiled(value):
        (tmp_path / "a.c").write_text(f"static int n; int a(void) {{ return n += {value}; }}")
        subprocess.run(["gcc", "-O2", "-flto", "-c", "a.c"], cwd=tmp_path, check=True)
        return (tmp_path / "a.o").read_bytes()

    sealed = compiled(1)
    assert excused(sealed, compiled(1), "a.o") == "id"
    assert excused(sealed, compiled(2), "a.o") is None
    assert excused(sealed, sealed[:-40], "a.o") is None
    assert excused(sealed, sealed + b"more", "a.o") is None
