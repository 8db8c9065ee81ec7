# SPDX-License-Identifier: GPL-2.0-or-later
"""Peers and processes that fail: the status that the kernel is told, and exactly one answer."""

import contextlib
import errno
import os
import random
import signal
import socket
import struct
import time

import pytest
from support import net, nfs, nvme, openssl, peers
from support.system import wait_for


def alert(description):
    return lambda sock: sock.sendall(bytes([21, 3, 3, 0, 2, 2, description]))


def reset(sock):
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


ANSWERS = {
    "close": (lambda _: None, "peer-closed", "ETIMEDOUT", None),
    "reset": (reset, "peer-closed", "ETIMEDOUT", None),
    "internal_error": (alert(80), "peer-internal-error", "ETIMEDOUT", "peer"),
    "unknown_psk_identity": (alert(115), "peer-refused", "EACCES", "peer"),
    "not-tls": (
        lambda s: s.sendall(b"HTTP/1.1 400 No\r\n\r\n"),
        "protocol-error",
        "EACCES",
        "local",
    ),
}


def assert_one_answer(upcalls, status):
    assert upcalls.statuses(1) == [status]
    upcalls.wait("cmd_done", 1)
    assert len(upcalls.events("cmd_accept")) == len(upcalls.events("cmd_done")) == 1


@pytest.mark.parametrize("name", ANSWERS)
def test_status_for_a_servers_answer(tlshd, psk, nvme_host, upcalls, name):
    answer, cause, status, refused_by = ANSWERS[name]

    def serve(sock):
        peers.read_exactly(sock, int.from_bytes(peers.read_exactly(sock, 5)[3:]))
        answer(sock)

    with peers.Server(serve) as server:
        nvme_host.refused(port=server.port)
    record = tlshd.handshake("client", cause=cause, status=status, refused_by=refused_by)
    assert record["TLSHD_DETAIL"] and record["TLSHD_REMEDY"]
    assert_one_answer(upcalls, getattr(errno, status))


def test_silent_client_is_cut_off(tlshd, nvme_target, upcalls, swap_file):
    """The NVMe target leaves the connection open for as long as the daemon does."""
    swap_file(nvme.TARGET_TIMEOUT, 2)
    nvme_target.listen()
    with peers.connect(nvme.PORT) as sock:
        assert sock.recv(1) == b""
    tlshd.handshake("server", cause="timeout", status="ETIMEDOUT", refused_by=None)
    assert len(upcalls.events("cmd_done")) == 1


def test_deadline_holds_where_the_kernel_sends_none(tlshd, pki, nfsd):
    with peers.rpc_starttls() as silent:
        silent.sendall(b"\x16\x03\x01")
        peers.rpc_client(openssl.client(pki.ca)).close()
        [record] = tlshd.handshakes(result="failed")
    assert (record["TLSHD_CAUSE"], record["TLSHD_STATUS"]) == ("timeout", "ETIMEDOUT")


def test_silent_server(tlshd, psk, nvme_host, swap_file):
    swap_file(nvme.HOST_TIMEOUT, 2)
    with socket.create_server((net.ADDRESS, 0)) as listener:
        nvme_host.refused(port=listener.getsockname()[1])
        tlshd.handshake("client", cause="timeout", status="ETIMEDOUT")


def test_mount_outlasts_a_server_that_closes_mid_handshake(tlshd, pki, nfs_client):
    connections = []

    def serve(sock):
        peers.rpc_answer_probe(sock)
        connections.append(sock.dup())
        if len(connections) == 2:
            sock.recv(4096)
            sock.shutdown(socket.SHUT_RDWR)
            return
        with openssl.server(pki.server).wrap_socket(sock, server_side=True) as stream:
            peers.relay(stream, nfs.PORT)

    with peers.Server(serve) as server, nfs_client.mount("tls", port=server.port) as mount:
        connections[0].shutdown(socket.SHUT_RDWR)
        mount.compare_data()
    for sock in connections:
        sock.close()
    records = tlshd.handshakes(3, role="client")
    assert [record["TLSHD_STATUS"] for record in records] == ["0", "ETIMEDOUT", "0"]


def test_worker_dies_mid_handshake(tlshd, psk, nvme_target, upcalls):
    nvme_target.listen()
    with peers.connect(nvme.PORT) as sock:
        upcalls.wait("cmd_accept", 1)
        for pid in wait_for(lambda: tlshd.processes("--worker", "server"), "a worker"):
            os.kill(pid, signal.SIGKILL)
        assert sock.recv(1) == b"", "only a plain close makes ktls-utils' clients retry"
    tlshd.handshake("server", cause="child-died", status="ETIMEDOUT")
    assert_one_answer(upcalls, errno.ETIMEDOUT)
    peers.nvme_client(openssl.psk_client(psk)).close()


@contextlib.contextmanager
def frozen(tlshd):
    switch = tlshd.CGROUP / "cgroup.freeze"
    switch.write_text("1")
    try:
        wait_for(lambda: "frozen 1" in (tlshd.CGROUP / "cgroup.events").read_text(), "the freeze")
        yield
    finally:
        switch.write_text("0")


def test_backlog_of_expired_requests(tlshd, psk, nvme_target, upcalls, swap_file):
    pid = str(tlshd.main_pid())
    nvme_target.listen()
    swap_file(nvme.TARGET_TIMEOUT, 0)
    with frozen(tlshd):
        for _ in range(400):
            with peers.connect(nvme.PORT) as sock, contextlib.suppress(ConnectionResetError):
                assert sock.recv(1) == b""
    assert len(upcalls.events("submit")) == 400
    swap_file(nvme.TARGET_TIMEOUT, 10)
    peers.nvme_client(openssl.psk_client(psk)).close()
    assert tlshd.handshakes(result="ok")[0]["_PID"] == pid


@pytest.fixture
def unwelcome(tlshd, pki, nfs_client):
    """The server refuses the client's certificate, and resets the connection as it closes it."""
    nfs_client.works("mtls")
    tlshd.configure(client=pki.ca.issue_server())
    tlshd.forget()


def test_refusal_is_kept_from_the_nfs_client_until_the_reset(unwelcome, tlshd, nfs_client, upcalls):
    nfs_client.refused("mtls")
    tlshd.handshake("client", cause="peer-refused", status="EACCES")
    assert upcalls.times("cmd_done")[-1] - upcalls.times("cmd_accept")[0] >= 1


@pytest.mark.long
@pytest.mark.timeout(1200)
def test_refused_mounts_never_hang(unwelcome, nfs_client):
    for _ in range(200):
        assert "access denied" in nfs_client.refused("mtls")


def test_mount_outlasts_late_resets(tlshd, pki, nfs_client, upcalls, pytestconfig):
    """A close and a reset in one, after the second for which early failures are held anyway."""
    resets, seen = 40 if pytestconfig.getoption("--long") else 2, []

    def serve(sock):
        peers.rpc_answer_probe(sock)
        if len(seen) == resets:
            with openssl.server(pki.server).wrap_socket(sock, server_side=True) as stream:
                return peers.relay(stream, nfs.PORT)
        seen.append(sock.recv(1, socket.MSG_PEEK))
        time.sleep(1.05)
        sock.shutdown(socket.SHUT_WR)
        time.sleep(random.uniform(0, 0.01))
        return None

    with peers.Server(serve) as server:
        nfs_client.works("tls", port=server.port)
    assert len(tlshd.handshakes(resets, cause="peer-closed")) == resets
    assert upcalls.times("cmd_done")[0] - upcalls.times("cmd_accept")[0] >= 1.25
