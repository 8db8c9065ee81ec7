# SPDX-License-Identifier: GPL-2.0-or-later
"""A TCP peer changes its keys, which the kernel's consumers cannot follow."""

import ctypes
import errno
import select
import threading
import time

import pytest
from support import net, nfs, openssl, peers
from support.system import library


def send_key_update(stream):
    """Python's ssl has no call for it. The SSL pointer is the second field of its object."""
    address = id(stream._sslobj) + object.__basicsize__ + ctypes.sizeof(ctypes.c_void_p)
    connection, libssl = ctypes.c_void_p.from_address(address), library("libssl.so.3")
    assert libssl.SSL_key_update(connection, 0) == libssl.SSL_do_handshake(connection) == 1


class RekeyingServer(peers.Server):
    """An NFS server that sends a KeyUpdate before its next reply, once `asked` is set."""

    def __init__(self, context):
        self.context, self.asked, self.accepted_at = context, threading.Event(), []
        super().__init__(self.serve)

    def serve(self, sock):
        self.accepted_at.append(time.monotonic())
        peers.rpc_answer_probe(sock)
        stream = self.context.wrap_socket(sock, server_side=True)
        with stream, peers.connect(nfs.PORT) as plain:
            while True:
                ready = [stream] if stream.pending() else select.select([stream, plain], [], [])[0]
                if not (data := ready[0].recv(65536)):
                    return
                if ready[0] is plain and self.asked.is_set():
                    self.asked.clear()
                    send_key_update(stream)
                (plain if ready[0] is stream else stream).sendall(data)


def test_an_nfs_client_connects_again(tlshd, pki, nfs_client, figure):
    with (
        RekeyingServer(openssl.server(pki.server, pki.ca)) as server,
        nfs_client.mount(port=server.port) as mount,
    ):
        mount.compare_data()
        assert len(server.accepted_at) == 1
        server.asked.set()
        asked_at = time.monotonic()
        if "TlsRxRekeyReceived" in net.counters("tls_stat"):
            mount.compare_data()
            tlshd.message("was closed", "KeyUpdate")
        else:
            # This kernel drops the connection itself, and fails the call that was under way.
            with pytest.raises(OSError) as failure:
                mount.compare_data()
            assert failure.value.errno == errno.EBADMSG
            mount.compare_data()
            tlshd.message("could not decrypt", "KeyUpdate")
        assert len(server.accepted_at) == 2
        figure(f"connected again after {server.accepted_at[1] - asked_at:.1f} s")
