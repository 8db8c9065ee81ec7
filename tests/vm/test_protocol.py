# SPDX-License-Identifier: GPL-2.0-or-later
"""Versions, ciphers, extensions, and the hand-over to the kernel."""

import ssl
import struct

import pytest
from support import crypto_policies, gnutls, net, nfs, nvme, openssl, peers
from support.pki import Pki
from support.system import product, run

AES_128, CHACHA = "TLS_AES_128_GCM_SHA256", "TLS_CHACHA20_POLY1305_SHA256"
SUITES = [AES_128, "TLS_AES_256_GCM_SHA384", "TLS_AES_128_CCM_SHA256", CHACHA]


@pytest.mark.parametrize("suite", SUITES)
def test_cipher(tlshd, pki, nfs_client, ktls, suite):
    peers.rpc_client(openssl.client(pki.ca, suites=suite)).close()
    with peers.rpc_server(openssl.server(pki.server, suites=suite)) as server:
        nfs_client.works("tls", port=server.port)
    tlshd.handshake("server", result="ok", suite=suite)
    tlshd.handshake("client", result="ok", suite=suite)
    ktls.assert_keyed(2)


def assert_only_chacha_is_refused(tlshd, pki, nfs_client):
    peers.refusal(peers.rpc_client, openssl.client(pki.ca, suites=CHACHA))
    tlshd.handshake("server", cause="no-common-algorithm", status="EACCES")
    with peers.rpc_server(openssl.server(pki.server, suites=CHACHA)) as server:
        nfs_client.refused("tls", port=server.port)
    tlshd.handshake("client", cause="peer-refused")
    peers.rpc_client(openssl.client(pki.ca, suites=f"{CHACHA}:{AES_128}")).close()
    nfs_client.works("mtls")


def test_system_crypto_policy(tlshd, pki, nfs_client, psk, nvme_target, nvme_host, swap_file):
    swap_file("/etc/gnutls/config", crypto_policies.NAMED_ALLOW_LIST)
    tlshd.override()  # a restart now, and another once the policy is gone
    assert_only_chacha_is_refused(tlshd, pki, nfs_client)
    nvme_target.listen()
    nvme_host.works()


@pytest.mark.long
@pytest.mark.needs("gnutls-fedora")
@pytest.mark.timeout(600)
def test_fips_mode(tlshd, pki, nfs_client, psk, nvme_target, nvme_host):
    """Debian builds GnuTLS without FIPS mode, so this runs on a build that has it."""
    settings = [f"LD_LIBRARY_PATH={product('gnutls-fedora')}/lib", "GNUTLS_FORCE_FIPS_MODE=1"]
    assert "library is in FIPS" in run("env", *settings, "gnutls-cli", "--fips140-mode").stdout
    tlshd.override(*(f"Environment={setting}" for setting in settings))
    assert_only_chacha_is_refused(tlshd, pki, nfs_client)
    nvme_target.listen()
    nvme_host.works()


@pytest.mark.long
@pytest.mark.needs("gnutls-fedora")
def test_system_trust_store_behind_p11_kit(tlshd, pki, nfs_client, swap_file):
    """Debian's p11-kit module serves what is in this file."""
    store, system = "/etc/ssl/certs/ca-certificates.crt", {"x509.truststore": None}
    swap_file(store, Pki("Other CA").ca.cert_file.read_text())
    tlshd.configure(client=system)
    tlshd.override(f"Environment=LD_LIBRARY_PATH={product('gnutls-fedora')}/lib")
    nfs_client.refused("mtls")
    tlshd.handshake("client", cause="cert-untrusted")
    swap_file(store, pki.ca.cert_file.read_text())
    tlshd.reload()
    nfs_client.works("mtls")
    nfs_client.works("tls")


def test_tls_1_2_is_refused(tlshd, pki, nfs_client):
    def limited(context):
        context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_2
        return context

    peers.refusal(peers.rpc_client, limited(openssl.client(pki.ca)))
    tlshd.handshake("server", cause="no-common-algorithm", status="EACCES")
    with peers.rpc_server(limited(openssl.server(pki.server))) as server:
        nfs_client.refused("tls", port=server.port)
    tlshd.handshake("client", result="failed", status="EACCES")
    assert not server.sessions
    peers.rpc_client(openssl.client(pki.ca)).close()


def test_no_tickets(tlshd, pki, psk, nfsd, nvme_target):
    nvme_target.listen()
    with peers.rpc_client(openssl.client(pki.ca, pki.client)) as stream:
        assert not stream.session.has_ticket
    with peers.nvme_client(openssl.psk_client(psk)) as stream:
        assert not stream.session.has_ticket
    with peers.rpc_server(openssl.server(pki.server)) as server:
        with peers.connect(server.port) as sock:
            sock.sendall(peers.rpc_call(flavor=peers.AUTH_TLS))
            peers.rpc_read(sock)
            control = openssl.client(pki.ca).wrap_socket(sock, server_hostname=net.NAME)
        with control:
            peers.rpc_ping(control)
            assert control.session.has_ticket


@pytest.mark.parametrize("alpn", ["sunrpc", None])
def test_alpn(tlshd, pki, nfs_client, alpn):
    offer = ["h2", alpn] if alpn else []
    with peers.rpc_client(openssl.client(pki.ca, alpn=offer)) as stream:
        assert stream.selected_alpn_protocol() == alpn
    with peers.rpc_server(openssl.server(pki.server, alpn=offer)) as server:
        nfs_client.works("tls", port=server.port)
    assert server.sessions[0]["alpn"] == alpn
    tlshd.handshake("server", result="ok", alpn=alpn)
    tlshd.handshake("client", result="ok", alpn=alpn)


def finish_with_data(sock, context, data, size):
    """Sends the client's Finished and `data` in one segment, and returns `size` bytes of answer."""
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = context.wrap_bio(incoming, outgoing, server_hostname=net.NAME)

    def complete(action):
        while True:
            try:
                return action()
            except ssl.SSLWantReadError:
                sock.sendall(outgoing.read())
                assert incoming.write(sock.recv(65536)), "the server closed the connection"

    with sock:
        complete(tls.do_handshake)
        tls.write(data)
        answer = b""
        while len(answer) < size:
            answer += complete(tls.read)
    return answer


def test_data_right_behind_the_clients_finished(tlshd, pki, psk, nfsd, nvme_target, ktls):
    context = openssl.client(pki.ca, pki.client)
    reply = finish_with_data(peers.rpc_starttls(), context, peers.rpc_call(), 28)
    assert reply[4:12] == struct.pack(">II", peers.XID, 1)
    nvme_target.listen()
    reply = finish_with_data(peers.connect(nvme.PORT), openssl.psk_client(psk), peers.ICREQ, 128)
    assert reply[:3] == bytes([1, 0, 128])
    ktls.assert_keyed(2)


def gnutls_server(identity, **settings):
    def serve(sock):
        peers.rpc_answer_probe(sock)
        peers.relay(gnutls.Stream(sock, identity, **settings), nfs.PORT)

    return peers.Server(serve)


def test_tickets_right_behind_the_servers_finished(tlshd, pki, nfs_client, ktls):
    with gnutls_server(pki.server) as server:
        nfs_client.works("tls", port=server.port)
    ktls.assert_keyed(1)


def fetch_long_reply(stream):
    """A COMPOUND of PUTROOTFH and 40 GETFHs, whose reply is longer than 512 bytes."""
    stream.sendall(peers.rpc_call(1, struct.pack(">44I", 0, 0, 41, 24, *[10] * 40), peers.AUTH_SYS))
    return peers.rpc_read(stream)


@pytest.mark.kernel("7.3", "TLS_TX_MAX_PAYLOAD_LEN")
def test_record_size_limit(tlshd, pki, nfs_client, ktls):
    """GnuTLS ends the connection at a record over its limit."""
    with gnutls.Stream(peers.rpc_starttls(), record_limit=512) as stream:
        assert len(fetch_long_reply(stream)) > 512
    with gnutls_server(pki.server, record_limit=512) as server:
        nfs_client.works("tls", port=server.port, options=["soft", "retrans=1", "timeo=100"])
    ktls.assert_keyed(2)


def test_record_size_limit_is_no_reason_to_refuse(tlshd, nfsd):
    with gnutls.Stream(peers.rpc_starttls(), record_limit=512) as stream:
        peers.rpc_ping(stream)
    tlshd.handshake("server", result="ok")
