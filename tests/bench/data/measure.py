# SPDX-License-Identifier: GPL-2.0-or-later
"""Direct I/O to files in memory, with both ends in the guest. A nanosecond is one instruction."""

import argparse
import contextlib
import itertools
import mmap
import os
import time
from pathlib import Path

from handshakes import stage
from handshakes.stage import KtlsUtils, Ours, Setup
from support import net, nfs, nvme
from support.system import product, run

SMALL, LARGE = 4096, 1 << 20
REPEATS = {SMALL: 16, LARGE: 1}
PASSES = 3
WORK = list(itertools.product((SMALL, LARGE), (os.preadv, os.pwritev)))

SETTINGS = {
    "AES-128-GCM": "tls.suites=TLS_AES_128_GCM_SHA256",
    "expect_no_padding=no": "tls.suites=TLS_AES_128_GCM_SHA256\ntls.expect_no_padding=no",
    "AES-256-GCM": "tls.suites=TLS_AES_256_GCM_SHA384",
    "ChaCha20-Poly1305": "tls.suites=TLS_CHACHA20_POLY1305_SHA256",
    "AES-128-CCM": "tls.suites=TLS_AES_128_CCM_SHA256",
}

SEND_BUFFERS = Path("/proc/sys/net/ipv4/tcp_wmem")
STALL_TRANSFERS = 2


@contextlib.contextmanager
def nfs_file(tls):
    stage.need_nfs()
    (nfs.ROOT / "file").write_bytes(bytes(LARGE))
    assert stage.mount(nfs.PORT, "xprtsec=mtls" if tls else "xprtsec=none") == 0
    with open(os.open("/mnt/file", os.O_RDWR | os.O_DIRECT), "r+b", buffering=0) as file:
        yield file.fileno()
    stage.unmount()


@contextlib.contextmanager
def nvme_disk(tls):
    target, _ = stage.need_nvme()
    if nvme.PLAIN_PORT not in target.ports:
        target.listen(port=nvme.PLAIN_PORT, tls=False)
    flags, port = ("--tls", nvme.PORT) if tls else ("--nr-write-queues=0", nvme.PLAIN_PORT)
    with nvme.Host().connect(flags, port=port) as controller, controller.open_disk() as disk:
        yield disk.fileno()


def transfer_ns(fd, size, call, repeats):
    with mmap.mmap(-1, size) as pages:
        pages.write(bytes(size))
        began = time.monotonic_ns()
        for _ in range(repeats):
            assert call(fd, [pages], 0) == size
        return (time.monotonic_ns() - began) / repeats


def show_costs(title, tls=True, consumers=(nfs_file, nvme_disk)):
    """The least of a few passes: the first fills caches, and any may meet a timer's work."""
    cells = []
    for opened in consumers:
        ktls = net.Ktls()
        with opened(tls) as fd:
            assert bool(ktls["TlsRxSw"]) == tls
            for size, call in WORK:
                cells.append(min(transfer_ns(fd, size, call, REPEATS[size]) for _ in range(PASSES)))
    print(f"{title:24}" + "".join(f"{cell / 1e3:9.0f}" for cell in cells))


def ciphers():
    print(f"{'Thousand instructions':24}{'NFS':^36}{'NVMe':^36}")
    print(" " * 24 + "  4K read 4K write  1M read 1M write" * 2)
    show_costs("plaintext", tls=False)
    with KtlsUtils(Setup()):
        show_costs("ktls-utils")
    for title, setting in SETTINGS.items():
        with Ours(Setup(), setting):
            # The PSK is bound to SHA-256.
            show_costs(title, consumers=[nfs_file] + [nvme_disk] * ("SHA384" not in setting))


def show_waits(mtu, limit, tls):
    cells = []
    for opened in (nfs_file, nvme_disk):
        with opened(tls) as fd:
            cells += [transfer_ns(fd, LARGE, c, STALL_TRANSFERS) for c in (os.preadv, os.pwritev)]
    title = f"{mtu:5} {limit:9} {'TLS' if tls else 'plain':>6}"
    print(title + "".join(f"{cell / 1e6:11.0f}" for cell in cells))


def stall():
    print(run(product("sendfile-stall") / "sendfile_stall").stdout)
    print(
        "Milliseconds for 1 MiB\n  MTU  tcp_wmem          NFS read  NFS write  NVMe read NVMe write"
    )
    usual = SEND_BUFFERS.read_text()
    with Ours(Setup()):
        for mtu, limit in itertools.product((65536, 9000), (usual.split()[2], 262144, 16384)):
            run("ip", "link", "set", "lo", "mtu", mtu)
            SEND_BUFFERS.write_text(f"4096 16384 {limit}")
            show_waits(mtu, int(limit), tls=True)
            if limit == 16384:
                show_waits(mtu, limit, tls=False)
    run("ip", "link", "set", "lo", "mtu", 65536)
    SEND_BUFFERS.write_text(usual)


def main():
    parts = {"ciphers": ciphers, "stall": stall}
    parser = argparse.ArgumentParser(prog="tests/bench/run data", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(parts), help="default: both")
    chosen = parser.parse_args().parts or parts
    stage.set_up()
    print("Linux", os.uname().release)
    for name in chosen:
        parts[name]()


if __name__ == "__main__":
    main()
