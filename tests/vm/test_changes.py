# SPDX-License-Identifier: GPL-2.0-or-later
"""Saved changes, the dry run and auto_reload, with live NFS and NVMe connections."""

import tempfile

import pytest
from support import ctl, daemon, peers
from support.system import wait_for


def session_ids(**members):
    return {session["id"] for session in ctl.sessions(**members)}


@pytest.mark.long
def test_a_first_allow_rule_with_a_typo_resets_nothing(
    tlshd, pki, connect, nfs_client, psk, nvme_target, nvme_host
):
    nvme_target.listen()
    controller, idle = nvme_host.connect(), connect(pki.client)
    with nfs_client.mount(options=["soft"]) as mount:
        served = session_ids(role="server")
        tlshd.configure(server={"allow.dns": "clinet.test"})
        wait_for(lambda: session_ids(flag="policy-denied") == served, "the flags")
        mount.compare_data()
        controller.compare_data()
        peers.rpc_ping(idle)
        assert not tlshd.messages("was closed")

        doomed = ctl.ask("reload", "--dry-run")["sessions"]
        assert {row["id"] for row in doomed if row["action"] == "close"} == served
        assert len(served) == 4
        # When one queue of a controller is reset, the kernel may close the other before we do.
        assert ctl.ask("reload")["closed"] in (3, 4)
        assert not served & session_ids()
        ctl.await_reset(idle)
        tlshd.configure()
        ctl.call("reload")


def test_a_dry_run_reads_a_draft_that_the_unit_cannot_see(tlshd, pki, connect):
    stolen = pki.ca.issue_client("stolen")
    doomed, spared = connect(stolen), connect(pki.client)
    with tempfile.NamedTemporaryFile("w", dir="/root") as draft:
        draft.write(daemon.config_text(pki, server={"deny.subject": "CN=stolen"}))
        draft.flush()
        (row,) = ctl.ask("reload", "--dry-run", "-c", draft.name)["sessions"]
    ctl.has(row, id=ctl.session_of(doomed)["id"], action="close", identity="CN=stolen")
    for stream in doomed, spared, connect(stolen):
        peers.rpc_ping(stream)


def test_auto_reload_off_leaves_a_rule_to_systemctl_reload(tlshd, pki, connect):
    manual = {"authenticate": {"auto_reload": "no"}}
    tlshd.configure(sections=manual)
    tlshd.systemctl("reload")
    live = connect(pki.client)
    tlshd.configure(server={"deny.subject": "CN=client"}, sections=manual)
    tlshd.message("with auto_reload = no the change waits")
    for stream in live, connect(pki.client):
        peers.rpc_ping(stream)
    tlshd.systemctl("reload")
    ctl.await_reset(live)
