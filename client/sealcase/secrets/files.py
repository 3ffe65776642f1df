"""Credential files: known by name, and never stored."""

import re
from collections.abc import Iterator

from sealcase.secrets.names import looks_secret, worth_hiding

HOME_CREDENTIALS = (
    *(".aws/credentials", ".netrc", ".pgpass", ".pypirc", ".git-credentials", ".vault-token", ".docker/config.json"),
    *(".kube/config", ".config/gh/hosts.yml", ".cache/huggingface/token", ".huggingface/token"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".my.cnf", ".s3cfg", ".boto"),
)

_CREDENTIAL = re.compile(
    r"(?:^|/)(?:"
    r"\.env(?:\.[^/]*)?|[^/]+\.env|\.envrc|_netrc|\.htpasswd|\.?credentials\.(?:json|toml|ya?ml)|kubeconfig"
    r"|\.?secrets\.(?:json|toml|ya?ml)|client_secret[^/]*\.json|service[-_]account[^/]*\.json"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?|[^/]+\.(?:p12|pfx|jks|keystore|kdbx|tfstate)"
    r"|\.ssh/(?!known_hosts|config$)[^/]+|\.gnupg/.+|\.aws/(?:sso|cli)/.+|\.config/gcloud/.+|\.azure/.+"
    r"|" + "|".join(map(re.escape, HOME_CREDENTIALS)) + r")\Z"
    r"|^/etc/g?shadow-?\Z|^/(?:var/)?run/secrets/.|^/etc/ssl/private/."
)
_TEMPLATE = (".example", ".sample", ".template", ".dist", ".pub", "example.env", "sample.env")

_ASSIGNED = re.compile(r"""([A-Za-z_][\w.-]*)["']?[ \t]*[=:][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\n]*))""")
_NETRC = re.compile(r"\bpassword\s+(\S+)")
_TOKEN = re.compile(r"(?<![\w+/.-])(?=[\w+-]*\d)(?=[\w+-]*[A-Za-z])[\w+-]{20,}={0,2}(?![\w+/.-])")


def is_credential_path(path: str) -> bool:
    return _CREDENTIAL.search(path) is not None and not path.endswith(_TEMPLATE)


def values_in(path: str, text: str) -> Iterator[str]:
    """The parts of a credential file to hide elsewhere, since a run may print or copy them."""
    found = _NETRC.findall(text) + _TOKEN.findall(text)
    for name, double, single, bare in _ASSIGNED.findall(text):
        if looks_secret(name):
            found.append(double or single or bare.partition(" #")[0].strip())
    if path.endswith(".pgpass"):
        found += [line.rpartition(":")[2] for line in text.splitlines() if not line.startswith("#")]
    elif len(words := text.split()) == 1 and not _ASSIGNED.match(words[0].rstrip("=")):
        found += words
    return filter(worth_hiding, found)
