# SPDX-License-Identifier: GPL-2.0-or-later
"""Both ends of each tunnel are in the guest, on a veth pair. A nanosecond is one instruction."""

import contextlib
import itertools
import json
import os
import resource
import socket
import subprocess
import sys
import time
from pathlib import Path

from support import daemon, dtls, module, net, ocserv, tunnel
from support.dtls_fixture import wait_until_bound
from support.journal import Journal
from support.pki import Pki
from support.system import product, replace_file, run, wait_for
from support.tunnel import Host

PASSES, PACKETS, PEERS = 2, 1000, 1000
NEAR, FAR = Host(), Host(net.FAR)
SUITE = {"tls.suites": "TLS_AES_256_GCM_SHA384"}


@contextlib.contextmanager
def background(argv, **options):
    process = subprocess.Popen(list(map(str, argv)), stdout=subprocess.DEVNULL, **options)
    try:
        yield
    finally:
        process.terminate()
        process.wait()


# Each of these gives the inner address of the near end.


@contextlib.contextmanager
def no_tunnel(_):
    yield net.ADDRESS


@contextlib.contextmanager
def kdtls(pki, version="1.3"):
    hub = daemon.Service(Journal(), pki)
    hub.reset()
    spoke = daemon.Process(hub.journal, pki, daemon.OURS, net.FAR)
    spoke.configure(SUITE | {"dtls.version": version})
    spoke.start()
    NEAR.up(*tunnel.hub_flags(), "--probe", "1h")
    Host(net.FAR, spoke).up(*tunnel.spoke_flags(), "--probe", "1h")
    yield tunnel.HUB
    NEAR.remove_tunnels()
    FAR.remove_tunnels()
    spoke.stop()


@contextlib.contextmanager
def kdtls_on_a_plain_nic(pki):
    """The sender cuts each batch into datagrams, and the receiver's GRO joins them again."""
    for host, link in ((NEAR, "near"), (FAR, "far")):
        host.run("ethtool", "-K", link, "tx-udp-segmentation", "off", "gro", "on")
    with kdtls(pki) as address:
        yield address
    for host, link in ((NEAR, "near"), (FAR, "far")):
        host.run("ethtool", "-K", link, "tx-udp-segmentation", "on", "gro", "off")


@contextlib.contextmanager
def openconnect(pki):
    log = Path("/tmp/openconnect.log")
    script = (
        "ip link set $TUNDEV mtu $INTERNAL_IP4_MTU up;"
        "ip address replace $INTERNAL_IP4_ADDRESS/24 dev $TUNDEV; true"
    )
    argv = FAR.argv(*ocserv.openconnect_argv(pki), "--no-deflate", "--script", script)
    with (
        ocserv.server(pki, Path("/srv")),
        background(["sh", "-c", f'exec "$@" >{log}', "sh", *argv]),
    ):
        wait_for(lambda: log.exists() and "Established DTLS" in log.read_text(), "DTLS", 600)
        # openconnect runs the script only after that.
        route = ("ip", "route", "get", ocserv.ADDRESS)
        wait_for(lambda: FAR.run(*route, check=False).returncode == 0, "the script's route")
        yield ocserv.ADDRESS


@contextlib.contextmanager
def wireguard(_):
    keys = [run("wg", "genkey").stdout for _ in range(2)]
    for number, (host, outer) in enumerate(((NEAR, net.FAR_ADDRESS), (FAR, net.ADDRESS))):
        public = run("wg", "pubkey", input=keys[1 - number]).stdout.strip()
        private = replace_file(Path("/tmp/wg.key"), keys[number], 0o600)
        host.ip("link add wg0 type wireguard", f"address add 10.5.0.{number + 1}/24 dev wg0")
        peer = ("peer", public, "endpoint", f"{outer}:51820", "allowed-ips", "10.5.0.0/24")
        host.run("wg", "set", "wg0", "listen-port", 51820, "private-key", private, *peer)
        host.ip("link set wg0 up")
    yield "10.5.0.1"
    for host in (NEAR, FAR):
        host.ip("link delete wg0")


@contextlib.contextmanager
def openvpn(pki):
    def argv(identity, *flags):
        files = ("--ca", pki.ca.cert_file, "--cert", identity.cert_file, "--key", identity.key_file)
        tun = ("--dev", "ovpn0", "--dev-type", "tun", "--tun-mtu", 1420, "--mssfix", 0)
        return [root / "usr/sbin/openvpn", *files, *tun, "--data-ciphers", "AES-256-GCM", *flags]

    root = product("openvpn")
    env = os.environ | {"LD_LIBRARY_PATH": str(root / "usr/lib/x86_64-linux-gnu")}
    server = argv(
        pki.server, "--server", "10.4.0.0", "255.255.255.0", "--topology", "subnet", "--dh", "none"
    )
    run("modprobe", "ovpn")
    with background(server, env=env):
        wait_until_bound(1194)
        with background(FAR.argv(*argv(pki.client, "--client", "--remote", net.ADDRESS)), env=env):
            wait_for(lambda: "10.4.0.2" in FAR.run("ip", "address").stdout, "OpenVPN", 600)
            for host in (NEAR, FAR):
                assert "ovpn0" in host.run("ip", "link", "show", "type", "ovpn").stdout
            yield "10.4.0.1"


def busy_ns():
    """The clock also runs while the CPU is idle, as when TCP waits for a timer."""
    idle_ticks = int(Path("/proc/stat").read_text().split()[4])
    return time.monotonic_ns() - idle_ticks * 10**9 // os.sysconf("SC_CLK_TCK")


def per_byte(address):
    def one_pass():
        with background(["iperf3", "--server", "--one-off", "--bind", address]):
            wait_until_bound(5201, "tcp")
            began = busy_ns()
            report = FAR.run("iperf3", "--client", address, "--time", 1, "--json").stdout
            spent = busy_ns() - began
        return spent / json.loads(report)["end"]["sum_received"]["bytes"]

    return min(one_pass() for _ in range(PASSES))


def per_packet(outboxes, inbox):
    """One datagram of 64 bytes at a time, from each of `outboxes` in turn."""

    def one_pass():
        began = time.monotonic_ns()
        for outbox in turns:
            outbox.send(data)
            inbox.recv(100)
        return (time.monotonic_ns() - began) / PACKETS

    turns, data = list(itertools.islice(itertools.cycle(outboxes), PACKETS)), bytes(64)
    for sock in (*outboxes, inbox):
        sock.settimeout(None)
    return min(one_pass() for _ in range(PASSES))


def compare(pki, chosen):
    tunnels = {
        "none": no_tunnel,
        "kdtls": kdtls,
        "kdtls-1.2": lambda pki: kdtls(pki, "1.2"),
        "kdtls-plain-nic": kdtls_on_a_plain_nic,
        "openconnect": openconnect,
        "wireguard": wireguard,
        "ovpn": openvpn,
    }
    costs = {}
    print(f"{'Instructions':20}{'a byte':>10}{'a packet':>10}")
    for name, set_up in tunnels.items():
        if chosen and name not in chosen:
            continue
        with set_up(pki) as address:
            FAR.run("ping", "-c1", "-w60", address)
            with tunnel.datagram_pair(FAR, NEAR, address) as (outbox, inbox):
                costs[name] = (per_byte(address), per_packet([outbox], inbox))
        print(f"{name:20}{costs[name][0]:10.2f}{costs[name][1]:10.0f}")
    for name in ("openconnect", "wireguard", "ovpn"):
        if {name, "kdtls"} <= costs.keys():
            ratios = (
                ours / theirs for ours, theirs in zip(costs["kdtls"], costs[name], strict=True)
            )
            print(f"{f'kdtls / {name}':20}" + "".join(f"{ratio:10.2f}" for ratio in ratios))


def kernel_memory():
    rows = (line.split() for line in Path("/proc/meminfo").read_text().splitlines())
    return 1024 * sum(int(row[1]) for row in rows if row[0] in ("Slab:", "Percpu:"))


def add_peer(number):
    """Gives both devices a keyed socket. Returns those, and the peer's two inner addresses."""
    inner = [f"10.{network}.{number // 250}.{number % 250 + 1}" for network in (2, 3)]
    near = dtls.End(net.ADDRESS)
    with net.inside(net.FAR):
        far = dtls.End(net.FAR_ADDRESS)
    secrets = [os.urandom(48), os.urandom(48)]
    for end, other in ((near, far), (far, near)):
        end.connect(other.address)
        end.sock.setsockopt(dtls.SOL_KDTLS, dtls.ATTACH, b"")
        for direction, secret in zip((dtls.TX, dtls.RX), secrets, strict=True):
            end.set_secret(direction, dtls.AES_256_GCM, secret, b"")
        secrets.reverse()
    tunnel.give_socket(near.sock, inner[1], str(number))
    with net.inside(net.FAR):
        tunnel.give_socket(far.sock, inner[0], str(number))
    return near, far, inner


def scale():
    """Each end answers to a whole /16, so that each peer can have an address of its own."""

    def outbox_of(peer):
        sock = FAR.socket(tunnel.HUB, socket.SOCK_DGRAM)
        sock.bind((peer[2][1], 0))
        sock.connect((peer[2][0], inbox.getsockname()[1]))
        return sock

    resource.setrlimit(resource.RLIMIT_NOFILE, (65536, 65536))
    for host, own, other in ((NEAR, 2, 3), (FAR, 3, 2)):
        host.up("--address", f"10.1.0.{own}/32", "--probe", "1h")
        host.ip(
            f"route add local 10.{own}.0.0/16 dev lo",
            f"route add 10.{other}.0.0/16 dev {tunnel.DEVICE}",
        )
    inbox = dtls.udp_socket("0.0.0.0")
    peers = [add_peer(0)]
    one = per_packet([outbox_of(peers[0])], inbox)
    before = kernel_memory()
    peers += map(add_peer, range(1, PEERS))
    each = (kernel_memory() - before) / (2 * (PEERS - 1))
    many = per_packet(list(map(outbox_of, peers)), inbox)
    print(
        f"A packet costs {one:.0f} with 1 peer, and {many:.0f} with {PEERS}: {many / one:.3f} times"
    )
    print(f"A peer takes {each / 1024:.1f} KiB of kernel memory, with its socket")


def main(*chosen):
    print(os.uname().release)
    run("modprobe", "aesni_intel")
    module.load()
    net.set_up()
    compare(Pki(), chosen)
    if not chosen or "peers" in chosen:
        scale()


if __name__ == "__main__":
    main(*sys.argv[1:])
