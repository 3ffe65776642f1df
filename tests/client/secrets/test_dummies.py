import pytest

from sealcase.secrets.dummies import script_with_dummies, with_dummies
from sealcase.secrets.scanner import Scanner
from sealcase.workspace.credentials import secrets_in_text

KEY = "sk-proj-" + "Xq7Lm2" * 4
DUMMY = "sk-proj-" + "a" * 24

COPIES = {
    "a key beside settings": (
        ".env",
        f"export OPENAI_API_KEY={KEY}\nMODEL=llama3.1:8b\nGREETING='Hello there'\nEMPTY=\nURL=http://localhost:8000/v1\n",
        f"export OPENAI_API_KEY={DUMMY}\nMODEL=llama3.1:8b\nGREETING='Hello there'\nEMPTY=\nURL=http://localhost:8000/v1\n",
    ),
    "short secrets": (".env", 'PIN=4821\nDB_PASS="c#t x"\nPW=#1\n', 'PIN=1111\nDB_PASS="aaaaa"\nPW=aa\n'),
    "a password in an address": (".env", "DB=postgres://app:Zk82hq1@db/shop", "DB=postgres://app:aaaaaaa@db/shop"),
    "comments": (".env", "# old: hunter2\r\nA=b # was hunter3\r\n", "\r\nA=b \r\n"),
    "a key under a plain name": (".env", f"\ufeffOPENAI={KEY}\nA=b", f"\ufeffOPENAI={DUMMY}\nA=b"),
    "settings in JSON": (
        "config.json",
        f'{{"n":1,"password":"cat","llm":["{KEY}"],"id":"x7Yq9Z"}}',
        f'{{"n":1,"password":"aaa","llm":["{DUMMY}"],"id":"x7Yq9Z"}}',
    ),
    "nothing but secrets": ("secrets.toml", f'[openai]\nkey = "{KEY}"\n', f'[openai]\nkey = "{DUMMY}"\n'),
    "a login": (
        ".codex/auth.json",
        f'{{"auth_mode": "apikey", "OPENAI_API_KEY": "{KEY}"}}',
        f'{{"auth_mode": "apikey", "OPENAI_API_KEY": "{DUMMY}"}}',
    ),
    "a value that may be a secret": (".env", "ADMIN=hunter2\n", None),
    "a short password in an address": (".env", "DB=postgres://app:cat@db/shop", "DB=postgres://app:aaa@db/shop"),
    "a line that is no setting": (".env", "A=b\nhunter2\n", None),
    "a value of two lines": (".env", 'TOKEN="abc\ndef="\n', None),
    "a word in a file of secrets": ("secrets.toml", 'admin = "swordfish"\n', None),
    "a block": ("config.yaml", f"llm: {KEY}\npassword: |\n  swordfish\n", None),
    "a list": ("config.toml", f'llm = "{KEY}"\napi_keys = ["swordfish"]\n', None),
    "a private key": ("config.json", '{"pem": "-----BEGIN PRIVATE KEY-----\\nabcd"}', None),
    "logins": (".netrc", "machine a login b password swordfish\n", None),
    "a database's logins": (".pgpass", "localhost:5432:shop:app:cat\n", None),
}


@pytest.mark.parametrize(("name", "text", "expected"), COPIES.values(), ids=COPIES)
def test_a_copy_with_dummies(name, text, expected):
    path = f"/project/{name}"
    copy = with_dummies(path, text.encode(), Scanner(secrets_in_text(path, text)))
    assert copy == (expected and expected.encode())


def test_not_secret_keeps_a_value_but_no_key():
    text = f"BUILD=x7Yq9Z\nSTOP_TOKEN=End\nAPI_KEY={KEY}\n"
    copy = with_dummies("/project/.env", text.encode(), Scanner(), ("BUILD", "STOP_TOKEN", "API_KEY"))
    assert copy == text.replace(KEY, DUMMY).encode()


def test_a_script_keeps_all_but_its_keys():
    script = f'// A comment stays.\nconst fallback = "{KEY}";\n'
    assert script_with_dummies(script.encode(), Scanner()) == script.replace(KEY, DUMMY).encode()


def test_a_private_key_in_a_script_is_replaced_only_if_its_end_is_known():
    start = b"-----BEGIN PRIVATE KEY-----\\n" + b"bc/d" * 20
    whole = start + b"\\n-----END PRIVATE KEY-----"
    assert script_with_dummies(b'key = "%b";' % whole, Scanner()) == b'key = "%b";' % (b"a" * len(whole))
    assert script_with_dummies(b'key = "%b";' % start, Scanner()) is None


@pytest.mark.parametrize("secret", ["AKIA" + "Q7LM2XW4" * 2, "k9Xw2Qp7zz41Tr", "db;Pass" + "word=Zk82hq1Lm93Xw7$more"])
def test_a_script_that_may_hold_further_secrets_has_no_copy(secret):
    script = f'login("{secret}", "{KEY}");'.encode()
    assert script_with_dummies(script, Scanner({"k9Xw2Qp7zz41Tr": "DB_PASSWORD"})) is None
