# SPDX-License-Identifier: GPL-2.0-or-later
"""From an RPM of ktls-utils to ours, under a live mount. The tests build on each other."""

from pathlib import Path

import pytest
from support import daemon, net
from support.system import product, run, wait_for

pytestmark = [
    pytest.mark.platform,
    pytest.mark.machine("rpm", install=False),
    pytest.mark.needs("rpm"),
    pytest.mark.timeout(600),
]


def install(name, *flags):
    """Debian's rpm does not know which libraries are there."""
    (path,) = product("rpm").glob(f"{name}-[0-9]*.rpm")
    output = run("rpm", "--upgrade", "--nodeps", *flags, path).stdout
    assert "scriptlet failed" not in output and "saved as" not in output


def state(service):
    return service.property("ActiveState"), service.property("UnitFileState")


def erase():
    run("rpm", "--erase", "tlshd")
    assert not Path(daemon.OURS).exists()
    assert not list(Path("/etc/systemd/system").rglob("tlshd.service"))


@pytest.mark.parametrize("in_use", [True, False], ids=["in-use", "disabled"])
def test_replaces_ktls_utils(shown_journal, pki, nfs_client, in_use):
    service = daemon.Service(shown_journal, pki)
    install("ktls-utils")
    edited = daemon.config_text(pki)
    daemon.OLD_CONFIG.write_text(edited)
    run("systemctl", "daemon-reload")
    if in_use:
        service.systemctl("enable", "--now")
        pid = int(service.property("MainPID"))
        wait_for(lambda: pid in dict(net.subscriptions()), "ktls-utils to subscribe")
        mount = nfs_client.mount("mtls", path="/mtls")
    before = state(service)

    for flags in ((), ("--replacepkgs",)):
        install("tlshd", *flags)
        assert state(service) == before
        assert daemon.OLD_CONFIG.read_text() == edited and not daemon.CONFIG.exists()
    assert run("rpm", "--query", "--all", "--queryformat=%{name}").stdout == "tlshd"
    if in_use:
        service.forget()
        mount.compare_data()
        run("ss", "-K", "-t", "dport", "=", ":2049")
        mount.compare_data()
        mount.close()
        service.handshake("server", result="ok", identity=pki.client.subject)
        assert "no unprivileged user" not in run("journalctl", "-t", "tlshd").stdout
    erase()
    assert daemon.OLD_CONFIG.read_text() == edited


def test_on_a_new_host():
    daemon.OLD_CONFIG.unlink()
    install("tlshd")
    assert daemon.CONFIG.read_text() == Path("/src/config/config").read_text()
    run("systemctl", "start", "tlshd")
    run("tlshdctl", "status")
