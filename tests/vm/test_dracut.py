# SPDX-License-Identifier: GPL-2.0-or-later
"""A host whose root disk is on NVMe/TCP with TLS. The build hook "dracut" makes its initramfs."""

import os
from pathlib import Path

import pytest
from support import ctl, net, process
from support.system import run, wait_for

# One emulated CPU is both host and target, and can take over 30 s for a write. A timeout before the
# test has started tlshd would lose the disk for good.
BOOT = (
    "root=/dev/nvme0n1 rw nvme_core.io_timeout=600 rd.shell=0 rd.emergency=poweroff "
    "loglevel=5 rd.systemd.journald.forward_to_console"
)
pytestmark = [
    pytest.mark.platform,
    pytest.mark.machine("dracut", append=BOOT, initrd="dracut"),
    pytest.mark.needs("dracut"),
]

CONTROLLER = Path("/sys/class/nvme/nvme0")


def drop_caches():
    os.sync()
    Path("/proc/sys/vm/drop_caches").write_text("3")


def test_root_disk_outlasts_the_switch_of_root_and_a_reconnect(shown_journal):
    assert run("findmnt", "-no", "SOURCE", "/").stdout == "/dev/nvme0n1\n"
    assert net.counters("tls_stat")["TlsCurrTxSw"] == 4  # two queues, and both ends of each

    run("systemctl", "start", "tlshd")
    before = {session["id"] for session in ctl.sessions()}
    assert len(before) == 4 and ctl.sessions("--unjudged") == []
    supervisor = run("systemctl", "show", "--value", "-p", "MainPID", "tlshd").stdout.strip()
    assert process.status(supervisor)["VmLck"] != "0 kB"

    data = os.urandom(1 << 20)
    Path("/srv/data").write_bytes(data)
    drop_caches()
    (CONTROLLER / "reset_controller").write_text("1")
    wait_for(lambda: (CONTROLLER / "state").read_text() == "live\n", "the reconnect")
    drop_caches()
    assert Path("/srv/data").read_bytes() == data
    wait_for(lambda: len({each["id"] for each in ctl.sessions()} - before) == 4, "new sessions")
