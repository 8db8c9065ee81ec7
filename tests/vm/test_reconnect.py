# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands of docs/migrating.md, on connections that ktls-utils has made."""

import contextlib
import os
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import ctl, daemon, manual, net
from support.system import wait_for

TCP_ULP, SOL_TLS, TLS_TX = 31, 282, 1
TLS13_AES_128_GCM = struct.pack("HH36x", 0x0304, 51)


@contextlib.contextmanager
def socket_of_a_web_server():
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as browser,
        listener.accept()[0] as served,
    ):
        served.setsockopt(socket.IPPROTO_TCP, TCP_ULP, b"tls")
        served.setsockopt(SOL_TLS, TLS_TX, TLS13_AES_128_GCM)
        yield browser


@pytest.mark.long
def test_connections_of_ktls_utils_come_under_the_policy(
    tlshd, other_daemon, pki, nfs_client, nvme_target, nvme_host, psk, workdir
):
    """This host mounts itself, serves a client that keeps ktls-utils, and is an NVMe host."""
    other_daemon(daemon.KTLS_UTILS).start()
    theirs = other_daemon(daemon.KTLS_UTILS, None)
    theirs.configure(sections={"authenticate": {"keyrings": ".nvme"}})
    theirs.start()
    nvme_target.listen()
    users = [
        nfs_client.mount(),
        nfs_client.mount(netns=net.FAR),
        nvme_host.connect("--tls", "--reconnect-delay=1"),
    ]
    theirs.stop()
    tlshd.systemctl("start")
    assert len(ctl.sessions("--unjudged")) == 7
    assert "[sessions-unjudged]" in ctl.text("status", "--strict", status=1)

    with socket_of_a_web_server() as browser:
        manual.page("migrating.md")["Connections that ktls-utils made"].follow(workdir)
        assert ctl.sessions("--unjudged") == [ctl.session_of(browser)]
    wait_for(lambda: users[2].attribute("state") == "live", "the NVMe host to connect again")
    for user in users:
        user.compare_data()
    ctl.call("status", "--strict")
    assert len(ctl.sessions()) == 7
    (far,) = ctl.sessions("--serial", f"{pki.client.serial:x}", peer=net.FAR_ADDRESS)
    record = tlshd.handshakes(peer=net.FAR_ADDRESS, result="ok")[-1]
    daemon.expect(record, **{name: far[name] for name in ("issuer", "serial", "fingerprint")})


@pytest.mark.long
def test_it_names_a_peer_that_only_ktls_utils_let_in(tlshd, other_daemon, pki, nfs_client):
    client = other_daemon(daemon.KTLS_UTILS)
    client.configure(client=pki.ca.issue_server("a server's certificate"))
    client.start()
    theirs = other_daemon(daemon.KTLS_UTILS, None).start()
    mount = nfs_client.mount(netns=net.FAR)
    theirs.stop()
    tlshd.systemctl("start")
    with ThreadPoolExecutor() as threads:
        command = threads.submit(ctl.ask, "reconnect", "--unjudged", "--interval=15", status=1)
        tlshd.message("was closed")
        # An idle client connects again only for its next request.
        threads.submit(os.statvfs, mount.path)
        try:
            assert "[cert-purpose]" in command.result()["failure"]
        finally:
            tlshd.configure(server={"x509.accept_server_auth": "yes"})
            tlshd.reload()
    mount.compare_data()
