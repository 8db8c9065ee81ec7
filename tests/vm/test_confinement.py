# SPDX-License-Identifier: GPL-2.0-or-later
"""What a flaw in a worker or the signer would and would not give a peer."""

import errno
import os
import pwd
import re
import socket
import struct
import subprocess
from pathlib import Path

import pytest
from support import openssl, peers, process
from support.storm import Storm
from support.system import run, wait_for

CHILDREN = [("--worker", "client"), ("--worker", "server"), ("--signer",)]
SOL_TLS, TLS_TX, AT_FDCWD = 282, 1, -100
SETSOCKOPT, GETSOCKOPT = 54, 55

# x86-64's call numbers and their arguments. Each is harmless, and gives something
# other than EPERM where nothing confines it.
ESCAPES = {
    "open": (2, b"/etc/passwd", os.O_RDONLY),
    "openat": (257, AT_FDCWD, b"/etc/passwd", os.O_RDONLY),
    "socket": (41, socket.AF_UNIX, socket.SOCK_DGRAM, 0),
    "socketpair": (53, socket.AF_UNIX, socket.SOCK_DGRAM, 0, bytes(8)),
    "connect": (42, 3, bytes(16), 16),
    "execve": (59, b"/no/such/program", 0, 0),
    "ptrace": (101, 16, 0x3FFFFF, 0, 0),
    "process_vm_readv": (310, 0x3FFFFF, 0, 0, 0, 0, 0),
    "kill": (62, 0x3FFFFF, 0),
    "keyctl": (250, 0, -4, 0),
    "executable memory": (9, 0, 4096, 7, 0x22, -1, 0),
    "io_uring": (425, 0, 0),
}


def child(tlshd, *arguments):
    """The one child with these arguments, once its sandbox is closed."""

    def confined():
        pids = tlshd.processes(*arguments)
        return len(pids) == 1 and process.status(pids[0])["CapPrm"] == "0" * 16 and pids[0]

    return wait_for(confined, f"one confined {arguments}")


@pytest.fixture
def fresh(tlshd):
    tlshd.restart()
    return tlshd


def refused_calls(pid):
    with process.Inside(pid) as inside:
        return {name for name, call in ESCAPES.items() if inside.call(*call) == -errno.EPERM}


def test_children_have_no_privilege_and_no_way_out(fresh, nfs_client):
    user = pwd.getpwnam("tlshd")
    for arguments in CHILDREN:
        pid = child(fresh, *arguments)
        status = process.status(pid)
        assert status["Uid"].split() == [str(user.pw_uid)] * 4
        assert status["Gid"].split() == [str(user.pw_gid)] * 4
        assert status["Groups"] == ""
        assert {status[name] for name in ("CapInh", "CapPrm", "CapEff", "CapAmb")} == {"0" * 16}
        assert status["NoNewPrivs"] == "1"
        assert os.listdir(f"/proc/{pid}/root") == []
        # The files in /proc of a process that is not dumpable belong to root.
        assert os.stat(f"/proc/{pid}/mem").st_uid == 0
        assert refused_calls(pid) == set(ESCAPES)
    nfs_client.works("mtls")

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as control:
        wait_for(
            lambda: Path(f"/proc/{control.pid}/syscall").read_text()[:2] == "0 ", "cat to read"
        )
        assert refused_calls(control.pid) == set()


def test_worker_cannot_read_keys_back(fresh, psk, nvme_target):
    nvme_target.listen()
    worker = child(fresh, "--worker", "server")
    before = set(os.listdir(f"/proc/{worker}/fd"))
    keys = struct.pack("HH", 0x0304, 51) + os.urandom(36)
    with Storm(fresh, psk) as storm:
        storm.stall("127.1.0.1")
        new = set(os.listdir(f"/proc/{worker}/fd")) - before
        (fd,) = (int(n) for n in new if "socket" in os.readlink(f"/proc/{worker}/fd/{n}"))
        with process.Inside(worker) as inside:
            assert inside.call(SETSOCKOPT, fd, SOL_TLS, TLS_TX, keys, len(keys)) == 0
            size = struct.pack("I", len(keys))
            assert inside.call(GETSOCKOPT, fd, SOL_TLS, TLS_TX, bytes(40), size) == -errno.EPERM
            assert (
                inside.call(SETSOCKOPT, fd, socket.SOL_SOCKET, socket.SO_RCVBUF, size, 4)
                == -errno.EPERM
            )
        with socket.socket(fileno=process.copy_descriptor(worker, fd)) as control:
            assert control.getsockopt(SOL_TLS, TLS_TX, len(keys)) == keys


def forms_of(identity):
    """What its private key can look like in memory: a number in either order, or PEM."""
    scalar = identity.key.private_numbers().private_value
    return [
        scalar.to_bytes(32, "big"),
        scalar.to_bytes(32, "little"),
        identity.key_bytes().splitlines()[2],
    ]


def test_only_the_signer_and_supervisor_hold_private_keys(fresh, pki, nfs_client):
    nfs_client.works("mtls")
    signer = process.memory(child(fresh, "--signer"))
    for role in ("client", "server"):
        worker = process.memory(child(fresh, "--worker", role))
        own = getattr(pki, role)
        assert own.certificate.signature in worker
        assert any(form in signer for form in forms_of(own))
        assert not any(form in worker for form in forms_of(pki.client) + forms_of(pki.server))


def test_replaced_key_is_wiped(fresh, pki, nfs_client):
    old = pki.ca.issue_server()
    fresh.configure(server=old)
    nfs_client.works("tls")

    def holders():
        return [
            pid for pid in fresh.processes() if any(f in process.memory(pid) for f in forms_of(old))
        ]

    assert len(holders()) == 2
    fresh.configure()
    nfs_client.works("tls")
    wait_for(lambda: not holders(), "the old key to be gone from all processes", 20)


def test_psk_is_wiped_after_its_handshake(fresh, psk, nvme_target, nvme_host):
    nvme_target.listen()
    with Storm(fresh, psk) as storm:
        storm.connect("127.1.0.1", storm.hello).recv(1)
        assert psk.secret in process.memory(child(fresh, "--worker", "server"))
    nvme_host.works()
    fresh.handshakes(4, result="ok")
    assert [pid for pid in fresh.processes() if psk.secret in process.memory(pid)] == []


def test_worker_is_replaced_after_its_share(fresh, psk, nvme_target):
    fresh.configure(sections={"limits": {"worker_handshakes": 3}})
    nvme_target.listen()
    first = child(fresh, "--worker", "server")
    for _ in range(2):
        peers.nvme_client(openssl.psk_client(psk)).close()
    assert child(fresh, "--worker", "server") == first
    for _ in range(2):
        peers.nvme_client(openssl.psk_client(psk)).close()
    assert child(fresh, "--worker", "server") != first
    assert len(fresh.handshakes(4, result="ok")) == 4


def test_worker_that_breaks_the_protocol_is_replaced(fresh, psk, nvme_target):
    nvme_target.listen()
    worker = child(fresh, "--worker", "server")
    with socket.socket(fileno=process.copy_descriptor(worker, 3)) as channel:
        channel.send(b"not a message")
    fresh.message(f"Replacing server worker {worker}", "broke the protocol")
    peers.nvme_client(openssl.psk_client(psk)).close()
    assert child(fresh, "--worker", "server") != worker


def test_unit_exposure(tlshd, figure):
    report = run("systemd-analyze", "security", "tlshd.service").stdout
    score = float(re.search(r"Overall exposure level for tlshd.service: ([\d.]+)", report)[1])
    figure(f"exposure {score}")
    assert score <= 2.5, report
