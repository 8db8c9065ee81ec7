# SPDX-License-Identifier: GPL-2.0-or-later
"""Certificates made on the spot. P-256 keys are cheap even under emulation; RSA keys are not."""

import datetime
import functools
import ipaddress
import itertools
import random
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519

from . import net
from .system import product, replace_file

DIRECTORY = Path("/srv/pki")
PEM, DER = serialization.Encoding.PEM, serialization.Encoding.DER
PKCS8 = serialization.PrivateFormat.PKCS8
TRADITIONAL = serialization.PrivateFormat.TraditionalOpenSSL

SERVER_AUTH, CLIENT_AUTH, CODE_SIGNING = (f"1.3.6.1.5.5.7.3.{n}" for n in (1, 2, 3))
OCSP_SIGNING = "1.3.6.1.5.5.7.3.9"
RPC_CLIENT, RPC_SERVER = (f"1.3.6.1.5.5.7.3.{n}" for n in (33, 34))

serials = itertools.count(1)


def days_from_now(days):
    return datetime.datetime.now(datetime.UTC).replace(microsecond=0) + datetime.timedelta(days)


def general_name(text):
    if "://" in text:
        return x509.UniformResourceIdentifier(text)
    try:
        return x509.IPAddress(ipaddress.ip_address(text))
    except ValueError:
        return x509.DNSName(text)


def crl_points(*urls):
    """The extension that says where a certificate's CRL is."""
    points = (x509.DistributionPoint([general_name(url)], None, None, None) for url in urls)
    return x509.CRLDistributionPoints(points)


def responder_at(url):
    """The extension that names a certificate's OCSP responder."""
    method = x509.oid.AuthorityInformationAccessOID.OCSP
    return x509.AuthorityInformationAccess([x509.AccessDescription(method, general_name(url))])


def der(tag, *parts):
    size = sum(map(len, parts))
    digits = size.to_bytes((size.bit_length() + 7) // 8 or 1)
    return b"".join([bytes([tag] if size < 128 else [tag, 128 + len(digits)]), digits, *parts])


def der_time(days):
    return der(0x17, f"{days_from_now(days):%y%m%d%H%M%SZ}".encode())


class Identity:
    """A key and its certificate, signed by `issuer` or else by itself.

    `names` are DNS names, addresses and URIs. `days` bounds its validity, counted from now.
    """

    def __init__(
        self,
        cn,
        issuer=None,
        *,
        ca=False,
        names=(),
        purposes=(),
        days=(-1, 30),
        key=None,
        extensions=(),
    ):
        self.subject = f"CN={cn}"
        self.name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, cn)])
        self.key = key or ec.generate_private_key(ec.SECP256R1())
        self.issuer = issuer or self
        self.serial = next(serials)
        builder = x509.CertificateBuilder(
            self.issuer.name, self.name, self.key.public_key(), self.serial
        )
        builder = builder.not_valid_before(days_from_now(days[0]))
        builder = builder.not_valid_after(days_from_now(days[1]))
        for extension in (*self._extensions(ca, names, purposes), *extensions):
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        self.certificate = self.issuer._sign(builder)

    def _extensions(self, ca, names, purposes):
        yield x509.BasicConstraints(ca=ca, path_length=None)
        yield x509.KeyUsage(not ca, False, False, False, False, ca, ca, False, False)
        yield x509.SubjectKeyIdentifier.from_public_key(self.key.public_key())
        yield x509.AuthorityKeyIdentifier.from_issuer_public_key(self.issuer.key.public_key())
        if names:
            yield x509.SubjectAlternativeName(map(general_name, names))
        if purposes:
            yield x509.ExtendedKeyUsage(map(x509.ObjectIdentifier, purposes))

    def _sign(self, builder):
        edwards = isinstance(self.key, ed25519.Ed25519PrivateKey | ed448.Ed448PrivateKey)
        return builder.sign(self.key, None if edwards else hashes.SHA256())

    def issue(self, cn, **properties):
        return Identity(cn, self, **properties)

    def issue_server(self, cn="server", **properties):
        """A certificate for the first namespace's name and addresses."""
        usual = {"names": [net.NAME, net.ADDRESS, net.ADDRESS6], "purposes": [SERVER_AUTH]}
        return self.issue(cn, **usual | properties)

    def issue_client(self, cn="client", **properties):
        return self.issue(cn, **{"names": ["client.test"], "purposes": [CLIENT_AUTH]} | properties)

    def chain(self):
        """The certificate and its intermediates, in PEM."""
        intermediate = self.issuer.issuer is not self.issuer
        return self.certificate.public_bytes(PEM) + (self.issuer.chain() if intermediate else b"")

    def key_bytes(self, encoding=PEM, form=PKCS8):
        return self.key.private_bytes(encoding, form, serialization.NoEncryption())

    @functools.cached_property
    def cert_file(self):
        return replace_file(DIRECTORY / f"{self.serial}.pem", self.chain())

    @functools.cached_property
    def key_file(self):
        return replace_file(DIRECTORY / f"{self.serial}.key", self.key_bytes(), 0o600)

    def crl(self, *revoked, days=(-1, 30), encoding=DER):
        """This CA's revocation list. `days` gives its thisUpdate and nextUpdate."""
        builder = x509.CertificateRevocationListBuilder().issuer_name(self.name)
        builder = builder.last_update(days_from_now(days[0])).next_update(days_from_now(days[1]))
        for identity in revoked:
            entry = x509.RevokedCertificateBuilder(identity.serial, days_from_now(-1))
            builder = builder.add_revoked_certificate(entry.build())
        return self._sign(builder).public_bytes(encoding)

    def crl_file(self, *revoked, encoding=PEM):
        """A new file with that list."""
        crl = self.crl(*revoked, encoding=encoding)
        return replace_file(DIRECTORY / f"{next(serials)}.crl", crl)

    def large_crl_file(self, count, *revoked):
        """The same in DER, with `count` more entries that have 16-byte serials and a reason code.

        The builder above would take minutes. This CA must have an ECDSA key.
        """
        date, algorithm = der_time(-1), bytes.fromhex("300a06082a8648ce3d040302")
        tail = date + bytes.fromhex("300c300a0603551d1504030a0101")
        head = der(0x30, der(2, b"\x40" * 16), tail)[: -len(tail) - 8]
        size, noise = len(head) + 8 + len(tail), random.Random(0).randbytes(8 * count)
        filler = bytearray((head + bytes(8) + tail) * count)
        for byte in range(8):
            filler[len(head) + byte :: size] = noise[byte::8]
        numbers = (each.serial.to_bytes(each.serial.bit_length() // 8 + 1) for each in revoked)
        entries = der(0x30, filler, *(der(0x30, der(2, number), date) for number in numbers))
        name = self.name.public_bytes()
        body = der(0x30, der(2, b"\1"), algorithm, name, date, der_time(30), entries)
        signature = self.key.sign(body, ec.ECDSA(hashes.SHA256()))
        crl = der(0x30, body, algorithm, der(3, b"\0", signature))
        return replace_file(DIRECTORY / f"{next(serials)}.crl", crl)


class Prebuilt:
    """The files of an identity that the build hook "certificates" made. Its issuer is "ca"."""

    def __init__(self, name):
        self.subject = f"CN={name}"
        self.cert_file = product("certificates") / f"{name}.pem"
        self.key_file = product("certificates") / f"{name}.key"


class Pki:
    """A CA, with a good certificate for each role."""

    def __init__(self, name="Test CA"):
        self.ca = Identity(name, ca=True)
        self.server = self.ca.issue_server()
        self.client = self.ca.issue_client()
