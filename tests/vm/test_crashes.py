# SPDX-License-Identifier: GPL-2.0-or-later
"""Processes that die or freeze, and storage that must not notice."""

import concurrent.futures
import contextlib
import errno
import itertools
import mmap
import os
import random
import signal
import threading

import pytest
from support import nfs, nvme, process
from support.storm import Storm
from support.system import replace_file, run, wait_for

BLOCK = 32768
CHILDREN = {
    "client": ("--worker", "client"),
    "server": ("--worker", "server"),
    "signer": ("--signer",),
}


@pytest.fixture
def background():
    with concurrent.futures.ThreadPoolExecutor() as executor:
        yield executor.submit


@pytest.fixture
def full_handshakes(tlshd):
    """A resumed one would not need the signer."""
    tlshd.configure(client={"tls.resumption": "no"})


def main_pid(tlshd):
    return int(tlshd.property("MainPID"))


def cut_connections():
    """Resets them at the server's end, as a failover does."""
    ports = f"( sport = :{nfs.PORT} or sport = :{nvme.PORT} )"
    return run(
        "ss", "--kill", "--numeric", "--no-header", "--tcp", "state", "established", ports
    ).stdout


def write_through(mount):
    data = os.urandom(BLOCK)
    with open(mount.path / "file", "wb") as file:
        file.write(data)
        os.fsync(file.fileno())
    return (mount.exported / "file").read_bytes() == data


@pytest.mark.parametrize("name", CHILDREN)
@pytest.mark.usefixtures("full_handshakes")
def test_child_is_killed_with_a_handshake_in_hand(tlshd, nfs_client, upcalls, background, name):
    mount = nfs_client.mount("mtls")
    (victim,) = tlshd.processes(*CHILDREN[name])
    accepted = len(upcalls.events("cmd_accept"))
    with process.frozen(victim):
        cut_connections()
        write = background(write_through, mount)
        upcalls.wait("cmd_accept", accepted + 2)
        if name == "signer":
            wait_for(lambda: process.has_unread_message(victim), "a call to reach the signer")
        os.kill(victim, signal.SIGKILL)
    assert write.result(60)
    assert {r["TLSHD_STATUS"] for r in tlshd.handshakes(result="failed")} == {"ETIMEDOUT"}
    assert tlshd.handshakes(cause="child-died")
    assert set(upcalls.statuses(accepted + 4)) == {0, errno.ETIMEDOUT}
    assert len(upcalls.events("cmd_done")) == len(upcalls.events("cmd_accept"))


@pytest.mark.parametrize("name", CHILDREN)
@pytest.mark.usefixtures("full_handshakes")
def test_frozen_child_is_replaced(tlshd, nfs_client, name):
    mount = nfs_client.mount("mtls")
    (victim,) = tlshd.processes(*CHILDREN[name])
    with process.frozen(victim):
        cut_connections()
        assert write_through(mount)
        tlshd.message("Replacing", victim, "does not answer")
    assert {r["TLSHD_STATUS"] for r in tlshd.handshakes(result="failed")} == {"ETIMEDOUT"}
    wait_for(lambda: victim not in tlshd.processes(), "the frozen child to end")


@pytest.mark.long
def test_watchdog_catches_a_frozen_supervisor(tlshd, nfs_client):
    assert tlshd.property("WatchdogUSec") == "30s"
    tlshd.override("WatchdogSec=6s")
    mount, old = nfs_client.mount("mtls"), main_pid(tlshd)
    with process.frozen(old):
        cut_connections()
        assert write_through(mount)
    assert main_pid(tlshd) != old


@pytest.mark.parametrize("how", ["restart", "kill"])
def test_requests_queue_while_the_daemon_is_away(tlshd, nfs_client, upcalls, background, how):
    mount, old = nfs_client.mount("mtls"), main_pid(tlshd)
    replace_file(tlshd.config, "This keeps the next daemon from starting.")
    if how == "kill":
        os.kill(old, signal.SIGKILL)
    else:
        tlshd.systemctl("restart", "--no-block")
    tlshd.message("Cannot start")
    submitted = len(upcalls.events("submit"))
    cut_connections()
    write = background(write_through, mount)
    upcalls.wait("submit", submitted + 2)
    tlshd.configure()
    assert write.result(60)

    # The control: with nothing holding the subscription, the kernel fails the request.
    mount.close()
    tlshd.systemctl("stop")
    nfs_client.refused("mtls")


def test_stopping_answers_what_is_in_flight(tlshd, psk, nvme_target, upcalls):
    nvme_target.listen()
    with Storm(tlshd, psk) as storm:
        stalled = storm.stall("127.1.0.1")
        tlshd.restart()
        assert stalled.recv(1) == b""
    assert upcalls.statuses(1) == [errno.ETIMEDOUT]
    tlshd.handshake("server", cause="stopping")


class Writer(threading.Thread):
    """Writes blocks past the page cache, and reads each back from both ends."""

    def __init__(self, fd, stored):
        super().__init__(daemon=True)
        self.fd, self.stored = fd, stored
        self.blocks, self.error, self.stop = 0, None, threading.Event()
        self.start()

    def run(self):
        try:
            with mmap.mmap(-1, BLOCK) as page, open(self.stored, "rb", 0) as stored:
                while not self.stop.wait(0.1):
                    self.check_block(page, stored, self.blocks % 64 * BLOCK)
                    self.blocks += 1
        except (OSError, AssertionError) as error:
            self.error = error

    def check_block(self, page, stored, offset):
        page[:] = data = os.urandom(BLOCK)
        assert os.pwritev(self.fd, [page], offset) == BLOCK
        assert os.pread(stored.fileno(), BLOCK, offset) == data
        page[:] = bytes(BLOCK)
        assert os.preadv(self.fd, [page], offset) == BLOCK
        assert page[:] == data

    def advance(self):
        goal = self.blocks + 2
        wait_for(lambda: self.error or self.blocks >= goal, "I/O to go on", 150)
        assert not self.error

    def close(self):
        self.stop.set()
        self.join(60)
        os.close(self.fd)


def kill(tlshd, *arguments):
    for pid in tlshd.processes(*arguments):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def reconnects(tlshd, pki, nfs_client, nvme_target, nvme_host, upcalls, count):
    troubles = [
        tlshd.restart,
        lambda: os.kill(main_pid(tlshd), signal.SIGKILL),
        lambda: tlshd.configure(pki.ca.issue_client(), pki.ca.issue_server()),
        lambda: (kill(tlshd, "--worker"), kill(tlshd, "--signer")),
        lambda: tlshd.systemctl("reload"),
    ]
    chance = random.Random(5)
    nvme_target.listen()
    mount = nfs_client.mount("mtls", path="/mtls", options=["hard"])
    controller = nvme_host.connect("--tls", "--reconnect-delay=1", "--ctrl-loss-tmo=600")
    with controller.open_disk() as disk, contextlib.ExitStack() as stack:
        on_nfs = os.open(mount.path / "data", os.O_RDWR | os.O_CREAT | os.O_DIRECT)
        writers = [
            Writer(on_nfs, mount.exported / "data"),
            Writer(os.dup(disk.fileno()), nvme.DISK),
        ]
        for writer in writers:
            stack.callback(writer.close)
            writer.advance()
        for trouble in itertools.islice(itertools.cycle(troubles), count):
            submitted = len(upcalls.events("submit"))
            cut = cut_connections()
            assert f":{nfs.PORT}" in cut
            assert f":{nvme.PORT}" in cut
            # Before, during or after the handshakes.
            upcalls.wait("submit", submitted + chance.randrange(5))
            trouble()
            for writer in writers:
                writer.advance()
            wait_for(lambda: tlshd.property("ActiveState") == "active", "the daemon to be back")
    assert errno.EACCES not in upcalls.statuses(6 * count)


@pytest.mark.long
def test_io_through_reconnects(tlshd, pki, psk, nfs_client, nvme_target, nvme_host, upcalls):
    reconnects(tlshd, pki, nfs_client, nvme_target, nvme_host, upcalls, 5)


@pytest.mark.long
@pytest.mark.timeout(3000)
def test_io_through_50_reconnects(tlshd, pki, psk, nfs_client, nvme_target, nvme_host, upcalls):
    reconnects(tlshd, pki, nfs_client, nvme_target, nvme_host, upcalls, 50)
