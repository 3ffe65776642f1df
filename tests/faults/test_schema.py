import subprocess
import sys

import pytest

from tests.faults.extent import LONG, SEED
from tests.services.deployment import deployed
from tests.services.processes import clean_environment
from tests.services.samples import pack_of, signed_seal

HOOKS = """
import schemathesis
schemathesis.serializer.alias(["application/vnd.sealcase.pack", "application/x-ndjson"], "application/octet-stream")
"""


@pytest.mark.skipif(not LONG, reason="in the long suite")
def test_schemathesis_finds_no_server_error(tmp_path):
    """Half of the ids that it tries are those of things that exist."""
    with deployed(tmp_path, services=True) as server:
        lead, sample = server.team("fuzzed", "lead"), signed_seal()
        assert lead.call("POST", "push", pack_of(sample.seal.document, *sample.blobs.values()))[0] == 201
        (tmp_path / "schemathesis.toml").write_text(f"""
            [dictionaries]
            ids.values = ["{sample.seal.id}"]
            hashes.values = {list(sample.blobs)}
            [parameters]
            "path.team" = "fuzzed"
            "path.id" = {{dictionary = "ids", probability = 0.5}}
            "path.sha256" = {{dictionary = "hashes", probability = 0.5}}
        """)
        (tmp_path / "hooks.py").write_text(HOOKS)
        variables = clean_environment(tmp_path, SCHEMATHESIS_HOOKS=str(tmp_path / "hooks.py"))
        command = [
            *(server.programs / "schemathesis", "run", f"{server.url}/api/v1/schema", "--url", server.url),
            *("--checks=not_a_server_error", "--max-examples=40", f"--seed={SEED}", "--max-redirects=0"),
            *("--suppress-health-check=all", "--continue-on-failure", "-H", f"Authorization: Bearer {lead.token}"),
        ]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        print(done.stdout, done.stderr, file=sys.stderr)
        assert done.returncode == 0
        assert "Traceback" not in (tmp_path / "serve.log").read_text()
        assert "Damaged: 0" in server.manage("fsck")
