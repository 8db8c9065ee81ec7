# SPDX-License-Identifier: GPL-2.0-or-later
"""The peers and consumers work with ktls-utils alone, so a failure elsewhere is our daemon's."""

import pytest
from support import daemon, net, nvme, openssl, peers


@pytest.fixture
def reference(nvme_modules, other_daemon):
    process = other_daemon(daemon.KTLS_UTILS, netns=None)
    process.configure(sections={"authenticate": {"keyrings": ".nvme"}})
    return process.start()


def test_nfs(reference, pki, nfs_client, ktls):
    nfs_client.works("mtls", path="/mtls")
    peers.rpc_client(openssl.client(pki.ca, pki.client)).close()
    with peers.rpc_server(openssl.server(pki.server, pki.ca)) as server:
        nfs_client.works("mtls", port=server.port)
    ktls.assert_keyed(4)


def test_nvme(reference, psk, nvme_target, nvme_host, ktls):
    nvme_target.listen()
    nvme_target.listen(net.ADDRESS, nvme.PLAIN_PORT, tls=False)
    nvme_host.works()
    peers.nvme_client(openssl.psk_client(psk)).close()
    with peers.nvme_server(openssl.psk_server(psk)) as server:
        nvme_host.works(port=server.port)
    ktls.assert_keyed(7)
