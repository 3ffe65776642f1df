import random

import msgspec
import pytest
import zstandard

from sealcase.errors import FormatError
from sealcase.recording.storage import blob
from tests.client.recording.wire import CHAT, call, chat, unpacked


def packed(document):
    return blob.HEADER + zstandard.compress(msgspec.msgpack.encode(document))


def step(runs=b"\0\0\0\1\0\0\0\1", **more):
    request = {"provider": "openai", "method": "POST", "target": "/v1/chat/completions"}
    return {"request": {**request, "fields": [["model", 0], ["messages", runs]]}, "status": 200, "body": 2, **more}


PARTS = [b'"m"', b'{"role":"user","content":"a"}', b"the reply"]


def test_a_version_1_blob_written_from_the_docs_replays(start):
    recording = blob.decode(packed({"parts": PARTS, "steps": [step()], "added_later": 1}))
    assert call(start(recording)[1], CHAT, chat("a")).body == b"the reply"


def test_the_history_is_stored_once_and_comes_back_whole(record):
    messages = [{"role": "user", "content": f"<turn {turn}>"} for turn in range(20)]
    bodies = [{"model": "m", "messages": messages[:turn]} for turn in range(1, 21)]
    recording = record(CHAT, *bodies)
    assert unpacked(recording).count(b"<turn 0>") == 1
    assert [step.request.json() for step in recording.steps] == bodies
    assert blob.reference(recording, blob.encode(recording)).steps == 20


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "invalid_recording"),
        (b"SEALREC\x03x", "unknown_version"),
        (blob.HEADER + zstandard.compress(bytes(1 << 22)), "too_large"),
        (packed({"parts": PARTS, "steps": [step(b"\0\0\0\0\0\0\0\3" * 50_000)]}), "too_large"),
        (packed({"parts": [*PARTS[:2], bytes(100_000)], "steps": [step()] * 20}), "too_large"),
        (packed({"parts": PARTS, "steps": [step(b"\0\0\0\0\xff\xff\xff\xff")]}), "invalid_recording"),
        (packed({"parts": PARTS, "steps": [step(headers=[["a", "b\r\nc: d"]])]}), "invalid_recording"),
    ],
    ids=range(7),
)
def test_a_bad_or_oversized_blob_is_refused(content, code):
    with pytest.raises(FormatError) as refusal:
        blob.decode(content, max_bytes=1 << 20)
    assert refusal.value.code == code


def test_damage_gives_only_format_errors(record):
    content, chance, refused = unpacked(record(CHAT, chat("a"))), random.Random(1), 0
    for _ in range(2000):
        damaged = bytearray(content)
        damaged[chance.randrange(len(content))] = chance.randrange(256)
        try:
            blob.decode(blob.HEADER + zstandard.compress(damaged))
        except FormatError:
            refused += 1
    assert refused > 100
