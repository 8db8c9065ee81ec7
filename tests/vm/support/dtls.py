# SPDX-License-Identifier: GPL-2.0-or-later
"""DTLS sockets in the kernel, and a path between two that a test can tamper with."""

import concurrent.futures
import contextlib
import ctypes
import os
import select
import socket
import struct
import threading

from . import net
from .system import PATIENCE_S, library

# From src/kdtls/uapi/kdtls.h.
SOL_KDTLS = 0
ATTACH, UPCALL, INFO, TX, RX, _, _, KEY_UPDATE, MAX_PAYLOAD = range(0x6B6400, 0x6B6409)
START, LISTEN, ACCEPT, ERROR, PEER, _, MIGRATE = range(0x6B6409, 0x6B6410)
REQUIRE_CERT = 1
VERSIONS = {"1.2": 0xFEFD, "1.3": 0xFEFC}
AES_128_GCM, AES_256_GCM, CHACHA20 = 0x1301, 0x1302, 0x1303
ROLES = {"client": 1, "server": 2}
MODES = {"anon": 1, "psk": 2, "x509": 3}
UPCALL_LAYOUT = struct.Struct("=3I5i32x256s")
INFO_LAYOUT = struct.Struct("=IHH3Q32x")
KEY_LAYOUT = struct.Struct("=HHIQQHH3B17x64s16s256s")
REQUEST_LAYOUT = struct.Struct("=IIBB54x32s96s64s")  # what follows the upcall
PEER_LAYOUT = struct.Struct("=iB59x32s72s600s128s")

LOOPBACK = "127.0.0.1"


def udp_socket(host=LOOPBACK):
    sock = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
    sock.bind((host, 0))
    sock.settimeout(PATIENCE_S)
    return sock


def in_thread(function, *arguments):
    executor = concurrent.futures.ThreadPoolExecutor(1)
    future = executor.submit(function, *arguments)
    executor.shutdown(wait=False)
    return future


def request(
    role, mode="x509", *, keys=(0, 0, 0), flags=0, alpn="", export=("", b""), timeout_s=PATIENCE_S
):
    """A struct kdtls_request. `keys` has the serials of a certificate, its key and a PSK."""
    name, (label, context) = net.NAME.encode() if role == "client" else b"", export
    upcall = UPCALL_LAYOUT.pack(ROLES[role], MODES[mode], int(timeout_s * 1000), 0, *keys, 0, name)
    sizes = (32 if label else 0, len(context))
    return upcall + REQUEST_LAYOUT.pack(flags, 0, *sizes, alpn.encode(), label.encode(), context)


def events(sock, wanted, timeout_s=PATIENCE_S):
    poller = select.poll()
    poller.register(sock, wanted)
    ready = poller.poll(timeout_s * 1000)
    assert ready, "the socket has no event"
    return ready[0][1]


class Listener:
    def __init__(self, host=LOOPBACK, mode="x509", **options):
        self.sock = udp_socket(host)
        self.address, self.close = self.sock.getsockname()[:2], self.sock.close
        self.sock.setsockopt(SOL_KDTLS, LISTEN, request("server", mode, **options))

    def accept(self, timeout_s=PATIENCE_S):
        events(self.sock, select.POLLIN, timeout_s)
        sock = socket.socket(fileno=self.sock.getsockopt(SOL_KDTLS, ACCEPT))
        sock.settimeout(PATIENCE_S)
        return End(sock=sock)


class End:
    """A UDP socket that gets its keys from the daemon, or from the test."""

    def __init__(self, host=LOOPBACK, sock=None):
        self.sock = sock or udp_socket(host)
        self.address = self.sock.getsockname()[:2]
        self.send, self.connect, self.close = self.sock.send, self.sock.connect, self.sock.close
        self.peer_id = self.handshake = None

    def start(self, role, mode="x509", *, psk=0, name=net.NAME, timeout_s=PATIENCE_S):
        """Begins the handshake. A server that is not connected takes the first sender."""
        name = name.encode() if role == "client" else b""
        fields = (ROLES[role], MODES[mode], int(timeout_s * 1000), 0, 0, 0, psk, 0, name)
        self.handshake = in_thread(self._upcall, UPCALL_LAYOUT.pack(*fields))
        return self

    def _upcall(self, request):
        try:
            self.sock.getpeername()
        except OSError:
            self.connect(self.sock.recvfrom(1, socket.MSG_PEEK)[1])
        value = ctypes.create_string_buffer(request, len(request))
        size = ctypes.byref(ctypes.c_uint(len(request)))
        if library("libc.so.6").getsockopt(self.sock.fileno(), SOL_KDTLS, UPCALL, value, size):
            return ctypes.get_errno()
        self.peer_id = UPCALL_LAYOUT.unpack(value.raw)[7]
        return 0

    def call(self, address, *mode, **options):
        """Begins a client's handshake by KDTLS_START. outcome() waits for its errno."""
        self.connect(address)
        self.sock.setsockopt(SOL_KDTLS, START, request("client", *mode, **options))
        return self

    def outcome(self):
        events(self.sock, select.POLLOUT, 3 * PATIENCE_S)
        return self.sock.getsockopt(SOL_KDTLS, ERROR)

    def peer(self):
        peer_id, size, *texts, exported = PEER_LAYOUT.unpack(
            self.sock.getsockopt(SOL_KDTLS, PEER, PEER_LAYOUT.size)
        )
        names = ("alpn", "fingerprint", "identity")
        found = {name: text.rstrip(b"\0").decode() for name, text in zip(names, texts, strict=True)}
        return found | {"peer_id": peer_id, "exported": exported[:size]}

    def status(self):
        """Waits for the handshake's errno."""
        return self.handshake.result()

    def keyed(self, version=None, cipher=None):
        assert not self.status(), os.strerror(self.status())
        assert version is None or self.info()["version"] == VERSIONS[version]
        assert cipher is None or self.info()["cipher"] == cipher
        return self

    def info(self):
        values = INFO_LAYOUT.unpack(self.sock.getsockopt(SOL_KDTLS, INFO, INFO_LAYOUT.size))
        names = ("state", "version", "cipher", "tx_epoch", "tx_seq", "rx_epoch")
        return dict(zip(names, values, strict=True))

    def set_secret(self, direction, cipher, secret, cid, seq=0, message_seq=0):
        """For DTLS 1.3."""
        sizes = (len(secret), 0, len(cid))
        fields = (VERSIONS["1.3"], cipher, 0, 3, seq, message_seq, 0, *sizes, secret, b"", cid)
        self.sock.setsockopt(SOL_KDTLS, direction, KEY_LAYOUT.pack(*fields))

    def update_keys(self):
        self.sock.setsockopt(SOL_KDTLS, KEY_UPDATE, 0)

    def recv(self):
        return self.sock.recv(1 << 14)

    def echoed(self, data=b"ping\n"):
        self.send(data)
        assert self.recv() == data

    def talks_to(self, other):
        self.send(b"ping")
        assert other.recv() == b"ping"
        other.send(b"pong")
        assert self.recv() == b"pong"


class LossyPath:
    """Relays between two addresses. A datagram passes unless lose(sender, index, bytes) says so.

    The senders are "client" and "server". `seen` lists each one's datagrams, the lost ones too.
    """

    def __init__(self, client, server, lose=lambda *_: False, delay_s=0):
        self.seen = {"client": [], "server": []}
        self.lose, self.delay_s = lose, delay_s
        self.facing = {name: udp_socket(client.address[0]) for name in self.seen}
        for name, end in (("client", client), ("server", server)):
            self.facing[name].connect(end.address)
            if isinstance(end, End):
                end.connect(self.facing[name].getsockname())
        self.stop = os.eventfd(0)
        self.thread = threading.Thread(target=self._relay, daemon=True)
        self.thread.start()

    def _relay(self):
        while self.stop not in (
            ready := select.select([self.stop, *self.facing.values()], [], [])[0]
        ):
            for sender, receiver in (("client", "server"), ("server", "client")):
                if self.facing[sender] in ready:
                    with contextlib.suppress(ConnectionRefusedError):
                        data = self.facing[sender].recv(1 << 16)
                        self.seen[sender].append(data)
                        if not self.lose(sender, len(self.seen[sender]) - 1, data):
                            self._pass_on(receiver, data)

    def _pass_on(self, receiver, data):
        def send():
            with contextlib.suppress(OSError):
                self.facing[receiver].send(data)

        if self.delay_s:
            threading.Timer(self.delay_s, send).start()
        else:
            send()

    def close(self):
        os.eventfd_write(self.stop, 1)
        self.thread.join()
        os.close(self.stop)
        for sock in self.facing.values():
            sock.close()
