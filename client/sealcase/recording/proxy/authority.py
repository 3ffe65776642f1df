"""Makes the certificate authority of one run.

The authority's key never leaves memory, so nobody can sign with it once the run has ended.
"""

import ipaddress
import secrets
import ssl
import tempfile
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Final

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from sealcase.recording.origins import is_ip_address

_PEM: Final = serialization.Encoding.PEM


class Authority:
    """Signs a certificate for each host that the proxy opens. They hold from `since`, to which a clock may be set."""

    def __init__(self, since: float) -> None:
        now = datetime.now(UTC)
        self._valid = (min(datetime.fromtimestamp(since, UTC), now) - timedelta(days=2), now + timedelta(days=90))
        self._key = ec.generate_private_key(ec.SECP256R1())
        # Nested runs trust several authorities at once, and OpenSSL finds each by its name.
        self._name = _named(f"Sealcase, for one run ({secrets.token_hex(4)})")
        self._lock = threading.Lock()
        self._contexts: dict[str, ssl.SSLContext] = {}
        builder = self._builder(self._name, self._key)
        builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        builder = builder.add_extension(_usage(signs_certificates=True), critical=True)
        self.certificate = builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM)

    def context_for(self, host: str, scratch: Path) -> ssl.SSLContext:
        """Gives the server's side of TLS for a host."""
        with self._lock:
            if host not in self._contexts:
                self._contexts[host] = self._new_context(host, scratch)
            return self._contexts[host]

    def _new_context(self, host: str, scratch: Path) -> ssl.SSLContext:
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.IPAddress(ipaddress.ip_address(host)) if is_ip_address(host) else x509.DNSName(host)
        builder = self._builder(_named(host[:64]), key)
        builder = builder.add_extension(x509.SubjectAlternativeName([name]), critical=False)
        builder = builder.add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        builder = builder.add_extension(_usage(signs_certificates=False), critical=True)
        builder = builder.add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        # `ssl` loads a key only from a file. So the host's key goes there for a moment, under a password in memory.
        password = secrets.token_hex(32).encode()
        encryption = serialization.BestAvailableEncryption(password)
        with tempfile.NamedTemporaryFile(dir=scratch) as file:
            file.write(builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM))
            file.write(key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, encryption))
            file.flush()
            context.load_cert_chain(file.name, password=password)
        return context

    def _builder(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        builder = x509.CertificateBuilder(
            self._name, subject, key.public_key(), x509.random_serial_number(), *self._valid
        )
        # Strict verifiers, such as Python's from 3.13 on, insist on both.
        signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        return builder.add_extension(signer, critical=False)


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _usage(*, signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=signs_certificates,
        crl_sign=signs_certificates,
        encipher_only=False,
        decipher_only=False,
    )
