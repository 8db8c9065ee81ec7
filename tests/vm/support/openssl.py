# SPDX-License-Identifier: GPL-2.0-or-later
"""TLS settings for peers that run on OpenSSL, through Python's ssl."""

import ctypes
import ssl

from .system import library

SSL_CTRL_SET_GROUPS_LIST = 92


def call(context, function, *arguments):
    """Calls an SSL_CTX function that ssl lacks. The pointer follows the object's head."""
    pointer = ctypes.c_void_p.from_address(id(context) + object.__basicsize__)
    assert getattr(library("libssl.so.3"), function)(pointer, *arguments) == 1, function


def context(protocol, ca, identity, alpn=(), suites=None, groups="X25519:P-256"):
    made = ssl.SSLContext(protocol)
    made.minimum_version = ssl.TLSVersion.TLSv1_3
    if ca:
        made.load_verify_locations(ca.cert_file)
    if identity:
        made.load_cert_chain(identity.cert_file, identity.key_file)
    if alpn:
        made.set_alpn_protocols(alpn)
    if suites:
        call(made, "SSL_CTX_set_ciphersuites", suites.encode())
    call(made, "SSL_CTX_ctrl", SSL_CTRL_SET_GROUPS_LIST, ctypes.c_long(0), groups.encode())
    return made


def client(ca, identity=None, **settings):
    """Verifies the server against `ca`, and offers `identity` if given."""
    return context(ssl.PROTOCOL_TLS_CLIENT, ca, identity, **settings)


def server(identity, ca=None, **settings):
    """Demands a client certificate if `ca` is given. It sends two tickets, as OpenSSL does."""
    made = context(ssl.PROTOCOL_TLS_SERVER, ca, identity, **settings)
    made.verify_mode = ssl.CERT_REQUIRED if ca else ssl.CERT_NONE
    return made


def psk_client(psk, **settings):
    made = client(None, **settings)
    made.check_hostname = False
    made.set_psk_client_callback(lambda _: (psk.identity, psk.secret))
    return made


def psk_server(psk, **settings):
    """It sends no ticket: Linux 6.12's NVMe host cannot take one."""
    made = server(None, **{"suites": "TLS_AES_128_GCM_SHA256"} | settings)
    made.num_tickets = 0
    made.set_psk_server_callback(lambda identity: psk.secret if identity == psk.identity else b"")
    return made
