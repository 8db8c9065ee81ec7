# SPDX-License-Identifier: GPL-2.0-or-later
"""Whom a CRL revokes, whom it covers, and what is said when it does neither."""

import pytest
from certs.keys import Key, shared_key
from certs.names import Name
from certs.site import EXPIRED, FUTURE, STRICT, table
from certs.x509 import REASON_CODES, REASON_FLAGS, Entry, Point, Scope, root, unknown_extension

pytest_plugins = ["certs.site"]

HERE, THERE = "URI:http://ca.test/1.crl", "URI:http://ca.test/2.crl"
KEY_REASONS, OTHER_REASONS = REASON_FLAGS[1:3], REASON_FLAGS[3:]


@pytest.fixture
def ca():
    return root("O=Example,CN=Site CA")


@pytest.fixture
def covered(trusting):
    """Asserts that current CRLs cover the whole chain, so that even strict revocation takes it."""

    def check(chain, *anchors, crls):
        assert not trusting(*anchors, crls=crls, settings=[STRICT]).accepts(chain).warning

    return check


@pytest.fixture
def uncovered(trusting):
    """Asserts that a chain gets in with a warning by default, and not with strict revocation."""

    def check(chain, *anchors, crls, blame=None):
        blame = blame or (chain[0] if isinstance(chain, list) else chain)
        warning = trusting(*anchors, crls=crls).accepts(chain).warning
        assert "CRL" in warning and f'"{blame.subject}"' in warning
        trusting(*anchors, crls=crls, settings=[STRICT]).refuses(chain, "crl-missing", blame=blame)

    return check


# Revocation


@pytest.mark.parametrize("peer", ["client", "server"])
@pytest.mark.parametrize("settings", [[], [STRICT]], ids=["lenient", "strict"])
def test_revoked_leaf_and_revoked_ca(trusting, ca, peer, settings):
    good, bad = ca.sub_ca("Good CA"), ca.sub_ca("Bad CA")
    leaf = good.leaf("stolen")
    site = trusting(ca, crls=[ca.crl(bad), good.crl(leaf), bad.crl()], peer=peer, settings=settings)
    assert not site.accepts(good.leaf()).warning
    site.refuses(leaf, "cert-revoked")
    site.refuses(bad.leaf(), "cert-revoked", blame=bad)


def test_every_reason_revokes(trusting, ca):
    leaves = {reason: ca.leaf(reason) for reason in set(REASON_CODES) - {None, "removeFromCRL"}}
    site = trusting(ca, crls=[ca.crl(*(Entry(leaf, reason) for reason, leaf in leaves.items()))])
    site.accepts(ca.leaf())
    for leaf in leaves.values():
        site.refuses(leaf, "cert-revoked")


@pytest.mark.parametrize("root_in_store", [True, False])
def test_revoked_ca_binds_however_much_is_sent(trusting, ca, root_in_store):
    """All the CAs are anchors, so a path could end below the one that is revoked."""
    top = ca.sub_ca("Top CA")
    middle = top.sub_ca("Middle CA")
    leaf = middle.sub_ca("Issuing CA").leaf()
    site = trusting(*leaf.path[1 : 4 + root_in_store], crls=[top.crl(middle)])
    site.accepts(top.leaf())
    for count in range(1, 6):
        site.refuses(leaf.path[:count], "cert-revoked", blame=middle)


def test_revoked_leaf_in_the_store(trusting, ca):
    good, bad = ca.leaf("good"), ca.leaf("bad")
    site = trusting(ca, good, bad, crls=[ca.crl(bad)])
    site.accepts(good)
    site.refuses(bad, "cert-revoked")


@pytest.mark.parametrize("anchor", ["leaf", "intermediate"])
def test_crl_of_a_ca_that_is_not_in_the_store(trusting, ca, anchor):
    """A site may trust only what a CA has issued to it, and still load that CA's CRL."""
    issue = ca.leaf if anchor == "leaf" else ca.sub_ca
    good, bad = issue("good"), issue("bad")
    site = trusting(good, bad, crls=[ca.crl(bad)])
    site.accepts(good if anchor == "leaf" else good.leaf())
    site.refuses(bad if anchor == "leaf" else bad.leaf(), "cert-revoked", blame=bad)


def test_first_valid_path_decides_on_revocation(trusting, ca):
    old = ca.sub_ca()
    new, leaf = old.but(), old.leaf()
    site = trusting(ca, crls=[ca.crl(Entry(old, "superseded")), old.crl()])
    for rest in ([new], [new, old]):
        site.accepts([leaf, *rest])
    for rest in ([old], [old, new]):
        site.refuses([leaf, *rest], "cert-revoked", blame=old)


@table(
    "spelling",
    {
        "printable": Name("O=Example,CN=Site CA", "printable"),
        "T61": Name("O=Example,CN=Site CA", "t61"),
        "BMP": Name("O=Example,CN=Site CA", "bmp"),
        "capitals and spaces": Name("O=EXAMPLE,CN= site  ca"),
    },
)
def test_issuer_spelt_another_way(trusting, ca, spelling):
    leaf, respelt = ca.leaf(), ca.leaf(issuer_name=spelling)
    for crl in (ca.crl(leaf, respelt, issuer_name=spelling), ca.crl(leaf, respelt)):
        site = trusting(ca, crls=[crl], settings=[STRICT])
        site.accepts(ca.leaf())
        site.refuses(leaf, "cert-revoked")
        site.refuses(respelt, "cert-revoked")


@table(
    ("listed", "other"),
    {
        "negative": (-1, 255),
        "high bit": (255, -1),
        "zero": (0, 256),
        "twenty bytes, last differs": (2**158 + 1, 2**158 + 2),
        "twenty bytes, first differs": (2**158 + 1, 2**157 + 1),
        "longer than allowed": (2**250 + 1, 2**251 + 1),
    },
)
def test_serial_numbers_are_compared_as_numbers(trusting, ca, listed, other):
    site = trusting(ca, crls=[ca.crl(listed)])
    site.accepts(ca.leaf(serial=other))
    site.refuses(ca.leaf(serial=listed), "cert-revoked")


@pytest.mark.parametrize("key_ids", [True, False])
@pytest.mark.parametrize("name", ["Site CA", "Other CA"])
def test_serial_that_another_key_revoked(trusting, name, key_ids):
    first, second = root("Site CA", key_ids=key_ids), root(name, key_ids=key_ids)
    crls = [first.crl(7, key_ids=key_ids), second.crl(8, key_ids=key_ids)]
    site = trusting(first, second, crls=crls, settings=[STRICT])
    for ca, good, bad in ((first, 8, 7), (second, 7, 8)):
        site.accepts(ca.leaf(serial=good, key_ids=key_ids))
        site.refuses(ca.leaf(serial=bad, key_ids=key_ids), "cert-revoked")


@pytest.mark.parametrize("kind", ["p384", "ed25519", "rsa2048", "pss2048"])
def test_kind_of_key(trusting, uncovered, kind):
    ca = root(key=shared_key(kind, "ca"))
    leaf = ca.leaf()
    site = trusting(ca, crls=[ca.crl(leaf)], settings=[STRICT])
    site.accepts(ca.leaf())
    site.refuses(leaf, "cert-revoked")
    uncovered(leaf, ca, crls=[ca.crl(forged=True)])


# Coverage


@table(
    "fields",
    {
        "version 1": {"version": 1},
        "no number": {"number": None},
        "no key identifier": {"key_ids": False},
        "no nextUpdate": {"days": (-2, None)},
        "nextUpdate after 2049": {"days": (-2, 20000)},
        "unknown extension": {"extra": [unknown_extension(False)]},
        "for users": {"scope": Scope(only="users")},
        "indirect": {"scope": Scope(indirect=True)},
    },
)
def test_crl_that_covers(trusting, ca, fields):
    leaf = ca.leaf("stolen")
    site = trusting(ca, crls=[ca.crl(leaf, **fields)], settings=[STRICT])
    assert not site.accepts(ca.leaf()).warning
    site.refuses(leaf, "cert-revoked")


@table(
    "fields",
    {
        "expired": {"days": EXPIRED},
        "not yet valid": {"days": FUTURE},
        "unknown critical extension": {"extra": [unknown_extension(True)]},
        "lone delta": {"number": 2, "base": 1},
        "for CAs": {"scope": Scope(only="cas")},
        "for attribute certificates": {"scope": Scope(only="attributes")},
        "for some reasons": {"scope": Scope(reasons=KEY_REASONS)},
        "for another distribution point": {"scope": Scope(THERE)},
    },
)
def test_crl_that_does_not_cover_still_revokes(trusting, uncovered, ca, fields):
    leaf = ca.leaf("stolen")
    crls = [ca.crl(leaf, **fields)]
    uncovered(ca.leaf(), ca, crls=crls)
    trusting(ca, crls=crls).refuses(leaf, "cert-revoked")


def test_unknown_critical_extension_of_an_entry(trusting, covered, uncovered, ca):
    leaf = ca.leaf("stolen")
    harmless, critical = (ca.crl(Entry(leaf, extra=[unknown_extension(f)])) for f in (False, True))
    covered(ca.leaf(), ca, crls=[harmless])
    uncovered(ca.leaf(), ca, crls=[critical])
    trusting(ca, crls=[critical]).refuses(leaf, "cert-revoked")


@table(
    "make",
    {
        "forged": lambda ca, leaf: ca.crl(leaf, forged=True),
        "another key": lambda ca, leaf: ca.but(key=Key()).crl(leaf, key_ids=False),
        "another name": lambda ca, leaf: ca.crl(leaf, issuer_name=Name("CN=Other CA")),
        "another CA's": lambda ca, leaf: root("Other CA").crl(leaf),
    },
)
def test_crl_that_is_not_the_issuers(covered, uncovered, ca, make):
    leaf = ca.leaf()
    uncovered(leaf, ca, crls=[make(ca, leaf)])
    covered(leaf, ca, crls=[make(ca, leaf), ca.crl()])


def test_issuer_without_crl_sign(covered, uncovered, ca):
    good, bad = ca.sub_ca(usage=None), ca.sub_ca(usage=["keyCertSign"])
    covered(good.leaf(), ca, crls=[ca.crl(), good.crl()])
    uncovered(bad.leaf(), ca, crls=[ca.crl(), bad.crl()])


def test_crl_signed_with_sha1(trusting, uncovered, ca):
    leaf = ca.leaf("stolen")
    crls = [ca.crl(leaf, digest="sha1")]
    trusting(ca, crls=crls).refuses(leaf, "cert-revoked")
    trusting(ca, crls=crls).accepts(ca.leaf())


def test_each_certificate_but_the_top_needs_a_crl(covered, uncovered, ca):
    sub = ca.sub_ca()
    leaf = sub.leaf()
    covered(leaf, ca, crls=[ca.crl(), sub.crl()])
    covered(leaf, sub, crls=[sub.crl()])
    uncovered(leaf, ca, crls=[ca.crl()])
    uncovered(leaf, ca, crls=[sub.crl()], blame=sub)
    uncovered(leaf, ca, crls=[sub.crl(), ca.crl(scope=Scope(only="users"))], blame=sub)
    covered(leaf, ca, crls=[sub.crl(), ca.crl(scope=Scope(only="cas"))])


def test_no_crl_setting(trusting, ca):
    assert not trusting(ca).accepts(ca.leaf()).warning
    assert "x509.crl" in trusting(ca, settings=[STRICT]).check().errors


def test_current_crl_beside_an_expired_one(covered, uncovered, ca):
    old, new = ca.crl(days=EXPIRED), ca.crl(number=2)
    covered(ca.leaf(), ca, crls=[old, new])
    covered(ca.leaf(), ca, crls=[new, old])
    uncovered(ca.leaf(), ca, crls=[old])


# Distribution points


@table(
    ("point", "matching", "other"),
    {
        "URI": (Point(HERE), Scope(HERE), Scope(THERE)),
        "directory name": (
            Point(Name("O=Example,CN=CRL 1")),
            Scope(Name("O=EXAMPLE,CN=crl 1", "printable")),
            Scope(Name("O=Example,CN=CRL 2")),
        ),
        "relative in the certificate": (
            Point(relative="CN=CRL 1"),
            Scope(Name("O=Example,CN=Site CA,CN=CRL 1")),
            Scope(Name("CN=CRL 1")),
        ),
        "relative in both": (
            Point(relative="CN=CRL 1"),
            Scope(relative="CN=CRL 1"),
            Scope(relative="CN=CRL 2"),
        ),
        "CRL for all points": (Point(HERE), None, Scope(THERE)),
    },
)
def test_distribution_point(trusting, covered, uncovered, ca, point, matching, other):
    leaf = ca.leaf(points=[point])
    covered(leaf, ca, crls=[ca.crl(scope=matching)])
    uncovered(leaf, ca, crls=[ca.crl(scope=other)])
    crls = [ca.crl(scope=other, number=2), ca.crl(leaf, scope=matching)]
    trusting(ca, crls=crls).refuses(leaf, "cert-revoked")


def test_crls_split_by_reason(trusting, covered, uncovered, ca):
    scopes = Scope(HERE, reasons=KEY_REASONS), Scope(THERE, reasons=OTHER_REASONS)
    points = [Point(scope.name, reasons=scope.reasons) for scope in scopes]
    leaf, held = ca.leaf(points=points), ca.leaf("held", points=points)
    crls = [ca.crl(scope=scopes[0]), ca.crl(Entry(held, "certificateHold"), scope=scopes[1])]
    covered(leaf, ca, crls=crls)
    trusting(ca, crls=crls).refuses(held, "cert-revoked")
    uncovered(leaf, ca, crls=crls[1:])
    uncovered(leaf, ca, crls=[crls[0], ca.crl(scope=Scope(THERE, reasons=OTHER_REASONS[1:]))])


# Delta CRLs


@pytest.mark.parametrize("has_deltas", [True, False])
@pytest.mark.parametrize("order", [1, -1], ids=["base first", "delta first"])
def test_delta(trusting, ca, has_deltas, order):
    in_base, in_delta, held, released, lost = map(ca.leaf, "base delta held released lost".split())
    holds = [Entry(leaf, "certificateHold") for leaf in (held, released, lost)]
    base = ca.crl(in_base, *holds, number=5, has_deltas=has_deltas)
    changes = in_delta, Entry(released, "removeFromCRL"), Entry(lost, "keyCompromise")
    crls = [base, ca.crl(*changes, number=6, base=5)][::order]
    site = trusting(ca, crls=crls, settings=[STRICT])
    site.accepts(ca.leaf())
    site.accepts(released)
    for leaf in (in_base, in_delta, held, lost):
        site.refuses(leaf, "cert-revoked")


@table(
    "fields",
    {
        "for a later base": {"number": 8, "base": 7},
        "older than the base": {"number": 4, "base": 3},
        "forged": {"forged": True},
        "of another scope": {"scope": Scope(THERE)},
        "expired": {"days": EXPIRED},
        "not a delta": {"base": None, "scope": Scope(THERE)},
    },
)
def test_delta_that_cannot_lift_a_hold(trusting, ca, fields):
    leaf = ca.leaf()
    base, release = ca.crl(Entry(leaf, "certificateHold"), number=5), Entry(leaf, "removeFromCRL")
    usual = {"number": 6, "base": 4}
    trusting(ca, crls=[base, ca.crl(release, **usual)]).accepts(leaf)
    trusting(ca, crls=[base, ca.crl(release, **usual | fields)]).refuses(leaf, "cert-revoked")


@pytest.mark.parametrize("order", [1, -1], ids=["old first", "new first"])
def test_hold_that_is_lifted_and_put_back(trusting, ca, order):
    leaf = ca.leaf()
    hold, release = Entry(leaf, "certificateHold"), Entry(leaf, "removeFromCRL")
    crls = [ca.crl(hold, number=5), ca.crl(release, number=6, base=5)]
    trusting(ca, crls=crls[::order]).accepts(leaf)
    crls.append(ca.crl(hold, number=7, base=5, days=(-1, 30)))
    trusting(ca, crls=crls[::order]).refuses(leaf, "cert-revoked")


def test_delta_does_not_stand_in_for_a_base_that_is_too_old(covered, uncovered, ca):
    delta = ca.crl(number=8, base=7)
    covered(ca.leaf(), ca, crls=[ca.crl(number=7), delta])
    uncovered(ca.leaf(), ca, crls=[ca.crl(number=5, days=EXPIRED), delta])


# CRLs that another key signs


def crl_signer(issuer, subject="CRL Signer", **fields):
    return issuer.leaf(subject, **{"usage": ["cRLSign"], "purposes": [], "names": []} | fields)


@pytest.mark.parametrize("place", ["store", "chain"])
def test_indirect_crl(trusting, ca, place):
    signer = crl_signer(ca)
    first, second = ca.sub_ca("First CA"), ca.sub_ca("Second CA")
    points = [Point(crl_issuer=signer.subject)]
    entries = Entry(1), Entry(2, issuer=first.subject), Entry(3), Entry(4, issuer=second.subject)
    crls = [ca.crl(), signer.crl(*entries, scope=Scope(indirect=True))]
    stored, sent = ([signer], []) if place == "store" else ([], [signer])
    site = trusting(ca, *stored, crls=crls, settings=[STRICT])
    for issuer, revoked in ((first, (2, 3)), (second, (4,))):
        for serial in range(1, 5):
            chain = [issuer.leaf(serial=serial, points=points), issuer, *sent]
            if serial in revoked:
                site.refuses(chain, "cert-revoked")
            else:
                site.accepts(chain)


@pytest.mark.parametrize("points", [True, False], ids=["named by the certificate", "not named"])
def test_indirect_crl_alone_revokes(trusting, ca, points):
    """The peer does not send the signer's certificate, as a thief would not."""
    signer = crl_signer(ca)
    good, bad = (ca.leaf(cn, points=[Point(crl_issuer=signer.subject)] * points) for cn in "ab")
    site = trusting(
        ca, crls=[signer.crl(Entry(bad, issuer=ca.subject), scope=Scope(indirect=True))]
    )
    assert "CRL" in site.accepts(good).warning
    site.refuses(bad, "cert-revoked")


@pytest.mark.parametrize(
    "fault",
    ["not indirect", "not named", "forged", "no cRLSign", "revoked", "expired", "untrusted"],
)
def test_indirect_crl_that_does_not_cover(covered, uncovered, ca, fault):
    def arrange(fault):
        signer = crl_signer(
            root("Stranger") if fault == "untrusted" else ca,
            usage=["digitalSignature" if fault == "no cRLSign" else "cRLSign"],
            days=EXPIRED if fault == "expired" else (-9, 9),
        )
        points = [Point(crl_issuer=Name("CN=Other") if fault == "not named" else signer.subject)]
        scope = None if fault == "not indirect" else Scope(indirect=True)
        crls = [ca.crl(*[signer] * (fault == "revoked"))]
        crls.append(signer.crl(scope=scope, forged=fault == "forged"))
        return [*ca.sub_ca().leaf(points=points).chain, signer], crls

    for check, (chain, crls) in ((covered, arrange(None)), (uncovered, arrange(fault))):
        check(chain, ca, crls=crls)


def test_ca_with_a_separate_key_for_crls(trusting, uncovered, ca):
    sub = ca.sub_ca(usage=["keyCertSign"])
    signer = crl_signer(ca, sub.subject)
    good, bad = sub.leaf("good"), sub.leaf("bad")
    site = trusting(ca, crls=[ca.crl(), signer.crl(bad)], settings=[STRICT])
    site.accepts([good, sub, signer])
    site.refuses([bad, sub, signer], "cert-revoked")
    uncovered([good, sub, signer], ca, crls=[ca.crl(signer), signer.crl()])


def test_peer_withholds_the_certificate_of_the_crls_signer(trusting, uncovered, ca):
    """Without it the CRL could be a namesake's, so it belongs in the store."""
    sub = ca.sub_ca()
    signer, bad = crl_signer(ca, sub.subject), sub.leaf("bad")
    crls = [ca.crl(), signer.crl(bad)]
    uncovered(bad, ca, crls=crls)
    site = trusting(ca, signer, crls=crls, settings=[STRICT])
    site.accepts(sub.leaf())
    site.refuses(bad, "cert-revoked")


def test_ca_that_changed_its_key_revokes_with_the_new_one(trusting, ca):
    old = ca.sub_ca()
    new, bad = old.but(key=Key()), old.leaf("bad")
    site = trusting(ca, new, crls=[ca.crl(), new.crl(bad)])
    site.accepts(old.leaf())
    site.refuses(bad, "cert-revoked")


# Reports


def test_ca_without_a_crl_and_crl_without_a_ca_are_reported(trusting, ca):
    other, stranger = root("Other CA"), root("Stranger")
    site = trusting(ca, other, crls=[ca.crl(), other.crl()])
    assert not site.check().about("x509.crl")
    assert site.logged("x509.crl") == f"tlshd: Loaded x509.crl {site.crl_file}"
    site = trusting(ca, other, crls=[ca.crl(), stranger.crl()])
    for report in (site.check().about("x509.crl"), site.logged("x509.crl")):
        assert '"CN=Other CA"' in report and '"CN=Stranger"' in report
        assert "Site CA" not in report


@table(
    "fields",
    {
        "lone delta": {"number": 2, "base": 1},
        "forged": {"forged": True},
        "unknown critical extension": {"extra": [unknown_extension(True)]},
        "expired": {"days": EXPIRED},
    },
)
def test_crl_that_covers_nobody_is_reported(trusting, ca, fields):
    site = trusting(ca, crls=[ca.crl()])
    assert not site.check().about("x509.crl")
    site = trusting(ca, crls=[ca.crl(**fields)])
    assert site.check().about("x509.crl")
    assert site.logged("x509.crl")


# A running daemon


@table(
    ("older", "newer"),
    {
        "by number": ({"number": 1}, {"number": 2}),
        "by a long number": ({"number": 2**150 + 255}, {"number": 2**150 + 256}),
        "by date": ({"number": None, "days": (-5, 30)}, {"number": None, "days": (-1, 30)}),
        "version 1": ({"version": 1, "days": (-5, 30)}, {"version": 1, "days": (-1, 30)}),
    },
)
def test_older_crl_waits_for_a_reload(trusting, ca, older, newer):
    leaf, old = ca.leaf("stolen"), ca.crl(**older)
    site = trusting(ca, crls=[old])
    site.accepts(leaf)
    site.replace_crls(ca.crl(leaf, **newer))
    site.refuses(leaf, "cert-revoked")
    site.replace_crls(old)
    assert site.handshake(leaf).cause == "cert-revoked"
    assert site.handshake(ca.leaf()).cause is None
    assert "older" in site.logged(site.crl_file)
    site.reload()
    site.accepts(leaf)


def test_newer_crl_lifts_a_hold_at_once(trusting, ca):
    leaf = ca.leaf()
    site = trusting(ca, crls=[ca.crl(Entry(leaf, "certificateHold"))])
    site.refuses(leaf, "cert-revoked")
    site.replace_crls(ca.crl(number=2))
    site.accepts(leaf)


def test_large_crl_with_reason_codes(trusting, ca):
    """A parser that takes quadratic time needs minutes for this, and the reload times out."""
    serials = range(2**120, 2**120 + 30000 * 7919, 7919)
    site = trusting(ca, crls=[ca.crl(*(Entry(serial, "keyCompromise") for serial in serials))])
    site.reload()
    site.accepts(ca.leaf(serial=serials[15000] + 1))
    for serial in (serials[0], serials[15000], serials[-1]):
        site.refuses(ca.leaf(serial=serial), "cert-revoked")
