"""What a tool says of its own speed is no result. How much it did is."""

import pytest

from tests.client.rerun.compare.made_up import excused

CURL_BEGINS = "\r  0     0    0     0    0     0      0      0 --:--:-- --:--:-- --:--:--     0"
DOTS = ".......... " * 5
METERS = {
    "curl": (
        CURL_BEGINS + "\r100   {done}  100   {done}    0     0  {rate}      0 --:--:-- --:--:-- --:--:-- {rate}\n",
        (" 1458", "2160k"),
    ),
    "wget's dots": ("   {done}K " + DOTS + " 8% {rate} 0s\n", ("1.32G", " 441M")),
    "wget": ("then ({rate}) - 'a' saved [{done}/{done}]\n", ("423 MB/s", "1.20 GB/s")),
    "dd": ("{done} bytes copied, 0.002 s, {rate}\n", ("2.3 GB/s", "911 kB/s")),
    "tar": ("Total bytes written: {done} (10KiB, {rate})\n", ("2.9MiB/s", "?/s")),
    "rsync's files": ("\r   {done} 100% {rate}    0:00:00 (xfr#1, to-chk=1/3)\n", (" 530.36MB/s", "   1.95kB/s")),
    "rsync": ("sent {done} bytes  received 86 bytes  {rate} bytes/sec\n", ("1,178,590.00", "392,863.33")),
    "git": ("Writing objects: 100% ({done}/{done}){rate}, done.\n", (", 230 bytes | 230.00 KiB/s", "")),
    "git's packing": ("Total {done} (delta 0), reused {rate} (delta 0), pack-reused 0\n", ("0", "3")),
    "ffmpeg": ("size= {done}KiB bitrate= 706.2kbits/s speed={rate}    \n", (" 299x", "1.2e+03x")),
    "sqlite3": ("{done}\nRun Time: real {rate} user {rate} sys 0.000000\n", ("0.000720", "0.000346")),
    "asyncio": ("<TimerHandle when={rate} wake({done})>\n", ("25453.25", "7.697829958")),
}


@pytest.mark.parametrize("tool", METERS)
def test_a_meters_rate_is_excused_in_output_but_not_its_amount(tool):
    line, (one_rate, other_rate) = METERS[tool]
    sealed = line.format(done=100, rate=one_rate)
    faster = line.format(done=100, rate=other_rate)
    assert "duration" in excused(sealed, faster)
    assert excused(sealed, faster, "result.txt") is None
    assert excused(sealed, faster, exact=True) is None
    assert excused(sealed, line.format(done=101, rate=other_rate)) is None


def test_curl_may_draw_more_frames():
    last = "\r100     8  100     8    0     0      4      0  0:00:02  0:00:02 --:--:--     4\n"
    waiting = "\r  0     0    0     0    0     0      0      0 --:--:--  0:00:01 --:--:--     0"
    assert excused(CURL_BEGINS + last, CURL_BEGINS + waiting + last) == "terminal"


@pytest.mark.parametrize("line", ["throughput: {} MB/s", "read ({} MB/s)", "50% {}MB/s", "speed={}x"])
def test_any_other_rate_is_a_result(line):
    assert excused(line.format(120), line.format(130)) is None
