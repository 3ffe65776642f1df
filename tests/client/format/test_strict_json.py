import pytest

from sealcase.errors import FormatError
from sealcase.format.strict_json import loads


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_every_unicode_encoding_reads_the_same(encoding):
    assert loads('{"a": "é😀"}\r\n'.encode(encoding)) == {"a": "é😀"}


@pytest.mark.parametrize(
    ("data", "code", "field"),
    [
        (b'{"a": {"b": 1, "b": 1}}', "duplicate_key", "b"),
        (b'{"a": [1, NaN]}', "invalid_json", "a[1]"),
        (b'{"a": 1e999}', "invalid_json", "a"),
        (b'{"a": "\\ud800"}', "invalid_json", "a"),
        ('{"a": "é"}'.encode("cp1252"), "invalid_json", ""),
        (b"{} {}", "invalid_json", ""),
        (b"9" * 5000, "invalid_json", ""),
        (b"[" * 65 + b"]" * 65, "too_deep", "[0]" * 64),
    ],
)
def test_what_readers_would_disagree_on_is_refused(data, code, field):
    with pytest.raises(FormatError) as caught:
        loads(data)
    assert (caught.value.code, caught.value.field) == (code, field)


def test_the_limit_of_depth_itself_is_allowed():
    assert loads(b"[" * 64 + b"]" * 64)
