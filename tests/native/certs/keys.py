# SPDX-License-Identifier: GPL-2.0-or-later
"""Key pairs, and the signatures that they put on certificates and CRLs."""

import functools
import hashlib

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, padding, rsa

from . import der

CURVES = {"p256": ec.SECP256R1, "p384": ec.SECP384R1, "p521": ec.SECP521R1}
EDWARDS = {
    "ed25519": (ed25519.Ed25519PrivateKey, "1.3.101.112"),
    "ed448": (ed448.Ed448PrivateKey, "1.3.101.113"),
}

# Each hash function, with the object identifiers of its ECDSA and its RSA signatures.
DIGESTS = {
    "sha1": (hashes.SHA1, "1.2.840.10045.4.1", "1.2.840.113549.1.1.5"),
    "sha224": (hashes.SHA224, "1.2.840.10045.4.3.1", "1.2.840.113549.1.1.14"),
    "sha256": (hashes.SHA256, "1.2.840.10045.4.3.2", "1.2.840.113549.1.1.11"),
    "sha384": (hashes.SHA384, "1.2.840.10045.4.3.3", "1.2.840.113549.1.1.12"),
    "sha512": (hashes.SHA512, "1.2.840.10045.4.3.4", "1.2.840.113549.1.1.13"),
}

# RSASSA-PSS with SHA-256, MGF1 and a salt of 32 bytes (RFC 4055, section 3.1).
SHA256 = der.sequence(der.oid("2.16.840.1.101.3.4.2.1"), der.NULL)
PSS = der.sequence(
    der.oid("1.2.840.113549.1.1.10"),
    der.sequence(
        der.explicit(0, SHA256),
        der.explicit(1, der.sequence(der.oid("1.2.840.113549.1.1.8"), SHA256)),
        der.explicit(2, der.integer(32)),
    ),
)

DER, PEM = serialization.Encoding.DER, serialization.Encoding.PEM


class Key:
    """A new key of a kind in CURVES or EDWARDS, or such as "rsa2048" or "pss2048"."""

    def __init__(self, kind="p256"):
        self.kind = kind
        if kind in CURVES:
            self.private = ec.generate_private_key(CURVES[kind]())
        elif kind in EDWARDS:
            self.private = EDWARDS[kind][0].generate()
        else:
            self.private = rsa.generate_private_key(65537, int(kind[3:]))

    @functools.cached_property
    def info(self):
        """The SubjectPublicKeyInfo."""
        public, forms = self.private.public_key(), serialization.PublicFormat
        if self.kind.startswith("pss"):
            return der.sequence(PSS, der.bits(public.public_bytes(DER, forms.PKCS1)))
        return public.public_bytes(DER, forms.SubjectPublicKeyInfo)

    @property
    def identifier(self):
        return hashlib.sha256(self.info).digest()[:20]

    @property
    def pem(self):
        forms, plain = serialization.PrivateFormat, serialization.NoEncryption()
        if self.kind.startswith("pss"):
            inner = self.private.private_bytes(DER, forms.TraditionalOpenSSL, plain)
            return der.pem("PRIVATE KEY", der.sequence(der.integer(0), PSS, der.octets(inner)))
        return self.private.private_bytes(PEM, forms.PKCS8, plain)

    def algorithm(self, digest):
        """The AlgorithmIdentifier of its signatures."""
        if self.kind in CURVES:
            return der.sequence(der.oid(DIGESTS[digest][1]))
        if self.kind in EDWARDS:
            return der.sequence(der.oid(EDWARDS[self.kind][1]))
        if self.kind.startswith("pss"):
            return PSS
        return der.sequence(der.oid(DIGESTS[digest][2]), der.NULL)

    def signature(self, data, digest):
        if self.kind in CURVES:
            return self.private.sign(data, ec.ECDSA(DIGESTS[digest][0]()))
        if self.kind in EDWARDS:
            return self.private.sign(data)
        if self.kind.startswith("pss"):
            scheme = padding.PSS(padding.MGF1(hashes.SHA256()), 32)
            return self.private.sign(data, scheme, hashes.SHA256())
        return self.private.sign(data, padding.PKCS1v15(), DIGESTS[digest][0]())

    def signed(self, body, digest, forged):
        """A certificate or CRL around `body`. A forged one has the signature of other bytes."""
        signature = self.signature(body + b"\0" * forged, digest)
        return der.sequence(body, self.algorithm(digest), der.bits(signature))


@functools.cache
def shared_key(kind, use="leaf"):
    """The same key for each call with the same arguments, since RSA keys are slow to make."""
    return Key(kind)
