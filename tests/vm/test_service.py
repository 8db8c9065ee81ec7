# SPDX-License-Identifier: GPL-2.0-or-later
"""The systemd unit, the installation, and the daemon's processes."""

import os
import signal
from pathlib import Path

import pytest
from support import net, openssl, peers, process
from support.system import product, run, wait_for

UNITS = Path("/run/systemd/system")


def test_mount_right_after_a_restart(tlshd, nfs_client):
    assert tlshd.property("Type") == "notify"
    tlshd.restart()
    nfs_client.works("mtls")
    assert len(tlshd.handshakes(2, result="ok")) == len(tlshd.messages(net.ADDRESS)) == 2


def test_back_after_a_kill(tlshd, pki, nfsd):
    before = tlshd.processes()
    main = tlshd.property("MainPID")
    os.kill(int(main), signal.SIGKILL)

    def back():
        return tlshd.property("MainPID") != main and tlshd.property("SubState") == "running"

    wait_for(back, "systemd to start it again")
    assert peers.served_subject(pki.ca) == pki.server.subject
    assert not set(before) & set(tlshd.processes())


def test_handshakes_run_in_lasting_unprivileged_workers(tlshd, pki, nfs_client):
    nfs_client.works("mtls")
    assert tlshd.processes("--signer")
    for role in ("client", "server"):
        for pid in tlshd.processes("--worker", role) or pytest.fail(f"no {role} worker"):
            status = process.status(pid)
            assert not any("0" in status[ids].split() for ids in ("Uid", "Gid", "Groups"))
            assert int(status["CapPrm"], 16) == 0

    before = set(tlshd.processes())
    with peers.rpc_starttls():
        peers.rpc_client(openssl.client(pki.ca, pki.client)).close()
        assert set(tlshd.processes()) <= before


def timestamp(unit, event):
    return int(run("systemctl", "show", "--value", "-p", f"{event}TimestampMonotonic", unit).stdout)


@pytest.mark.long
def test_starts_before_a_mount_and_stops_after_it(tlshd, nfsd, swap_file):
    """Only tlshd.service and systemd's own rules order the two. down.target acts as shutdown."""
    units = "mnt-unit.mount tlshd.service"
    options = "Type=nfs4\nOptions=xprtsec=mtls,retry=0"
    swap_file(UNITS / "mnt-unit.mount", f"[Mount]\nWhat={net.NAME}:/\nWhere=/mnt/unit\n{options}\n")
    swap_file(UNITS / "up.target", f"[Unit]\nWants={units}\nAfter={units}\n")
    swap_file(
        UNITS / "down.target",
        f"[Unit]\nConflicts={units} remote-fs-pre.target\nAfter={units} remote-fs-pre.target\n",
    )
    tlshd.systemctl("stop", "remote-fs-pre.target")  # as at boot
    run("systemctl", "start", "up.target")
    assert os.path.ismount("/mnt/unit"), run("journalctl", "-n", "20").stdout
    assert timestamp("tlshd", "ActiveEnter") <= timestamp("mnt-unit.mount", "InactiveExit")

    run("systemctl", "start", "down.target")
    assert not os.path.ismount("/mnt/unit")
    assert 0 < timestamp("mnt-unit.mount", "InactiveEnter") <= timestamp("tlshd", "ActiveExit")
    run("systemctl", "stop", "up.target", "down.target")


def test_enabled_unit_starts_at_boot_and_before_nfsd(tlshd):
    assert "nfs-server.service" in tlshd.property("Before").split()
    tlshd.systemctl("enable", "--no-reload")
    wanted_by = {link.parent.name for link in Path("/etc/systemd/system").glob("*/tlshd.service")}
    tlshd.systemctl("disable", "--no-reload")
    assert wanted_by & {"remote-fs.target.wants", "multi-user.target.wants"}


@pytest.mark.needs("installs")
def test_install_never_overwrites_a_config():
    fresh, edited = product("installs") / "fresh", product("installs") / "edited"
    assert "[authenticate.server]" in (fresh / "etc/tlshd/config").read_text()
    assert (edited / "etc/tlshd/config").read_text() == "# edited\n"
    for name in (
        "sbin/tlshd",
        "lib/systemd/system/tlshd.service",
        "share/man/man8/tlshd.8",
        "share/man/man5/tlshd.conf.5",
    ):
        assert (edited / "usr" / name).is_file()
