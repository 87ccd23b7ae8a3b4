"""A private certificate authority, and a server certificate for loopback."""

import ssl
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

LOOPBACK_NAMES = (x509.DNSName("localhost"), x509.IPAddress(ip_address("127.0.0.1")))


@dataclass(frozen=True)
class Certificates:
    ca_pem: str
    certificate_path: Path
    key_path: Path

    @property
    def server_pem(self):
        return self.key_path.read_text() + self.certificate_path.read_text()

    def create_server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate_path, self.key_path)
        return context


def create_certificates(directory, names=LOOPBACK_NAMES):
    ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())

    def sign_certificate(subject, subject_key, *extensions):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            x509.Name.from_rfc4514_string("CN=Test authority"),
            x509.Name.from_rfc4514_string(f"CN={subject}"),
            subject_key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=1),
            now + timedelta(days=1),
        )
        key_ids = (
            x509.SubjectKeyIdentifier.from_public_key(subject_key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()),
        )
        for extension in (*extensions, *key_ids):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(ca_key, hashes.SHA256()).public_bytes(Encoding.PEM)

    signing_usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
    ca_pem = sign_certificate("Test authority", ca_key, x509.BasicConstraints(True, None), signing_usage)
    certificates = Certificates(ca_pem.decode(), directory / "server.pem", directory / "server.key")
    certificates.certificate_path.write_bytes(sign_certificate("Server", key, x509.SubjectAlternativeName(names)))
    certificates.key_path.touch(0o600)
    certificates.key_path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return certificates
