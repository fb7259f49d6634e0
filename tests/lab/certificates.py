"""Throw-away certificates for the control plane and the servers beside it."""

import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

LOOPBACK = [
    x509.DNSName("localhost"),
    x509.DNSName("metrics.kube-system.svc"),
    x509.IPAddress(ipaddress.ip_address("127.0.0.1")),
]


def issue(folder, name, authority=None):
    """Write NAME.crt and NAME.key. Without an authority, the certificate is one."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    issuer, signer = authority or (subject, key)
    now = datetime.now(UTC)
    lifetime = now - timedelta(minutes=5), now + timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), *lifetime)
        .add_extension(x509.BasicConstraints(ca=authority is None, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName(LOOPBACK), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
        )
    )
    if authority is None:  # Python 3.13 refuses an authority that does not say it signs certificates
        certificate = certificate.add_extension(x509.KeyUsage(*[True] * 7, False, False), critical=True)
    (folder / f"{name}.crt").write_bytes(certificate.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM))
    (folder / f"{name}.key").write_bytes(
        key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    )
    return subject, key
