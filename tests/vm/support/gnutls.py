# SPDX-License-Identifier: GPL-2.0-or-later
"""A TLS peer on GnuTLS, for what OpenSSL does not do.

It can set a record size limit (RFC 8449). As a server it sends its tickets right behind its
Finished, without waiting for the client's.
"""

import contextlib
import ctypes

from .system import library

SERVER, CLIENT, NO_SIGNAL, ENABLE_EARLY_START = 1, 2, 1 << 6, 1 << 17
CRD_CERTIFICATE, FORMAT_PEM, E_AGAIN = 1, 1, -28
TICKET_REQUEST, EXT_TLS = 58, 2


def call(function, *arguments):
    gnutls = library("libgnutls.so.30")
    while (result := getattr(gnutls, f"gnutls_{function}")(*arguments)) == E_AGAIN:
        pass
    if result < 0:
        gnutls.gnutls_strerror.restype = ctypes.c_char_p
        raise OSError(f"gnutls_{function}: {gnutls.gnutls_strerror(result).decode()}")
    return result


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)
def ignore_extension(_session, _data, _size):
    return 0


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def promise_one_ticket(_session, out):
    return call("buffer_append_data", ctypes.c_void_p(out), b"\1", ctypes.c_size_t(1))


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def request_one_ticket(_session, out):
    return call("buffer_append_data", ctypes.c_void_p(out), b"\1\0", ctypes.c_size_t(2))


def use_identity(credentials, identity):
    files = bytes(identity.cert_file), bytes(identity.key_file)
    call("certificate_set_x509_key_file", credentials, *files, FORMAT_PEM)


def add_ticket_request(session, send):
    """RFC 9149's extension, which GnuTLS lacks. `send` writes its body."""
    callbacks = ignore_extension, send, None, None, None
    call("session_ext_register", session, b"ticket_request", TICKET_REQUEST, EXT_TLS, *callbacks, 0)


class Stream(contextlib.AbstractContextManager):
    """Shakes hands on `sock`: as a server if given an identity. It verifies nothing."""

    def __init__(self, sock, identity=None, record_limit=None, empty_promise=False):
        """With `empty_promise` a server announces a ticket by RFC 9149, and sends none."""
        self.sock = sock
        self.session, credentials = ctypes.c_void_p(), ctypes.c_void_p()
        role = SERVER | ENABLE_EARLY_START if identity else CLIENT
        call("init", ctypes.byref(self.session), role | NO_SIGNAL)
        call("certificate_allocate_credentials", ctypes.byref(credentials))
        if identity:
            use_identity(credentials, identity)
        if empty_promise:
            add_ticket_request(self.session, promise_one_ticket)
        elif identity:
            ticket_key = (ctypes.c_void_p * 2)()
            call("session_ticket_key_generate", ticket_key)
            call("session_ticket_enable_server", self.session, ticket_key)
        call("credentials_set", self.session, CRD_CERTIFICATE, credentials)
        call("priority_set_direct", self.session, b"NORMAL:-VERS-ALL:+VERS-TLS1.3", None)
        if record_limit:
            call("record_set_max_recv_size", self.session, ctypes.c_size_t(record_limit))
        self.prepare(credentials)
        sock.setblocking(True)
        fd = sock.fileno()
        library("libgnutls.so.30").gnutls_transport_set_int2(self.session, fd, fd)
        call("handshake", self.session)

    def prepare(self, credentials):
        """For a subclass to add to, before the handshake."""

    def fileno(self):
        return self.sock.fileno()

    def pending(self):
        return call("record_check_pending", self.session)

    def recv(self, size):
        buffer = ctypes.create_string_buffer(size)
        received = call("record_recv", self.session, buffer, ctypes.c_size_t(size))
        return buffer.raw[:received]

    def sendall(self, data):
        while data:
            data = data[call("record_send", self.session, data, ctypes.c_size_t(len(data))) :]

    def __exit__(self, *_):
        self.sock.close()


class Datum(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p), ("size", ctypes.c_uint)]


class ResumingClient(Stream):
    """Asks for a ticket by RFC 9149, shows `identity` if given, and offers `ticket` if given."""

    def __init__(self, sock, identity=None, ticket=None):
        self.identity, self.offered = identity, ticket
        super().__init__(sock)

    def prepare(self, credentials):
        add_ticket_request(self.session, request_one_ticket)
        if self.identity:
            use_identity(credentials, self.identity)
        if self.offered:
            call("session_set_data", self.session, self.offered, ctypes.c_size_t(len(self.offered)))

    def ticket(self):
        """It has arrived once the server has answered a call."""
        packed = Datum()
        call("session_get_data2", self.session, ctypes.byref(packed))
        return ctypes.string_at(packed.data, packed.size)
