# SPDX-License-Identifier: GPL-2.0-or-later
"""Which chains get in, and which certificate is blamed for those that do not."""

import base64
import hashlib

import pytest
from certs import der
from certs.keys import Key, shared_key
from certs.names import Name, general_name, general_names, other_name
from certs.site import EXPIRED, FUTURE, run_verify, table
from certs.x509 import (
    ANY_POLICY,
    BRONZE,
    GOLD,
    HOST,
    NOW,
    SILVER,
    Certificate,
    bundle,
    extension,
    root,
    unknown_extension,
)

pytest_plugins = ["certs.site"]


def descend(top, *levels):
    """A leaf below `top`. Each level is a dict of fields; the last is the leaf's, the rest CAs'."""
    for number, fields in enumerate(levels[:-1], 1):
        top = top.sub_ca(**{"subject": f"CA {number}"} | fields)
    return top.leaf(**levels[-1])


@pytest.fixture
def ca():
    return root()


# Signatures and keys


def test_forged_signature(trusting, ca):
    site, sub = trusting(ca), ca.sub_ca()
    site.accepts(sub.leaf())
    site.refuses(sub.leaf(forged=True), "cert-untrusted")
    site.refuses(ca.leaf(forged=True), "cert-untrusted")
    forged = sub.but(forged=True)
    site.refuses(forged.leaf(), "cert-untrusted", blame=forged)


@pytest.mark.parametrize("key_ids", [True, False])
def test_impostor_with_the_name_of_the_anchor(trusting, ca, key_ids):
    site, leaf = trusting(ca), root(ca.subject).leaf(key_ids=key_ids)
    site.accepts(ca.leaf(key_ids=key_ids))
    site.refuses(leaf, "cert-untrusted")
    site.refuses(leaf.path, "cert-untrusted", blame=leaf.path)


@pytest.mark.parametrize("kind", ["p384", "p521", "ed25519", "ed448", "rsa2048", "pss2048"])
def test_kind_of_key(trusting, kind):
    ca = root(key=shared_key(kind, "ca"))
    site = trusting(ca)
    site.accepts(ca.leaf(key=shared_key(kind)))
    site.refuses(ca.leaf(key=shared_key(kind), forged=True), "cert-untrusted")


@pytest.mark.parametrize("kind", ["p256", "rsa2048"])
def test_sha1_counts_only_in_the_anchors_own_signature(trusting, kind):
    ca = root(key=shared_key(kind, "ca"), digest="sha1")
    site, weak = trusting(ca), ca.sub_ca(digest="sha1")
    for digest in ("sha224", "sha384", "sha512"):
        site.accepts(ca.leaf(digest=digest).path)
    site.refuses(ca.leaf(digest="sha1"), "cert-invalid", "weak")
    site.refuses(weak.leaf(), "cert-invalid", "weak", blame=weak)
    trusting(weak).accepts(weak.leaf())


# Dates


@table(
    ("days", "cause"),
    {"expired": (EXPIRED, "cert-expired"), "future": (FUTURE, "cert-not-yet-valid")},
)
def test_dates(trusting, ca, days, cause):
    site, sub = trusting(ca), ca.sub_ca()
    site.accepts(sub.leaf())
    site.refuses(sub.leaf(days=days), cause)
    site.refuses(sub.leaf(days=days, generalized_time=True), cause)
    bad_sub, bad_root = sub.but(days=days), ca.but(days=days)
    site.refuses(bad_sub.leaf(), cause, blame=bad_sub)
    trusting(bad_root, root("Other CA")).refuses(sub.leaf(), cause, blame=bad_root)


def test_dates_in_both_centuries_of_utctime(trusting, ca):
    def days_until(year):
        return (NOW.replace(year, 6, 1) - NOW).days

    site = trusting(ca)
    site.accepts(ca.leaf(days=(days_until(1950), days_until(2049))))
    site.accepts(ca.leaf(days=(days_until(2002), days_until(2050)), generalized_time=True))
    site.accepts(ca.leaf(days=(-1, days_until(9999))))
    site.refuses(ca.leaf(days=(days_until(1990), days_until(1999))), "cert-expired", "1999-06")
    site.refuses(ca.leaf(days=(days_until(2047), days_until(2049))), "cert-not-yet-valid", "2047")


def test_expired_certificate_of_an_unknown_ca_is_untrusted(trusting, ca):
    """Renewing it would not help."""
    site = trusting(ca)
    site.accepts(ca.leaf())
    site.refuses(root("Stranger").leaf(days=EXPIRED), "cert-untrusted", "CN=Stranger")


# Name chaining


@table(
    "spelling",
    {
        "printable": Name("O=Example,OU=Lab,CN=Site CA", "printable"),
        "bmp": Name("O=Example,OU=Lab,CN=Site CA", "bmp"),
        "capitals": Name("O=EXAMPLE,OU=lab,CN=site ca"),
        "spaces": Name("O=  Example,OU=Lab ,CN=Site    CA"),
    },
)
def test_issuer_spelt_another_way(trusting, spelling):
    ca = root("O=Example,OU=Lab,CN=Site CA")
    site = trusting(ca)
    site.accepts(ca.leaf(issuer_name=spelling))
    site.refuses(ca.leaf(issuer_name=spelling, forged=True), "cert-untrusted")


@pytest.mark.parametrize(
    "issuer", ["O=Example,OU=Lab,CN=Other", "OU=Lab,O=Example,CN=Site CA", "O=Example,CN=Site CA"]
)
def test_right_key_but_another_issuer_name(trusting, ca, issuer):
    site, sub = trusting(ca), ca.sub_ca("O=Example,OU=Lab,CN=Site CA")
    site.accepts(sub.leaf())
    site.refuses(sub.leaf(issuer_name=Name(issuer)), "cert-untrusted", str(Name(issuer)))


def test_unusual_attributes_in_names(trusting, ca):
    text = "DC=test,C=NO,serialNumber=7,private=x,OU=Lab+L=Oslo,emailAddress=ca@a.test,CN=Sub CA"
    site, sub = trusting(ca), ca.sub_ca(text)
    site.accepts(sub.leaf())
    site.refuses(sub.leaf(issuer_name=Name(text.replace("=x", "=y"))), "cert-untrusted")


def test_missing_intermediate(trusting, ca):
    site, leaf = trusting(ca), descend(ca, {}, {}, {})
    site.accepts(leaf)
    site.refuses([leaf], "cert-untrusted", "CN=CA 2")
    site.refuses([leaf, leaf.issuer], "cert-untrusted", "CN=CA 1")


# Basic constraints, key usage and path length


@table(
    "fields",
    {
        "no basic constraints": {"ca": None},
        "not a CA": {"ca": False},
        "not a CA, not critical": {"ca": False, "critical_constraints": False},
        "neither constraints nor usage": {"ca": None, "usage": None},
        "version 1": {"version": 1},
    },
)
def test_issuer_that_is_no_ca(trusting, ca, fields):
    site, good = trusting(ca), ca.sub_ca(critical_constraints=False, usage=None)
    site.accepts(good.leaf())
    bad = ca.sub_ca(**fields)
    site.refuses(bad.leaf(), "cert-invalid", blame=bad)
    site.refuses(bad.sub_ca("Lower CA").leaf(), "cert-invalid", blame=bad)


def test_leaf_in_the_store_cannot_issue(trusting, ca):
    leaf = ca.leaf("trusted")
    site = trusting(leaf)
    site.accepts(leaf)
    site.refuses(leaf.leaf("minted"), "cert-invalid", blame=leaf)


def test_ca_without_key_cert_sign(trusting, ca):
    site, bad = trusting(ca), ca.sub_ca(usage=["digitalSignature", "cRLSign"])
    site.accepts(ca.sub_ca(usage=["keyCertSign"]).leaf())
    site.refuses(bad.leaf(), "cert-invalid", "key usage", blame=bad)
    anchor = ca.but(usage=["cRLSign"])
    trusting(anchor).refuses(anchor.leaf(), "cert-invalid", "key usage", blame=anchor)


@pytest.mark.parametrize("kind", ["p256", "rsa2048"])
def test_leaf_without_digital_signature(trusting, ca, kind):
    site, leaf = trusting(ca), ca.leaf(key=shared_key(kind))
    site.accepts(leaf.but(usage=None))
    site.accepts(leaf.but(usage=["digitalSignature", "keyEncipherment"]))
    for usage in ("keyEncipherment", "keyAgreement", "nonRepudiation"):
        site.refuses(leaf.but(usage=[usage]), "cert-purpose", "key usage")


@pytest.mark.parametrize("length", [0, 1, 3])
@pytest.mark.parametrize("place", ["anchor", "intermediate"])
def test_path_length(trusting, ca, place, length):
    limited = (root if place == "anchor" else ca.sub_ca)("Limited CA", path_length=length)
    site = trusting(limited.path[-1])
    site.accepts(descend(limited, *[{}] * length, {}))
    # The last certificate does not count, even if it is a CA's.
    site.accepts(descend(limited, *[{}] * length, {"ca": True}))
    too_deep = descend(limited, *[{"path_length": 9}] * (length + 1), {})
    site.refuses(too_deep, "cert-invalid", blame=limited)


def test_self_issued_certificate_adds_no_length(trusting, ca):
    site, old = trusting(ca), ca.sub_ca(path_length=0)
    new = old.sub_ca(old.subject)
    site.accepts(new.leaf())
    site.refuses(new.sub_ca("Lower CA").leaf(), "cert-invalid", blame=old)


# Purposes and unknown extensions


@table(
    ("role", "good", "bad"),
    {
        "client": ("client", ["clientAuth", "rpcTLSClient", "any"], ["serverAuth", "rpcTLSServer"]),
        "server": ("server", ["serverAuth", "rpcTLSServer", "any"], ["clientAuth", "rpcTLSClient"]),
    },
)
def test_purposes(trusting, ca, role, good, bad):
    site = trusting(ca, peer=role)
    site.accepts(ca.leaf(purposes=[]))
    for purpose in good:
        site.accepts(ca.leaf(purposes=["codeSigning", purpose], critical_purposes=True))
        site.accepts(ca.sub_ca(purposes=[purpose]).leaf(purposes=[purpose]))
    for purpose in (*bad, "codeSigning"):
        site.refuses(ca.leaf(purposes=[purpose]), "cert-purpose")
        narrow = ca.sub_ca(purposes=[purpose])
        site.refuses(narrow.leaf(), "cert-purpose", blame=narrow)


def test_clients_with_only_server_auth(trusting, ca):
    leaf = ca.sub_ca(purposes=["serverAuth"]).leaf(purposes=["serverAuth"])
    trusting(ca).refuses(ca.leaf(purposes=["serverAuth"]), "cert-purpose")
    site = trusting(ca, settings=["x509.accept_server_auth = yes"])
    site.accepts(leaf)
    site.accepts(ca.leaf(purposes=["clientAuth"]))
    site.refuses(ca.leaf(purposes=["codeSigning"]), "cert-purpose")
    site.refuses(leaf.but(days=EXPIRED), "cert-expired")


def test_unknown_critical_extension(trusting, ca):
    site = trusting(ca)
    harmless, critical = ({"extra": [unknown_extension(flag)]} for flag in (False, True))
    site.accepts(descend(ca, harmless, harmless))
    site.refuses(ca.leaf(**critical), "cert-invalid", "critical")
    bad = ca.sub_ca(**critical)
    site.refuses(bad.leaf(), "cert-invalid", "critical", blame=bad)


# Policies

REQUIRE = {"require_policy": 0}


def has(*policies, **fields):
    return {"policies": policies} | fields


def maps(source, target, **fields):
    return has(source, mappings=[(source, target)], **fields)


# Each row has the levels of a valid path, and those of an invalid one that differs little.
POLICIES = {
    "one policy throughout": (
        [has(GOLD, **REQUIRE), has(GOLD)],
        [has(GOLD, **REQUIRE), has(SILVER)],
    ),
    "leaf without a policy": ([has(GOLD), {}], [has(GOLD, **REQUIRE), {}]),
    "CA without a policy": (
        [has(GOLD, **REQUIRE), has(GOLD), has(GOLD)],
        [has(GOLD, **REQUIRE), {}, has(GOLD)],
    ),
    "overlapping sets": (
        [has(GOLD, SILVER, **REQUIRE), has(SILVER, BRONZE), has(SILVER)],
        [has(GOLD, SILVER, **REQUIRE), has(SILVER, BRONZE), has(GOLD, BRONZE)],
    ),
    "required further down": (
        [has(GOLD, require_policy=3), has(GOLD), {}],
        [has(GOLD, require_policy=2), has(GOLD), {}],
    ),
    "self-issued CA is not counted": (
        [has(GOLD, require_policy=2), has(GOLD, subject="CA 1"), {}],
        [has(GOLD, require_policy=2), has(GOLD), {}],
    ),
    "mapping": (
        [maps(GOLD, SILVER, **REQUIRE), has(SILVER)],
        [maps(GOLD, SILVER, **REQUIRE), has(GOLD)],
    ),
    "mapping from anyPolicy": (
        [has(ANY_POLICY, mappings=[(GOLD, SILVER)], **REQUIRE), has(SILVER)],
        [maps(ANY_POLICY, SILVER, **REQUIRE), has(SILVER)],
    ),
    "mapping to anyPolicy": (
        [maps(GOLD, SILVER, **REQUIRE), has(ANY_POLICY)],
        [maps(GOLD, ANY_POLICY, **REQUIRE), has(ANY_POLICY)],
    ),
    "mapping inhibited": (
        [has(GOLD, inhibit_mapping=1, **REQUIRE), maps(GOLD, SILVER), has(SILVER)],
        [has(GOLD, inhibit_mapping=0, **REQUIRE), maps(GOLD, SILVER), has(SILVER)],
    ),
    "anyPolicy inhibited": (
        [has(GOLD, inhibit_any=1, **REQUIRE), has(ANY_POLICY), has(GOLD)],
        [has(GOLD, inhibit_any=0, **REQUIRE), has(ANY_POLICY), has(GOLD)],
    ),
    "anyPolicy inhibited in the leaf": (
        [has(GOLD, inhibit_any=0, **REQUIRE), has(ANY_POLICY, GOLD)],
        [has(GOLD, inhibit_any=0, **REQUIRE), has(ANY_POLICY)],
    ),
}


@table(("valid", "invalid"), POLICIES)
def test_policies(trusting, ca, valid, invalid):
    site = trusting(ca)
    site.accepts(descend(ca, *valid))
    leaf = descend(ca, *invalid)
    # No single certificate is at fault when a path has no policy in common.
    site.refuses(leaf, "cert-invalid", "polic", blame=leaf.chain)


# Name constraints

LAB = Name("O=Example,OU=Lab")
UPN = "1.3.6.1.4.1.311.20.2.3"  # A user principal name, as in Active Directory.


def named(*names):
    return {"names": names}


# Each row has a subtree, the fields of a leaf inside it, and those of a leaf outside.
SUBTREES = {
    "subject": (
        LAB,
        {"subject": "O=Example,OU=Lab,CN=b"},
        {"subject": "O=Example,OU=Storage,CN=b"},
    ),
    "subject spelt another way": (
        LAB,
        {"subject": Name("O=EXAMPLE,OU=lab,CN=b", "printable")},
        {"subject": "OU=Lab,O=Example,CN=b"},
    ),
    "directory name": (
        Name("O=Example"),
        {"subject": "", "names": ["DNS:b.test", Name("O=Example,CN=b")]},
        {"subject": "", "names": ["DNS:b.test", Name("O=Other,CN=b")]},
    ),
    "DNS name": ("DNS:lab.test", named("DNS:a.lab.test"), named("DNS:a.storage.test")),
    "DNS label": ("DNS:lab.test", named("DNS:LAB.test"), named("DNS:biglab.test")),
    "DNS wildcard": ("DNS:lab.test", named("DNS:*.lab.test"), named("DNS:*.storage.test")),
    "URI host": ("URI:lab.test", named("URI:spiffe://lab.test/a"), named("URI:spiffe://b.test/a")),
    "URI domain": (
        "URI:.lab.test",
        named("URI:https://a.lab.test:8443/b"),
        named("URI:https://lab.test/a.lab.test"),
    ),
    "mail host": ("email:lab.test", named("email:a@lab.test"), named("email:a@b.lab.test")),
    "mail domain": ("email:.lab.test", named("email:a@b.lab.test"), named("email:a@lab.test")),
    "mail in the subject": (
        "email:lab.test",
        {"subject": "emailAddress=a@lab.test,CN=b", "names": []},
        {"subject": "emailAddress=a@storage.test,CN=b", "names": []},
    ),
    "IPv4": ("IP:192.168.0.0/16", named("IP:192.168.0.1"), named("IP:10.1.0.1")),
    "IPv6": ("IP:2001:db8:1::/48", named("IP:2001:db8:1::1"), named("IP:2001:db8:2::1")),
}


@table(("subtree", "inside", "outside"), SUBTREES)
def test_name_constraints(trusting, ca, subtree, inside, outside):
    site = trusting(ca)
    permits, excludes = ca.sub_ca(permitted=[subtree]), ca.sub_ca(excluded=[subtree])
    site.accepts(permits.leaf(**inside))
    site.refuses(permits.leaf(**outside), "cert-invalid", "constraint")
    site.accepts(excludes.leaf(**outside))
    site.refuses(excludes.leaf(**inside), "cert-invalid", "constraint")


def test_every_name_must_be_permitted(trusting, ca):
    site, sub = trusting(ca), ca.sub_ca(permitted=["DNS:lab.test"], critical_constraints=False)
    site.accepts(sub.leaf(names=["DNS:a.lab.test", "IP:10.0.0.1", "URI:spiffe://b.test/"]))
    site.refuses(sub.leaf(names=["DNS:a.lab.test", "DNS:b.test"]), "cert-invalid", "constraint")


def test_clients_common_name_is_not_a_dns_name(trusting, ca):
    """No allow rule takes it for one."""
    sub = ca.sub_ca(permitted=["DNS:lab.test"])
    leaf = sub.leaf("john.doe", names=[], purposes=["clientAuth"])
    trusting(ca).accepts(leaf)
    trusting(ca, settings=["allow.dns = john.doe"]).refuses(leaf, "policy-denied", blame=None)


def test_constraints_as_active_directory_writes_them(trusting, ca):
    """An empty subtree permits all names of its kind."""
    subtrees = ["DNS:lab.test", "URI:", "email:", Name(""), other_name(UPN, "@lab.test")]
    site, sub = trusting(ca), ca.sub_ca(permitted=subtrees)
    names = ["URI:spiffe://a.test/b", "email:a@a.test", other_name(UPN, "a@lab.test")]
    site.accepts(sub.leaf(names=[*names, "DNS:a.lab.test"]))
    site.refuses(sub.leaf(names=[*names, "DNS:a.test"]), "cert-invalid", "constraint")


def test_lower_ca_cannot_widen_constraints(trusting, ca):
    upper = ca.sub_ca("Upper CA", permitted=["DNS:lab.test"], excluded=["DNS:x.lab.test"])
    site, lower = trusting(ca), upper.sub_ca("Lower CA", permitted=["DNS:test"])
    site.accepts(lower.leaf(names=["DNS:a.lab.test"]))
    for name in ("DNS:a.test", "DNS:a.x.lab.test"):
        site.refuses(lower.leaf(names=[name]), "cert-invalid", "constraint")


def test_constraints_bind_a_lower_cas_name_unless_it_is_self_issued(trusting, ca):
    site, upper = trusting(ca), ca.sub_ca("Upper CA", permitted=[LAB])
    subject = "O=Example,OU=Lab,CN=b"
    site.accepts(upper.sub_ca("O=Example,OU=Lab,CN=Lower CA").leaf(subject))
    site.accepts(upper.sub_ca(upper.subject).leaf(subject))
    outside = upper.sub_ca("O=Example,OU=Storage,CN=Lower CA")
    site.refuses(outside.leaf(subject), "cert-invalid", "constraint", blame=outside)
    site.refuses(upper.leaf(upper.subject), "cert-invalid", "constraint")


@pytest.mark.parametrize("intermediate_in_store", [False, True])
def test_constraints_of_the_root(trusting, intermediate_in_store):
    ca = root(permitted=["DNS:lab.test"])
    sub = ca.sub_ca()
    site = trusting(ca, sub) if intermediate_in_store else trusting(ca)
    site.accepts(sub.leaf(names=["DNS:a.lab.test"]))
    outside = sub.leaf(names=["DNS:a.test"])
    site.refuses(outside, "cert-invalid", "constraint")
    if intermediate_in_store:
        site.refuses([outside], "cert-invalid", "constraint")


# Each row has a CA's constraints, a rule, and the fields of a leaf that the rule would let in.
MINTED = {
    "subject": (
        {"permitted": [LAB]},
        "allow.subject = OU=Storage",
        {"subject": "O=Example,OU=Storage,CN=b"},
    ),
    "URI": (
        {"permitted": ["URI:lab.test"]},
        "allow.uri = spiffe://storage.test/*",
        named("URI:spiffe://storage.test/b"),
    ),
    "URI with a user": (
        {"excluded": ["URI:storage.test"]},
        "allow.uri = spiffe://b@storage.test/b",
        named("URI:spiffe://b@storage.test/b"),
    ),
    "DNS name with a final dot": (
        {"excluded": ["DNS:storage.test"]},
        "allow.dns = b.storage.test",
        named("DNS:b.storage.test."),
    ),
    "mapped address, not permitted": (
        {"permitted": ["IP:192.168.0.0/16"]},
        "allow.ip_san = 10.0.0.0/8",
        named("IP:::ffff:10.1.0.1"),
    ),
    "mapped address, excluded": (
        {"excluded": ["IP:10.0.0.0/8"]},
        "allow.ip_san = 10.0.0.0/8",
        named("IP:::ffff:10.1.0.1"),
    ),
    "mapped address, with all of IPv6 permitted": (
        {"permitted": ["IP:192.168.0.0/16", "IP:::/0"]},
        "allow.ip_san = 10.0.0.0/8",
        named("IP:::ffff:10.1.0.1"),
    ),
}


@table(("constraints", "rule", "fields"), MINTED)
def test_constrained_ca_cannot_mint_what_a_rule_allows(trusting, ca, constraints, rule, fields):
    site = trusting(ca, settings=[rule])
    site.accepts(ca.sub_ca().leaf(**fields))
    site.refuses(ca.sub_ca(**constraints).leaf(**fields), "cert-invalid", "constraint")


@table(
    "fields",
    {
        "wildcard": named("DNS:*.storage.test"),
        "common name": {"subject": "a.storage.test", "names": []},
        "common name beside a mailbox": {"subject": "a.storage.test", "names": ["email:a@a.test"]},
        "wildcard in the common name": {"subject": "*.storage.test", "names": []},
    },
)
@table(
    "constraints",
    {
        "excluded": {"excluded": ["DNS:a.storage.test"]},
        "not permitted": {"permitted": ["DNS:lab.test"]},
    },
)
def test_constrained_ca_cannot_mint_the_servers_name(trusting, ca, constraints, fields):
    site = trusting(ca, peer="server", settings=["x509.name = a.storage.test"])
    site.accepts(ca.sub_ca().leaf(**fields))
    site.refuses(ca.sub_ca(**constraints).leaf(**fields), "cert-invalid", "constraint")


def test_constraints_bind_a_servers_name_of_one_label(trusting, ca):
    """libcrypto takes a common name for a DNS name only if it has a dot."""
    site, fields = trusting(ca, peer="server", settings=["x509.name = nas"]), {"names": []}
    site.accepts(ca.sub_ca().leaf("nas", **fields))
    leaf = ca.sub_ca(permitted=["DNS:lab.test"]).leaf("nas", **fields)
    site.refuses(leaf, "cert-invalid", "constraint")


@table(
    ("names", "matches"),
    {
        "no other name": ([], True),
        "a mailbox": (["email:a@a.test"], True),
        "a DNS name": (["DNS:other.test"], False),
        "an address": (["IP:192.0.2.9"], False),
        "a URI": (["URI:spiffe://a.test/b"], False),
    },
)
def test_common_name_stands_in_for_a_servers_name(trusting, ca, names, matches):
    site = trusting(ca, peer="server")
    good, bad = ca.leaf(HOST, names=names), ca.leaf("other.test", names=names)
    if not matches:
        good, bad = good.but(names=[*names, f"DNS:{HOST}"]), good
    site.accepts(good)
    site.refuses(bad, "cert-name", blame=None)


# Rules


def key_hash(certificate):
    return base64.b64encode(hashlib.sha256(certificate.key.info).digest()).decode()


DENY_CA = {
    "fingerprint": lambda ca: f"deny.fingerprint = {ca.fingerprint}",
    "key": lambda ca: f"deny.key = sha256//{key_hash(ca)}",
    "issuer": lambda ca: f"deny.issuer = {ca.subject}",
    "serial": lambda ca: f"deny.serial = {ca.serial:X} {(ca.issuer or ca).subject}",
}


@table("rule", DENY_CA)
@pytest.mark.parametrize("denied", [2, 3], ids=["middle", "root"])
def test_denied_ca_binds_however_much_is_sent(trusting, ca, rule, denied):
    leaf, other = descend(ca, {}, {}, {}), root("Other CA")
    site = trusting(*leaf.path[1:], other, settings=[rule(leaf.path[denied])])
    site.accepts(other.leaf())
    for count in range(1, 5):
        site.refuses(leaf.path[:count], "policy-denied", blame=None)


@pytest.mark.parametrize("strings", ["utf8", "t61", "bmp", "universal"])
def test_rules_read_every_string_type(trusting, ca, strings):
    cafe, bar = (ca.leaf(Name(f"O={name},CN=peer", strings)) for name in ("Café", "Bar"))
    site = trusting(ca, settings=["deny.subject = O=Café"])
    site.accepts(bar)
    site.refuses(cafe, "policy-denied", blame=None)
    site = trusting(ca, settings=["allow.subject = O=Café"])
    site.accepts(cafe)
    site.refuses(bar, "policy-denied", blame=None)


def test_hash_of_an_rsa_pss_key_is_of_the_certificates_bytes(trusting, ca):
    leaf, other = ca.leaf(key=shared_key("pss2048")), ca.leaf()
    site = trusting(ca, settings=[f"deny.key = sha256//{key_hash(leaf)}"])
    site.accepts(other)
    site.refuses(leaf, "policy-denied", blame=None)
    site = trusting(ca, settings=[f"x509.pin = sha256//{key_hash(leaf)}"], peer="server")
    site.accepts(leaf)
    site.refuses(other, "cert-pin", blame=None)


@table(
    ("serial", "text"),
    {
        "colons": (0x1A2B, "1A:2B"),
        "plain": (0x1A2B, "1a2b"),
        "high bit": (0xFF, "FF"),
        "leading zero": (0xFF, "00:FF"),
        "twenty bytes": (2**159 - 1, "7F" + "FF" * 19),
    },
)
def test_deny_serial(trusting, serial, text):
    ca, other = root("O=Example,CN=Site CA"), root("O=Example,CN=Other CA")
    site = trusting(ca, other, settings=[f"deny.serial = {text} CN=Site CA,O=Example"])
    site.accepts(ca.leaf(serial=serial - 1))
    site.accepts(other.leaf(serial=serial))
    site.refuses(ca.leaf(serial=serial), "policy-denied", "deny.serial", blame=None)
    respelt = Name("O=EXAMPLE,CN=site  ca", "printable")
    site.refuses(ca.leaf(serial=serial, issuer_name=respelt), "policy-denied", blame=None)


# Anchors


def test_intermediate_as_the_only_anchor(trusting, ca):
    sub = ca.sub_ca()
    site, leaf = trusting(sub), sub.leaf()
    for count in (1, 2, 3):
        site.accepts(leaf.path[:count])
    site.refuses(ca.sub_ca("Sibling CA").leaf().path, "cert-untrusted")
    site.refuses(ca.leaf(), "cert-untrusted")


def test_intermediate_anchor_outlives_the_root_above_it(trusting):
    ca = root(days=EXPIRED)
    sub = ca.sub_ca()
    site = trusting(ca, sub)
    site.accepts([sub.leaf()])
    site.accepts(sub.leaf().path)
    site.refuses(ca.leaf(), "cert-expired", blame=ca)


def test_leaf_in_the_store(trusting, ca):
    leaf = ca.sub_ca().leaf()
    site = trusting(leaf)
    for count in (1, 2, 3):
        site.accepts(leaf.path[:count])
    site.refuses(leaf.issuer.leaf(leaf.subject), "cert-untrusted")
    expired = leaf.but(days=EXPIRED)
    trusting(expired, root("Other CA")).refuses(expired, "cert-expired")


@table(
    "fields",
    {
        "as openssl req writes it": {"ca": True},
        "not a CA": {"ca": False, "usage": ["digitalSignature"], "purposes": ["clientAuth"]},
        "no extensions": {"key_ids": False},
        "version 1": {"version": 1},
        "SHA-1": {"digest": "sha1"},
        "unknown critical extension": {"extra": [unknown_extension(True)]},
    },
)
def test_self_signed_peer(trusting, fields):
    peer = Certificate("peer", **fields)
    site = trusting(peer)
    site.accepts(peer)
    site.refuses(peer.but(key=Key()), "cert-untrusted")


@table(
    "fields",
    {
        "version 1": {"version": 1},
        "no key usage": {"usage": None},
        "no constraints and no key usage": {"ca": None, "usage": None},
        "constraints not critical": {"critical_constraints": False},
        "no key identifier": {"key_ids": False},
        "serial 0": {"serial": 0},
        "negative serial": {"serial": -5},
        "for code signing": {"purposes": ["codeSigning"]},
        "unknown critical extension": {"extra": [unknown_extension(True)]},
        "damaged own signature": {"forged": True},
    },
)
def test_unusual_anchor(trusting, fields):
    ca = root(**fields)
    site = trusting(ca)
    site.accepts(ca.leaf())
    site.accepts(ca.sub_ca().leaf().path)
    site.refuses(ca.leaf(forged=True), "cert-untrusted")


@pytest.mark.parametrize("key_ids", [False, True])
def test_two_cas_of_one_name(trusting, key_ids):
    first, second, third = (root("Site CA", key_ids=key_ids) for _ in range(3))
    site = trusting(first, second)
    for ca in (first, second):
        site.accepts(ca.leaf(key_ids=key_ids))
        site.accepts(descend(ca, {"key_ids": key_ids}, {"key_ids": key_ids}))
    site.refuses(third.leaf(key_ids=key_ids), "cert-untrusted")


def test_two_intermediates_of_one_name(trusting, ca):
    site = trusting(ca)
    old, new = (ca.sub_ca(key_ids=False) for _ in range(2))
    leaf = new.leaf(key_ids=False)
    site.accepts([leaf, new, old])
    site.accepts([leaf, old, new])
    site.refuses([leaf, old], "cert-untrusted")


def test_renewed_root(trusting, ca):
    """The old and the new certificate have one name and one key."""
    old = ca.but(days=EXPIRED)
    leaf = old.leaf()
    for store in ([ca], [old, ca], [ca, old]):
        site = trusting(*store)
        site.accepts(leaf)
        site.accepts([leaf, old])
    trusting(old, root("Other CA")).refuses([leaf, ca], "cert-expired", blame=old)


def test_leaf_names_the_serial_number_of_a_root_that_was_renewed(trusting, ca):
    """easy-rsa writes the issuer's name and serial number into the authority key identifier."""
    identifier = der.sequence(
        der.implicit(0, der.octets(ca.key.identifier)),
        der.implicit(1, general_names([ca.subject])),
        der.implicit(2, der.integer(ca.serial)),
    )
    site, leaf = (
        trusting(ca.but()),
        ca.leaf(key_ids=False, extra=[extension("2.5.29.35", identifier)]),
    )
    site.accepts(leaf)
    site.refuses(leaf.but(forged=True), "cert-untrusted")


def test_renewed_intermediate(trusting, ca):
    """The store has one of its two certificates, and the peer sends the other."""
    new = ca.sub_ca()
    old, leaf = new.but(days=EXPIRED), new.leaf()
    trusting(ca, old).accepts([leaf, new])
    trusting(new).accepts([leaf, old])
    trusting(ca, old).refuses([leaf], "cert-expired", blame=old)


@table("fields", {"a CA": {"ca": True}, "no constraints": {}, "version 1": {"version": 1}})
def test_renewed_self_signed_peer(trusting, fields):
    old = Certificate("peer", **fields)
    site = trusting(old)
    site.accepts(old.but(days=(-1, 999)))
    site.refuses(old.but(forged=True), "cert-untrusted")


def test_intermediate_of_version_1_as_the_anchor(trusting, ca):
    sub = ca.sub_ca(version=1)
    trusting(sub).accepts(sub.leaf())
    trusting(ca).refuses(sub.leaf(), "cert-invalid", blame=sub)


def test_root_that_changed_its_key(trusting):
    """Each key certifies the other, under one name (RFC 4210, section 4.4)."""
    old, new = root(), root()
    for trusted, other in ((old, new), (new, old)):
        site, link = trusting(trusted), other.but(issuer=trusted)
        site.accepts([other.leaf(), link])
        site.refuses([other.leaf(), other], "cert-untrusted", blame=other)


def test_store_holds_a_certificate_that_libcrypto_cannot_read(trusting, ca):
    site = trusting(root(Name("CN=Odd CA", "visible")), ca)
    site.accepts(ca.leaf())
    site.refuses(root().leaf(), "cert-untrusted")


# Cross-signed and untidy chains

ACCESS = der.sequence(
    der.sequence(der.oid("1.3.6.1.5.5.7.48.2"), general_name("URI:http://a.test"))
)


def test_cross_signed_root(trusting):
    old, new = root("Old Root"), root("New Root")
    cross, leaf = new.but(issuer=old), new.sub_ca().leaf()
    for store in ([old], [new], [old, new]):
        site = trusting(*store)
        site.accepts([*leaf.chain, cross])
        site.accepts([*leaf.chain, cross, old])
    site = trusting(old)
    site.accepts([*leaf.chain, new, cross])
    site.refuses(leaf.path, "cert-untrusted")


def test_expired_cross_certificate(trusting):
    old, new = root("Old Root"), root("New Root")
    cross, leaf = new.but(issuer=old, days=EXPIRED), new.sub_ca().leaf()
    for store in ([new], [old, new], [old.but(days=EXPIRED), new], [cross, new]):
        trusting(*store).accepts([*leaf.chain, cross])
    trusting(old).refuses([*leaf.chain, cross], "cert-expired", blame=cross)


def test_roots_that_certify_each_other(trusting, ca):
    first, second = root("First Root"), root("Second Root")
    chain = [first.leaf(), first.but(issuer=second), second.but(issuer=first)]
    for store in ([first], [second], chain[1:]):
        trusting(*store).accepts(chain)
    trusting(ca).refuses(chain, "cert-untrusted")


@table(
    ("fields", "cause"),
    {
        "expired": ({"days": EXPIRED}, "cert-expired"),
        "forged": ({"forged": True}, "cert-untrusted"),
        "constrained": ({"permitted": ["DNS:other.test"]}, "cert-invalid"),
        "for code signing": ({"purposes": ["codeSigning"]}, "cert-purpose"),
        "from a stranger": ({"issuer": root("Stranger")}, "cert-untrusted"),
    },
)
def test_every_path_is_tried(trusting, ca, fields, cause):
    site, sub = trusting(ca), ca.sub_ca()
    leaf, useless = sub.leaf(), sub.but(**fields)
    site.accepts([leaf, useless, sub])
    site.accepts([leaf, sub, useless])
    site.refuses([leaf, useless], cause, blame=[leaf, useless])


@pytest.mark.parametrize("peer", ["client", "server"])
def test_untidy_chains(trusting, ca, peer):
    site = trusting(ca, peer=peer)
    leaf, lower, upper, _ = descend(ca, {}, {}, {}).path
    stranger = root("Stranger")
    extras = [stranger, stranger.leaf("other"), stranger.sub_ca("Expired CA", days=EXPIRED)]
    extras.append(ca.sub_ca("Odd CA", digest="sha1", extra=[unknown_extension(True)]))
    for rest in (
        [lower, upper, ca],
        [ca, upper, lower],
        [upper, lower],
        [leaf, lower, upper],
        [lower, lower, upper, upper, ca, ca],
        [lower, upper, *extras],
        [*extras, upper, lower],
    ):
        site.accepts([leaf, *rest])
    site.refuses([leaf, upper, ca, *extras], "cert-untrusted")
    # Only the first certificate is the peer's own, whatever follows it.
    site.refuses([stranger.leaf("other"), leaf, lower, upper], "cert-untrusted")


def test_longest_chain(trusting, ca):
    site = trusting(ca)
    site.accepts(descend(ca, *[{}] * 16))
    too_long = descend(ca, *[{}] * 17)
    refusal = site.handshake(too_long)
    assert refusal.cause == "cert-invalid" and "1 to 16" in refusal.detail
    # To tlshdctl verify, such a file is bad input and not a peer.
    result = run_verify("-c", site.write(site.text), site.write(bundle(too_long.chain)))
    assert result.returncode == 2 and "16" in result.stderr


@table(
    "fields",
    {
        "empty subject": {"subject": ""},
        "its CA's subject": {"subject": "Root CA"},
        "its CA's subject and no key identifiers": {"subject": "Root CA", "key_ids": False},
        "its CA's subject and version 1": {"subject": "Root CA", "version": 1},
        "version 1": {"version": 1},
        "no extensions": {"ca": None, "usage": None, "purposes": [], "names": [], "key_ids": False},
        "marked as a CA": {"ca": True, "usage": ["digitalSignature", "keyCertSign"]},
        "keyCertSign without being a CA": {"usage": ["digitalSignature", "keyCertSign"]},
        "path length without being a CA": {"path_length": 0},
        "serial 0": {"serial": 0},
        "negative serial": {"serial": -77},
        "long serial": {"serial": 2**190},
        "outlives its CA": {"days": (-99, 999)},
        "underscore in a name": named("DNS:a_b.test"),
        "Windows account": named(other_name(UPN, "host$@a.test")),
        "critical address of its issuer": {"extra": [extension("1.3.6.1.5.5.7.1.1", ACCESS, True)]},
        "many names": named(*(f"DNS:host{number}.test" for number in range(300))),
        "Netscape type of a server": {"extra": [extension("2.16.840.1.113730.1.1", b"\3\2\6\x40")]},
        "critical policies": {
            "extra": [extension("2.5.29.32", der.sequence(der.sequence(der.oid(GOLD))), True)]
        },
    },
)
def test_unusual_leaf(trusting, ca, fields):
    site, leaf = trusting(ca), ca.leaf(**fields)
    site.accepts(leaf)
    site.accepts(leaf.path)
    site.refuses(leaf.but(forged=True), "cert-untrusted")
