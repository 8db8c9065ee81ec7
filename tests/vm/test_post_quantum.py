# SPDX-License-Identifier: GPL-2.0-or-later
"""ML-DSA certificates and hybrid ML-KEM groups."""

import pytest
from support import openssl, peers, process
from support.daemon import pair_of
from support.pki import Prebuilt
from support.system import product

pytestmark = pytest.mark.needs("certificates")

CLASSICAL = "ECDSA+SHA256:rsa_pss_rsae_sha256:RSA+SHA256"


@pytest.fixture
def post_quantum_gnutls(tlshd):
    """No Debian release has such a GnuTLS. The build hook says how this one is made."""
    tlshd.override(f"Environment=LD_LIBRARY_PATH={product('gnutls-pq')}/lib")
    yield
    children = tlshd.processes("--worker") + tlshd.processes("--signer")
    assert {process.status(pid)["Seccomp"] for pid in children} == {"2"}
    assert not tlshd.messages("was killed")


def with_post_quantum(test):
    mark = pytest.mark
    return mark.long(mark.needs("gnutls-pq")(mark.usefixtures("post_quantum_gnutls")(test)))


@pytest.fixture
def both_kinds(tlshd):
    configure_both(tlshd, Prebuilt("ml-dsa"))


def configure_both(tlshd, quantum):
    classical = Prebuilt("p256")
    keys = pair_of(classical) | {
        "x509.truststore": Prebuilt("ca").cert_file,
        "x509.pq.certificate": quantum.cert_file,
        "x509.pq.private_key": quantum.key_file,
    }
    tlshd.configure(client=keys, server=keys)


def subjects_presented(nfs_client, peer, signatures):
    """What our server and our client present to a peer that takes these signatures."""
    ca = Prebuilt("ca")
    with peers.rpc_client(openssl.client(ca, peer, signatures=signatures)) as stream:
        as_server = peers.subject(stream)
    with peers.rpc_server(openssl.server(peer, ca, signatures=signatures)) as server:
        nfs_client.works("mtls", port=server.port)
    return {as_server, server.sessions[0]["client"]}


@with_post_quantum
def test_ml_dsa_is_preferred(tlshd, both_kinds, nfs_client):
    peer = Prebuilt("ml-dsa")
    assert subjects_presented(nfs_client, peer, f"{CLASSICAL}:mldsa65") == {peer.subject}
    for role in ("client", "server"):
        tlshd.handshake(role, result="ok", identity=peer.subject)
    assert subjects_presented(nfs_client, Prebuilt("p256"), CLASSICAL) == {"CN=p256"}


def test_second_certificate_goes_to_peers_that_take_it(tlshd, nfs_client):
    """The choice is the same for any type of key, so Ed25519 shows it where ML-DSA is missing."""
    configure_both(tlshd, Prebuilt("ed25519"))
    peer = Prebuilt("p256")
    assert subjects_presented(nfs_client, peer, f"{CLASSICAL}:ed25519") == {"CN=ed25519"}
    assert subjects_presented(nfs_client, peer, CLASSICAL) == {"CN=p256"}


def test_classical_peer_gets_the_classical_certificate(both_kinds, nfs_client):
    """With a GnuTLS that cannot load them, the x509.pq keys must do no harm either."""
    peer = Prebuilt("p256")
    assert subjects_presented(nfs_client, peer, CLASSICAL) == {peer.subject}


@with_post_quantum
@pytest.mark.parametrize("group", ["X25519MLKEM768", "SecP256r1MLKEM768", "SecP384r1MLKEM1024"])
def test_hybrid_group(tlshd, pki, nfs_client, group):
    peers.rpc_client(openssl.client(pki.ca, groups=group)).close()
    with peers.rpc_server(openssl.server(pki.server, groups=group)) as server:
        nfs_client.works("tls", port=server.port)
    for role in ("client", "server"):
        assert "MLKEM" in tlshd.handshake(role, result="ok")["TLSHD_GROUP"]


@with_post_quantum
def test_two_of_our_daemons_choose_a_hybrid_group(tlshd, nfs_client):
    nfs_client.works("mtls")
    assert "MLKEM" in tlshd.handshake("client", result="ok")["TLSHD_GROUP"]


@with_post_quantum
def test_classical_peer_gets_a_classical_group(tlshd, pki, nfs_client):
    peers.rpc_client(openssl.client(pki.ca, groups="X25519")).close()
    with peers.rpc_server(openssl.server(pki.server, groups="X25519")) as server:
        nfs_client.works("tls", port=server.port)
    for role in ("client", "server"):
        assert tlshd.handshake(role, result="ok")["TLSHD_GROUP"].lower() == "x25519"
