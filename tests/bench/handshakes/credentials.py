# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes the benchmarks' keys, certificates and CRLs into the current directory."""

import os
import random
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from support.pki import PEM, Identity, days_from_now

DAYS = (-1, 3650)
PEERS, RSA_PEERS = 200, 70


def write_crl(ca, entries, reasons):
    serials, date = random.Random(entries), days_from_now(-1)
    reason = x509.CRLReason(x509.ReasonFlags.key_compromise)
    extensions = [x509.Extension(reason.oid, False, reason)] * reasons
    revoked = [
        x509.RevokedCertificateBuilder(serials.getrandbits(120), date, extensions).build()
        for _ in range(entries)
    ]
    builder = x509.CertificateRevocationListBuilder(
        ca.name, *map(days_from_now, DAYS), revoked_certificates=revoked
    )
    name = f"{entries}-reasons.crl" if reasons else f"{entries}.crl"
    Path(name).write_bytes(builder.sign(ca.key, hashes.SHA256()).public_bytes(PEM))


def write_site(prefix, make_key, clients, servers):
    """A CA, the daemon's certificate for each role, and numbered ones for its peers."""
    ca = Identity(f"Benchmark {prefix}CA", ca=True, days=DAYS, key=make_key())
    Path(f"{prefix}ca.pem").write_bytes(ca.chain())
    roles = (("client", ca.issue_client, clients), ("server", ca.issue_server, servers))
    for role, issue, peers in roles:
        for name in (role, *(f"{role}{n}" for n in range(peers))):
            identity = issue(name, days=DAYS, key=make_key())
            Path(f"{prefix}{name}.pem").write_bytes(identity.chain() + identity.key_bytes())
            if name == role:
                Path(f"{prefix}{name}.crt").write_bytes(identity.chain())
                Path(f"{prefix}{name}.key").write_bytes(identity.key_bytes())
                Path(f"{prefix}{name}.key").chmod(0o600)
    return ca


def main():
    ca = write_site("", lambda: None, PEERS, PEERS)
    rsa_ca = write_site("rsa-", lambda: rsa.generate_private_key(65537, 2048), RSA_PEERS, 0)
    Path("peer-cas.pem").write_bytes(ca.chain() + rsa_ca.chain())
    others = [Identity(f"Other CA {n}", ca=True, days=DAYS).chain() for n in range(1499)]
    for count in (150, 1500):
        Path(f"{count}-cas.pem").write_bytes(b"".join([*others[: count - 1], ca.chain()]))
    write_crl(ca, 10_000, reasons=False)
    write_crl(ca, 10_000, reasons=True)
    write_crl(ca, 100_000, reasons=True)
    # Last, since the build hook takes it to mean that all are there.
    Path("psk").write_bytes(os.urandom(32))


main()
