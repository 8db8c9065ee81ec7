# SPDX-License-Identifier: GPL-2.0-or-later
"""From Debian's ktls-utils to our packages and back, on a host that mounts its own export."""

import json
import os
from pathlib import Path

import pytest
from support import ctl, daemon, net, nfs, packages
from support.pki import Pki
from support.reboot import Reboot
from support.system import replace_file, run, wait_for

pytestmark = [
    pytest.mark.machine("packages", install=False),
    pytest.mark.needs("packages", "ktls-utils"),
    pytest.mark.timeout(600),
]

EDITED = Path("/srv/edited.conf")
BOOT_MOUNT = Path("/mnt/boot")
CUT_CONNECTION = "ss -K -t dport = :2049"


@pytest.fixture(scope="module", autouse=True)
def site():
    """A host as ktls-utils' users have it. All is on disk, and so outlasts a reboot."""
    if EDITED.exists():
        return
    Path("/usr/sbin/policy-rc.d").unlink()
    Path("/var/lib/man-db/auto-update").unlink(missing_ok=True)
    EDITED.write_text(daemon.config_text(Pki()))
    daemon.OLD_CONFIG.write_text(EDITED.read_text())
    with open("/etc/hosts", "a") as hosts:
        print("127.0.0.1", net.NAME, file=hosts)
    nfs.ROOT.mkdir()
    options = "rw,fsid=0,no_root_squash,no_subtree_check,xprtsec=mtls"
    Path("/etc/exports").write_text(f"{nfs.ROOT} *({options})\n")
    replace_file(Path("/etc/nfs.conf.d/test.conf"), "[nfsd]\nvers3=n\ngrace-time=10\n")
    run("systemctl", "enable", "--now", "tlshd", "nfs-server")


@pytest.fixture
def client():
    made = nfs.Client()
    yield made
    made.close()


@pytest.fixture
def service(shown_journal):
    return daemon.Service(shown_journal, pki=None)


def connection():
    """The client's address and port."""
    return run("ss", "-Htn", "state", "established", "dport", "=", ":2049").stdout.split()[2]


def runs_the_installed_program(service):
    return os.path.samefile(f"/proc/{service.property('MainPID')}/exe", daemon.OURS)


def assert_in_service(service, package):
    """The unit runs this package's program with the edited file, and will after a reboot."""
    assert run("dpkg-query", "--search", daemon.OURS).stdout.startswith(f"{package}: ")
    assert runs_the_installed_program(service)
    assert service.property("UnitFileState") == "enabled"
    assert Path("/etc/systemd/system/remote-fs.target.wants/tlshd.service").exists()
    assert daemon.OLD_CONFIG.read_text() == EDITED.read_text()


def change_under_a_mount(client, change):
    """The mount keeps its connection, and can make a new one afterwards."""
    with client.mount() as mount:
        mount.compare_data()
        before = connection()
        output = change()
        mount.compare_data()
        assert connection() == before
        run(*CUT_CONNECTION.split())
        mount.compare_data()
        assert connection() != before
    return output


def test_replaces_ktls_utils(service, client):
    packages.need("ktls-utils")
    assert_in_service(service, "ktls-utils")
    output = change_under_a_mount(client, lambda: packages.install("tlshd"))
    assert "0 errors" in output and "run: tlshdctl reconnect --unjudged" in output
    assert run("systemctl", "is-enabled", "tlshd-metrics.timer", check=False).stdout == "disabled\n"
    assert not Path("/run/tlshd-metrics").exists()
    assert not packages.is_installed("ktls-utils")
    assert_in_service(service, "tlshd")
    assert not daemon.CONFIG.exists()

    service.forget()
    client.works()
    service.handshake("server", result="ok", identity="CN=client")
    assert packages.field("tlshd", "Version") in ctl.text("--version").split()
    assert "ktls-utils" in packages.field("tlshd", "Provides")


@pytest.mark.long
def test_going_back(service, client):
    packages.need("tlshd")
    change_under_a_mount(client, lambda: packages.install("ktls-utils"))
    assert not packages.is_installed("tlshd")
    packages.apt("purge", "tlshd")
    assert_in_service(service, "ktls-utils")
    assert "tlshd" not in run("dpkg-divert", "--list").stdout
    client.works()


@pytest.mark.long
def test_disabled_unit_stays_disabled(service):
    packages.need("ktls-utils")
    service.systemctl("disable", "--now")
    for flags in ((), ("--reinstall",)):
        packages.install("tlshd", *flags)
        assert service.property("UnitFileState") == "disabled"
        assert service.property("ActiveState") == "inactive"
    service.systemctl("enable", "--now")


@pytest.mark.long
def test_upgrade_restarts_it(service, client):
    """Unlike a stop, a restart keeps the subscription by which the kernel queues requests."""
    packages.need("tlshd")
    pid, (subscription,) = service.property("MainPID"), net.subscriptions()
    run("systemctl", "enable", "--now", "tlshd-metrics.timer")
    output = change_under_a_mount(client, lambda: packages.install("tlshd", "--reinstall"))
    assert "--unjudged" not in output
    run("systemctl", "is-active", "tlshd-metrics.timer")
    run("systemctl", "is-enabled", "tlshd-metrics.timer")
    run("systemctl", "disable", "--now", "tlshd-metrics.timer")
    assert service.property("MainPID") != pid
    assert net.subscriptions() == [subscription]
    assert_in_service(service, "tlshd")


@pytest.mark.long
def test_purging_ktls_utils_takes_nothing_along(service, client):
    packages.need("tlshd")
    assert "Purging configuration files for ktls-utils" in packages.apt("purge", "ktls-utils")
    assert_in_service(service, "tlshd")
    client.works()

    # The file now belongs to no package.
    packages.install("ktls-utils")
    assert_in_service(service, "ktls-utils")


def prepare_reboot():
    """At shutdown a unit cuts the connection, so the unmount needs a handshake."""
    packages.need("tlshd")
    replace_file(Path("/etc/systemd/journald.conf.d/z.conf"), "[Journal]\nStorage=persistent\n")
    run("systemctl", "restart", "systemd-journald")
    run("journalctl", "--flush")
    with open("/etc/fstab", "a") as fstab:
        print(f"{net.NAME}:/ {BOOT_MOUNT} nfs4 xprtsec=mtls 0 0", file=fstab)
    replace_file(
        Path("/run/systemd/system/cut.service"),
        f"[Unit]\nRequiresMountsFor={BOOT_MOUNT}\n"
        f"[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStop={CUT_CONNECTION}\n",
    )
    run("systemctl", "daemon-reload")
    run("systemctl", "start", "cut")
    (BOOT_MOUNT / "before").write_text("written before the reboot")


def story(boot):
    """What a boot's journal tells of the units' jobs, and of the client's handshakes."""
    events = []
    for line in run("journalctl", "--quiet", "--boot", boot, "-o", "json").stdout.splitlines():
        record = json.loads(line)
        if record.get("TLSHD_ROLE") == "client" and "TLSHD_RESULT" in record:
            events.append(f"handshake {record['TLSHD_RESULT']}")
        elif record.get("UNIT") in ("tlshd.service", "mnt-boot.mount", "cut.service"):
            words = [record.get(name) for name in ("JOB_TYPE", "JOB_RESULT", "UNIT_RESULT")]
            if any(words):
                events.append(" ".join(filter(None, [record["UNIT"], *words])))
    return events


def assert_in_order(events, *wanted):
    rest = iter(events)
    assert all(event in rest for event in wanted), events
    assert not [e for e in events if e.endswith(("timeout", "exit-code", "signal"))], events


@pytest.mark.long
def test_reboot_with_the_mount_in_fstab(request, service):
    reboot = Reboot(request.node.name)
    if not reboot.done:
        prepare_reboot()
        reboot()
    wait_for(lambda: os.path.ismount(BOOT_MOUNT), "the mount in fstab")
    assert (BOOT_MOUNT / "before").read_text() == "written before the reboot"
    with nfs.Mount(BOOT_MOUNT, nfs.ROOT) as mount:
        mount.compare_data()
    assert_in_order(
        story(-1),
        *("cut.service stop", "handshake ok", "mnt-boot.mount stop done"),
        *("tlshd.service stop", "tlshd.service stop done"),
    )
    assert_in_order(
        story(0),
        *("tlshd.service start done", "mnt-boot.mount start", "handshake ok"),
        "mnt-boot.mount start done",
    )


@pytest.mark.long
def test_host_with_no_configuration(service):
    """It gets the default, even if tlshd was there before, and a purge leaves nothing."""
    packages.need("ktls-utils")
    packages.apt("purge", "ktls-utils")
    packages.install("tlshd")
    assert daemon.CONFIG.read_text() == Path("/src/config/config").read_text()
    assert service.property("SubState") == "running"
    assert service.property("UnitFileState") == "enabled"
    packages.apt("purge", "tlshd")
    assert not daemon.CONFIG.parent.exists()
    assert not list(Path("/etc/systemd/system").glob("*/tlshd.service"))


@pytest.mark.long
def test_over_an_installation_from_source(service):
    for name in filter(packages.is_installed, ("tlshd", "ktls-utils")):
        packages.apt("purge", name)
    run("dpkg-deb", "--extract", packages.file_of("tlshd"), "/")
    replace_file(daemon.CONFIG, EDITED.read_text())
    run("systemd-sysusers")
    run("systemctl", "daemon-reload")
    service.systemctl("start")
    packages.install("tlshd")
    assert runs_the_installed_program(service)
