# SPDX-License-Identifier: GPL-2.0-or-later
"""Our SELinux module on Debian's policy, enforcing."""

import ctypes
import os
import re
from pathlib import Path

import pytest
from support import ctl, daemon, net, openssl, peers, process
from support.reboot import Reboot
from support.services import tlsa
from support.system import library, product, run, wait_for

pytestmark = [
    pytest.mark.platform,
    pytest.mark.machine("selinux", append="security=selinux audit_backlog_limit=8192"),
    pytest.mark.needs("selinux"),
    pytest.mark.timeout(900),
]

SYSLOG_READ_CLEAR = 4


def denials():
    """Those in which one of our types takes part, since the last call."""
    log = ctypes.create_string_buffer(4 << 20)
    assert library("libc.so.6").klogctl(SYSLOG_READ_CLEAR, log, len(log)) >= 0
    lines = re.findall(r"avc: +denied.*", log.value.decode(errors="replace"))
    print(*(line for line in lines if "permissive=0" in line), sep="\n")
    return [line for line in lines if ":ktlshd_" in line]


def test_the_policy_loads():
    reboot = Reboot("selinux")
    if not reboot.done:
        run("tar", "-C", "/", "-xf", product("selinux") / "policy.tar")
        run("load_policy")
        unused = ("-e/usr/include", "-e/usr/src", "-e/usr/share/man")
        run("restorecon", "-Rx", *unused, "/", timeout_s=800)
        reboot()
    run(
        "restorecon",
        "-R",
        daemon.OURS,
        "/usr/sbin/tlshdctl",
        "/usr/sbin/tlshd-fetch",
        "/etc/tlshd",
        "/usr/lib/systemd/system",
    )
    assert ":ktlshd_exec_t:" in os.getxattr(daemon.OURS, "security.selinux").decode()


@pytest.fixture
def enforcing(swap_file, pki, nfsd, nvme_modules):
    """Afterwards nothing may have been denied."""
    swap_file("/proc/sys/kernel/printk_ratelimit", 0)
    for identity in (pki.ca, pki.server, pki.client):
        files = (identity.cert_file.parent, identity.cert_file, identity.key_file)
        run("chcon", "-t", "cert_t", *files)
    run("setsebool", "nfs_export_all_rw", "on")
    denials()
    swap_file("/sys/fs/selinux/enforce", 1)
    yield
    found = denials()
    assert not found, "\n".join(found)


def test_main_job(enforcing, tlshd, pki, nfs_client, psk, nvme_target, nvme_host):
    for pid in tlshd.processes():
        assert ":ktlshd_t:" in Path(f"/proc/{pid}/attr/current").read_text()
    nfs_client.works("mtls", path="/mtls")
    nvme_target.listen()
    nvme_host.works()

    with peers.rpc_client(openssl.client(pki.ca, pki.client), address=net.ADDRESS) as stream:
        tlshd.restart()
        assert ctl.session_of(stream)["identity"] == pki.client.subject
        tlshd.configure(server={"x509.crl": pki.ca.crl_file(pki.client)})
        ctl.await_reset(stream)
    tlshd.configure()
    tlshd.systemctl("reload")
    run("systemctl", "start", "tlshd-metrics")
    assert "tlshd_up 1" in Path("/run/tlshd-metrics/tlshd.prom").read_text()
    assert ctl.ask("status")["healthy"]
    (worker, *_) = tlshd.processes("--worker")
    assert process.status(worker)["Seccomp"] == "2"


def test_other_files_are_out_of_reach(enforcing, tlshd, pki, nfs_client):
    identity = pki.ca.issue_client("secret")
    run("chcon", "-t", "shadow_t", identity.key_file)
    tlshd.configure(client=identity)
    tlshd.message(identity.key_file, "Permission denied")
    run("chcon", "-t", "cert_t", identity.key_file)
    tlshd.reload()
    assert all("shadow_t" in line for line in denials())
    nfs_client.works("mtls", path="/mtls")
    tlshd.handshake("server", result="ok", identity=identity.subject)


def test_fetch_service(enforcing, tlshd, fetch, pki, nfs_client, web, responder, dns, swap_file):
    name = "nas.example.com"
    swap_file("/etc/hosts", f"{Path('/etc/hosts').read_text()}{net.ADDRESS} {name}\n")
    run("chcon", "-t", "etc_t", "/srv", dns.directory, dns.anchor)
    run("chcon", "-t", "bin_t", "/usr/sbin/nsd")  # Its own domain would keep it from our zone.
    web.pages["/ca.crl"] = pki.ca.crl()
    responder.serve(good=[pki.client])
    dns.serve(f"_2049._tcp.nas {tlsa(pki.server)}")
    checks = {"x509.crl_url": web.url("/ca.crl"), "x509.ocsp": "required"}
    checks["x509.ocsp_url"] = responder.url
    tlshd.configure(server=checks, sections={"authenticate": {"dane": "require"} | dns.settings})
    wait_for(lambda: ctl.ask("status", status=None)["healthy"], "the download")
    nfs_client.works("mtls", name, path="/mtls")
    tlshd.handshakes(role="client", result="ok", dane="yes")
    tlshd.handshakes(role="server", result="ok", ocsp="fetched")
    assert ":ktlshd_fetch_t:" in run("ps", "-o", "label", "-C", "tlshd-fetch").stdout
