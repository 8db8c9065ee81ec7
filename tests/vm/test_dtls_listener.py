# SPDX-License-Identifier: GPL-2.0-or-later
"""A kdtls listener with the real daemon, and the example server on it."""

import errno
import resource
import select
import socket

import pytest
from cryptography.hazmat.primitives import hashes
from support import ctl, module, net, openssl, peers, process, system
from support import dtls as kernel
from support.daemon import pair_of
from support.dtls import LOOPBACK, REQUIRE_CERT
from support.dtls_fixture import IDENTITY, free_port
from support.pki import DER

pytestmark = pytest.mark.needs("kdtls")
each_version = pytest.mark.parametrize("version", ["1.2", "1.3"])


def connect(dtls, listener, *mode, end=None, **options):
    client = (end or dtls.end()).call((LOOPBACK, listener.address[1]), *mode, **options)
    assert client.outcome() == 0
    server = dtls.own(listener.accept())
    client.talks_to(server)
    return client, server


@each_version
def test_what_a_request_asks_and_learns(dtls, pki, version):
    asked = {"alpn": "ours", "export": ("EXPORTER-test", b"context")}
    dtls.configure(version)
    listener = dtls.listener("::", flags=REQUIRE_CERT, **asked)
    client, server = connect(dtls, listener, **asked)
    fingerprint = pki.client.certificate.fingerprint(hashes.SHA256()).hex()
    ctl.has(server.peer(), identity="CN=client", fingerprint=fingerprint, alpn="ours", peer_id=1)
    ctl.has(client.peer(), identity="CN=server", alpn="ours", exported=server.peer()["exported"])
    assert any(client.peer()["exported"])

    assert dtls.end().call((LOOPBACK, listener.address[1]), "anon").outcome() == errno.EACCES
    dtls.tlshd.handshakes(role="server", cause="cert-required")
    _, server = connect(dtls, dtls.listener(), "anon")
    ctl.has(server.peer(), identity="", fingerprint="", peer_id=0, exported=b"")


@each_version
def test_psk(dtls, version):
    dtls.configure(version)
    serial = dtls.add_psk()
    _, server = connect(dtls, dtls.listener(mode="psk"), "psk", keys=(0, 0, serial))
    ctl.has(server.peer(), identity=IDENTITY, peer_id=serial)


@each_version
def test_client_that_restarts_and_one_that_is_revoked(dtls, pki, version):
    stolen = pki.ca.issue_client("stolen")
    dtls.configure(version, pair_of(stolen))
    listener = dtls.listener()
    client, old = connect(dtls, listener)

    def restarted(end):
        end.close()
        sock = socket.socket(type=socket.SOCK_DGRAM)
        # The daemon may hold the old socket for a moment more.
        system.wait_for(lambda: not ctl.sessions(local_port=end.address[1]), "the port to be free")
        sock.bind(end.address)
        sock.settimeout(system.PATIENCE_S)
        return dtls.own(kernel.End(sock=sock))

    client, new = connect(dtls, listener, end=restarted(client))
    with pytest.raises(ConnectionResetError):
        old.recv()

    dtls.configure(version, server={"x509.crl": pki.ca.crl_file(stolen)})
    assert kernel.events(new.sock, 0) == select.POLLERR | select.POLLHUP
    assert new.outcome() == errno.ECONNABORTED
    connect(dtls, listener, end=restarted(client))


def test_answers_from_the_address_that_was_called(dtls):
    listener = dtls.listener("0.0.0.0")
    client = dtls.end().call(("127.0.0.9", listener.address[1]))
    assert client.outcome() == 0
    client.talks_to(dtls.own(listener.accept()))


def test_refusal_before_the_cookie_is_logged(dtls):
    dtls.configure("1.2", server={"dtls.min_version": "1.3"})
    client = dtls.end().call(dtls.listener().address)
    assert client.outcome() == errno.EACCES
    dtls.tlshd.handshake("server", cause="no-common-algorithm", peer_port=str(client.address[1]))


def first_hello(dtls):
    with kernel.udp_socket() as trap:
        dtls.end().call(trap.getsockname(), timeout_s=5)
        return trap.recv(2000)


def test_unverified_senders_get_no_state(dtls, tlshd):
    hello, listener = first_hello(dtls), dtls.listener()
    before = module.counters()
    senders = [dtls.own(kernel.udp_socket()) for _ in range(60)]
    for sender in senders:
        sender.sendto(b"x", listener.address)
        sender.sendto(hello, listener.address)
    assert all(len(sender.recv(2000)) < 2 * len(hello) for sender in senders)
    after = module.counters()
    assert after["DtlsAdmitted"] == before["DtlsAdmitted"]
    assert after["DtlsCurrSockets"] <= before["DtlsCurrSockets"] + 2
    assert not tlshd.records(role="server")
    connect(dtls, listener)


def test_udp_costs_tcp_no_place(dtls, tlshd, pki, nfsd):
    """Sockets that a program has connected itself have proved nothing, and are dropped first."""
    tlshd.configure(sections={"limits": {"handshakes": 2}})
    with peers.rpc_starttls() as stalled:
        for _ in range(4):
            end = dtls.end()
            end.connect((LOOPBACK, free_port()))
            end.start("server", timeout_s=4)
            system.wait_for(lambda end=end: end.info()["state"], "the request")
        shed = tlshd.handshakes(3, cause="overload")
        assert {record["TLSHD_PEER"] for record in shed} == {LOOPBACK}
        openssl.client(pki.ca).wrap_socket(stalled, server_hostname=net.NAME).close()


@pytest.mark.needs("dtls-server")
@pytest.mark.timeout(1500)
@pytest.mark.parametrize("count", [8, pytest.param(1000, marks=pytest.mark.long)])
def test_example_server(dtls, tlshd, pki, keys, figure, count):
    def serials(number):
        identity = pki.ca.issue_client(f"client {number}")
        parts = {
            "certificate": identity.certificate.public_bytes(DER),
            "key": identity.key_bytes(DER),
        }
        return (*(keys.add("user", f"{name} {number}", parts[name], ring) for name in parts), 0)

    ring, port = keys.add_keyring("clients"), free_port()
    tlshd.configure(sections={"authenticate": {"keyrings": "clients"}})
    resource.setrlimit(resource.RLIMIT_NOFILE, (65536, 65536))
    server = dtls.program(system.product("dtls-server") / "dtls-server", port)
    server.says(b"listening")

    # The kernel queues five requests here, and the listener may have two of them.
    clients = []
    for number in range(count):
        if number >= 2:
            assert clients[number - 2].outcome() == 0
        clients.append(dtls.end().call((LOOPBACK, port), keys=serials(number), alpn="whoami"))
    for number, client in enumerate(clients):
        assert client.outcome() == 0
        client.send(b"who am I?")
        assert client.recv() == f"CN=client {number}".encode()
    status = process.status(server.process.pid)
    assert (status["Threads"], status["Uid"].split()[0], int(status["CapEff"], 16)) == (
        "1",
        "65534",
        0,
    )
    assert len(ctl.sessions(role="server", local_port=port)) == count
    figure(f"the example server has {count} clients, and {status['VmRSS']} of its own")

    clients[0].sock.sendmsg([b"\1\0"], [(282, 1, b"\x15")])  # SOL_TLS, TLS_SET_RECORD_TYPE, alert
    server.says(b"it sent an alert")
    ctl.call("kill", "--identity", "CN=client 1")
    server.says(b"connection abort")
