# SPDX-License-Identifier: GPL-2.0-or-later
"""TLS settings for peers that run on OpenSSL, through Python's ssl."""

import ctypes
import ssl

from .system import library

SSL_CTRL_SET_GROUPS_LIST, SSL_CTRL_SET_SIGALGS_LIST = 92, 98
PSK_SUITES = {32: "TLS_AES_128_GCM_SHA256", 48: "TLS_AES_256_GCM_SHA384"}
OUT = ctypes.POINTER(ctypes.c_void_p)


def call(context, function, *arguments):
    """Calls an SSL_CTX function that ssl lacks. The pointer follows the object's head."""
    pointer = ctypes.c_void_p.from_address(id(context) + object.__basicsize__)
    return getattr(library("libssl.so.3"), function)(pointer, *arguments)


def context(protocol, ca, identity, alpn=(), suites=None, groups="X25519:P-256", signatures=None):
    made = ssl.SSLContext(protocol)
    made.minimum_version = ssl.TLSVersion.TLSv1_3
    if ca:
        made.load_verify_locations(ca.cert_file)
    if identity:
        made.load_cert_chain(identity.cert_file, identity.key_file)
    if alpn:
        made.set_alpn_protocols(alpn)
    if suites:
        assert call(made, "SSL_CTX_set_ciphersuites", suites.encode()) == 1
    for control, names in (
        (SSL_CTRL_SET_GROUPS_LIST, groups),
        (SSL_CTRL_SET_SIGALGS_LIST, signatures),
    ):
        if names:
            assert call(made, "SSL_CTX_ctrl", control, ctypes.c_long(0), names.encode()) == 1
    return made


def client(ca, identity=None, **settings):
    """Verifies the server against `ca`, and offers `identity` if given."""
    return context(ssl.PROTOCOL_TLS_CLIENT, ca, identity, **settings)


def server(identity, ca=None, **settings):
    """Demands a client certificate if `ca` is given. It sends two tickets, as OpenSSL does."""
    made = context(ssl.PROTOCOL_TLS_SERVER, ca, identity, **settings)
    made.verify_mode = ssl.CERT_REQUIRED if ca else ssl.CERT_NONE
    return made


def psk_session(connection, psk):
    """Python's own PSK callbacks always bind the key to SHA-256."""
    openssl = library("libssl.so.3")
    openssl.SSL_SESSION_new.restype = openssl.SSL_CIPHER_find.restype = ctypes.c_void_p
    session = ctypes.c_void_p(openssl.SSL_SESSION_new())
    suite = b"\x13\x01" if len(psk.secret) == 32 else b"\x13\x02"
    cipher = ctypes.c_void_p(openssl.SSL_CIPHER_find(ctypes.c_void_p(connection), suite))
    openssl.SSL_SESSION_set1_master_key(session, psk.secret, ctypes.c_size_t(len(psk.secret)))
    openssl.SSL_SESSION_set_cipher(session, cipher)
    openssl.SSL_SESSION_set_protocol_version(session, int(ssl.TLSVersion.TLSv1_3))
    return session.value


def psk_client(psk, **settings):
    identity = ctypes.create_string_buffer(psk.identity.encode())

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, OUT, OUT, OUT)
    def use_session(connection, _digest, identity_out, size_out, session_out):
        identity_out[0], size_out[0] = ctypes.addressof(identity), len(identity.value)
        session_out[0] = psk_session(connection, psk)
        return 1

    made = client(None, **{"suites": PSK_SUITES[len(psk.secret)]} | settings)
    made.check_hostname = False
    made.callback = use_session
    call(made, "SSL_CTX_set_psk_use_session_callback", use_session)
    return made


def psk_server(psk, **settings):
    """It sends no ticket: Linux 6.12's NVMe host cannot take one."""

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, OUT)
    def find_session(connection, identity, size, session_out):
        known = ctypes.string_at(identity, size) == psk.identity.encode()
        session_out[0] = psk_session(connection, psk) if known else None
        return 1

    made = server(None, **{"suites": PSK_SUITES[len(psk.secret)]} | settings)
    made.num_tickets = 0
    made.callback = find_session
    call(made, "SSL_CTX_set_psk_find_session_callback", find_session)
    return made
