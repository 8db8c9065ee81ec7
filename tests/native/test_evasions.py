# SPDX-License-Identifier: GPL-2.0-or-later
"""Chains and files by which a peer might get round a CRL, a constraint or a rule."""

import json

import pytest
from certs import der
from certs.keys import Key
from certs.names import Name
from certs.site import EXPIRED, STRICT, run_verify, table
from certs.x509 import extension, root

pytest_plugins = ["certs.site"]


@pytest.fixture
def ca():
    return root("Site CA")


def crl_signer(ca, issuer, **fields):
    """The certificate from `issuer` for a key with which `ca` signs only its CRLs."""
    return issuer.leaf(ca.subject, usage=["cRLSign"], purposes=[], names=[], **fields)


def test_decoy_does_not_hide_the_signer_of_a_crl(trusting, ca):
    sub = ca.sub_ca()
    signer, good, bad = crl_signer(sub, ca), sub.leaf("good"), sub.leaf("bad")
    decoy = signer.but(forged=True)
    site = trusting(ca, signer, crls=[ca.crl(), signer.crl(bad)])
    assert not site.accepts([good, sub, decoy]).warning
    site.refuses([bad, sub, decoy], "cert-revoked")


@table(
    "of_signer, of_crl",
    {
        "no key identifiers": ({}, {"key_ids": False}),
        "the signer has expired": ({"days": EXPIRED}, {}),
        "a lone delta": ({}, {"number": 2, "base": 1}),
    },
)
def test_separate_key_revokes_as_the_cas_own_does(trusting, ca, of_signer, of_crl):
    signer, bad = crl_signer(ca, ca, **of_signer), ca.leaf("bad")
    site = trusting(ca, signer, crls=[signer.crl(bad, **of_crl)])
    site.accepts(ca.leaf("good"))
    site.refuses(bad, "cert-revoked")


def test_separate_key_of_a_namesake_revokes_nothing(trusting, ca):
    namesake, leaf = root(ca.subject), ca.leaf()
    signer = crl_signer(namesake, namesake)
    site = trusting(ca, namesake, signer, crls=[signer.crl(leaf)])
    site.accepts(leaf)
    site.refuses(namesake.leaf(serial=leaf.serial), "cert-revoked")


def test_new_key_in_the_store_revokes_without_being_sent(trusting, ca):
    new, bad = ca.but(key=Key(), issuer=ca), ca.leaf("bad")
    site = trusting(ca, new, crls=[new.crl(bad)])
    site.accepts(ca.leaf("good"))
    site.refuses([bad, new], "cert-revoked")
    site.refuses([bad], "cert-revoked")


def test_anchor_with_its_cas_name_is_not_taken_for_self_signed(trusting, ca):
    good, bad = (ca.leaf(ca.subject, key_ids=False) for _ in range(2))
    site = trusting(good, bad, crls=[ca.crl(bad)])
    site.accepts([good])
    site.refuses([bad], "cert-revoked")


def test_crl_names_the_serial_number_of_a_root_that_was_renewed(trusting, ca):
    identifier = der.sequence(
        der.implicit(0, der.octets(ca.key.identifier)),
        der.implicit(1, der.sequence(der.explicit(4, ca.subject.der))),
        der.implicit(2, der.integer(ca.serial)),
    )
    bad = ca.leaf("bad")
    crl = ca.crl(bad, key_ids=False, extra=[extension("2.5.29.35", identifier)])
    site = trusting(ca.but(), crls=[crl], settings=[STRICT])
    site.accepts(ca.leaf("good"))
    site.refuses(bad, "cert-revoked")


@table("oid", {"scope": "2.5.29.28", "delta indicator": "2.5.29.27"})
def test_crl_with_a_malformed_extension_is_not_complete(trusting, ca, oid):
    leaf, bad = ca.leaf(), ca.leaf("bad")
    trusting(ca, crls=[ca.crl(bad)], settings=[STRICT]).accepts(leaf)
    site = trusting(
        ca, crls=[ca.crl(bad, extra=[extension(oid, der.NULL, True)])], settings=[STRICT]
    )
    site.refuses(leaf, "crl-missing")
    site.refuses(bad, "cert-revoked")


@table(
    "subtree, fields",
    {
        "a URI": ("URI:", {"names": ["URI:spiffe://storage.test/b"]}),
        "a URI without a host": ("URI:", {"names": ["URI:urn:example:b"]}),
        "a mailbox": ("email:", {"names": ["email:b@storage.test"]}),
        "a mailbox in the subject": ("email:", {"subject": "emailAddress=b@storage.test"}),
    },
)
def test_empty_name_excludes_all_of_its_kind(trusting, ca, subtree, fields):
    site, sub = trusting(ca), ca.sub_ca(excluded=[subtree])
    site.accepts(sub.leaf())
    site.refuses(sub.leaf(**fields), "cert-invalid")


@table("strings", {name: name for name in ("printable", "ia5", "t61")})
def test_deny_rule_reads_utf8_in_a_string_of_another_type(trusting, ca, monkeypatch, strings):
    monkeypatch.setitem(der.STRINGS, strings, (der.STRINGS[strings][0], "utf-8"))
    site = trusting(ca, settings=["deny.subject = O=Café"])
    site.accepts(ca.leaf(Name("O=Cafè,CN=a", strings)))
    site.refuses(ca.leaf(Name("O=Café,CN=a", strings)), "policy-denied", blame=None)


@table("mark", {"hash": b"#", "hash and blank": b"  # ", "semicolon": b";"})
def test_ca_that_is_commented_out_is_not_trusted(trusting, ca, tmp_path, mark):
    old = root("Old CA")
    comment = b"".join(mark + line for line in old.pem.splitlines(True))
    (tmp_path / "store").write_bytes(comment + ca.pem + comment)
    site = trusting(own={"x509.truststore": tmp_path / "store"})
    site.accepts(ca.leaf())
    site.refuses(old.leaf(), "cert-untrusted")


def test_crl_that_is_commented_out(trusting, ca, tmp_path):
    """With only its first line so marked, the rest of it is reported."""
    leaf, path = ca.leaf(), tmp_path / "crls"
    pem = ca.crl(leaf).pem
    site = trusting(ca, own={"x509.crl": path})
    files = site.write(site.text), site.write(leaf.pem)
    for comment, is_whole in (b"#" + pem[:-1].replace(b"\n", b"\n#"), True), (b"#" + pem, False):
        path.write_bytes(comment + b"\n" + ca.crl().pem)
        result = run_verify("-c", *files)
        assert result.returncode == 0
        assert ("line 2 starts something that is not a CRL" in result.stdout) != is_whole
        assert bool(json.loads(run_verify("--json", "-c", *files).stdout)["problems"]) != is_whole
