import base64
import hashlib
import io
import json
import tarfile

import pytest

from sealcase.host.package_hashes import is_as_packaged

CODE = b"module.exports = 1;"
DIGEST = hashlib.sha256(CODE).hexdigest()


def install(top, folder, resolved="https://example.com/a.tgz"):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as tarball:
        member = tarfile.TarInfo("package/lib/a.js")
        member.size = len(CODE)
        tarball.addfile(member, io.BytesIO(CODE))
    digest = hashlib.sha512(file.getvalue())
    name = digest.hexdigest()
    cached = top / ".npm/_cacache/content-v2/sha512" / name[:2] / name[2:4] / name[4:]
    cached.parent.mkdir(parents=True)
    cached.write_bytes(file.getvalue())
    package = {"resolved": resolved, "integrity": f"sha512-{base64.b64encode(digest.digest()).decode()}"}
    (top / "node_modules").mkdir()
    (top / "node_modules/.package-lock.json").write_text(json.dumps({"packages": {folder: package}}))
    return cached


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("npm_config_cache", raising=False)
    return tmp_path


@pytest.mark.parametrize("folder", ["node_modules/a", "node_modules/b/node_modules/@shop/a"])
def test_a_file_is_as_packaged_while_npms_tarball_holds_the_same_bytes(home, folder):
    cached = install(home, folder)
    assert is_as_packaged(f"{home}/{folder}/lib/a.js", DIGEST)
    assert not is_as_packaged(f"{home}/{folder}/lib/a.js", "0" * 64)
    assert not is_as_packaged(f"{home}/{folder}/lib/b.js", DIGEST)
    cached.write_bytes(b"damaged")
    assert not is_as_packaged(f"{home}/{folder}/lib/a.js", DIGEST)


def test_a_tarball_that_came_from_no_registry_vouches_for_nothing(home):
    install(home, "node_modules/a", resolved="file:../a.tgz")
    assert not is_as_packaged(f"{home}/node_modules/a/lib/a.js", DIGEST)


def listed(content):
    return {"lib/a.js": {"integrity": f"sha512-{base64.b64encode(hashlib.sha512(content).digest()).decode()}"}}


@pytest.mark.parametrize("settings", ["storeDir: {}\n", '{{\n  "storeDir": "{}",\n}}\n'], ids=["YAML", "JSON"])
@pytest.mark.parametrize(
    ("folder", "content", "is_published"),
    [
        ("@shop+a@1.2.0", CODE, True),
        ("@shop+a@1.2.0_b@2.0.0", CODE, True),
        ("@shop+a@1.2.0", b"edited", False),
        ("@shop+a@1.2.0_patch_hash=4cb119a6", b"patched", False),
        ("@shop+a@file+..+a.tgz_b@1.2.0", CODE, False),
    ],
)
def test_pnpms_list_vouches_only_for_what_a_registry_shipped(home, settings, folder, content, is_published):
    installed = home / f"node_modules/.pnpm/{folder}/node_modules/@shop/a/lib/a.js"
    index = home / "store/v10/index/ea/578ea3-@shop+a@1.2.0.json"
    for path in (installed, index):
        path.parent.mkdir(parents=True)
    installed.write_bytes(content)
    index.write_text(json.dumps({"files": listed(CODE), "sideEffects": {"patch": {"added": listed(b"patched")}}}))
    (home / "node_modules/.modules.yaml").write_text(settings.format(home / "store/v10"))
    assert is_as_packaged(str(installed), hashlib.sha256(content).hexdigest()) == is_published
