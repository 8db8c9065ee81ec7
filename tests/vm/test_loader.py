# SPDX-License-Identifier: GPL-2.0-or-later
"""Loading files from a real NFS mount that hangs, with little memory, and from other users."""

import contextlib
import errno
import os
import signal
import socket
import time
from pathlib import Path

import pytest
from support import ctl, openssl, peers, process
from support.system import replace_file, run, wait_for

SILENT = "its file system does not answer"
KEPT = "the last good version stays in use"
AT_FDCWD = -100
SENDMSG, RECVMSG = "46", "47"


def assert_revoked(tlshd, pki, identity):
    tlshd.forget()
    peers.refusal(peers.rpc_client, openssl.client(pki.ca, identity))
    tlshd.handshakes(role="server", cause="cert-revoked")


def assert_in_force(tlshd, pki, revoked):
    peers.rpc_client(openssl.client(pki.ca, pki.client)).close()
    assert_revoked(tlshd, pki, revoked)


@pytest.fixture
def revoked(pki):
    return pki.ca.issue_client("revoked")


@pytest.fixture
def on_nfs(tlshd, pki, nfs_client, swap_file, revoked):
    """on_nfs(...) mounts, and has both roles take their trust store and CRL from that mount."""

    def mount(*arguments, **options):
        made = nfs_client.mount(*arguments, options=["hard", "noac"], **options)
        replace_file(made.exported / "ca.pem", pki.ca.chain())
        replace_file(made.exported / "crl.pem", pki.ca.crl_file(revoked).read_bytes())
        keys = {"x509.truststore": made.path / "ca.pem", "x509.crl": made.path / "crl.pem"}
        tlshd.configure(client=keys, server=keys)
        tlshd.reload()
        assert_in_force(tlshd, pki, revoked)
        return made

    # With a delegation, the client would not have to ask the server.
    swap_file("/proc/sys/fs/leases-enable", 0)
    yield mount
    tlshd.configure()
    tlshd.reload()


@contextlib.contextmanager
def loopback_nfs_dropped():
    chain = "type filter hook output priority 0; ip daddr 127.0.0.1 tcp dport 2049 drop;"
    run("nft", f"table inet hang {{ chain out {{ {chain} }}; }}")
    try:
        yield
    finally:
        run("nft", "delete table inet hang")


@pytest.mark.long
def test_files_on_a_mount_whose_server_is_away(tlshd, pki, on_nfs, revoked, psk, nvme_target):
    mount = on_nfs("none", host="127.0.0.1")
    nvme_target.listen()
    crl, later, last = mount.path / "crl.pem", *map(pki.ca.issue_client, ("later", "last"))
    finished = replace_file(mount.exported / "next.pem", pki.ca.crl_file(last).read_bytes())
    with loopback_nfs_dropped():
        tlshd.message(f"{crl}: {SILENT}", KEPT)
        assert f"{crl}: {SILENT}" in ctl.text("status", status=1)
        assert_in_force(tlshd, pki, revoked)
        peers.nvme_client(openssl.psk_client(psk)).close()

        tlshd.restart()
        tlshd.message(f"{crl}: {SILENT}", KEPT)
        assert_in_force(tlshd, pki, revoked)
        replace_file(mount.exported / "crl.pem", pki.ca.crl_file(revoked, later).read_bytes())
    tlshd.message(f"Loaded x509.crl {crl}")
    assert_revoked(tlshd, pki, later)

    # NFS refuses a lease, which must not make a finished file look half written.
    finished.replace(mount.exported / "crl.pem")
    assert_revoked(tlshd, pki, last)


@pytest.mark.parametrize("ending", [signal.SIGCONT, signal.SIGKILL], ids=["running", "restarted"])
def test_files_on_the_mount_that_needs_the_handshake(tlshd, pki, on_nfs, revoked, ending):
    mount = on_nfs("mtls")
    pid = tlshd.main_pid()
    with process.frozen(pid):
        assert run("ss", "--kill", "--tcp", "--no-header", "dport = 2049").stdout
        tlshd.forget()
        os.kill(pid, ending)
    mount.compare_data()
    tlshd.handshakes(role="client", result="ok")
    if ending == signal.SIGKILL:
        tlshd.message(f"{mount.path}/crl.pem: {SILENT}", KEPT)
    assert_in_force(tlshd, pki, revoked)
    wait_for(lambda: ctl.ask("status", status=None)["healthy"], "the files to be read again")


def test_a_crl_too_large_for_the_units_memory(tlshd, pki, nfsd, workdir, revoked):
    later = pki.ca.issue_client("later")
    crl = pki.ca.large_crl_file(100_000, revoked).replace(workdir / "crl")
    tlshd.configure(server={"x509.crl": crl})
    tlshd.override("MemoryMax=48M")
    assert_in_force(tlshd, pki, revoked)
    before = set(tlshd.processes())

    pki.ca.large_crl_file(1_000_000, revoked, later).replace(crl)
    tlshd.message(crl, "perhaps for lack of memory", KEPT)
    assert_in_force(tlshd, pki, revoked)
    assert str(crl) in ctl.text("status", status=1)
    assert "oom_kill 1\n" in (tlshd.CGROUP / "memory.events").read_text()
    assert before <= set(tlshd.processes())

    pki.ca.crl_file(revoked, later).replace(crl)
    tlshd.message(f"Loaded x509.crl {crl}")
    assert_revoked(tlshd, pki, later)


def test_another_users_file_is_not_loaded_half_written(tlshd, pki, nfsd, workdir, revoked):
    """Its first half is a whole CRL, which would load."""
    later = pki.ca.issue_client("later")
    crl = replace_file(workdir / "crl", pki.ca.crl_file(revoked).read_bytes(), 0o600)
    os.chown(crl, 1000, 1000)
    tlshd.configure(server={"x509.crl": crl})
    tlshd.reload()
    assert_in_force(tlshd, pki, revoked)
    with open(crl, "wb", 0) as writer:
        writer.write(pki.ca.crl_file(later).read_bytes())
        # A daemon that cannot take a lease goes by the file's times, and these would mislead it.
        os.utime(crl, (0, 0))
        peers.rpc_client(openssl.client(pki.ca, later)).close()
    tlshd.message(f"Loaded x509.crl {crl}")
    assert_revoked(tlshd, pki, later)


def has_loaded(pid):
    """With the supervisor frozen, waits until that loader is idle or dead."""

    def is_still():
        call = Path(f"/proc/{pid}/syscall").read_text().split()[0]
        return call in (SENDMSG, RECVMSG) or process.status(pid)["State"].startswith("Z")

    wait_for(is_still, "the loader to finish")
    return "tlshd-progress" in Path(f"/proc/{pid}/maps").read_text()


@contextlib.contextmanager
def finished_loader(tlshd):
    """A loader waits for the supervisor to end it, so it stays while that is frozen."""
    supervisor = tlshd.main_pid()
    for step in range(20):
        os.kill(supervisor, signal.SIGHUP)
        time.sleep(0.001 * 1.5**step)
        with process.frozen(supervisor):
            if pid := next(filter(has_loaded, tlshd.processes("--loader")), None):
                yield pid
                return
    pytest.fail("no loader was caught")


def test_the_loader_can_read_files_and_do_little_else(tlshd, workdir):
    path = bytes(replace_file(workdir / "file", "text"))
    with finished_loader(tlshd) as pid:
        limits = Path(f"/proc/{pid}/limits").read_text().split()
        assert int(limits[limits.index("data") + 2]) == 1 << 30
        with process.Inside(pid) as inside:
            assert inside.call(257, AT_FDCWD, path, os.O_RDONLY) >= 0
            refused = {
                "open for writing": (257, AT_FDCWD, path, os.O_WRONLY),
                "truncate": (257, AT_FDCWD, path, os.O_RDONLY | os.O_TRUNC),
                "unlink": (87, path),
                "socket": (41, socket.AF_UNIX, socket.SOCK_DGRAM, 0),
                "datagram pair": (53, socket.AF_UNIX, socket.SOCK_DGRAM, 0, bytes(8)),
                "execve": (59, path, 0, 0),
                "kill": (62, pid, 0),
                "keyctl": (250, 0, -4, 0),
            }
            results = {name: inside.call(*call) for name, call in refused.items()}
        assert results == dict.fromkeys(refused, -errno.EPERM)
    tlshd.reload()
