# SPDX-License-Identifier: GPL-2.0-or-later
"""Tickets and remembered chains: who gains from them, and who must not."""

import datetime
import os
import signal
import struct

import pytest
from support import daemon, gnutls, net, nfs, openssl, peers
from support.system import wait_for


@pytest.fixture
def far(other_daemon):
    """A client with a daemon of its own, which keeps its tickets whatever the server's does."""
    return other_daemon(daemon.OURS).start()


def mount(tlshd, far, nfs_client, xprtsec="mtls"):
    """Returns whether both ends resumed."""
    tlshd.forget()
    far.forget()
    nfs_client.works(xprtsec, path=f"/{xprtsec}", netns=net.FAR)
    records = tlshd.handshake("server", result="ok"), far.handshake("client", result="ok")
    (resumed,) = {record.get("TLSHD_RESUMED") for record in records}
    return resumed == "yes"


def test_returning_client_resumes_as_itself(tlshd, far, pki, nfs_client, ktls):
    assert not mount(tlshd, far, nfs_client)
    assert mount(tlshd, far, nfs_client)
    client, server = pki.client.subject, pki.server.subject
    assert tlshd.handshake("server", identity=client, local_identity=server)["TLSHD_GROUP"]
    far.handshake("client", identity=server, local_identity=client)

    # Without a certificate, and with another, it is another client.
    assert not mount(tlshd, far, nfs_client, "tls")
    assert mount(tlshd, far, nfs_client, "tls")
    tlshd.handshake("server", identity=None)
    far.configure(client=pki.ca.issue_client("second"))
    assert not mount(tlshd, far, nfs_client)
    tlshd.handshake("server", identity="CN=second")
    ktls.assert_keyed(5)


def test_tickets_outlive_workers_but_not_the_certificate(tlshd, far, pki, nfs_client):
    mount(tlshd, far, nfs_client)
    (worker,) = tlshd.processes("--worker", "server")
    os.kill(worker, signal.SIGKILL)
    tlshd.message(f"worker {worker} was killed")
    assert mount(tlshd, far, nfs_client)

    tlshd.configure(server=pki.ca.issue_server("renewed"))
    assert not mount(tlshd, far, nfs_client)
    far.handshake("client", identity="CN=renewed")
    assert mount(tlshd, far, nfs_client)
    tlshd.configure(server={"tls.resumption": "no"})
    assert [mount(tlshd, far, nfs_client) for _ in range(2)] == [False, False]


def assert_refused_despite_caches(tlshd, far, nfs_client, returning, cause):
    tlshd.forget()
    far.forget()
    nfs_client.refused("mtls", netns=net.FAR)
    tlshd.handshake("server", cause=cause, resumed="yes")
    far.handshake("client", cause="peer-refused", resumed="yes")
    tlshd.forget()
    peers.refusal(peers.rpc_client, returning)
    tlshd.handshakes(cause=cause, peer=net.ADDRESS)


@pytest.mark.parametrize("cause", ["cert-revoked", "policy-denied"])
def test_banned_peer_gains_nothing(tlshd, far, pki, nfs_client, cause):
    returning = openssl.client(pki.ca, pki.client)
    peers.rpc_client(returning).close()
    assert [mount(tlshd, far, nfs_client) for _ in range(2)] == [False, True]
    if cause == "cert-revoked":
        tlshd.configure(server={"x509.crl": pki.ca.crl_file(pki.client)})
    else:
        tlshd.configure(server={"deny.subject": pki.client.subject})
    assert_refused_despite_caches(tlshd, far, nfs_client, returning, cause)


@pytest.mark.long
def test_expired_peer_gains_nothing(tlshd, far, pki, nfs_client):
    mount(tlshd, far, nfs_client)
    brief = pki.ca.issue_client(days=(-1, 20 / 86400))
    far.configure(client=brief)
    returning = openssl.client(pki.ca, brief)
    peers.rpc_client(returning).close()
    assert [mount(tlshd, far, nfs_client) for _ in range(2)] == [False, True]
    end = brief.certificate.not_valid_after_utc + datetime.timedelta(seconds=1)
    wait_for(lambda: datetime.datetime.now(datetime.UTC) > end, "the certificate to expire")
    assert_refused_despite_caches(tlshd, far, nfs_client, returning, "cert-expired")


def with_wrong_age(ticket):
    """GnuTLS stores a ticket's lifetime, then the number that it adds to its age."""
    damaged = bytearray(ticket)
    damaged[ticket.index(struct.pack(">I", 6 * 3600), 12) + 4] ^= 0x80
    return bytes(damaged)


def test_ticket_that_is_passed_over_lends_no_identity(tlshd, pki, nfsd):
    """The server opens such a ticket but checks no binder, so a copy of one would do."""

    def connect(identity, ticket):
        tlshd.forget()
        with gnutls.ResumingClient(peers.rpc_starttls(), identity, ticket) as stream:
            peers.rpc_ping(stream)
            return stream.ticket()

    ticket = connect(pki.client, None)
    connect(None, ticket)
    tlshd.handshake("server", identity=pki.client.subject, resumed="yes")
    connect(pki.ca.issue_client("other"), with_wrong_age(ticket))
    tlshd.handshake("server", identity="CN=other", resumed=None)
    with pytest.raises(OSError):
        connect(None, with_wrong_age(ticket))
    refusal = tlshd.handshake("server", cause="cert-invalid", identity=None)
    assert "neither resumed that session nor showed a certificate" in refusal["MESSAGE"]


def test_remembered_chain_is_for_one_role(tlshd, pki, nfs_client):
    """Both roles share this trust store, and the server's certificate is not for clients."""
    nfs_client.works("mtls")
    tlshd.forget()
    peers.refusal(peers.rpc_client, openssl.client(pki.ca, pki.server))
    tlshd.handshake("server", cause="cert-purpose")


def test_nvme_never_resumes(tlshd, psk, nvme_target, nvme_host):
    nvme_target.listen()
    for _ in range(2):
        nvme_host.works()
    assert not any("TLSHD_RESUMED" in record for record in tlshd.handshakes(8, result="ok"))


@pytest.mark.parametrize("instead", ["nothing", "data"])
def test_promised_ticket_does_not_come(tlshd, pki, nfs_client, ktls, instead):
    """The client drops a reply to no call. Had it missed the start of one, it would be lost."""
    stray = peers.rpc_frame(struct.pack(">6I", 1, 1, 0, peers.AUTH_NONE, 0, 0))

    def serve(sock):
        peers.rpc_answer_probe(sock)
        stream = gnutls.Stream(sock, pki.server, empty_promise=True)
        if instead == "data":
            stream.sendall(stray[:6])
            stream.sendall(stray[6:])
        peers.relay(stream, nfs.PORT)

    with peers.Server(serve) as server:
        nfs_client.works("tls", port=server.port)
    ktls.assert_keyed(1)
