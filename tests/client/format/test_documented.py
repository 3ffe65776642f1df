"""`docs/reference/format.md` is enough for a second verifier, and names every field."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from sealcase.format import agent, counts, git_state, predicate
from sealcase.format.envelope import SigningKey
from sealcase.format.log import evidence
from sealcase.gate import judge, policy
from sealcase.store.bundle import write_bundle
from sealcase.store.local import LocalStore
from sealcase.store.references import referenced
from tests.client.format.tampering import LOG_KEY, statement_for

VERIFIER = Path(__file__).with_name("second_verifier.py")
DOCS = Path(__file__).parents[3] / "docs/reference"


def second_opinion(*arguments):
    """With Sealcase made impossible to import."""
    script = "import runpy, sys; sys.modules['sealcase'] = None; runpy.run_path(sys.argv.pop(1), {}, '__main__')"
    done = subprocess.run([sys.executable, "-c", script, VERIFIER, *arguments], capture_output=True, text=True)
    return json.loads(done.stdout) if done.returncode == 0 else done.stderr.strip()


def test_a_second_verifier_accepts_a_real_bundle_and_refuses_damaged_ones(desk):
    desk.put("src/caf\u00e9.py", "print(1)\n")
    desk.put(os.fsdecode(b"not-utf8-\xff"), "x")
    desk.put("large.bin", os.urandom(1 << 10) * 2100)
    desk.put("old.txt", "old\n" * 100)
    desk.sh("ln -s src link; echo outside > ../outside.txt")
    desk.commit()
    seal = desk.seal("python src/*.py > out.sh; chmod +x out.sh; cat ../outside.txt; rm old.txt; ln -s out.sh new")
    statement, path = statement_for(seal), desk.folder / "bundle"

    def opinion(key=LOG_KEY, said=statement, **options):
        with LocalStore(desk.store) as store:
            attached = {evidence.ATTACHMENT: evidence.sign_evidence(said, key)}
            path.write_bytes(b"".join(write_bundle(seal, store, attached, **options)))
            assert len(referenced(seal, store)) > 10
        return second_opinion(path, statement.log_key)

    content = seal.predicate.workspace_after.content
    assert opinion() == {"id": seal.id, "content": content, "verdicts": ["failed", "reproduced"]}
    path.write_bytes(path.read_bytes().replace(b"print(1)", b"print(2)"))
    assert second_opinion(path) == "refused: the checksum"
    assert opinion(leave_out=[seal.predicate.streams.stdout]) == "refused: a blob is missing or stray"
    assert opinion(key=SigningKey(bytes([1] * 32))) == "refused: a signature"
    moved = (msgspec.structs.replace(statement.entries[0], index=0), *statement.entries[1:])
    assert opinion(said=msgspec.structs.replace(statement, entries=moved)) == "refused: a proof"


def structs_in(module):
    found = (each for each in vars(module).values() if isinstance(each, type) and issubclass(each, msgspec.Struct))
    return [each for each in found if each.__module__ == module.__name__]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        *(
            ("format.md", each.__struct_fields__)
            for module in (predicate, agent, counts, git_state)
            for each in structs_in(module)
        ),
        ("format.md", evidence.Statement.__struct_fields__ + evidence.Included.__struct_fields__),
        ("gate.md", policy._Table.__struct_fields__ + policy._Rule.__struct_fields__ + judge.STEERING),
    ],
)
def test_the_docs_name_every_field(page, names):
    quoted = " ".join((DOCS / page).read_text().replace("```", "`").split("`")[1::2])
    assert set(names) - set(re.findall(r"\w+", quoted)) == set()
