# SPDX-License-Identifier: GPL-2.0-or-later
"""Certificates and CRLs, each described by its fields. A field that is None is left out.

authority = root("Root")
leaf = authority.sub_ca("Sub", path_length=0).leaf("client", days=(-9, -2))
crl = authority.crl(leaf.issuer)
"""

import dataclasses
import datetime
import functools
import hashlib
import itertools
from collections.abc import Sequence

from . import der
from .keys import Key
from .names import Name, as_name, general_name, general_names

NOW = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
HOST = "nfs.test"  # A leaf is for this name, unless it is given others.

PURPOSES = {
    "serverAuth": "1.3.6.1.5.5.7.3.1",
    "clientAuth": "1.3.6.1.5.5.7.3.2",
    "codeSigning": "1.3.6.1.5.5.7.3.3",
    "rpcTLSClient": "1.3.6.1.5.5.7.3.33",
    "rpcTLSServer": "1.3.6.1.5.5.7.3.34",
    "any": "2.5.29.37.0",
}
ANY_POLICY = "2.5.29.32.0"
GOLD, SILVER, BRONZE = (f"1.3.6.1.4.1.32473.2.{number}" for number in (1, 2, 3))

# These three are in the order of their numbers in RFC 5280.
USAGES = (
    "digitalSignature nonRepudiation keyEncipherment dataEncipherment keyAgreement keyCertSign"
    " cRLSign"
).split()
REASON_FLAGS = (
    "unused keyCompromise cACompromise affiliationChanged superseded cessationOfOperation"
    " certificateHold privilegeWithdrawn aACompromise"
).split()
REASON_CODES = ["unspecified", *REASON_FLAGS[1:7], None, "removeFromCRL", *REASON_FLAGS[7:]]

serials = itertools.count(0x1000)


def day(days):
    return NOW + datetime.timedelta(days)


def extension(oid, content, critical=False):
    return der.sequence(der.oid(oid), critical and der.TRUE, der.octets(content))


def unknown_extension(critical):
    return extension("1.3.6.1.4.1.32473.3", der.NULL, critical)


def optional_integer(tag, number):
    return None if number is None else der.implicit(tag, der.integer(number))


def authority_key(key):
    return extension("2.5.29.35", der.sequence(der.implicit(0, der.octets(key.identifier))))


def subtrees(tag, names):
    trees = [der.sequence(general_name(name)) for name in names]
    return trees and der.implicit(tag, der.sequence(*trees))


@dataclasses.dataclass(frozen=True)
class Point:
    """A certificate's CRL distribution point. `relative` is a name's last part, as in "CN=a"."""

    name: str | Name | None = None
    relative: str | None = None
    reasons: Sequence[str] = ()
    crl_issuer: Name | None = None

    def _name(self):
        if self.relative:
            return der.explicit(0, der.implicit(1, Name(self.relative).rdns[0]))
        return self.name and der.explicit(0, der.implicit(0, general_names([self.name])))

    def _reasons(self, tag):
        return self.reasons and der.implicit(tag, der.flags(self.reasons, REASON_FLAGS))

    @property
    def der(self):
        issuer = self.crl_issuer and der.implicit(2, general_names([self.crl_issuer]))
        return der.sequence(self._name(), self._reasons(1), issuer)


@dataclasses.dataclass(frozen=True)
class Scope(Point):
    """A CRL's issuing distribution point. `only` is "users", "cas" or "attributes"."""

    only: str | None = None
    indirect: bool = False

    @property
    def der(self):
        return der.sequence(
            self._name(),
            self.only == "users" and der.implicit(1, der.TRUE),
            self.only == "cas" and der.implicit(2, der.TRUE),
            self._reasons(3),
            self.indirect and der.implicit(4, der.TRUE),
            self.only == "attributes" and der.implicit(5, der.TRUE),
        )


@dataclasses.dataclass(eq=False)
class Certificate:
    """It signs itself unless it has an issuer. It is encoded when it is first used."""

    subject: Name | str
    issuer: "Certificate | None" = None
    key: Key = dataclasses.field(default_factory=Key)
    serial: int = dataclasses.field(default_factory=serials.__next__)
    days: tuple[float, float] = (-30, 365)  # Its validity, counted from now.
    generalized_time: bool = False
    version: int = 3  # Versions 1 and 2 have no extensions.
    issuer_name: Name | None = None  # Written in place of the issuer's subject.
    digest: str = "sha256"
    forged: bool = False

    ca: bool | None = None
    path_length: int | None = None
    critical_constraints: bool = True  # For both basic constraints and name constraints.
    usage: Sequence[str] | None = None
    purposes: Sequence[str] = ()
    critical_purposes: bool = False
    key_ids: bool = True
    names: Sequence = ()
    permitted: Sequence = ()
    excluded: Sequence = ()
    policies: Sequence[str] = ()
    mappings: Sequence[tuple[str, str]] = ()
    require_policy: int | None = None
    inhibit_mapping: int | None = None
    inhibit_any: int | None = None
    points: Sequence[Point] = ()
    extra: Sequence[bytes] = ()

    def __post_init__(self):
        self.subject = as_name(self.subject)

    def __repr__(self):
        return f"<{self.subject}, serial {self.serial:X}>"

    def sub_ca(self, subject="Sub CA", **fields):
        return root(subject, issuer=self, **fields)

    def leaf(self, subject="peer", **fields):
        """It suits both roles."""
        usual = {
            "ca": False,
            "usage": ["digitalSignature"],
            "purposes": ["serverAuth", "clientAuth"],
            "names": [f"DNS:{HOST}"],
        }
        return Certificate(subject, self, **usual | fields)

    def but(self, **fields):
        """Another certificate for the same key, with a new serial number and these changes."""
        return dataclasses.replace(self, **{"serial": next(serials)} | fields)

    def crl(self, *revoked, **fields):
        """Each of `revoked` is an Entry, a Certificate or a serial number."""
        entries = [each if isinstance(each, Entry) else Entry(each) for each in revoked]
        return Crl(self, entries, **fields)

    @property
    def path(self):
        """Itself and all the certificates above it."""
        return [self, *(self.issuer.path if self.issuer else [])]

    @property
    def chain(self):
        """What a tidy peer sends: the path without the root."""
        return self.path[:-1] or [self]

    def _name_extensions(self):
        signer = self.issuer or self
        if self.key_ids:
            yield extension("2.5.29.14", der.octets(self.key.identifier))
            yield authority_key(signer.key)
        if self.names:
            yield extension("2.5.29.17", general_names(self.names), not self.subject.text)
        if self.permitted or self.excluded:
            trees = der.sequence(subtrees(0, self.permitted), subtrees(1, self.excluded))
            yield extension("2.5.29.30", trees, self.critical_constraints)
        if self.points:
            yield extension("2.5.29.31", der.sequence(*(point.der for point in self.points)))

    def _use_extensions(self):
        if self.ca is not None:
            length = self.path_length is not None and der.integer(self.path_length)
            content = der.sequence(self.ca and der.TRUE, length)
            yield extension("2.5.29.19", content, self.critical_constraints)
        if self.usage is not None:
            yield extension("2.5.29.15", der.flags(self.usage, USAGES), True)
        if self.purposes:
            oids = [der.oid(PURPOSES[purpose]) for purpose in self.purposes]
            yield extension("2.5.29.37", der.sequence(*oids), self.critical_purposes)

    def _policy_extensions(self):
        if self.policies:
            policies = [der.sequence(der.oid(policy)) for policy in self.policies]
            yield extension("2.5.29.32", der.sequence(*policies))
        if self.mappings:
            pairs = [der.sequence(*map(der.oid, pair)) for pair in self.mappings]
            yield extension("2.5.29.33", der.sequence(*pairs), True)
        skips = optional_integer(0, self.require_policy), optional_integer(1, self.inhibit_mapping)
        if any(skips):
            yield extension("2.5.29.36", der.sequence(*skips), True)
        if self.inhibit_any is not None:
            yield extension("2.5.29.54", der.integer(self.inhibit_any), True)

    @functools.cached_property
    def der(self):
        signer = self.issuer or self
        extensions = [
            *self._use_extensions(),
            *self._name_extensions(),
            *self._policy_extensions(),
            *self.extra,
        ]
        body = der.sequence(
            self.version > 1 and der.explicit(0, der.integer(self.version - 1)),
            der.integer(self.serial),
            signer.key.algorithm(self.digest),
            (self.issuer_name or signer.subject).der,
            der.sequence(*(der.time(day(days), self.generalized_time) for days in self.days)),
            self.subject.der,
            self.key.info,
            self.version == 3 and extensions and der.explicit(3, der.sequence(*extensions)),
        )
        return signer.key.signed(body, self.digest, self.forged)

    @property
    def pem(self):
        return der.pem("CERTIFICATE", self.der)

    @property
    def fingerprint(self):
        return hashlib.sha256(self.der).digest().hex(":")


def root(subject="Root CA", **fields):
    return Certificate(subject, **{"ca": True, "usage": ["keyCertSign", "cRLSign"]} | fields)


@dataclasses.dataclass(frozen=True)
class Entry:
    """In an indirect CRL, `issuer` holds for this entry and for those that follow it."""

    revoked: Certificate | int
    reason: str | None = None
    issuer: Name | None = None
    extra: Sequence[bytes] = ()

    @property
    def serial(self):
        return self.revoked if isinstance(self.revoked, int) else self.revoked.serial

    @property
    def der(self):
        extensions = [*self.extra]
        if self.reason:
            code = der.enumerated(REASON_CODES.index(self.reason))
            extensions.append(extension("2.5.29.21", code))
        if self.issuer:
            extensions.append(extension("2.5.29.29", general_names([self.issuer]), True))
        return der.sequence(
            der.integer(self.serial), der.time(day(-3)), extensions and der.sequence(*extensions)
        )


@dataclasses.dataclass(eq=False)
class Crl:
    """It is encoded when it is first used."""

    issuer: Certificate
    entries: Sequence[Entry] = ()
    days: tuple[float, float | None] = (-2, 30)  # Its thisUpdate and nextUpdate, counted from now.
    version: int = 2  # Version 1 has no extensions.
    issuer_name: Name | None = None  # Written in place of the issuer's subject.
    digest: str = "sha256"
    forged: bool = False

    number: int | None = 1
    base: int | None = None  # A delta CRL has the number of its base here.
    has_deltas: bool = False  # Adds the freshestCRL extension.
    scope: Scope | None = None
    key_ids: bool = True
    extra: Sequence[bytes] = ()

    def __repr__(self):
        return f"<CRL {self.number} of {self.issuer.subject}>"

    def _extensions(self):
        if self.key_ids:
            yield authority_key(self.issuer.key)
        if self.number is not None:
            yield extension("2.5.29.20", der.integer(self.number))
        if self.base is not None:
            yield extension("2.5.29.27", der.integer(self.base), True)
        if self.scope:
            yield extension("2.5.29.28", self.scope.der, True)
        if self.has_deltas:
            yield extension("2.5.29.46", der.sequence(Point("URI:http://ca.test/delta.crl").der))

    @functools.cached_property
    def der(self):
        extensions = [*self._extensions(), *self.extra]
        body = der.sequence(
            self.version == 2 and der.integer(1),
            self.issuer.key.algorithm(self.digest),
            (self.issuer_name or self.issuer.subject).der,
            *(der.time(day(days)) for days in self.days if days is not None),
            self.entries and der.sequence(*(entry.der for entry in self.entries)),
            self.version == 2 and extensions and der.explicit(0, der.sequence(*extensions)),
        )
        return self.issuer.key.signed(body, self.digest, self.forged)

    @property
    def pem(self):
        return der.pem("X509 CRL", self.der)


def bundle(items):
    """The PEM of several certificates or CRLs."""
    return b"".join(item.pem for item in items)
