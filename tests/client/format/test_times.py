import pytest

from sealcase.errors import FormatError
from sealcase.format.times import format_time, parse_time


@pytest.mark.parametrize(
    "text",
    [
        "2026-12-20T19:05:11Z",
        "2026-12-20t19:05:11z",
        "2026-12-20 19:05:11",
        "2026-12-20 19:05:11 UTC",
        "2026-12-20T20:05:11+01:00",
        "2026-12-21T00:35:11+0530",
        " 2026-12-20T19:05:11.000000000Z\r\n",
        "20261220T190511Z",
    ],
)
def test_every_spelling_of_a_moment_reads_the_same(text):
    assert format_time(parse_time(text)) == "2026-12-20T19:05:11Z"


@pytest.mark.parametrize("text", ["", "yesterday", "01/02/2026", "2026-13-01T00:00:00Z", "0001-01-01T00:00:00+10:00"])
def test_an_unreadable_time_names_its_field(text):
    with pytest.raises(FormatError) as caught:
        parse_time(text, "finished_utc")
    assert (caught.value.field, caught.value.code) == ("finished_utc", "invalid_time")
