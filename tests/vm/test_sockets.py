# SPDX-License-Identifier: GPL-2.0-or-later
"""The daemon shares each socket with its consumer, and must leave it as it was."""

import contextlib
import os
import socket
import stat
import struct

from support import net, nvme, openssl, peers, process
from support.system import wait_for

AS_ALL_CONSUMERS_SET_THEM = {"nodelay": 1, "cork": 0, "receive_low_water": 1}


def borrow(pid, sock):
    """The other end of `sock`, taken from the process `pid` while it holds it."""

    def search():
        for number in os.listdir(f"/proc/{pid}/fd"):
            fd = process.copy_descriptor(pid, int(number))
            if fd < 0:
                continue
            if not stat.S_ISSOCK(os.fstat(fd).st_mode):
                os.close(fd)
                continue
            candidate = socket.socket(fileno=fd)
            with contextlib.suppress(OSError, IndexError):
                if candidate.getpeername()[1] == sock.getsockname()[1]:
                    return candidate
            candidate.close()
        return None

    return wait_for(search, "the daemon to hold the socket")


def options(sock):
    def seconds(name):
        return struct.unpack("ll", sock.getsockopt(socket.SOL_SOCKET, name, 16))[0]

    return {
        "blocking": os.get_blocking(sock.fileno()),
        "receive_timeout_s": seconds(socket.SO_RCVTIMEO),
        "send_timeout_s": seconds(socket.SO_SNDTIMEO),
        "receive_low_water": sock.getsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT),
        "nodelay": sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY),
        "cork": sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_CORK),
    }


def test_nfs_server_socket(tlshd, pki, nfsd):
    pid = tlshd.main_pid()
    sock = peers.rpc_starttls()
    with borrow(pid, sock) as shared:
        with openssl.client(pki.ca).wrap_socket(sock, server_hostname=net.NAME) as stream:
            peers.rpc_ping(stream)
            expected = {"blocking": False, "receive_timeout_s": 0, "send_timeout_s": 30}
            assert options(shared) == AS_ALL_CONSUMERS_SET_THEM | expected


def test_nvme_host_socket(tlshd, psk, nvme_target, nvme_host):
    pid = tlshd.main_pid()
    borrowed = []

    def serve(sock):
        borrowed.append(borrow(pid, sock))
        with openssl.psk_server(psk).wrap_socket(sock, server_side=True) as stream:
            peers.relay(stream, nvme.PLAIN_PORT)

    nvme_target.listen(port=nvme.PLAIN_PORT, tls=False)
    with peers.Server(serve) as server, nvme_host.connect(port=server.port):
        expected = {"blocking": True, "receive_timeout_s": 10, "send_timeout_s": 0}
        assert len(borrowed) == 2
        for shared in borrowed:
            with shared:
                assert options(shared) == AS_ALL_CONSUMERS_SET_THEM | expected
