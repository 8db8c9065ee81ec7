# SPDX-License-Identifier: GPL-2.0-or-later
"""What tlshd.service holds in memory. docs/performance.md gives the method."""

import os
from pathlib import Path

from handshakes import stage
from handshakes.stage import Ours, Setup
from support import nfs, nvme, process
from support.storm import Storm, is_closed, source
from support.system import run, wait_for

IDLE_TARGET_MIB, STALLED_TARGET_KIB = 14, 32
STALLED = 500
WORKERS = 8
BUSY_REQUESTS = 4  # With so many at each worker, the daemon starts another.


class Daemon(Ours):
    def __init__(self, setup, workers=1):
        super().__init__(setup, sections=f"[limits]\nworkers={workers}\n")

    def property(self, name):
        return run("systemctl", "show", "--value", "-p", name, "tlshd").stdout

    def pids(self):
        return (self.cgroup / "cgroup.procs").read_text().split()

    def workers(self):
        commands = (Path(f"/proc/{pid}/cmdline").read_text() for pid in self.pids())
        return sum("--worker\0server" in command for command in commands)

    def data_kib(self):
        """Its processes' own pages, and the memory files that they share, mapped or not."""
        words = (self.cgroup / "memory.stat").read_text().split()
        return sum(int(words[words.index(name) + 1]) for name in ("anon", "shmem")) / 1024


def judge(figure, target):
    return f"target {target}: {'met' if figure <= target else 'MISSED'}"


def psk():
    return nvme.Psk(secret=Path("psk").read_bytes())


def show_idle():
    with Daemon(Setup()) as daemon:
        assert stage.mount(nfs.PORT) == 0
        stage.unmount()
        pids = daemon.pids()
        mib, data_mib = process.kib(pids) / 1024, daemon.data_kib() / 1024
    print(f"Idle: {mib:.1f} MiB PSS in {len(pids)} processes, {judge(mib, IDLE_TARGET_MIB)}")
    print(f"  of which data: {data_mib:.1f} MiB")


def show_stalled():
    with Daemon(Setup()) as daemon, Storm(daemon, psk()) as storm:
        stage.run_clients("nvme", nvme.PORT, 1, [], True)
        before = process.kib(daemon.pids(), "Pss_Anon")
        for index in range(STALLED):
            storm.stall(source(index))
        each = (process.kib(daemon.pids(), "Pss_Anon") - before) / STALLED
        assert not any(map(is_closed, storm.sockets))
    print(f"Each of {STALLED} stalled peers: {each:.1f} KiB, {judge(each, STALLED_TARGET_KIB)}")


def data_with_workers(crl, workers):
    """Each worker checks a client's certificate, and is then kept busy so that the next starts."""
    with Daemon(Setup(crl=crl), workers) as daemon, Storm(daemon, psk()) as storm:
        for worker in range(workers):
            stage.run_clients("rpc", nfs.PORT, 1, [f"client{worker}.pem"], False)
            for _ in range(BUSY_REQUESTS):
                storm.stall(source(len(storm.sockets)))
        wait_for(lambda: daemon.workers() == workers, f"{workers} workers")
        return daemon.data_kib()


def show_crl():
    for workers in (1, WORKERS):
        without, with_crl = (data_with_workers(crl, workers) for crl in ("", "100000-reasons.crl"))
        print(
            f"Server workers: {workers}. Data: {without / 1024:.1f} MiB,"
            f" and {(with_crl - without) / 1024:.1f} MiB more with a CRL of 100,000 entries"
        )


def main():
    stage.set_up()
    stage.need_nfs()
    stage.need_nvme()
    Path(nvme.TARGET_TIMEOUT).write_text("3000")
    print("Linux", os.uname().release)
    show_idle()
    show_stalled()
    show_crl()


if __name__ == "__main__":
    main()
