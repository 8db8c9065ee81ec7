# SPDX-License-Identifier: GPL-2.0-or-later
"""Peers that start a handshake with the NVMe target and never finish it."""

import contextlib
import resource
import select
import socket
import ssl
import struct
import time

from . import net, nvme, openssl, process
from .system import PATIENCE_S


def client_hello(psk):
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        openssl.psk_client(psk).wrap_bio(incoming, outgoing).do_handshake()
    return outgoing.read()


def source(index):
    """One of many addresses on the loopback device."""
    return f"127.1.{index // 250}.{index % 250 + 1}"


def is_closed(sock):
    watch = select.poll()
    watch.register(sock, select.POLLRDHUP)
    return bool(watch.poll(0))


class Storm(contextlib.AbstractContextManager):
    def __init__(self, tlshd, psk):
        self.tlshd = tlshd
        self.hello = client_hello(psk)
        self.sockets = []
        resource.setrlimit(resource.RLIMIT_NOFILE, (20000, 20000))
        self.attach()

    def attach(self):
        """Call it after the daemon has been restarted."""
        self.supervisor = int(self.tlshd.property("MainPID"))

    def connect(self, address, data=None):
        """Sends `data`, by default half a ClientHello."""
        six = ":" in address
        sock = socket.socket(socket.AF_INET6 if six else socket.AF_INET)
        self.sockets.append(sock)
        sock.settimeout(PATIENCE_S)
        sock.setsockopt(socket.SOL_IP, 15, 1)  # IP_FREEBIND
        sock.bind((address, 0))
        sock.connect((net.ADDRESS6, nvme.PORT + 1) if six else (net.ADDRESS, nvme.PORT))
        sock.sendall(self.hello[: len(self.hello) // 2] if data is None else data)
        return sock

    def stall(self, address):
        """Returns once the daemon has the socket, since the kernel queues only a few."""
        sock = self.connect(address)
        deadline = time.monotonic() + PATIENCE_S
        while not is_closed(sock) and not self._unread_is_gone(sock):
            assert time.monotonic() < deadline, "the daemon did not read from the peer"
            time.sleep(0.002)
        return sock

    @staticmethod
    def _unread_is_gone(sock):
        """Asks sock_diag for the other end's receive queue."""
        (local, local_port, *_), (remote, remote_port, *_) = sock.getsockname(), sock.getpeername()
        addresses = b"".join(
            socket.inet_pton(sock.family, a).ljust(16, b"\0") for a in (remote, local)
        )
        request = struct.pack("BBxxI", sock.family, socket.IPPROTO_TCP, 0xFFFFFFFF)
        request += (
            struct.pack(">HH", remote_port, local_port) + addresses + struct.pack("Iii", 0, -1, -1)
        )
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 4) as diag:
            diag.send(struct.pack("IHHII", 16 + len(request), 20, 1, 0, 0) + request)
            reply = diag.recv(4096)
        established = struct.unpack_from("H", reply, 4) == (20,) and reply[17] == 1
        return established and struct.unpack_from("I", reply, 72) == (0,)

    def held(self):
        """How many descriptors the supervisor has."""
        return process.descriptors(self.supervisor)

    def release(self):
        while self.sockets:
            self.sockets.pop().close()

    def __exit__(self, *_):
        self.release()
