"""What only sounds secret must not block a rerun, and what is withheld says why and how to clear it."""

import sys

import pytest

from sealcase.secrets.posted import refuse_secrets
from sealcase.secrets.scanner import Scanner
from tests.client.desk import every_stored_byte

FAKE = "fk7Qw2Zr9Lm4Xv8B"


def withheld_by(seal):
    return {each.path: each.reason for each in seal.predicate.withheld}


def test_a_password_that_is_the_projects_name_withholds_no_source_even_when_cached(desk):
    desk.write(_gitignore=".env\nbuild", _env="DB_PASSWORD=webshop\n", webshop_sh="echo webshop totals | tee out.txt")
    desk.write(README_md="Set DB_PASSWORD=webshop.", build__name_txt="webshop\n")
    desk.commit()
    for _ in range(3):
        seal = desk.seal("sh webshop.sh --password webshop; cat build/name.txt")
        assert list(withheld_by(seal)) == [".env"]
        assert desk.read(seal.predicate.streams.stdout) == b"webshop totals\nwebshop\n"
    refuse_secrets(seal)
    assert desk.rerun(seal).verdict == "reproduced"


def test_a_plain_password_is_hidden_unless_the_source_shows_it_and_even_then_beside_its_name(desk):
    desk.write(notes_md="A swordfish is a fish.")
    seal = desk.seal("env | grep _PASSWORD | sort", env={"A_PASSWORD": "swordfish", "B_PASSWORD": "marzipan"})
    assert desk.read(seal.predicate.streams.stdout) == b"[secret:A_PASSWORD]\nB_PASSWORD=[secret:B_PASSWORD]\n"
    assert b"marzipan" not in every_stored_byte(desk.store)


def test_the_file_that_a_plain_password_comes_from_does_not_make_it_public(desk):
    desk.write(mounted_dat="marzipan\n")
    seal = desk.seal("cat mounted.dat", env={"DB_PASSWORD_FILE": "mounted.dat"})
    assert list(withheld_by(seal)) == ["mounted.dat"]
    assert b"marzipan" not in every_stored_byte(desk.store)


def test_a_common_password_withholds_neither_libc_nor_the_standard_library(desk):
    passwords = ("localhost", "GLIBC_2.2", "0123456789", "/usr/lib/locale", "import", "x86_64", "utf-16-le")
    variables = {f"SERVICE{number}_PASSWORD": value for number, value in enumerate(passwords)}
    desk.write(job_py="import http.client, json; print('served on', http.client.HTTPConnection('localhost').host)")
    seal = desk.seal("python job.py", env=variables)
    assert withheld_by(seal) == {}
    assert desk.rerun(seal).verdict == "reproduced"


@pytest.mark.parametrize(
    ("files", "reason", "entry"),
    [
        ({".env": f"BUILD_KEY={FAKE}", "read": FAKE}, "holds the value of BUILD_KEY in .env", "BUILD_KEY"),
        ({"read": f"api_key: {FAKE}"}, "holds a secret setting, api_key", "read"),
        ({"app/.env.test": "MODE=quick"}, "a credential file", "app/.env.test"),
    ],
)
def test_a_withheld_file_says_why_and_the_advice_clears_it(desk, files, reason, entry):
    for name, text in files.items():
        desk.put(name, text)
    seal = desk.seal(f"cat {name}")
    advice = f'add "{entry}" to `[capture] not_secret`'
    assert withheld_by(seal)[name] == reason
    assert advice in seal.predicate.gaps[0].message
    assert advice in desk.sealcase("show", "last").stdout
    desk.write(sealcase_toml=f'[capture]\nnot_secret = ["{entry}"]')
    assert desk.rerun(desk.seal(f"cat {name}")).verdict == "reproduced"
    desk.write(sealcase_toml="")
    assert name in withheld_by(desk.seal(f"cat {name}"))


def test_nothing_clears_a_keys_shape_or_a_file_outside_the_workspace(desk):
    desk.write(
        sealcase_toml='[capture]\nnot_secret = ["keys.yml", "token", "/", "../"]', keys_yml="a: ghp" + "_" + "Fake0" * 8
    )
    outside = desk.put("../home/.config/tool/settings.yml", f"token: {FAKE}\n")
    desk.write(notes_md=f"It is {FAKE}.")
    seal = desk.seal("cat keys.yml ~/.config/tool/*")
    assert set(withheld_by(seal)) == {"keys.yml", "notes.md", str(outside.resolve())}
    assert FAKE.encode() not in every_stored_byte(desk.store)


def test_a_secret_setting_is_kept_out_of_the_output_and_of_git_history(desk):
    desk.write(config_yml=f"password: {FAKE}\n")
    desk.commit()
    desk.write(config_yml=f"password: {FAKE[::-1]}\n")
    desk.seal("cat config.yml; git diff --stat")
    stored = every_stored_byte(desk.store)
    assert FAKE.encode() not in stored
    assert FAKE[::-1].encode() not in stored


def test_a_stream_that_was_sealed_before_a_shape_was_known_still_reproduces(desk):
    key = "gsk" + "_" + FAKE * 3
    assert Scanner().find(key.encode())
    desk.write(backwards=key[::-1])
    older_client = """import sys, sealcase.secrets.shapes as shapes
shapes.SHAPES = shapes.SHAPES[:5]
from sealcase.cli import main
sys.exit(main(["run", "--", "rev", "backwards"]))"""
    desk.put("../older.py", older_client)
    desk.sh(f"{sys.executable} ../older.py")
    assert desk.read(desk.last().predicate.streams.stdout) == key.encode()
    assert desk.rerun(desk.last()).verdict == "reproduced"


def test_a_short_password_withholds_no_file_of_a_toolchain_but_still_a_note_in_home(desk):
    desk.put("../home/.rustup/toolchains/stable/lib/components", "rustc-x86_64-unknown-linux-gnu")
    desk.put("../home/notes", "It is k3j9x2.")
    variables = {"A_PASSWORD": "x86_64", "B_PASSWORD": "k3j9x2"}
    seal = desk.seal("cat ~/.rustup/*/*/lib/components ~/notes", env=variables)
    assert list(withheld_by(seal)) == [str(desk.home / "notes")]


def _address(password):
    return f"URL = 'postgres://app:{password}@db/shop'\n"


def test_a_test_that_shows_how_a_password_is_escaped_is_sealed(desk):
    desk.put("tests/test_urls.py", _address("apples%2Foranges") + _address("p%C3%A4ssword"))
    desk.put("../vault/prod.env", "DB_PASSWORD=" + "Zk82hq1-" * 2)
    # A secret that is learnt during the run has every stored file searched again.
    seal = desk.seal("cat tests/test_urls.py; wc -c ../vault/*")
    assert "tests/test_urls.py" not in withheld_by(seal)
    assert b"apples" not in desk.read(seal.predicate.streams.stdout)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("sync_docs.py", _address("Xk9%23mP2%24vL")),
        ("docker-compose.test.yml", _address("Xk9%23mP2%24vL")),
        ("shop/db.py", _address("Xk9%23mP2%24vL")),
        ("tests/test_db.py", _address("Xk9%23mP2%24vLq7Zt")),
        ("tests/test_db.py", _address("apples%2Foranges") + _address("Xk9mP2vL" * 2)),
    ],
)
def test_an_escaped_password_still_withholds_other_files_and_a_strong_one_any(desk, name, text):
    desk.put(name, text)
    assert withheld_by(desk.seal("true")) == {name: "holds a password in an address"}
