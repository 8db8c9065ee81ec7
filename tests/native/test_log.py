# SPDX-License-Identifier: GPL-2.0-or-later
"""Handshakes go on while whoever reads the log does not."""

import contextlib
import os
import re
import select
import socket
import subprocess
from pathlib import Path

import pytest
from kernel import PATIENCE_S
from support import openssl
from support.nvme import Psk
from support.system import wait_for

PADDING = "padding"

# Gives the daemon a /run and a /dev of its own, in which $2 leads to the socket $1.
PRIVATE_LOG = """
    mkdir "$1.dev"
    for node in null urandom; do
        touch "$1.dev/$node"
        mount --no-mtab --bind "/dev/$node" "$1.dev/$node"
    done
    mount --no-mtab --rbind "$1.dev" /dev
    mount --no-mtab -t tmpfs none /run
    mkdir -p "${2%/*}"
    ln -s "$1" "$2"
    shift 2
    exec "$@"
"""


class Reader:
    """The log's reader, which is frozen except while a test calls until()."""

    def __init__(self):
        self.entries = []

    def until(self, text):
        """Returns the entries since the last call, up to the first that holds `text`."""
        taken = []
        while not taken or text not in taken[-1]:
            while not self.entries:
                assert select.select([self.fd], [], [], PATIENCE_S)[0], f"no line has {text}"
                self.entries = [entry for entry in self.read() if entry != PADDING]
            taken.append(self.entries.pop(0))
        return taken


class Datagrams(Reader):
    def __init__(self, directory):
        super().__init__()
        self.address = str(directory / "reader")
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(self.address)
        self.fd = self.socket.fileno()
        self.descriptors = 0  # How many have come with the datagrams.

    def read(self):
        data, fds, _, _ = socket.recv_fds(self.socket, 1 << 18, 1)
        for fd in fds:
            self.descriptors += 1
            os.close(fd)
        return [data.decode()]

    def fill(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
                    sock.sendto(PADDING.encode(), socket.MSG_DONTWAIT, self.address)

    def close(self):
        self.socket.close()


class SystemLog(Datagrams):
    def __init__(self, directory, path):
        # In a chroot the propagation cannot be changed, which is harmless if nothing is shared.
        is_shared = "shared:" in Path("/proc/self/mountinfo").read_text()
        unshare = ("unshare", "--mount", "--propagation", "private" if is_shared else "unchanged")
        if subprocess.run([*unshare, "true"]).returncode != 0:
            pytest.skip(f"only root can give the daemon a {path} of its own")
        super().__init__(directory)
        prefix = (*unshare, "sh", "-ec", PRIVATE_LOG, "sh", self.address, path)
        self.options = {"flags": (), "prefix": prefix, "stderr": subprocess.DEVNULL}


class Stream(Reader):
    def __init__(self, fds, blocking=True):
        super().__init__()
        self.fd, self.theirs = fds
        self.blocking, self.partial = blocking, b""
        os.set_blocking(self.theirs, blocking)
        self.options = {"stderr": self.theirs}

    def read(self):
        *lines, self.partial = (self.partial + os.read(self.fd, 1 << 16)).split(b"\n")
        return [line.decode().strip() for line in lines if line.strip()]

    def check_flags(self):
        """The daemon shares them with us, and must leave them alone."""
        assert os.get_blocking(self.theirs) == self.blocking

    def fill(self):
        self.check_flags()
        os.set_blocking(self.theirs, False)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(self.theirs, b"\n" * 512)
        os.set_blocking(self.theirs, self.blocking)

    def close(self):
        self.check_flags()
        os.close(self.fd)
        os.close(self.theirs)


READERS = {
    "journal": lambda directory: SystemLog(directory, "/run/systemd/journal/socket"),
    "syslog": lambda directory: SystemLog(directory, "/dev/log"),
    "pipe": lambda _: Stream(os.pipe()),
    "nonblocking-pipe": lambda _: Stream(os.pipe(), blocking=False),
    "socket": lambda _: Stream([end.detach() for end in socket.socketpair()]),
    "terminal": lambda _: Stream(os.openpty()),
}


@pytest.fixture(params=READERS)
def reader(request, stopped_tlshd):
    with contextlib.closing(READERS[request.param](stopped_tlshd.directory)) as made:
        stopped_tlshd.spawn(**made.options)
        made.until(" is ready")
        yield made


def only(*names):
    return pytest.mark.parametrize("reader", names, indirect=True)


def shake_hands(tlshd, name):
    psk = Psk(subsystem=f"nqn.{name}")
    tlshd.keys.add("psk", psk.identity, psk.secret)
    return tlshd.serve(openssl.psk_client(psk), "psk").succeeded()


def names_in(entries):
    return [found[1] for entry in entries if (found := re.search(r"nqn\.(\w+)\"", entry))]


def lost(tlshd):
    """The count, on which the JSON, the text and the metric must agree."""
    count = tlshd.ask("status")["log_lines_lost"]
    assert re.search(rf"Log:? +{count} lines lost", tlshd.ctl("status").stdout)
    assert f"\ntlshd_log_lines_lost_total {count}\n" in tlshd.ctl("metrics").stdout
    return count


def flood(tlshd):
    """Makes the daemon log about 6 MiB, in errors about files with very long names."""
    for turn in range(4):
        sections = {
            f"authenticate.server 10.0.0.{host}": {"x509.crl": f"/{turn}/{host}/{'x' * 16000}"}
            for host in range(100)
        }
        tlshd.configure(sections=sections)
        tlshd.reload(status=1)
    tlshd.configure()
    tlshd.reload()


def test_a_burst_is_kept_in_order(stopped_tlshd, reader):
    reader.fill()
    names = [f"n{number}" for number in range(20)]
    for name in names:
        shake_hands(stopped_tlshd, name)
    assert lost(stopped_tlshd) == 0
    assert names_in(reader.until("nqn.n19")) == names


@only("journal")
def test_the_journal_gets_every_field(stopped_tlshd, reader):
    def refuse(name):
        client = openssl.psk_client(Psk(subsystem=f"nqn.{name}"))
        return stopped_tlshd.serve(client, "psk").failed("psk-unknown").record

    direct = refuse("direct\nPRIORITY=0")
    reader.fill()
    queued = refuse("queued")
    for record, entry in zip((direct, queued), reader.until("nqn.queued"), strict=True):
        fields = [tuple(line.split("=", 1)) for line in entry.splitlines()]
        wanted = record | {"PRIORITY": "4", "SYSLOG_IDENTIFIER": "tlshd"}
        assert sorted(fields) == sorted((k, v.replace("\n", r"\x0a")) for k, v in wanted.items())


@only("journal", "syslog", "pipe")
def test_lost_lines_are_counted(stopped_tlshd, reader):
    reader.fill()
    flood(stopped_tlshd)
    before = lost(stopped_tlshd)
    assert before > 0
    for name in ("a", "b", "c"):
        shake_hands(stopped_tlshd, name)
    assert lost(stopped_tlshd) == before + 3

    *kept, notice = reader.until("log lines were lost")
    assert re.search(rf"\b{before + 3} log lines were lost", notice)
    assert 3 << 20 < sum(map(len, kept)) < 5 << 20
    shake_hands(stopped_tlshd, "after")
    assert len(reader.until("nqn.after")) == 1
    assert lost(stopped_tlshd) == before + 3


@only("journal")
def test_lines_for_a_journal_that_is_gone_are_counted(stopped_tlshd, reader):
    os.rename(reader.address, f"{reader.address}.away")
    for name in ("a", "b"):
        shake_hands(stopped_tlshd, name)
    wait_for(lambda: stopped_tlshd.ask("status")["log_lines_lost"] == 2, "both lines to be lost")
    os.rename(f"{reader.address}.away", reader.address)
    shake_hands(stopped_tlshd, "back")
    assert names_in(reader.until("\nTLSHD_LOST=2\n")) == ["back"]


@only("journal", "pipe")
def test_queued_lines_are_written_at_exit(stopped_tlshd, reader):
    reader.fill()
    shake_hands(stopped_tlshd, "last")
    stopped_tlshd.process.terminate()
    wait_for(lambda: not stopped_tlshd.children(), "the daemon to end its children")
    assert names_in(reader.until("nqn.last")) == ["last"]
    assert stopped_tlshd.process.wait(PATIENCE_S) == 0


@only("syslog", "pipe")
def test_a_frozen_log_does_not_prevent_exit(stopped_tlshd, reader):
    reader.fill()
    shake_hands(stopped_tlshd, "last")
    stopped_tlshd.stop()


def test_every_series_is_there_from_the_start(tlshd, pki):
    def series():
        lines = tlshd.ctl("metrics").stdout.splitlines()
        return sorted(line.rpartition(" ")[0] for line in lines if not line.startswith("#"))

    at_start = series()
    assert len(at_start) == len(set(at_start))
    tlshd.serve(openssl.psk_client(Psk()), "psk").failed("psk-unknown")
    tlshd.connect(openssl.server(pki.server), peer_name="other.test").failed("cert-name")
    live = tlshd.serve(openssl.client(pki.ca, pki.client)).succeeded()
    tlshd.configure(server={"deny.subject": "CN=client"})
    tlshd.reload()
    live.await_reset()
    assert 'tlshd_sessions_closed_total{cause="policy-denied"} 1\n' in tlshd.ctl("metrics").stdout
    assert series() == at_start


def test_a_frozen_service_manager(stopped_tlshd):
    with contextlib.closing(Datagrams(stopped_tlshd.directory)) as manager:
        manager.fill()
        stopped_tlshd.environment |= {"NOTIFY_SOCKET": manager.address, "WATCHDOG_USEC": "200000"}
        stopped_tlshd.start()
        shake_hands(stopped_tlshd, "meanwhile")
        assert "FDSTORE=1" in "".join(manager.until("READY=1"))
        assert manager.descriptors == 2
        for _ in range(3):
            manager.until("WATCHDOG=1")
        stopped_tlshd.stop()
        manager.until("STOPPING=1")
