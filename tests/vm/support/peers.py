# SPDX-License-Identifier: GPL-2.0-or-later
"""The far end of a connection: RPC and NVMe/TCP peers in both roles.

The clients speak just enough to get an answer from the kernel. The servers end TLS and pass the
plaintext to the kernel's own server, so real mounts and controllers work through them.
"""

import contextlib
import select
import socket
import ssl
import struct
import threading

from . import net, nfs, nvme, openssl
from .system import PATIENCE_S

AUTH_NONE, AUTH_SYS, AUTH_TLS = 0, 1, 7
XID = 0x746C7368
ICREQ = struct.pack("<BBBBI", 0, 0, 128, 0, 128).ljust(128, b"\0")


def connect(port, address=net.ADDRESS, source=None):
    return socket.create_connection((address, port), PATIENCE_S, source and (source, 0))


def read_exactly(stream, size):
    data = b""
    while len(data) < size:
        if not (part := stream.recv(size - len(data))):
            raise EOFError("the peer closed the connection")
        data += part
    return data


def subject(stream):
    """That of the peer's certificate, or None."""
    certificate = stream.getpeercert()
    return f"CN={certificate['subject'][0][0][1]}" if certificate else None


def refusal(client, *arguments):
    """Asserts that client(*arguments) gets a fatal alert. Returns OpenSSL's name for it."""
    try:
        client(*arguments).close()
    except ssl.SSLError as error:
        assert "ALERT" in (error.reason or ""), error
        return error.reason.partition("ALERT_")[2]
    raise AssertionError("the server accepted the client")


def rpc_frame(body):
    return struct.pack(">I", 1 << 31 | len(body)) + body


def rpc_call(procedure=0, arguments=b"", flavor=AUTH_NONE):
    """An NFSv4 call; by default, NULL."""
    credentials = bytes(20) if flavor == AUTH_SYS else b""  # root's, from a nameless machine
    header = struct.pack(">8I", XID, 0, 2, 100003, 4, procedure, flavor, len(credentials))
    return rpc_frame(header + credentials + struct.pack(">II", AUTH_NONE, 0) + arguments)


def rpc_read(stream):
    (marker,) = struct.unpack(">I", read_exactly(stream, 4))
    return read_exactly(stream, marker & ~(1 << 31))


def rpc_expect_null_reply(stream):
    assert rpc_read(stream) == struct.pack(">6I", XID, 1, 0, AUTH_NONE, 0, 0)


def rpc_ping(stream):
    stream.sendall(rpc_call())
    rpc_expect_null_reply(stream)


def rpc_starttls(address=net.ADDRESS, source=None):
    """A connection to nfsd that has passed RFC 9289's probe: the next byte starts the handshake."""
    sock = connect(nfs.PORT, address, source)
    sock.sendall(rpc_call(flavor=AUTH_TLS))
    assert b"STARTTLS" in rpc_read(sock)
    return sock


def rpc_client(context, name=net.NAME, address=net.ADDRESS):
    """A TLS connection over which nfsd has answered a call."""
    with contextlib.ExitStack() as on_error:
        stream = context.wrap_socket(rpc_starttls(address), server_hostname=name)
        on_error.callback(stream.close)
        rpc_ping(stream)
        on_error.pop_all()
    return stream


def served_subject(ca):
    """The subject of the certificate that nfsd's side presents now, verified against `ca`."""
    with rpc_client(openssl.client(ca)) as stream:
        return subject(stream)


def nvme_initialize(stream):
    stream.sendall(ICREQ)
    assert read_exactly(stream, 128)[:3] == bytes([1, 0, 128]), "not an ICResp"


def nvme_client(context, address=net.ADDRESS):
    """A TLS connection over which the NVMe target has answered an ICReq."""
    with contextlib.ExitStack() as on_error:
        stream = context.wrap_socket(connect(nvme.PORT, address))
        on_error.callback(stream.close)
        nvme_initialize(stream)
        on_error.pop_all()
    return stream


def relay(stream, port):
    """Copies between a TLS stream and a plain port of the kernel, until either closes."""
    with connect(port) as plain:
        while True:
            ready = [stream] if stream.pending() else select.select([stream, plain], [], [])[0]
            for source in ready:
                if not (data := source.recv(65536)):
                    return
                (plain if source is stream else stream).sendall(data)


class Server(contextlib.AbstractContextManager):
    """Listens on `port`, and calls serve(socket) in a thread for each connection."""

    def __init__(self, serve):
        self.listener = socket.create_server(("::", 0), family=socket.AF_INET6, dualstack_ipv6=True)
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._accept, args=[serve], daemon=True).start()

    def _accept(self, serve):
        with contextlib.suppress(OSError):
            while True:
                sock, _ = self.listener.accept()
                threading.Thread(target=self._serve, args=[serve, sock], daemon=True).start()

    def _serve(self, serve, sock):
        # Many tests have the kernel refuse this server or hang up on it.
        with sock, contextlib.suppress(OSError, EOFError):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            serve(sock)

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


def rpc_answer_probe(sock):
    call = rpc_read(sock)
    assert struct.unpack_from(">I", call, 24) == (AUTH_TLS,)
    sock.sendall(rpc_frame(call[:4] + struct.pack(">4I8sI", 1, 0, AUTH_NONE, 8, b"STARTTLS", 0)))


class TlsServer(Server):
    """An OpenSSL server before a plain port of the kernel. `sessions` describes its handshakes."""

    def __init__(self, context, plain_port):
        self.context, self.plain_port = context, plain_port
        self.sessions = []
        context.sni_callback = lambda stream, name, _: setattr(stream, "sni", name)
        super().__init__(self.serve)

    def serve(self, sock):
        if self.plain_port == nfs.PORT:
            rpc_answer_probe(sock)
        with self.context.wrap_socket(sock, server_side=True) as stream:
            self.sessions.append(
                {
                    "suite": stream.cipher()[0],
                    "alpn": stream.selected_alpn_protocol(),
                    "client": subject(stream),
                    "sni": stream.sni,
                }
            )
            relay(stream, self.plain_port)


def rpc_server(context):
    """Mount its `port`, with the path "/"."""
    return TlsServer(context, nfs.PORT)


def nvme_server(context):
    """Connect to its `port`, once the target listens on PLAIN_PORT without TLS."""
    return TlsServer(context, nvme.PLAIN_PORT)
