# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes the seeds of the targets bundle and chain.

tests/run chroot env PYTHONPATH=tests/native python3 tests/fuzz/make_seeds.py
"""

import datetime
from pathlib import Path

from certs import der, x509
from certs.keys import Key
from certs.names import Name, other_name
from certs.x509 import GOLD, SILVER, Entry, Point, Scope, root
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

STORE, CRLS, CHAIN = range(3)
NAMES = ["DNS:nfs.lab.test", "IP:10.1.0.1", "URI:spiffe://lab.test/a"]


class SharedKey(Key):
    """The key with which chain.c signs. It leaves the signing to that."""

    def __init__(self):
        self.kind, self.private = "ed25519", Ed25519PrivateKey.from_private_bytes(bytes(32))

    def signed(self, body, digest, forged):
        return body


def plain(make_key):
    ca = root(key=make_key())
    sub = ca.sub_ca(key=make_key())
    leaf = sub.leaf(Name("O=Site,CN=a+OU=b", "bmp"), key=make_key(), names=NAMES)
    return [ca], [ca.crl(1, 2), sub.crl(Entry(3, "keyCompromise"))], [leaf, sub]


def constrained(key):
    ca = root(key=key, excluded=["DNS:other.test", "IP:192.0.2.0/24"])
    permitted = ["DNS:lab.test", "URI:", Name("O=Site"), other_name("1.3.6.1.4.1.311.20.2.3", "")]
    sub = ca.sub_ca(key=key, permitted=permitted, path_length=0)
    names = ["DNS:*.lab.test", "DNS:a.lab.test.", "IP:::ffff:10.1.0.1", "URI:a://b@lab.test:1/"]
    return [ca, sub], [ca.crl(), sub.crl()], [sub.leaf("O=Site,CN=a", key=key, names=names)]


def policies(key):
    ca = root(key=key)
    sub = ca.sub_ca(key=key, policies=[GOLD], mappings=[(GOLD, SILVER)], require_policy=0)
    leaf = sub.leaf("nfs.lab.test", key=key, policies=[SILVER], names=[])
    return [ca], [ca.crl()], [leaf, sub.but(days=(-9, -2)), sub, ca]


def delta(key):
    ca = root(key=key)
    leaf = ca.leaf(key=key, names=NAMES)
    lifted = ca.crl(Entry(leaf, "removeFromCRL"), number=2, base=1)
    return [ca], [ca.crl(Entry(leaf, "certificateHold")), lifted], [leaf]


def indirect(key):
    ca = root(key=key)
    signer = ca.leaf("Lists", key=key, usage=["cRLSign"])
    leaf = ca.leaf(key=key, names=NAMES, points=[Point("URI:a:b", crl_issuer=signer.subject)])
    crl = signer.crl(Entry(1, issuer=ca.subject), scope=Scope("URI:a:b", indirect=True))
    return [ca, signer], [ca.crl(), crl], [leaf]


def separate_key(key):
    ca = root(key=key)
    signer, leaf = ca.leaf(ca.subject, usage=["cRLSign"]), ca.leaf(key=key, names=NAMES)
    return [ca, signer], [signer.crl(1)], [leaf, signer]


def chain_seeds():
    cases = {kind: plain(lambda kind=kind: Key(kind)) for kind in ("p256", "rsa1024", "pss1024")}
    cases["plain"] = plain(SharedKey)
    for make in (constrained, policies, delta, indirect, separate_key):
        cases[make.__name__.replace("_", "-")] = make(SharedKey())
    return {
        name: b"".join(bytes([at]) + each.der for at in (STORE, CRLS, CHAIN) for each in case[at])
        for name, case in cases.items()
    }


def bundle_seeds():
    (ca, signer), (_, crl), (leaf,) = indirect(Key())
    _, (base, lifted), _ = delta(Key())
    content = der.sequence(
        der.integer(1),
        der.set_of(),
        der.sequence(der.oid("1.2.840.113549.1.7.1")),
        der.implicit(0, der.set_of(ca.der)),
        der.implicit(1, der.set_of(base.der)),
        der.set_of(),
    )
    pkcs7 = der.sequence(der.oid("1.2.840.113549.1.7.2"), der.explicit(0, content))
    return {
        "certificates.der": leaf.der + signer.der,
        "crls.der": base.der + lifted.der + ca.crl(-1, 255, version=1).der,
        "indirect.der": crl.der,
        "mixed.pem": b"# A comment\n" + ca.pem + b"issuer=CN=a\n" + base.pem + b"#" + crl.pem,
        "pkcs7.der": pkcs7,
        "pkcs7.pem": der.pem("CERTIFICATE", pkcs7),
    }


x509.NOW = datetime.datetime(2030, 1, 1, tzinfo=datetime.UTC)
for target, seeds in {"bundle": bundle_seeds(), "chain": chain_seeds()}.items():
    directory = Path(__file__).parent / "seeds" / target
    directory.mkdir(exist_ok=True)
    for name, seed in seeds.items():
        (directory / name).write_bytes(seed)
