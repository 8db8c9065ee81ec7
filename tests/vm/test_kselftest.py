# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs tests/kselftest on two CPUs with slub_debug. Each program must also leak nothing."""

import os
import re
import socket
import struct
from pathlib import Path

import pytest
from support import module, system
from support.dtls import AES_128_GCM, ATTACH, KEY_LAYOUT, SOL_KDTLS, TX, VERSIONS

pytestmark = [
    pytest.mark.machine(
        "kdtls", smp=2, append="slub_debug=FZPU,kmalloc-*,skbuff_*,UDP*", install=False
    ),
    pytest.mark.needs("kdtls", "kselftest"),
    pytest.mark.timeout(900),
]

PROGRAMS = "known records attach handover calls rekey mutate batches events migrate listener tunnel"
HAS_KASAN = os.uname().release.endswith("-debug")

# All zeros, in epoch 1.
DTLS_12_KEY = KEY_LAYOUT.pack(VERSIONS["1.2"], AES_128_GCM, 0, 1, 0, 0, 0, 16, 4, 0, b"", b"", b"")
NETLINK_CRYPTO, CRYPTO_MSG_NEWALG, REQUEST_AND_ACK = 21, 0x10, 5
TYPE_AEAD, TYPE_MASK = 3, 0xF

# Who allocates what the module must free: itself, the crypto API, and an sk_buff for its data. The
# rest is the allocator's and the network stack's caches, which only happened to grow beneath it.
OWNED = re.compile(r"\s*\d+ (\S+ \[kdtls\]|\w*crypto_|kmalloc_reserve|memdup)")


@pytest.fixture(scope="module", autouse=True)
def steady_udp_code():
    """Keeps UDP's encapsulation branch on, which the first and last kdtls socket would patch.

    With two CPUs, QEMU can run the patch's breakpoint after it is gone, and the kernel panics.
    """
    udp_encap, l2tp = 100, 3
    with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as sock:
        sock.setsockopt(socket.IPPROTO_UDP, udp_encap, l2tp)
        yield


def live_allocations():
    """slub_debug's record of each place where the module has allocated what is not yet freed."""
    paths = Path("/sys/kernel/debug/slab").glob("*/alloc_traces")
    traces = [trace for path in paths for trace in path.read_text().split("\n\n")]
    return [trace for trace in traces if "[kdtls]" in trace and OWNED.match(trace)]


def assert_no_leak():
    try:
        system.wait_for(lambda: not live_allocations(), "the module's memory to be freed")
    except AssertionError:
        pytest.fail("\n\n".join(["leaked:", *live_allocations()[:10]]))


@pytest.fixture(autouse=True)
def loaded():
    # udev would load these on a real machine.
    system.run("modprobe", "-a", "aesni_intel", "tls")
    # An sk_buff whose freeing is put off would look like a leak.
    system.run("sysctl", "net.core.skb_defer_max=0")
    module.load()
    yield
    if HAS_KASAN:
        # After its first report, which may have come at boot, lockdep checks nothing more.
        assert re.search(r"debug_locks: +1", Path("/proc/lockdep_stats").read_text())
    else:
        assert_no_leak()
    module.unload()


def selftest(name, *options, timeout_s=800):
    result = system.run(
        system.product("kselftest") / name,
        *options,
        check=False,
        timeout_s=timeout_s,
        env=os.environ | {"KDTLS_MODULE": str(module.path())},
    )
    print(result.stdout)
    planned = int(re.search(r"^1\.\.(\d+)$", result.stdout, re.MULTILINE)[1])
    passed = re.findall(r"^ok \d+ [^#\n]*$", result.stdout, re.MULTILINE)
    assert (result.returncode, len(passed)) == (0, planned)
    assert planned


@pytest.mark.skipif(HAS_KASAN, reason="KASAN holds freed memory back, so it looks like a leak")
def test_a_leak_would_be_seen():
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.connect(("127.0.0.1", 9))
        sock.setsockopt(SOL_KDTLS, ATTACH, b"")
        sock.setsockopt(SOL_KDTLS, TX, DTLS_12_KEY)
        callers = " ".join(trace.split()[1] for trace in live_allocations())
        assert "kdtls_conn_new" in callers
        assert "crypto_" in callers


@pytest.mark.parametrize("name", PROGRAMS.split())
def test_program(name):
    selftest(name, "-F", "slow")


def test_upcall():
    with module.consumer():
        selftest("upcall")


@pytest.mark.parametrize("fixture", ["race", "unload"])
def test_races(fixture):
    selftest("races", "-f", fixture)


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_slow():
    selftest("rekey", "-f", "slow", timeout_s=1700)


@pytest.mark.long
@pytest.mark.skipif(HAS_KASAN, reason="lockdep takes two locks within padata for the same one")
def test_asynchronous_cipher():
    """pcrypt stands in for an accelerator: it finishes every request later, on another thread."""
    system.run("modprobe", "-a", "pcrypt", "crypto_user")
    algorithm = struct.pack("192sII8x", b"pcrypt(gcm(aes))", TYPE_AEAD, TYPE_MASK)
    header = struct.pack("IHH8x", 16 + len(algorithm), CRYPTO_MSG_NEWALG, REQUEST_AND_ACK)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_CRYPTO) as sock:
        sock.send(header + algorithm)
    assert re.search(r"name +: gcm\(aes\)\ndriver +: pcrypt", Path("/proc/crypto").read_text())
    selftest("records", "-v", "13_aes128", "-v", "12_aes128")
    selftest("mutate", "-v", "13_aes128")
    selftest("tunnel", "-v", "13_aes128", "-v", "12_aes128", "-f", "v13")
    selftest("races", "-t", "close")
