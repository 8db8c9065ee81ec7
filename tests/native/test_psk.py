# SPDX-License-Identifier: GPL-2.0-or-later
"""A client that offers several external PSKs, which neither OpenSSL nor GnuTLS can do."""

import hashlib
import hmac
import os
import struct

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from support.nvme import Psk

CHANGE_CIPHER_SPEC, ALERT, HANDSHAKE, DATA = 20, 21, 22, 23
CLIENT_HELLO, FINISHED, MESSAGE_HASH = 1, 20, 254
GROUPS, PRE_SHARED_KEY, VERSIONS, PSK_MODES, KEY_SHARE = 10, 41, 43, 45, 51
X25519, DECRYPT_ERROR = b"\0\x1d", 51
RETRY_RANDOM = hashlib.sha256(b"HelloRetryRequest").digest()


def vector(width, data):
    return len(data).to_bytes(width, "big") + data


def message(kind, body):
    return bytes([kind]) + vector(3, body)


class Schedule:
    """The key schedule of RFC 8446, section 7.1, for one PSK. Its length chooses the hash."""

    def __init__(self, psk):
        self.size = len(psk.secret)
        self.name = f"sha{8 * self.size}"
        self.secret = hmac.digest(bytes(self.size), psk.secret, self.name)

    def hash(self, data):
        return hashlib.new(self.name, data).digest()

    def expand(self, secret, label, context=b"", size=None):
        size = size or self.size
        info = struct.pack(">H", size) + vector(1, b"tls13 " + label) + vector(1, context)
        return hmac.digest(secret, info + b"\1", self.name)[:size]

    def derive(self, label, transcript=b""):
        return self.expand(self.secret, label, self.hash(transcript))

    def mix(self, shared):
        self.secret = hmac.digest(self.derive(b"derived"), shared, self.name)

    def finished(self, secret, transcript):
        return hmac.digest(self.expand(secret, b"finished"), self.hash(transcript), self.name)

    def cipher(self, secret, sequence):
        key = self.expand(secret, b"key", size=16 if self.size == 32 else 32)
        nonce = int.from_bytes(self.expand(secret, b"iv", size=12), "big") ^ sequence
        return AESGCM(key), nonce.to_bytes(12, "big")


class Client:
    """Ends with the index of the PSK that the server took as `selected`, or else with `alert`."""

    def __init__(self, sock, psks, retry=False, ages=()):
        self.sock, self.psks = sock, psks
        self.ages = [*ages, *[0] * (len(psks) - len(ages))]
        self.key, self.random = X25519PrivateKey.generate(), os.urandom(32)
        self.transcript = b""
        self.selected = self.alert = None
        with sock.makefile("rb") as self.input:
            answer = self.greet(with_share=not retry)
            if answer and retry:
                assert answer[6:38] == RETRY_RANDOM
                digest = hashlib.sha256(self.transcript.removesuffix(answer)).digest()
                self.transcript = message(MESSAGE_HASH, digest) + answer
                answer = self.greet(with_share=True)
            if answer:
                self.finish(answer)

    def read(self):
        """Returns the next record's header and body."""
        header = self.input.read(5)
        body = self.input.read(int.from_bytes(header[3:], "big"))
        return self.read() if header[0] == CHANGE_CIPHER_SPEC else (header, body)

    def hello(self, with_share, binders):
        public = self.key.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)
        identities = b"".join(
            vector(2, psk.identity.encode()) + struct.pack(">I", age)
            for psk, age in zip(self.psks, self.ages, strict=True)
        )
        extensions = {
            VERSIONS: vector(1, b"\3\4"),
            GROUPS: vector(2, X25519),
            KEY_SHARE: vector(2, X25519 + vector(2, public) if with_share else b""),
            PSK_MODES: vector(1, b"\1"),
            PRE_SHARED_KEY: vector(2, identities) + binders,
        }
        listed = b"".join(struct.pack(">H", k) + vector(2, v) for k, v in extensions.items())
        start = b"\3\3" + self.random + vector(1, b"") + vector(2, b"\x13\1\x13\2") + b"\1\0"
        return message(CLIENT_HELLO, start + vector(2, listed))

    def greet(self, with_share):
        """Returns the ServerHello, or None after an alert."""
        schedules = [Schedule(psk) for psk in self.psks]
        blank = bytes(2 + sum(1 + schedule.size for schedule in schedules))
        bound = self.transcript + self.hello(with_share, blank)[: -len(blank)]
        binders = b"".join(vector(1, s.finished(s.derive(b"ext binder"), bound)) for s in schedules)
        hello = self.hello(with_share, vector(2, binders))
        self.sock.sendall(bytes([HANDSHAKE, 3, 3]) + vector(2, hello))
        header, body = self.read()
        if header[0] == ALERT:
            self.alert = body[1]
            return None
        self.transcript += hello + body
        return body

    def finish(self, server_hello):
        extensions, rest = {}, server_hello[44:]
        while rest:
            kind, size = struct.unpack_from(">HH", rest)
            extensions[kind], rest = rest[4 : 4 + size], rest[4 + size :]
        self.selected = int.from_bytes(extensions[PRE_SHARED_KEY], "big")
        keys = Schedule(self.psks[self.selected])
        keys.mix(self.key.exchange(X25519PublicKey.from_public_bytes(extensions[KEY_SHARE][4:])))
        ours, theirs = (keys.derive(w + b" hs traffic", self.transcript) for w in (b"c", b"s"))
        # GnuTLS sends EncryptedExtensions and Finished in a record each.
        for sequence in range(2):
            header, body = self.read()
            cipher, nonce = keys.cipher(theirs, sequence)
            before, text = self.transcript, cipher.decrypt(nonce, body, header).rstrip(b"\0")[:-1]
            self.transcript += text
        assert text == message(FINISHED, keys.finished(theirs, before))
        text = message(FINISHED, keys.finished(ours, self.transcript)) + bytes([HANDSHAKE])
        header = struct.pack(">BHH", DATA, 0x0303, len(text) + 16)
        cipher, nonce = keys.cipher(ours, 0)
        self.sock.sendall(header + cipher.encrypt(nonce, text, header))


@pytest.fixture
def tlshd(shared_tlshd):
    return shared_tlshd


def unknown(bits=256):
    psk = Psk(version=1, bits=bits)
    psk.serial = None
    return psk


def known(tlshd, bits=256):
    psk = unknown(bits)
    psk.serial = tlshd.keys.add("psk", psk.identity, psk.secret)
    return psk


def offer(tlshd, psks, **options):
    request = tlshd.request("server", "psk")
    return request, Client(request.peer, psks, **options)


def accepted(tlshd, psks, index, **options):
    request, client = offer(tlshd, psks, **options)
    request.succeeded()
    assert (client.selected, request.peer_id) == (index, psks[index].serial)
    assert request.record["TLSHD_IDENTITY"] == psks[index].identity


def refused(tlshd, psks, cause, detail):
    request, client = offer(tlshd, psks)
    request.failed(cause, detail)
    assert (client.alert, request.options) == (DECRYPT_ERROR, {})
    return request


@pytest.mark.parametrize("retry", [False, True], ids=["at-once", "hello-retry"])
@pytest.mark.parametrize("pattern", ["k", "uk", "ku", "kk", "uuku", "ukk"])
def test_the_first_known_identity_is_taken(tlshd, pattern, retry):
    psks = [known(tlshd) if letter == "k" else unknown() for letter in pattern]
    accepted(tlshd, psks, pattern.index("k"), retry=retry)


def test_unknown_identities_alone(tlshd):
    for count in (1, 3):
        psks = [unknown() for _ in range(count)]
        detail = f'no keyring holds a PSK named "{psks[-1].identity}"'
        assert refused(tlshd, psks, "psk-unknown", detail).detail == detail


def test_ten_identities_are_looked_up_and_no_more(tlshd):
    for after in ([], [unknown()]):
        accepted(tlshd, [*(unknown() for _ in range(9)), known(tlshd), *after], 9)
    for count in (10, 60):
        psks = [*(unknown() for _ in range(count)), known(tlshd)]
        refused(tlshd, psks, "psk-unknown", "the peer offered too many PSKs")


def test_a_wrong_binder_ends_the_handshake(tlshd):
    """The client holds the third PSK, and must not pass for the holder of the second."""
    claimed, held = known(tlshd), known(tlshd)
    accepted(tlshd, [unknown(), claimed, held], 1)
    claimed.secret = held.secret
    refused(tlshd, [unknown(), claimed, held], "psk-mismatch", claimed.identity)


@pytest.mark.parametrize("name", ["nul\0inside", "x" * 600], ids=["nul", "long"])
def test_an_identity_that_no_key_can_have_is_passed_over(tlshd, name):
    odd = unknown()
    odd.identity = name
    accepted(tlshd, [odd, known(tlshd)], 1)
    refused(tlshd, [odd], "psk-unknown", "is not text of 1 to 599 bytes")


def test_tickets_are_passed_over_without_a_lookup(tlshd):
    psks = [*(unknown() for _ in range(12)), known(tlshd)]
    accepted(tlshd, psks, 12, ages=range(1, 12))


def test_both_hashes(tlshd):
    sha256, sha384 = known(tlshd), known(tlshd, 384)
    accepted(tlshd, [unknown(384), sha256], 1)
    accepted(tlshd, [sha256, sha384], 0)
    alone, _ = offer(tlshd, [sha384])
    if alone.cause is None:
        accepted(tlshd, [unknown(), sha384], 1)
        accepted(tlshd, [sha384, sha256], 0)
    else:
        alone.failed("psk-mismatch", "GnuTLS is too old")
        refused(tlshd, [unknown(), sha384], "psk-mismatch", "GnuTLS is too old")
        accepted(tlshd, [sha384, sha256], 1)
