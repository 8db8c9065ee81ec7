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
VERSIONS = {"1.2": 0xFEFD, "1.3": 0xFEFC}
AES_128_GCM, AES_256_GCM, CHACHA20 = 0x1301, 0x1302, 0x1303
ROLES = {"client": 1, "server": 2}
MODES = {"anon": 1, "psk": 2, "x509": 3}
UPCALL_LAYOUT = struct.Struct("=3I5i32x256s")
INFO_LAYOUT = struct.Struct("=IHH3Q32x")
KEY_LAYOUT = struct.Struct("=HHIQQHH3B17x64s16s256s")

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


class End:
    """A UDP socket that gets its keys from the daemon, or from the test."""

    def __init__(self, host=LOOPBACK):
        self.sock = udp_socket(host)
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

    def __init__(self, client, server, lose=lambda *_: False):
        self.seen = {"client": [], "server": []}
        self.lose = lose
        self.facing = {"client": udp_socket(), "server": udp_socket()}
        for name, end in (("client", client), ("server", server)):
            self.facing[name].connect(end.address)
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
                            self.facing[receiver].send(data)

    def close(self):
        os.eventfd_write(self.stop, 1)
        self.thread.join()
        os.close(self.stop)
        for sock in self.facing.values():
            sock.close()
