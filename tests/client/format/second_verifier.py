"""A verifier of bundles that follows `docs/reference/format.md`, and shares no code with Sealcase.

    python second_verifier.py BUNDLE [LOG_KEY]

It prints what it found as JSON, or exits 1 with the reason.
"""

import base64
import hashlib
import io
import json
import struct
import sys

import zstandard
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


def require(condition, what):
    if not condition:
        sys.exit(f"refused: {what}")


def sha(data):
    return hashlib.sha256(data).digest()


def check_signature(key, signature, message):
    try:
        Ed25519PublicKey.from_public_bytes(key).verify(signature, message)
    except InvalidSignature:
        require(False, "a signature")


def unpack(data):
    file, records = io.BytesIO(data), []
    require(file.read(9) == b"SEALBNDL\x01", "the header")
    while True:
        start = file.tell()
        kind, length = struct.unpack(">cQ", file.read(9))
        body = file.read(length)
        if kind == b"E":
            require(body == sha(data[:start]) and not file.read(), "the checksum")
            break
        records.append((kind, body))
    require([kind == b"S" for kind, _ in records] == [True] + [False] * (len(records) - 1), "the seal's place")
    blobs, attachments = {}, dict(body.split(b"\n", 1) for kind, body in records if kind == b"A")
    for kind, body in records:
        if kind == b"P":
            codec, cipher, named, size, stored = struct.unpack(">BB32sII", body[:42])
            blobs[named.hex()] = zstandard.decompress(body[42:]) if codec == 1 else body[42:]
            require((cipher, stored, size) == (0, len(body) - 42, len(blobs[named.hex()])), "a pack entry")
        elif kind == b"B":
            blobs[body[:32].hex()] = blobs.get(body[:32].hex(), b"") + body[32:]
    require(all(sha(blob).hex() == digest for digest, blob in blobs.items()), "a blob's hash")
    return records[0][1], blobs, attachments


def open_envelope(document, payload_type, key_in):
    envelope = json.loads(document)
    payload = base64.b64decode(envelope["payload"])
    key = key_in(said := json.loads(payload))
    keyid = sha(b'{"keytype":"ed25519","keyval":{"public":"%b"},"scheme":"ed25519"}' % key.hex().encode()).hex()
    signature = next((each["sig"] for each in envelope["signatures"] if each["keyid"] == keyid), "")
    require(envelope["payloadType"] == payload_type, "the payload's type")
    message = b"DSSEv1 %d %b %d %b" % (len(payload_type), payload_type.encode(), len(payload), payload)
    check_signature(key, base64.b64decode(signature), message)
    return sha(payload).hex(), said


def walk(tree, blobs, prefix=""):
    require(tree in blobs, "a folder is missing")
    folder = json.loads(blobs[tree])
    names = [name for name, _ in folder["entries"]]
    require(folder["tree"] == 1 and names == sorted(set(names)), "a folder's form")
    for name, entry in folder["entries"]:
        yield prefix + name, entry
        if entry[0] == "folder":
            yield from walk(entry[3], blobs, f"{prefix}{name}/")


def blobs_of(predicate, blobs):
    files, snapshot, artifacts = predicate["files"], predicate["env_snapshot"], predicate["artifact_seal"]
    trees = {snapshot["workdir"], files["state"], files["inputs"], *(each["tree"] for each in files["git"])}
    for python in snapshot["pythons"]:
        trees |= {python["loose_files"], *(each.get(key) for each in python["packages"] for key in ("files", "spare"))}
    trees |= {each["sha256"] for artifact in artifacts for each in artifact["source_inputs"] if each.get("tree")}
    system = files.get("system") or {}
    trees |= {system.get("tree"), (predicate.get("turn") or {}).get("start")}
    needed = {*predicate["streams"].values(), files["times"], files["state_times"], system.get("times"), *trees}
    needed.add(files.get("order"))
    needed |= {edit.get(side) for edit in predicate.get("edits") or () for side in ("before", "after")}
    needed |= {(predicate["recording"] or {}).get("sha256"), *(a["sha256"] for a in artifacts if not a.get("withheld"))}
    for tree in trees - {None}:
        needed |= {entry[3] for _, entry in walk(tree, blobs) if entry[0] in ("file", "folder")}
    return needed - {None}


def content_of(predicate, blobs):
    """For a run that withheld nothing, and wrote nothing that git ignores."""
    items = {}
    for path, (kind, mode, _, ref) in walk(predicate["env_snapshot"]["workdir"], blobs):
        if kind != "folder":
            is_link = kind == "link"
            items[path] = (is_link, mode & 0o100, sha(ref.encode()).hex() if is_link else ref)
    for each in predicate["artifact_seal"]:
        items[each["path"]] = (each.get("link"), each.get("executable"), each["sha256"])
    listed = "".join(
        f"{120000 if is_link else 100755 if is_executable else 100644} {digest} {path}\0"
        for path, (is_link, is_executable, digest) in sorted(items.items())
        if digest and not path.startswith("/")
    )
    return hashlib.pbkdf2_hmac("sha256", sha(listed.encode()).hex().encode(), b"sealcase content", 5000).hex()


def root_from(leaf, index, size, proof):
    if size == 1:
        require(index == 0 and not proof, "a proof's length")
        return leaf
    require(proof, "a proof's length")
    half, neighbour = 2 ** ((size - 1).bit_length() - 1), bytes.fromhex(proof[-1])
    if index < half:
        return sha(b"\1" + root_from(leaf, index, half, proof[:-1]) + neighbour)
    return sha(b"\1" + neighbour + root_from(leaf, index - half, size - half, proof[:-1]))


def verdicts_in(document, seal_id, log_key):
    origin, hint, encoded = log_key.split("+", 2)
    key = base64.b64decode(encoded)[1:]
    require(hint == sha(origin.encode() + b"\n\1" + key)[:4].hex(), "the log's key")
    _, said = open_envelope(document, "application/vnd.sealcase.evidence.v1+json", lambda _: key)
    text, _, lines = said["checkpoint"].rpartition("\n\n")
    signed = base64.b64decode(next(line for line in lines.splitlines() if line.split()[1] == origin).split()[2])
    check_signature(key, signed[4:], f"{text}\n".encode())
    named, size, root = text.split("\n")[:3]
    require((named, signed[:4].hex(), said["seal"]) == (origin, hint, seal_id), "whose evidence it is")
    require(any((each["kind"], each["digest"]) == ("seal", seal_id) for each in said["entries"]), "the seal's entry")
    for each in said["entries"]:
        leaf = sha(f"\0sealcase-log-v1\n{each['kind']}\n{seal_id}\n{each['digest']}\n".encode())
        require(root_from(leaf, each["index"], int(size), each["proof"]) == base64.b64decode(root), "a proof")
        require(each["record"] is None or sha(each["record"].encode()).hex() == each["digest"], "a record")
        if each["kind"] == "report" and each["record"]:
            report = json.loads(each["record"])["report"]
            require(report["seal"] == seal_id, "whose report it is")
            yield report["verdict"]


def signer_of(statement):
    return base64.b64decode("".join(statement["predicate"]["signer"].splitlines()[1:-1]))[-32:]


def verify(path, log_key=None):
    with open(path, "rb") as file:
        document, blobs, attachments = unpack(file.read())
    seal_id, statement = open_envelope(document, "application/vnd.in-toto+json", signer_of)
    predicate = statement["predicate"]
    types = (statement["_type"], statement["predicateType"])
    require(types == ("https://in-toto.io/Statement/v1", "urn:sealcase:seal:v1"), "the statement's type")
    require(predicate["format"] in (1, 2), "the format")
    named = [
        (".", predicate["env_snapshot"]["workdir"]),
        *((a["path"], a["sha256"]) for a in predicate["artifact_seal"]),
    ]
    subjects = [{"name": name, "digest": {"sha256": digest}} for name, digest in named if digest]
    require(statement["subject"] == subjects, "the subjects")
    require(blobs_of(predicate, blobs) == blobs.keys(), "a blob is missing or stray")
    require(not log_key or b"evidence.json" in attachments, "there is no evidence")
    verdicts = list(verdicts_in(attachments[b"evidence.json"], seal_id, log_key)) if log_key else None
    return {"id": seal_id, "content": content_of(predicate, blobs), "verdicts": verdicts}


if __name__ == "__main__":
    print(json.dumps(verify(*sys.argv[1:])))
