# SPDX-License-Identifier: GPL-2.0-or-later
"""One live mount for each kind of certificate check. tests/native has all the variants."""

import errno
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import net
from support.daemon import pair_of
from support.system import replace_file

sys.path.append(str(Path(__file__).parents[1] / "native"))

from certs.keys import Key
from certs.names import Name
from certs.x509 import GOLD, SILVER, Crl, Entry, bundle, root


class Site:
    """A CA for clients. Each mount is made by this host, with the certificate that it is given."""

    def __init__(self, tlshd, nfs_client, directory):
        self.tlshd, self.nfs_client, self.directory = tlshd, nfs_client, directory
        self.ca = root("O=Example,CN=Site CA")
        self.server = {"x509.truststore": self.write("ca.pem", self.ca)}

    def write(self, name, *items):
        return replace_file(self.directory / name, bundle(items))

    def files(self, leaf, alone=False):
        key = replace_file(self.directory / f"{leaf.serial}.key", leaf.key.pem, 0o600)
        chain = [leaf] if alone else leaf.chain
        return SimpleNamespace(cert_file=self.write(f"{leaf.serial}.pem", *chain), key_file=key)

    def use(self, leaf, alone=False):
        self.tlshd.configure(client=pair_of(self.files(leaf, alone)), server=self.server)
        self.tlshd.reload()

    def works(self, leaf):
        self.use(leaf)
        self.nfs_client.works("mtls", path="/mtls")
        return self.tlshd.handshake("server", result="ok", identity=str(leaf.subject))["MESSAGE"]

    def refused(self, leaf, cause, alone=False):
        self.use(leaf, alone)
        self.nfs_client.refused("mtls", path="/mtls")
        return self.tlshd.handshake("server", cause=cause, status="EACCES")["MESSAGE"]


@pytest.fixture
def site(tlshd, nfs_client, workdir):
    return Site(tlshd, nfs_client, workdir)


def test_constraint_on_subjects(site):
    lab = site.ca.sub_ca("Lab CA", permitted=[Name("O=Example,OU=Lab")])
    site.server["allow.subject"] = "OU=Storage"
    site.works(site.ca.leaf("O=Example,OU=Storage,CN=a"))
    assert "constraint" in site.refused(lab.leaf("O=Example,OU=Storage,CN=b"), "cert-invalid")


def test_certificate_policies(site):
    sub = site.ca.sub_ca(policies=[GOLD], require_policy=0)
    site.works(sub.leaf(policies=[GOLD]))
    assert "policy" in site.refused(sub.leaf(policies=[SILVER]), "cert-invalid")


def test_denied_root_above_the_anchor(site):
    sub, partner = site.ca.sub_ca(), root("Partner CA")
    site.write("ca.pem", site.ca, sub, partner)
    site.server["deny.fingerprint"] = site.ca.fingerprint
    site.works(partner.leaf())
    site.refused(sub.leaf(), "policy-denied", alone=True)


def test_crl_that_spells_its_issuer_another_way(site):
    stolen = site.ca.leaf("stolen")
    crl = site.ca.crl(stolen, issuer_name=Name(site.ca.subject.text, "printable"))
    site.server["x509.crl"] = site.write("crl.pem", crl)
    site.works(site.ca.leaf())
    site.refused(stolen, "cert-revoked")


def test_delta_crl(site):
    released, stolen = site.ca.leaf("released"), site.ca.leaf("stolen")
    base = site.ca.crl(Entry(released, "certificateHold"))
    delta = site.ca.crl(Entry(released, "removeFromCRL"), stolen, number=2, base=1)
    site.server["x509.crl"] = site.write("crl.pem", base, delta)
    site.works(released)
    site.refused(stolen, "cert-revoked")


def test_strict_revocation(site):
    leaf = site.ca.leaf()
    site.server["x509.crl"] = site.write("crl.pem", site.ca.crl(days=(-9, -2)))
    assert "CRL" in site.works(leaf)
    site.server["x509.revocation"] = "strict"
    site.refused(leaf, "crl-missing")
    site.write("crl.pem", site.ca.crl(number=2))
    assert "CRL" not in site.works(leaf)


@pytest.mark.long
def test_large_crls_under_a_memory_limit(site, swap_file):
    """100,000 entries fit into MemoryMax=48M. Twenty times as many must not end the service."""
    tlshd, good, stolen = site.tlshd, site.ca.leaf(serial=2**120 - 1), site.ca.leaf("stolen")
    head, tail = Entry(2**120).der.split((2**120).to_bytes(16))
    entries = b"".join(head + (2**120 + n).to_bytes(16) + tail for n in range(100_000))

    def publish(copies, number):
        listed = [SimpleNamespace(der=entries * copies), Entry(stolen)]
        return replace_file(site.directory / "crl.der", Crl(site.ca, listed, number=number).der)

    swap_file(tlshd.CGROUP / "memory.max", 48 << 20)
    pid = tlshd.main_pid()
    path = site.server["x509.crl"] = publish(1, number=1)
    site.refused(stolen, "cert-revoked")
    tlshd.forget()
    publish(20, number=2)
    tlshd.message(path, "memory")
    site.nfs_client.refused("mtls", path="/mtls")
    tlshd.handshake("server", cause="cert-revoked")
    tlshd.configure(client=pair_of(site.files(good)), server=site.server)
    site.nfs_client.works("mtls", path="/mtls")
    assert tlshd.main_pid() == pid


def test_directory_as_the_trust_store(site):
    partner = root("Partner CA")
    site.server["x509.truststore"] = site.write("store/site.pem", site.ca).parent
    site.refused(partner.leaf(), "cert-untrusted")
    site.write("store/partner.pem", partner)
    site.nfs_client.works("mtls", path="/mtls")


def test_client_with_only_server_auth(site):
    leaf = site.ca.leaf(purposes=["serverAuth"])
    site.refused(leaf, "cert-purpose")
    site.server["x509.accept_server_auth"] = "yes"
    site.works(leaf)


@pytest.mark.parametrize("kind", ["rsa2048", "pss2048"])
def test_rsa_throughout(site, kind):
    """This runs the optimised build, in which GnuTLS's const attributes on lookups take effect."""
    # Each RSA key takes seconds to make under emulation, so the CA and its leaves share one.
    sub = site.ca.sub_ca(key=Key(kind))
    leaf, stolen = sub.leaf(key=sub.key), sub.leaf("stolen")
    site.server["x509.crl"] = site.write("crl.pem", site.ca.crl(), sub.crl(stolen))
    site.server["x509.revocation"] = "strict"
    site.works(leaf)
    site.refused(stolen, "cert-revoked")
    site.refused(leaf.but(forged=True), "cert-untrusted")


@pytest.mark.needs("kdtls", "pion")
@pytest.mark.parametrize("role", ["client", "server"])
def test_key_usage_over_dtls13(dtls, workdir, role):
    """The peer is pion, since our own daemon would not use such a certificate."""
    site = Site(dtls.tlshd, None, workdir)
    dtls.configure("1.3", **{role: site.server})

    def shake_hands(usage):
        files = site.files(site.ca.leaf(usage=[usage], names=[f"DNS:{net.NAME}"]))
        dtls.tlshd.forget()
        flags = dtls.certificate_flags(files, role == "server" and "-ca", "-cert", "-key")
        return dtls.facing_pion(role, "x509" if role == "server" else "anon", *flags)[0]

    shake_hands("digitalSignature").keyed("1.3").echoed()
    assert shake_hands("keyEncipherment").status() == errno.EACCES
    assert "key usage" in dtls.tlshd.handshake(role, cause="cert-purpose")["MESSAGE"]
