# SPDX-License-Identifier: GPL-2.0-or-later
"""NFS and NVMe carry on through renewals of their keys. tests/native has when those come."""

import bisect
import mmap
import os
import statistics
import time

import pytest
from support import ctl, daemon, manual, nvme

BLOCK, BLOCKS = 65536, 16
RENEWED = "was reset to renew its keys"


class Load:
    """Writes and reads `device` past the page cache, and compares it with `backing`."""

    def __init__(self, device, backing):
        self.device, self.backing, self.page = device, backing, mmap.mmap(-1, BLOCK)
        self.calls = []  # when each ended, and how long it took

    def timed(self, call, offset):
        start = time.time()
        assert call(self.device.fileno(), [self.page], offset) == BLOCK
        self.calls.append((time.time(), time.time() - start))

    def step(self):
        offset = len(self.calls) // 2 % BLOCKS * BLOCK
        written, stored = os.urandom(BLOCK), os.urandom(BLOCK)
        self.page[:] = written
        self.timed(os.pwritev, offset)
        intact = os.pread(self.backing.fileno(), BLOCK, offset) == written
        assert intact, "the server stored other data than was written"
        os.pwrite(self.backing.fileno(), stored, offset)
        self.timed(os.preadv, offset)
        intact = self.page[:] == stored
        assert intact, "other data was read than the server holds"

    def through(self, tlshd, count):
        """Goes on until `count` renewals are behind it, and returns the longest wait after each."""
        seen = 0
        while seen <= count:
            self.step()
            seen = sum(RENEWED in record["MESSAGE"] for record in tlshd.records())
        stamps = (record["_SOURCE_REALTIME_TIMESTAMP"] for record in tlshd.messages(RENEWED))
        times = [int(stamp) / 1e6 for stamp in stamps]
        pauses = [0] * (len(times) + 1)
        for end, seconds in self.calls:
            after = bisect.bisect(times, end)
            pauses[after] = max(pauses[after], seconds)
        return pauses[1 : count + 1]


def assert_fresh_keys(tlshd, count):
    """A record has a group only if there was a key exchange."""
    made = tlshd.handshakes(count, role="client", result="ok")
    assert all("TLSHD_GROUP" in record for record in made)


def report(figure, what, pauses):
    median, longest = statistics.median(pauses), max(pauses)
    figure(f"{what}: {len(pauses)} renewals, median pause {median:.2f} s, longest {longest:.2f} s")


def long(*values):
    return pytest.param(*values, marks=[pytest.mark.long, pytest.mark.timeout(1500)])


@pytest.fixture(autouse=True)
def no_limit_afterwards(tlshd):
    yield
    tlshd.configure()


@pytest.mark.parametrize(
    ("role", "limit", "count"),
    [("server", "tls.max_bytes=256K", 2), long("client", "tls.max_age=2s", 100)],
)
def test_nfs(tlshd, nfs_client, figure, role, limit, count):
    with nfs_client.mount("mtls", path="/mtls") as mount:
        descriptor = os.open(mount.path / "load", os.O_RDWR | os.O_CREAT | os.O_DIRECT)
        with open(descriptor, "r+b", 0) as file, open(mount.exported / "load", "r+b", 0) as backing:
            tlshd.configure(**{role: dict([limit.split("=")])})
            pauses = Load(file, backing).through(tlshd, count)
            tlshd.configure()
    assert_fresh_keys(tlshd, count + 1)
    report(figure, f"NFS, {limit} on the {role}", pauses)


@pytest.mark.parametrize(
    ("paths", "delay_s", "count"), [(1, 1, 1), long(1, 1, 100), long(1, 10, 3), long(2, 10, 10)]
)
def test_nvme(tlshd, psk, nvme_target, nvme_host, figure, paths, delay_s, count):
    for port in range(nvme.PORT, nvme.PORT + paths):
        nvme_target.listen(port=port)
        controller = nvme_host.connect("--tls", f"--reconnect-delay={delay_s}", port=port)
    with controller.open_disk() as disk, nvme.DISK.open("r+b", 0) as backing:
        tlshd.configure(client={"tls.max_age": "2s"})
        tlshd.forget()
        pauses = Load(disk, backing).through(tlshd, count)
        assert_fresh_keys(tlshd, 2 * count)
    report(figure, f"NVMe, {paths} paths, a delay of {delay_s} s", pauses)


@pytest.mark.long
def test_the_page_shows_the_bytes_under_a_key(tlshd, pki, nfs_client, workdir):
    page = manual.page("key-limits.md")
    tlshd.config.write_text(daemon.config_text(pki) + page.block("ini"))
    tlshd.reload()
    with nfs_client.mount() as mount:
        mount.compare_data(1 << 20)
        assert "BYTES" in page.follow(workdir)
        (session,) = ctl.sessions(role="client")
        assert all(1 << 20 < session[f"bytes_{way}"] < 2 << 20 for way in ("sent", "received"))
        assert session["over_limit"] is None
    assert tlshd.complaints() == []
