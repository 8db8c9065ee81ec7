# SPDX-License-Identifier: GPL-2.0-or-later
"""OpenSSL and ktls-utils on the far end, in both roles."""

import pytest
from support import daemon, net, nvme, openssl, peers
from support.system import gnutls_at_least, replace_file

NVME_KEYRING = {"authenticate": {"keyrings": ".nvme"}}


@pytest.mark.parametrize("mutual", [False, True], ids=["tls", "mtls"])
def test_openssl_rpc_client(tlshd, pki, nfsd, ktls, mutual):
    with peers.rpc_client(openssl.client(pki.ca, pki.client if mutual else None)) as stream:
        assert peers.subject(stream) == pki.server.subject
    tlshd.handshake("server", result="ok", identity=pki.client.subject if mutual else None)
    ktls.assert_keyed(1)


@pytest.mark.parametrize("xprtsec", ["tls", "mtls"])
def test_openssl_rpc_server(tlshd, pki, nfs_client, ktls, xprtsec):
    mutual = xprtsec == "mtls"
    with peers.rpc_server(openssl.server(pki.server, pki.ca if mutual else None)) as server:
        nfs_client.works(xprtsec, port=server.port)
    [session] = server.sessions
    assert (session["sni"], session["client"]) == (net.NAME, pki.client.subject if mutual else None)
    ktls.assert_keyed(1)


BITS = [256, pytest.param(384, marks=pytest.mark.gnutls(nvme.SHA384_GNUTLS, "SHA-384 PSK binders"))]


@pytest.mark.parametrize("bits", BITS)
def test_openssl_nvme_host(tlshd, nvme_target, keys, ktls, bits):
    psk = nvme.Psk(1, bits)
    psk.store(keys)
    nvme_target.listen()
    with peers.nvme_client(openssl.psk_client(psk)) as stream:
        assert stream.session_reused
    tlshd.handshake("server", result="ok", identity=psk.identity)
    ktls.assert_keyed(1)


@pytest.mark.parametrize("bits", BITS)
def test_openssl_nvme_target(tlshd, nvme_target, nvme_host, keys, ktls, bits):
    psk = nvme.Psk(1, bits)
    psk.store(keys)
    nvme_target.listen(port=nvme.PLAIN_PORT, tls=False)
    with peers.nvme_server(openssl.psk_server(psk)) as server:
        nvme_host.works(port=server.port)
    ktls.assert_keyed(2)


def test_old_gnutls_is_named_when_a_sha384_psk_fails(tlshd, nvme_target, nvme_host, keys):
    if gnutls_at_least(nvme.SHA384_GNUTLS):
        pytest.skip("this GnuTLS has SHA-384 PSK binders")
    psk = nvme.Psk(1, 384)
    psk.store(keys)
    nvme_target.listen()
    peers.refusal(peers.nvme_client, openssl.psk_client(psk))
    with peers.nvme_server(openssl.psk_server(psk)) as server:
        nvme_host.refused(port=server.port)
    for role in ("server", "client"):
        message = tlshd.handshake(role, result="failed")["MESSAGE"]
        assert "SHA-384" in message and "GnuTLS" in message


def use_all_consumers(nfs_client, nvme_target, nvme_host, keys, psk_bits=(256, 384)):
    """From the second namespace. Returns how many connections that has made."""
    near, far = net.Ktls(), net.Ktls(net.FAR)
    for xprtsec in ("tls", "mtls"):
        nfs_client.works(xprtsec, path=f"/{xprtsec}", netns=net.FAR)
    nvme_target.listen()
    for bits in psk_bits:
        nvme.Psk(1, bits).store(keys)
        nvme_host.works(netns=net.FAR)
        keys.remove_all()
    count = 2 + 2 * len(psk_bits)
    near.assert_keyed(count)
    far.assert_keyed(count)
    return count


FROM_SID = [
    pytest.mark.long,
    pytest.mark.needs("sid"),
    pytest.mark.machine("sid"),
    pytest.mark.kernel("6.19", "TLS_TX_MAX_PAYLOAD_LEN, without which ktls-utils 1.4 fails"),
]


@pytest.fixture(params=["debian-13", pytest.param("sid", marks=FROM_SID)])
def ktls_utils(request, workdir):
    if request.param == "debian-13":
        return daemon.KTLS_UTILS
    script = f'#!/bin/sh\nexec chroot {request.getfixturevalue("sid")} /usr/sbin/tlshd "$@"\n'
    return replace_file(workdir / "tlshd", script, 0o755)


def test_ktls_utils_client(
    ktls_utils, tlshd, other_daemon, nfs_client, nvme_target, nvme_host, keys
):
    theirs = other_daemon(ktls_utils)
    theirs.configure(sections=NVME_KEYRING)
    theirs.start()
    # Sid's GnuTLS binds a SHA-384 PSK with SHA-384, which Debian 13's cannot check.
    is_newer = ktls_utils != daemon.KTLS_UTILS
    psk_bits = (256,) if is_newer else (256, 384)
    count = use_all_consumers(nfs_client, nvme_target, nvme_host, keys, psk_bits)
    tlshd.handshakes(count, role="server", result="ok", peer=net.FAR_ADDRESS)
    if is_newer:
        nvme.Psk(1, 384).store(keys)
        nvme_host.refused(netns=net.FAR)
        tlshd.message("[psk-mismatch]", "GnuTLS is too old")


def test_ktls_utils_server(ktls_utils, other_daemon, nfs_client, nvme_target, nvme_host, keys):
    theirs = other_daemon(ktls_utils, netns=None)
    theirs.configure(sections=NVME_KEYRING)
    theirs.start()
    ours = other_daemon(daemon.OURS).start()
    use_all_consumers(nfs_client, nvme_target, nvme_host, keys)
    ours.handshakes(6, role="client", result="ok", peer=net.ADDRESS)
