# SPDX-License-Identifier: GPL-2.0-or-later
"""tls.expect_no_padding. The kernel counts the padded records that it had to decrypt again."""

import contextlib
import ctypes
import os
import random
import subprocess
import threading

import pytest
from support import daemon, net, nfs, nvme, openssl, peers
from support.system import PATIENCE_S, library, run

SSL_CTRL_SET_SPLIT_SEND_FRAGMENT = 125
UNAME26 = 0x20000

# Many full records, and a last one that ends in the middle of a page.
SIZE = 300_001


def configure(tlshd, **values):
    tlshd.configure(**{role: {"tls.expect_no_padding": value} for role, value in values.items()})
    tlshd.reload()


def padding(context):
    """A full record has no room for padding, so these are short."""
    size = ctypes.c_long(5000)
    assert openssl.call(context, "SSL_CTX_ctrl", SSL_CTRL_SET_SPLIT_SEND_FRAGMENT, size, None) == 1
    assert openssl.call(context, "SSL_CTX_set_block_padding", ctypes.c_size_t(64)) == 1
    return context


def option(end, port=nfs.PORT):
    """Whether the "client" or "server" end of each open connection to `port` has the option."""
    side = "sport" if end == "server" else "dport"
    lines = run("ss", "-HOtni", "state", "established", f"( {side} = :{port} )").stdout.splitlines()
    assert lines and all("tcp-ulp-tls" in line for line in lines)
    (has_it,) = {"no_pad_rx" in line for line in lines}
    return has_it


def nfsd_has_option(nfs_client, xprtsec="mtls", netns=None):
    with nfs_client.mount(xprtsec, netns=netns) as mount:
        mount.compare_data(SIZE)
        return option("server")


def test_nfs_between_our_daemons(tlshd, other_daemon, nfs_client, ktls):
    other_daemon(daemon.OURS).start()
    for resumed in (None, "yes"):
        tlshd.forget()
        assert nfsd_has_option(nfs_client, netns=net.FAR)
        assert (tlshd.handshake("server").get("TLSHD_RESUMED") == "yes") == bool(resumed)
    assert not nfsd_has_option(nfs_client, "tls", net.FAR)
    assert ktls["TlsRxNoPadViolation"] == ktls["TlsDecryptError"] == 0


def test_nvme_between_our_daemons(tlshd, nvme_target, nvme_host, psk, ktls):
    nvme_target.listen()
    with nvme_host.connect() as controller:
        controller.compare_data(1 << 19)
        assert option("server", nvme.PORT)
    assert ktls["TlsRxNoPadViolation"] == ktls["TlsDecryptError"] == 0


def test_server_can_turn_it_off(tlshd, nfs_client):
    configure(tlshd, server="no")
    assert not nfsd_has_option(nfs_client)
    configure(tlshd, server="auto")
    assert nfsd_has_option(nfs_client)


def test_other_clients(tlshd, other_daemon, pki, nfs_client):
    other_daemon(daemon.KTLS_UTILS).start()
    assert not nfsd_has_option(nfs_client, netns=net.FAR)
    with peers.rpc_client(openssl.client(pki.ca, pki.client)):
        assert not option("server")
    configure(tlshd, server="yes")
    with peers.rpc_client(openssl.client(pki.ca, pki.client)):
        assert option("server")
    with peers.rpc_client(openssl.client(pki.ca)):
        assert not option("server")


@pytest.mark.long
def test_server_that_pads(tlshd, pki, nfs_client, ktls):
    context = padding(openssl.server(pki.server, pki.ca))
    with peers.rpc_server(context) as server:
        nfs_client.works("mtls", port=server.port)
        assert ktls["TlsRxNoPadViolation"] == 0
        configure(tlshd, client="yes")
        with nfs_client.mount("mtls", port=server.port) as mount:
            mount.compare_data(200_000)
        assert ktls["TlsRxNoPadViolation"] > 0


def test_off_on_a_kernel_that_may_corrupt_data(other_daemon, nfs_client):
    """The daemon inherits a personality under which uname() gives the release as 2.6."""
    old, libc = other_daemon(daemon.OURS, netns=None), library("libc.so.6")
    usual = libc.personality(UNAME26)
    try:
        old.start()
    finally:
        libc.personality(usual)
    assert not nfsd_has_option(nfs_client)
    assert not old.complaints()
    old.configure(server={"tls.expect_no_padding": "yes"})
    assert not nfsd_has_option(nfs_client)
    old.message("tls.expect_no_padding is ignored, since Linux 2.6")


class Delay(peers.Server):
    """Forwards connections to nfsd. Once armed, it holds a long reply back until it is released."""

    def __init__(self):
        self.armed, self.holding, self.released = (threading.Event() for _ in range(3))
        super().__init__(self.serve)

    def serve(self, client):
        with peers.connect(nfs.PORT) as server:
            threading.Thread(target=self.pass_replies, args=[server, client], daemon=True).start()
            while data := client.recv(1 << 20):
                server.sendall(data)
                if self.holding.is_set():
                    self.released.set()

    def pass_replies(self, server, client):
        with contextlib.suppress(OSError):
            while data := server.recv(1 << 20):
                if self.armed.is_set() and len(data) > 16000:
                    self.holding.set()
                    self.released.wait(PATIENCE_S)
                client.sendall(data)


def test_interrupted_listing_fails_no_other_io(tlshd, nfs_client):
    """With the option on the client's end, the write fails with EBADMSG. See tls/padding.h."""
    name = os.urandom(8).hex()
    (nfs.ROOT / name).mkdir()
    for n in range(300):
        (nfs.ROOT / name / f"{n:0200}").touch()
    with Delay() as delay, nfs_client.mount("mtls", port=delay.port) as mount:
        flags = os.O_WRONLY | os.O_CREAT | os.O_DIRECT
        with open(os.open(mount.path / f"{name}.data", flags), "wb", buffering=0) as file:
            delay.armed.set()
            with subprocess.Popen(["ls", "-f", mount.path / name], stdout=subprocess.DEVNULL) as ls:
                assert delay.holding.wait(PATIENCE_S)
                ls.kill()
            # The request for this write releases the reply that nobody waits for.
            assert file.write(b"data") == 4
        assert not option("client", delay.port)


@pytest.mark.long
@pytest.mark.parametrize("suite", ["AES_128_GCM", "CHACHA20_POLY1305", "AES_128_CCM"])
def test_writes_of_many_sizes(tlshd, other_daemon, nfs_client, nvme_target, nvme_host, psk, suite):
    """From the second namespace, so that each record arrives in many packets."""
    sizes = random.Random(suite)
    tlshd.configure(server={"tls.suites": f"TLS_{suite}_SHA256"})
    other_daemon(daemon.OURS).start()
    with nfs_client.mount("mtls", netns=net.FAR) as mount:
        assert option("server")
        for _ in range(30):
            mount.compare_data(sizes.randrange(1, 1 << sizes.randrange(10, 22)))
    nvme_target.listen()
    with nvme_host.connect(netns=net.FAR) as controller:
        assert option("server", nvme.PORT)
        for _ in range(30):
            controller.compare_data(4096 * sizes.randrange(1, 2 << sizes.randrange(8)))
