# SPDX-License-Identifier: GPL-2.0-or-later
"""One daemon for further network namespaces."""

import contextlib
from pathlib import Path

import pytest
from support import ctl, daemon, net, process
from support.system import run, wait_for

SERVING, LEAVING = "Serving the network namespace", "No longer serving the network namespace"
HOST, GUEST = "198.51.100.1", "198.51.100.2"
LINK = Path("/sys/class/net/tenant")


def serve(tlshd, listed, **roles):
    tlshd.configure(sections={"authenticate": {"network_namespaces": listed}}, **roles)


@contextlib.contextmanager
def namespace(name):
    """A namespace on a veth pair. Leaving it waits for LINK to go, which takes its death."""
    run(
        *("ip", "-batch", "-"),
        input=f"""netns add {name}
            link add tenant type veth peer name uplink netns {name}
            address add {HOST}/24 dev tenant
            link set tenant up""",
    )
    try:
        run(
            *("ip", "-n", name, "-batch", "-"),
            input=f"address add {GUEST}/24 dev uplink\nlink set uplink up",
        )
        assert LINK.exists()
        yield name
    finally:
        run("ip", "netns", "delete", name)
        wait_for(lambda: not LINK.exists(), "the namespace to die")


def test_a_namespace_is_not_served_without_the_drop_in(tlshd, nfs_client):
    assert "Reloaded" in ctl.text("reload")
    serve(tlshd, net.FAR)
    tlshd.message("Cannot serve the network namespace", "namespaces.conf")
    assert "Cannot serve" in ctl.text("status", status=1)
    assert "error: Cannot serve" in ctl.text("reload", status=1)
    nfs_client.refused(netns=net.FAR)
    assert tlshd.records(role="client") == []


@pytest.fixture(scope="module")
def unit():
    with daemon.drop_in_installed("namespaces.conf"):
        run("systemctl", "restart", "tlshd.service")
        yield


@pytest.fixture
def server(unit, tlshd, pki):
    """The server's identity, with the daemon set to serve all tenants."""
    identity = pki.ca.issue_server("tenant-server", names=[HOST])
    serve(tlshd, "tenant-*; /proc/self/ns/net", server=identity)
    return identity


def test_nfs_and_nvme_in_a_listed_namespace(unit, tlshd, nfs_client, nvme_target, nvme_host, psk):
    serve(tlshd, net.FAR)
    tlshd.message(SERVING, net.FAR)
    nfs_client.works("mtls", path="/mtls", netns=net.FAR)
    record = tlshd.handshakes(role="client", result="ok", netns=net.FAR)[0]
    assert f"in namespace {net.FAR}" in record["MESSAGE"]
    tlshd.handshakes(role="server", result="ok", netns=None, peer=net.FAR_ADDRESS)
    nvme_target.listen()
    nvme_host.works(netns=net.FAR)
    for child in tlshd.processes("--worker") + tlshd.processes("--signer"):
        assert int(process.status(child)["CapPrm"], 16) == 0

    tlshd.configure()
    tlshd.message(LEAVING, net.FAR)
    nfs_client.refused(netns=net.FAR)


def test_namespaces_come_and_go(tlshd, server, nfs_client):
    for _ in range(2):
        tlshd.forget()
        with namespace("tenant-a") as name:
            tlshd.message(SERVING, name)
            nfs_client.works("mtls", host=HOST, netns=name)
            tlshd.handshakes(role="client", result="ok", netns=name)
        tlshd.message(LEAVING, name)
        assert tlshd.complaints() == []
    with namespace("unlisted") as name:
        nfs_client.refused("mtls", host=HOST, netns=name)
    assert not tlshd.messages(SERVING, name)


@pytest.mark.long
def test_sessions_kill_and_revocation_reach_into_a_namespace(tlshd, server, pki, nfs_client):
    with namespace("tenant-b") as name:
        tlshd.message(SERVING, name)
        with nfs_client.mount("mtls", host=HOST, netns=name, options=["soft"]) as mount:
            (first,) = ctl.sessions(namespace=name, identity="CN=tenant-server")
            ctl.call("kill", first["id"])
            mount.compare_data()
            (second,) = ctl.sessions(namespace=name)
            assert second["id"] != first["id"]

            tlshd.restart()
            assert ctl.sessions(namespace=name, id=second["id"], identity="CN=tenant-server")
            tlshd.forget()
            serve(tlshd, "tenant-*", server=server, client={"x509.crl": pki.ca.crl_file(server)})
            tlshd.message("was closed", "CN=tenant-server")
            assert not ctl.sessions(namespace=name, id=second["id"])
