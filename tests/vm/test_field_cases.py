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
from certs.x509 import Entry, bundle, root


class Site:
    """A CA for clients. Each mount is made by this host, with the certificate that it is given."""

    def __init__(self, tlshd, nfs_client, directory):
        self.tlshd, self.nfs_client, self.directory = tlshd, nfs_client, directory
        self.ca = root("O=Example,CN=Site CA")
        self.server = {"x509.truststore": self.write("ca.pem", self.ca)}

    def write(self, name, *items):
        return replace_file(self.directory / name, bundle(items))

    def files(self, leaf):
        key = replace_file(self.directory / f"{leaf.serial}.key", leaf.key.pem, 0o600)
        return SimpleNamespace(
            cert_file=self.write(f"{leaf.serial}.pem", *leaf.chain), key_file=key
        )

    def use(self, leaf):
        self.tlshd.configure(client=pair_of(self.files(leaf)), server=self.server)
        self.tlshd.reload()

    def works(self, leaf):
        self.use(leaf)
        self.nfs_client.works("mtls", path="/mtls")
        return self.tlshd.handshake("server", result="ok", identity=str(leaf.subject))["MESSAGE"]

    def refused(self, leaf, cause):
        self.use(leaf)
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


def test_ca_that_signs_with_rsa_pss(site):
    """This runs the optimised build, in which GnuTLS's const attributes on lookups take effect."""
    sub = site.ca.sub_ca(key=Key("pss2048"))
    site.works(sub.leaf())
    site.refused(sub.leaf(forged=True), "cert-untrusted")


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
