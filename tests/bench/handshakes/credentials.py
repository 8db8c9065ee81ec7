# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes the benchmarks' keys, certificates and CRLs into the current directory."""

import os
import random
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from support.pki import PEM, Identity, days_from_now

DAYS = (-1, 3650)
PEERS = 200


def write_crl(ca, entries):
    serials, date = random.Random(entries), days_from_now(-1)
    revoked = [
        x509.RevokedCertificateBuilder(serials.getrandbits(120), date).build()
        for _ in range(entries)
    ]
    builder = x509.CertificateRevocationListBuilder(
        ca.name, *map(days_from_now, DAYS), revoked_certificates=revoked
    )
    Path(f"{entries}.crl").write_bytes(builder.sign(ca.key, hashes.SHA256()).public_bytes(PEM))


def main():
    ca = Identity("Benchmark CA", ca=True, days=DAYS)
    Path("ca.pem").write_bytes(ca.chain())
    Path("psk").write_bytes(os.urandom(32))
    for role, issue in (("client", ca.issue_client), ("server", ca.issue_server)):
        for name in (role, *(f"{role}{n}" for n in range(PEERS))):
            identity = issue(name, days=DAYS)
            Path(f"{name}.pem").write_bytes(identity.chain() + identity.key_bytes())
            if name == role:
                Path(f"{name}.crt").write_bytes(identity.chain())
                Path(f"{name}.key").write_bytes(identity.key_bytes())
                Path(f"{name}.key").chmod(0o600)
    others = [Identity(f"Other CA {n}", ca=True, days=DAYS).chain() for n in range(1499)]
    for count in (150, 1500):
        Path(f"{count}-cas.pem").write_bytes(b"".join([*others[: count - 1], ca.chain()]))
    for entries in (10_000, 100_000):
        write_crl(ca, entries)


main()
