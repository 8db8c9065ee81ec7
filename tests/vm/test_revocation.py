# SPDX-License-Identifier: GPL-2.0-or-later
"""Live connections are held to the CRL and the rules as they change."""

import os
import signal
from pathlib import Path

import pytest
from support import ctl, daemon, net, nvme, openssl, peers, process
from support.ctl import has
from support.pki import Pki
from support.system import replace_file, run, wait_for

CLOSE_FLAGGED = {"authenticate": {"close_flagged": "yes"}}


@pytest.fixture
def revoke(tlshd, pki, workdir, connect):
    """Both roles get an empty CRL. revoke(*identities) replaces that one file."""

    def write(*revoked):
        return replace_file(workdir / "crl", pki.ca.crl_file(*revoked).read_bytes())

    setting = {"x509.crl": write()}
    tlshd.configure(client=setting, server=setting)
    return write


def test_crl_closes_only_the_revoked(tlshd, pki, connect, revoke):
    branch = pki.ca.issue("Branch CA", ca=True)
    stolen = pki.ca.issue_client("stolen")
    doomed = [connect(stolen), connect(stolen, net.ADDRESS6), connect(branch.issue_client())]
    spared = [connect(pki.client), connect(None)]
    tlshd.forget()
    revoke(stolen, branch)
    for stream in doomed:
        ctl.await_reset(stream)
    record = tlshd.message(f"{net.ADDRESS}:{doomed[0].getsockname()[1]} was closed")
    daemon.expect(record, cause="cert-revoked", identity="CN=stolen", role="server")
    ctl.await_checked()
    for stream in spared:
        peers.rpc_ping(stream)
    assert len(tlshd.messages("was closed")) == 3


def test_mount_loses_a_revoked_server(tlshd, pki, nfs_client, revoke):
    with nfs_client.mount(options=["soft"]) as mount:
        mount.compare_data()
        revoke(pki.server)
        record = tlshd.message("was closed", "CN=server")
        daemon.expect(record, cause="cert-revoked", role="client")
        with pytest.raises(OSError):
            mount.compare_data()
        revoke()
        ctl.call("reload")


@pytest.mark.long
def test_change_while_the_daemon_is_down(tlshd, pki, connect, revoke):
    stolen = pki.ca.issue_client("stolen")
    doomed, spared = connect(stolen), connect(pki.client)
    tlshd.systemctl("stop")
    revoke(stolen)
    peers.rpc_ping(doomed)
    tlshd.systemctl("start")
    ctl.await_reset(doomed)
    ctl.await_checked()
    peers.rpc_ping(spared)


@pytest.mark.long
def test_worker_dies_in_a_recheck(tlshd, pki, connect, revoke):
    stolen = pki.ca.issue_client("stolen")
    doomed, spared = connect(stolen), connect(pki.client)
    revoke(pki.ca.issue_client("unrelated"))
    ctl.await_checked()
    (worker,) = tlshd.processes("--worker", "recheck")
    os.kill(worker, signal.SIGSTOP)
    revoke(stolen)
    wait_for(
        lambda: process.has_unread_message(worker) or not Path(f"/proc/{worker}").exists(),
        "the worker to be asked",
    )
    os.kill(worker, signal.SIGKILL)
    ctl.await_reset(doomed)
    ctl.await_checked()
    peers.rpc_ping(spared)
    has(ctl.session_of(spared), flag=None)


def test_deny_rule_closes_by_reload(tlshd, pki, connect, swap_file):
    tags = 'filters:\n  g: {type: x509.tbs.subject, pattern: "CN=guest"}\n'
    swap_file("/etc/tlshd/tags.d/live.yaml", tags + "tags:\n  visitor: {filter: [g]}\n")
    ctl.call("reload")
    doomed, spared = connect(pki.ca.issue_client("guest")), connect(pki.client)
    assert ctl.sessions("--tag", "visitor") == [ctl.session_of(doomed) | {"tags": ["visitor"]}]
    tlshd.configure(server={"deny.tag": "visitor"})
    tlshd.systemctl("reload")
    assert ctl.is_reset(doomed)
    daemon.expect(tlshd.message("was closed"), cause="policy-denied", identity="CN=guest")
    peers.rpc_ping(spared)


def test_deny_rule_closes_nvme(tlshd, connect, psk, keys, nvme_target, nvme_host, swap_file):
    """One connection is older than the rule, and one is in the middle of its handshake."""
    swap_file(nvme.TARGET_TIMEOUT, 120)
    nvme_target.listen()
    other = nvme.Psk(subsystem="nqn.2024-01.test:other")
    other.store(keys)
    controller = nvme_host.connect()
    with peers.connect(nvme.PORT) as early:
        wait_for(lambda: ctl.ask("status")["handshakes"]["in_flight"], "the request")
        tlshd.configure(server={"deny.psk": "*:other"})
        ctl.await_checked()
        with openssl.psk_client(other).wrap_socket(early) as late:
            ctl.await_reset(late)
    record = tlshd.message("was closed")
    daemon.expect(record, cause="policy-denied", identity=other.identity, mode="psk")
    controller.compare_data()
    assert len(ctl.sessions(identity=psk.identity)) == 4

    tlshd.configure(server={"deny.psk": "*:other"}, client={"deny.psk": psk.identity})
    wait_for(lambda: controller.attribute("state") != "live", "the host to lose its target")
    daemon.expect(tlshd.message("was closed", psk.identity), cause="policy-denied", role="client")


def test_lost_anchor_is_flagged_and_closed_by_option(tlshd, pki, connect):
    stolen = pki.ca.issue_client("stolen")
    stream, doomed = connect(pki.client), connect(stolen)
    strange = {"x509.truststore": Pki("Other CA").ca.cert_file}
    tlshd.configure(server=strange)
    record = tlshd.message("is flagged", "CN=client")
    daemon.expect(record, cause="cert-untrusted")
    has(ctl.session_of(stream, "--flagged"), flag="cert-untrusted")
    peers.rpc_ping(stream)

    crl = {"x509.crl": pki.ca.crl_file(stolen)}
    tlshd.configure(server=strange | crl)
    ctl.await_reset(doomed)
    tlshd.configure(server=crl)
    tlshd.message("is no longer flagged")
    assert ctl.sessions("--flagged") == []
    tlshd.configure(server=strange | crl, sections=CLOSE_FLAGGED)
    ctl.await_reset(stream)


def test_expiry_is_flagged_with_no_change_of_files(tlshd, pki, connect):
    """The clock moves by less than the hour after which every session is checked anyway."""
    short, spared = connect(pki.ca.issue_client("short", days=(-1, 0.01))), connect(pki.client)
    run("date", "--set", "+20 minutes")
    try:
        daemon.expect(tlshd.message("is flagged"), cause="cert-expired", identity="CN=short")
        peers.rpc_ping(short)
        tlshd.configure(sections=CLOSE_FLAGGED)
        ctl.await_reset(short)
        ctl.await_checked()
    finally:
        run("date", "--set", "-20 minutes")
    peers.rpc_ping(spared)


@pytest.mark.long
def test_files_that_do_not_load_close_nothing(tlshd, pki, connect):
    stream = connect(pki.client)
    missing = {"x509.truststore": "/srv/no-such.pem", "x509.crl": "/srv/no-such.crl"}
    tlshd.configure(server=missing, sections=CLOSE_FLAGGED)
    tlshd.restart()
    has(ctl.ask("reload", status=1), closed=0)
    has(ctl.session_of(stream), flag="no-credentials")
    peers.rpc_ping(stream)


@pytest.mark.long
def test_kernel_without_sock_diag(tlshd, pki, connect, revoke, swap_file):
    doomed = connect(pki.client)
    blocked = Path("/etc/modprobe.d/no-diag.conf")
    swap_file(blocked, "install tcp_diag /bin/false\n")
    run("rmmod", "tcp_diag")
    tlshd.restart()
    tlshd.message("Revoked peers keep their live connections", "CONFIG_INET_DIAG")
    has(ctl.ask("status")["kernel"], sock_diag=False, sock_destroy=False)
    assert "tcp_diag" in ctl.ask("sessions", status=1)["incomplete"]
    peers.rpc_ping(connect(None))

    blocked.write_text("")
    revoke(pki.client)
    tlshd.restart()
    ctl.await_reset(doomed)
