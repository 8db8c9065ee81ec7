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

IP_FREEBIND, TCP_ESTABLISHED = 15, 1
NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST = 4, 20, 1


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


def has_been_read(sock):
    """Whether the other end's receive queue is empty. Running ss for each peer would be slow."""
    (local, local_port, *_), (remote, remote_port, *_) = sock.getsockname(), sock.getpeername()
    addresses = (socket.inet_pton(sock.family, address) for address in (remote, local))
    # struct inet_diag_req_v2, for any state, interface and cookie.
    request = struct.pack("BBxxi", sock.family, socket.IPPROTO_TCP, -1)
    request += struct.pack(">HH16s16sIii", remote_port, local_port, *addresses, 0, -1, -1)
    header = struct.pack("IHH8x", 16 + len(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_SOCK_DIAG) as diag:
        diag.send(header + request)
        reply = diag.recv(4096)
    if struct.unpack_from("4xH", reply) != (SOCK_DIAG_BY_FAMILY,):
        return False
    # struct inet_diag_msg's idiag_state and idiag_rqueue.
    return struct.unpack_from("xB54xI", reply, 16) == (TCP_ESTABLISHED, 0)


class Storm(contextlib.AbstractContextManager):
    """Such peers' sockets. Over IPv6 they expect the target on the port after its usual one."""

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
        sock.setsockopt(socket.SOL_IP, IP_FREEBIND, 1)
        sock.bind((address, 0))
        sock.connect((net.ADDRESS6, nvme.PORT + 1) if six else (net.ADDRESS, nvme.PORT))
        sock.sendall(self.hello[: len(self.hello) // 2] if data is None else data)
        return sock

    def stall(self, address):
        """Returns once the daemon has the socket, since the kernel queues only a few."""
        sock = self.connect(address)
        deadline = time.monotonic() + PATIENCE_S
        while not is_closed(sock) and not has_been_read(sock):
            assert time.monotonic() < deadline, "the daemon did not read from the peer"
            time.sleep(0.002)
        return sock

    def held(self):
        """How many descriptors the supervisor has."""
        return process.descriptors(self.supervisor)

    def release(self):
        while self.sockets:
            self.sockets.pop().close()

    def __exit__(self, *_):
        self.release()
