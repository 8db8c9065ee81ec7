# SPDX-License-Identifier: GPL-2.0-or-later
"""What binds a trust anchor, whatever its name and whatever else the peer sends."""

import hashlib

from certs import der
from certs.keys import Key
from certs.site import quoted
from certs.x509 import root
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, utils

pytest_plugins = ["certs.site"]

P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551


def other_signer_of(certificate):
    """Each ECDSA signature is good under a second public key, which anyone can work out."""
    parsed, key = x509.load_der_x509_certificate(certificate.der), Key()
    r, _ = utils.decode_dss_signature(parsed.signature)
    z = int.from_bytes(hashlib.sha256(parsed.tbs_certificate_bytes).digest())
    real = certificate.issuer.key.private.private_numbers().private_value
    key.private = ec.derive_private_key(
        (-real - 2 * z * pow(r, -1, P256_ORDER)) % P256_ORDER, ec.SECP256R1()
    )
    return key


def test_peer_cannot_make_up_the_issuer_of_an_anchor(trusting):
    absent, other = root("Absent", key_ids=False), root("Other")
    anchor, held = absent.sub_ca(key_ids=False), other.leaf("held")
    made_up = absent.but(key=other_signer_of(anchor), issuer=held)
    leaf = anchor.leaf()
    trusting(anchor, other, crls=[absent.crl()]).accepts([leaf, made_up, held])
    site = trusting(anchor, other, crls=[absent.crl(anchor)])
    site.refuses([leaf], "cert-revoked", blame=anchor)
    site.refuses([leaf, made_up, held], "cert-revoked", blame=anchor)


def test_denied_ca_binds_an_anchor_of_its_own_name(trusting):
    ca = root()
    leaf = ca.leaf(ca.subject, key_ids=False)
    trusting(ca, leaf).accepts([leaf])
    site = trusting(ca, leaf, settings=[f"deny.fingerprint = {ca.fingerprint}"])
    site.refuses([leaf], "policy-denied", blame=None)


def test_empty_uri_permits_a_uri_without_a_host(trusting):
    ca = root()
    site, names = trusting(ca), ["URI:urn:example:b"]
    site.accepts(ca.sub_ca(permitted=["URI:"]).leaf(names=names))
    site.refuses(ca.sub_ca(permitted=["URI:a.test"]).leaf(names=names), "cert-invalid")


def test_rejected_anchor_binds_a_leaf_of_its_own_name(trusting, tmp_path):
    ca = root()
    leaf = ca.leaf(ca.subject, key_ids=False)
    trusting(ca).accepts([leaf])
    settings = der.sequence(der.implicit(0, der.sequence(der.oid("1.3.6.1.5.5.7.3.2"))))
    (tmp_path / "store").write_bytes(der.pem("TRUSTED CERTIFICATE", ca.der + settings))
    site = trusting(own={"x509.truststore": tmp_path / "store"})
    site.refuses(ca.leaf(), "cert-untrusted", "trust settings", blame=ca)
    site.refuses([leaf], "cert-untrusted", "trust settings", blame=ca)


def test_check_warns_of_a_gap_above_an_anchor(trusting):
    top = root()
    middle = top.sub_ca("Middle")
    low = middle.sub_ca("Low")
    deny = [f"deny.fingerprint = {top.fingerprint}"]
    for site in (trusting(top, low), trusting(low, settings=deny)):
        findings = site.check()
        assert findings.status == 0
        assert f"{quoted(low)} but not its issuer {quoted(middle)}" in findings.warnings
    for site in (trusting(top, middle, low, settings=deny), trusting(middle, low), trusting(low)):
        assert not site.check().about("its issuer")
