# SPDX-License-Identifier: GPL-2.0-or-later
"""The tunnel device against other implementations: pion in user space, and Debian's ocserv."""

import socket

import pytest
from support import net, ocserv, system, tunnel
from support.dtls import LOOPBACK, udp_socket
from support.tunnel import HUB, SPOKE, Host

pytestmark = [pytest.mark.needs("kdtls"), pytest.mark.timeout(400)]


@pytest.fixture
def hosts(dtls):
    both = Host(), Host(net.FAR)
    yield both
    for host in both:
        host.remove_tunnels()


@pytest.mark.needs("pion")
@pytest.mark.parametrize("role", ["client", "server"])
def test_pion(dtls, pki, hosts, role):
    """pion has `role`. It returns each packet with the two addresses swapped."""
    here, _ = hosts
    flags = ["-tunnel", *dtls.certificate_flags(getattr(pki, role), "-ca", "-cert", "-key")]
    if role == "client":
        here.up(*tunnel.hub_flags())
        dtls.pion(role, (LOOPBACK, tunnel.PORT), *flags)
    else:
        with udp_socket() as sock:
            server = ("--connect", f"{LOOPBACK}:{sock.getsockname()[1]}", "--name", net.NAME)
            here.up("--address", f"{HUB}/24", *server, "--allow", SPOKE, "--no-wait")
            dtls.pion(role, sock.recvfrom(1, socket.MSG_PEEK)[1], *flags, sock=sock)
    here.await_session(1)
    assert here.peer()["protocol"] == "DTLS1.3"

    # A connection to the peer's address thus arrives at our own.
    with here.socket(HUB) as listener, here.socket(HUB) as stream:
        listener.bind((HUB, 0))
        listener.listen()
        stream.connect((SPOKE, listener.getsockname()[1]))
        data = bytes(range(256)) * 200
        stream.sendall(data)
        with listener.accept()[0] as accepted:
            assert accepted.recv(len(data), socket.MSG_WAITALL) == data
    assert here.peer()["rx_bytes"] > len(data)


def test_ocserv(pki, hosts, workdir):
    there, here = hosts
    with ocserv.server(pki, workdir), ocserv.client(pki) as (sock, headers):
        own = headers["X-CSTP-Address"]
        here.up("--address", f"{own}/24", "--mtu", headers["X-CSTP-MTU"], "--probe", "2s")
        with net.inside(net.FAR):
            tunnel.give_socket(sock, ocserv.ADDRESS)
        here.run("ping", "-c1", "-w30", ocserv.ADDRESS)
        tunnel.copy_over_tcp(here, there, ocserv.ADDRESS, 300_000)
        tunnel.copy_over_tcp(there, here, own, 300_000)

        # In silence, only its echoes keep the session alive.
        def received():
            return net.counters("kdtls_stat", net.FAR)["DtlsRxRecords"]

        for _ in range(5):
            before = received()
            system.wait_for(lambda before=before: received() > before, "an echo")
        assert here.peer()["protocol"] == "DTLS1.2"
