# SPDX-License-Identifier: GPL-2.0-or-later
"""tls.expect_no_padding. The kernel counts the padded records that it had to decrypt again."""

import ctypes

from support import openssl, peers
from support.system import run

SSL_CTRL_SET_SPLIT_SEND_FRAGMENT = 125


def configure(tlshd, role, value):
    tlshd.configure(**{role: {"tls.expect_no_padding": value}})
    tlshd.systemctl("reload")


def padding(context):
    """A full record has no room for padding, so these are short."""
    size = ctypes.c_long(5000)
    assert openssl.call(context, "SSL_CTX_ctrl", SSL_CTRL_SET_SPLIT_SEND_FRAGMENT, size, None) == 1
    assert openssl.call(context, "SSL_CTX_set_block_padding", ctypes.c_size_t(64)) == 1
    return context


def expects_no_padding(stream):
    """Whether nfsd's end of the connection does."""
    port = stream.getsockname()[1]
    shown = run("ss", "-Htni", f"( dport = :{port} )").stdout
    assert "tcp-ulp-tls" in shown
    return "no_pad_rx" in shown


def test_only_for_known_peers(tlshd, pki, nfsd):
    with peers.rpc_client(openssl.client(pki.ca, pki.client)) as stream:
        assert not expects_no_padding(stream)
    configure(tlshd, "server", "yes")
    with peers.rpc_client(openssl.client(pki.ca, pki.client)) as stream:
        assert expects_no_padding(stream)
    with peers.rpc_client(openssl.client(pki.ca)) as stream:
        assert not expects_no_padding(stream)
    configure(tlshd, "server", None)


def test_peer_that_pads_anyway(tlshd, pki, nfs_client, ktls):
    context = padding(openssl.server(pki.server, pki.ca))
    with peers.rpc_server(context) as server:
        nfs_client.works("mtls", port=server.port)
        assert ktls["TlsRxNoPadViolation"] == 0
        configure(tlshd, "client", "yes")
        with nfs_client.mount("mtls", port=server.port) as mount:
            mount.compare_data(200_000)
        assert ktls["TlsRxNoPadViolation"] > 0
    configure(tlshd, "client", None)
