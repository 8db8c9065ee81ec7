# SPDX-License-Identifier: GPL-2.0-or-later
"""A random hierarchy of CAs with its CRLs: valid at first, and then changed in a few places."""

import random

from .names import Name
from .site import EXPIRED, FUTURE
from .x509 import (
    ANY_POLICY,
    GOLD,
    HOST,
    PURPOSES,
    REASON_FLAGS,
    SILVER,
    Entry,
    Point,
    Scope,
    root,
    unknown_extension,
)

URIS = "URI:http://ca.test/1.crl", "URI:http://ca.test/2.crl"
REASON_SETS = REASON_FLAGS[1:3], REASON_FLAGS[3:]
NAMES = (
    "DNS:a.lab.test DNS:b.other.test DNS:*.lab.test IP:10.1.0.1 IP:192.168.0.1 IP:2001:db8::1"
    " URI:spiffe://lab.test/a URI:https://a.other.test/b email:a@lab.test email:b@a.other.test"
).split()
SUBTREES = [
    *"DNS:test DNS:lab.test DNS:other.test IP:10.0.0.0/8 IP:2001:db8::/32 URI:lab.test".split(),
    *"URI:.other.test email:lab.test email:.other.test".split(),
    *map(Name, ["O=Example", "O=Example,OU=Lab", "O=Other"]),
]

# The values that a mutation may give to each field.
ANY_CERTIFICATE = {
    "days": [EXPIRED, FUTURE, (-9999, 20000)],
    "forged": [True],
    "digest": ["sha1", "sha384", "sha512"],
    "version": [1],
    "generalized_time": [True],
    "key_ids": [False],
    "ca": [None, False, True],
    "critical_constraints": [False],
    "usage": [None, ["keyCertSign"], ["cRLSign"], ["keyAgreement"], ["digitalSignature"]],
    "purposes": [[], *([purpose] for purpose in PURPOSES)],
    "critical_purposes": [True],
    "extra": [[unknown_extension(False)], [unknown_extension(True)]],
    "policies": [[], [GOLD], [SILVER], [GOLD, SILVER], [ANY_POLICY]],
}
CA_CERTIFICATE = {
    "path_length": [0, 1, 2],
    "permitted": [[subtree] for subtree in SUBTREES] + [SUBTREES[:4], SUBTREES[-3:]],
    "excluded": [[subtree] for subtree in SUBTREES],
    "require_policy": [0, 1, 2],
    "inhibit_mapping": [0, 1],
    "inhibit_any": [0, 1],
    "mappings": [[(GOLD, SILVER)], [(SILVER, GOLD)], [(GOLD, ANY_POLICY)]],
}
CRL = {
    "days": [EXPIRED, FUTURE, (-2, None)],
    "forged": [True],
    "key_ids": [False],
    "extra": [[unknown_extension(False)], [unknown_extension(True)]],
    "scope": [
        *(Scope(only=kind) for kind in ("users", "cas", "attributes")),
        *(Scope(reasons=reasons) for reasons in REASON_SETS),
        *map(Scope, URIS),
        Scope(indirect=True),
    ],
}


class Scenario:
    """The same seed gives the same fields. Keys and signatures are new each time."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.changes, self.changed = [], set()
        self.peer = self.random.choice(["client", "client", "server"])
        self.revocation = self.random.choice([None, "lenient", "lenient", "strict", "strict"])
        self._make_path()
        self.twin = None  # A second certificate for the name and key of one of the CAs.
        self.extras = []  # Further certificates that the peer sends.
        self.crls = [ca.crl(number=5) for ca in self.path[1:]] if self.revocation else []
        mutations = [self.change_certificate, self.constrain, self.constrain, self.respell]
        if self.revocation:
            mutations += [self.revoke, self.revoke, self.change_crl, self.change_crl]
            mutations += [self.add_delta, self.add_point, self.split_crl]
        for mutate in self.random.choices(mutations, k=self.random.randint(1, 4)):
            mutate()
        if self.revocation and self.random.random() < 0.2:
            self.delegate()
        self._choose_what_is_sent()

    def _make_path(self):
        policies = {"policies": self.random.choice([[], [GOLD], [GOLD], [ANY_POLICY]])}
        ca = root("O=Example,CN=Root CA")
        depth = self.random.randint(0, 3)
        for level in range(1, depth + 1):
            # Now and then a CA has its issuer's name, as after a change of keys.
            same_name = not self.revocation and self.random.random() < 0.1
            ca = ca.sub_ca(ca.subject if same_name else f"O=Example,CN=CA {level}", **policies)
        names = [f"DNS:{HOST}", *self.random.sample(NAMES, self.random.randint(0, 3))]
        leaf = ca.leaf("O=Example,OU=Lab,CN=peer", names=names, **policies)
        self.path = leaf.path[: -1 if depth and self.random.random() < 0.2 else None]
        self.leaf, self.anchor = self.path[0], self.path[-1]

    def _choose_what_is_sent(self):
        if len(self.path) > 2 and self.random.random() < 0.15:
            self.twin = self.random.choice(self.path[1:-1]).but()
            self._change(self.twin, ANY_CERTIFICATE)
        self.issuers = self.path[1:-1]
        if self.issuers and self.random.random() < 0.05:
            self.changes.append(f"{self.issuers.pop()} is not sent")
        if self.random.random() < 0.2:
            self.extras += [self.anchor, root("Stranger", days=EXPIRED)]
        rest = [*self.issuers, *self.extras, *filter(None, [self.twin])]
        if self.random.random() < 0.3:
            self.random.shuffle(rest)
        self.sent = [self.leaf, *rest]

    def _change(self, item, choices):
        field = self.random.choice(list(choices))
        self._set(item, field, self.random.choice(choices[field]))

    def _set(self, item, field, value):
        setattr(item, field, value)
        self.changed.add(item)
        self.changes.append(f"{item}: {field} = {value}")

    def _add_crl(self, crl):
        self.crls.insert(self.random.randint(0, len(self.crls)), crl)
        self.changes.append(f"added {crl}: base {crl.base}, {crl.scope}, {crl.entries}")

    def _certificate_and_crl(self):
        """One that is below the anchor, and a complete CRL of its issuer."""
        certificate = self.random.choice(self.path[:-1])
        crls = [crl for crl in self.crls if crl.issuer is certificate.issuer and crl.base is None]
        return certificate, self.random.choice(crls)

    def change_certificate(self):
        self._change(self.random.choice(self.path), ANY_CERTIFICATE)

    def constrain(self):
        self._change(self.random.choice(self.path[1:]), CA_CERTIFICATE)

    def respell(self):
        item = self.random.choice([*self.path[:-1], *self.crls])
        text = item.issuer.subject.text
        spellings = Name(text, "printable"), Name(text.upper(), "bmp"), Name(f"{text}x")
        self._set(item, "issuer_name", self.random.choice(spellings))

    def revoke(self):
        certificate, crl = self._certificate_and_crl()
        serial = self.random.choice([1, 1, 1, -1, 256]) * certificate.serial
        if all(entry.serial != serial for entry in crl.entries):
            reason = self.random.choice([None, "keyCompromise", "certificateHold"])
            self._set(crl, "entries", [*crl.entries, Entry(serial, reason)])

    def change_crl(self):
        self._change(self.random.choice(self.crls), CRL)

    def add_point(self):
        self._set(self.random.choice(self.path[:-1]), "points", [Point(self.random.choice(URIS))])

    def split_crl(self):
        certificate, crl = self._certificate_and_crl()
        if not crl.scope:
            self._set(crl, "scope", Scope(reasons=REASON_SETS[0]))
            self._add_crl(certificate.issuer.crl(number=5, scope=Scope(reasons=REASON_SETS[1])))

    def add_delta(self):
        certificate, crl = self._certificate_and_crl()
        if any(other.base for other in self.crls) or crl.entries:
            return
        reason = self.random.choice([None, "keyCompromise", "removeFromCRL", "removeFromCRL"])
        if reason == "removeFromCRL":
            self._set(crl, "entries", [Entry(certificate.serial, "certificateHold")])
        self._set(crl, "has_deltas", self.random.random() < 0.7)
        number, base = self.random.choice([(6, 5), (6, 5), (7, 4), (8, 7)])
        entries = [Entry(certificate.serial, reason)] if reason else []
        self._add_crl(crl.issuer.crl(*entries, number=number, base=base, scope=crl.scope))

    def delegate(self):
        """Has the leaf's CRL signed by another entity, which the anchor has certified."""
        # openssl verify -crl_check does not ask whether a CRL covers the signer itself.
        if any(crl.issuer is self.anchor and crl in self.changed for crl in self.crls):
            return
        signer = self.anchor.leaf("O=Example,CN=Signer", usage=["cRLSign"], purposes=[], names=[])
        self.extras.append(signer)
        self._set(self.leaf, "points", [Point(crl_issuer=signer.subject)])
        serial = self.leaf.serial + self.random.choice([0, 1000])
        issuer = self.random.choice([self.leaf.issuer.subject, self.leaf.issuer.subject, None])
        crl = signer.crl(Entry(serial, issuer=issuer), scope=Scope(indirect=True))
        self._add_crl(crl)
        if self.leaf.issuer is not self.anchor and self.random.random() < 0.7:
            self.changes.append("the leaf's issuer has no CRL of its own")
            self.crls = [each for each in self.crls if each.issuer is not self.leaf.issuer]
