import pytest
from msgspec.structs import replace

from sealcase.format.predicate import ProcessId
from tests.client.rerun.compare.made_up import compare, excused, result

IDS = (ProcessId(4711, 0), ProcessId(4715, 1), ProcessId(49, 2, "ztest"))


def masked(old, new):
    found = compare(replace(old, process_ids=IDS), new)
    return None if found.found else found.masked


@pytest.mark.parametrize(("old", "new"), [("[4711] started 4715.", "[2] started 3."), ("cc ztest49.c", "cc ztest4.c")])
def test_a_processs_id_may_face_the_same_processs_id_in_a_sandbox(old, new):
    assert masked(result(stdout=old), result(stdout=new)) == {"process_id"}


@pytest.mark.parametrize(
    ("old", "new"),
    [("4711", "3"), ("4712", "2"), ("0.4711", "0.2"), ("4711.5", "2.5"), ("49", "4"), ("part49.c", "part4.c")],
)
def test_any_other_number_counts(old, new):
    assert masked(result(stdout=f"{old} rows"), result(stdout=f"{new} rows")) is None


def test_an_id_is_excused_in_a_name_and_a_pid_file_but_in_no_data():
    assert masked(result({"out.4711": "a", "a.pid": "4715"}), result({"out.2": "a", "a.pid": "3"})) == {"process_id"}
    assert masked(result({"total.txt": "4711"}), result({"total.txt": "2"})) is None


def test_two_seals_are_compared_by_their_own_ids():
    other = (ProcessId(9000, 0),)
    assert masked(result(stdout="4711"), replace(result(stdout="9000"), process_ids=other)) == {"process_id"}
    assert masked(result(stdout="4711"), replace(result(stdout="2"), process_ids=other)) is None


@pytest.mark.parametrize("line", ["best seller: pid={}", "step 1 best[{}]: 0.3"])
@pytest.mark.parametrize("ids", [(4700, 4720), (4700, 300)])
def test_a_labelled_number_is_excused_only_if_a_process_of_the_run_can_have_had_it(line, ids):
    def against_the_rerun(number):
        return masked(replace(result(stdout=line.format(number)), process_id_range=ids), result(stdout=line.format(17)))

    assert against_the_rerun(4719) == {"process_id"}
    assert against_the_rerun(812) is None


@pytest.mark.parametrize(
    "line",
    [
        "bash: line 1: {:5} Segmentation fault      ./app",
        "  Thread T1 (tid={}, finished) created by main thread at:",
        "=={}== Invalid write of size 1",
        "{}:M 01 Mar 2020 09:00:00.361 * Ready to accept connections",
        "Listening at: http://127.0.0.1:8000 ({})",
        "INFO:     Started server process [{}]",
        "[Nest] {}  - 03/01/2020, 9:00:00 AM     LOG [NestFactory] Starting",
        "[2020-03-01 09:00:00 +0000] [{}] [INFO] Booting",
        "2020-03-01 09:00:00.123 UTC [{}] LOG:  database system is ready",
        "I, [2020-03-01T09:00:00.123456 #{}]  INFO -- : up",
        "2020/03/01 09:00:00 [notice] {0}#{0}: start worker processes",
        "2020/03/01 09:00:00 [notice] {0}#{0}: OS: Linux",
    ],
)
def test_a_small_id_is_known_by_its_place_in_a_servers_log(line):
    def is_same(sealed_id):
        sealed = replace(result(stdout=line.format(sealed_id)), process_id_range=(30, 45))
        return not compare(sealed, result(stdout=line.format(3))).found

    assert is_same(37)
    assert not is_same(46)


@pytest.mark.parametrize(
    "line",
    [
        *("rows[{}] = 1", "a == {} == b", "{}: Mar", "best [{}] of all", "issue 12#{}: Fixed"),
        *("Failed to process [{}] records", "GET /cart [{}] [INFO] done"),
    ],
)
def test_a_small_number_elsewhere_is_a_result(line):
    assert excused(line.format(37), line.format(3)) is None


def test_a_temporary_name_may_hold_a_small_id_beside_its_random_letters():
    sealed = result(stdout="/tmp/ztest49.Ab3dE9")
    assert masked(sealed, result(stdout="/tmp/ztest4.x7YqLm")) == {"process_id", "temporary_path"}
    assert masked(result(stdout="/tmp/ztest49"), result(stdout="/tmp/ztest4")) == {"process_id"}


def test_a_small_id_without_a_label_is_excused_only_against_a_large_one():
    def is_same(printed, first_id):
        sealed = replace(result(stdout="started 38"), process_ids=(ProcessId(37, 0), ProcessId(38, 1)))
        return not compare(sealed, replace(result(stdout=f"started {printed}"), first_process_id=first_id)).found

    assert is_same(1001, first_id=1000)
    assert not is_same(1000, first_id=1000)
    assert not is_same(3, first_id=1000)
    assert not is_same(3, first_id=None)
