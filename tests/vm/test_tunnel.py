# SPDX-License-Identifier: GPL-2.0-or-later
"""The tunnel between two hosts that each have a daemon. tests/kselftest has its packet handling."""

import contextlib
import ctypes
import itertools
import json
import os
import socket
import struct
from pathlib import Path

import pytest
from support import ctl, manual, module, net, system, tunnel
from support.daemon import Process, pair_of
from support.pki import Pki
from support.system import run, wait_for
from support.tunnel import DEVICE, HUB, HUB6, SPOKE, SPOKE6, Host, hub_flags, spoke_flags

pytestmark = [pytest.mark.needs("kdtls"), pytest.mark.timeout(400)]
long = pytest.mark.long


@pytest.fixture
def hub(dtls):
    yield Host()
    Host().remove_tunnels()


@pytest.fixture
def spoke(hub, other_daemon):
    yield Host(net.FAR, other_daemon().start())
    Host(net.FAR).remove_tunnels()


def connect(hub, spoke, *flags, outer=net.ADDRESS):
    hub.up(*hub_flags(), *flags)
    spoke.up(*spoke_flags(outer), *flags)


@contextlib.contextmanager
def changed(host, do, undo):
    host.run("sh", "-ec", do)
    try:
        yield
    finally:
        host.run("sh", "-ec", undo)


@contextlib.contextmanager
def capture(device):
    """Gives a function that returns the frames that have passed since its last call."""

    def frames():
        with contextlib.suppress(BlockingIOError):
            while True:
                yield sock.recv(1 << 17)

    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK) as sock:
        sock.bind((device, 3))  # ETH_P_ALL
        yield lambda: list(frames())


@pytest.mark.parametrize(("outer", "version"), [(net.ADDRESS, "1.3"), (net.ADDRESS6, "1.2")])
def test_site_to_site(hub, spoke, outer, version):
    spoke.daemon.configure({"dtls.version": version})
    connect(hub, spoke, outer=outer)
    tunnel.copy_over_tcp(spoke, hub, HUB)
    tunnel.copy_over_tcp(hub, spoke, SPOKE6)
    # With the offloads off, the datagrams are what a wire would carry.
    with changed(spoke, "ethtool -K far tx off", "ethtool -K far tx on"):
        tunnel.copy_over_tcp(spoke, hub, HUB6, 200_000)

    ctl.has(hub.peer(), name="CN=client", protocol=f"DTLS{version}", sessions=1, failure=None)
    assert hub.peer()["rx_bytes"] == tunnel.statistic("rx_bytes") > 1_200_000
    assert not any(hub.state()["drops"].values()) and not any(spoke.state()["drops"].values())
    assert len(ctl.sessions(identity="CN=client", local_port=tunnel.PORT)) == 1
    text = spoke.run("kdtls-tunnel").stdout
    assert all(word in text for word in (net.NAME, "10.9.0.0/24", " ago", "MB received"))


def test_it_says_why_it_does_not_come_up(hub, spoke, tlshd):
    def failure(*flags):
        result = spoke.up(*spoke_flags(), *flags, check=False)
        assert result.returncode == 1
        return result.stdout

    assert "[peer-closed]" in failure()
    hub.up(*hub_flags("CN=someone else"))
    assert "[cert-name]" in failure("--name", "wrong.test")
    assert "does not have its subject as a peer" in failure()
    assert (
        "CN=client tried to connect, and is not a configured peer" in hub.run("kdtls-tunnel").stdout
    )

    hub.up(*hub_flags())
    spoke.run("kdtls-tunnel", "down", DEVICE)
    spoke.daemon.configure(Pki("Another CA").client)
    assert "[peer-refused]" in failure()
    assert "[cert-untrusted]" in hub.state()["failure"]
    spoke.daemon.configure()
    spoke.up(*spoke_flags())
    assert spoke.reaches(HUB) and hub.state()["failure"] is None

    assert "Address already in use" in hub.up(*hub_flags(), device="dtls1", check=False).stdout
    assert "not a kdtls tunnel" in hub.run("kdtls-tunnel", "down", "near", check=False).stdout
    spoke.run("kdtls-tunnel", "down", DEVICE)
    spoke.daemon.stop()
    spoke.daemon = None
    assert "tlshd is not running" in failure()


def test_revocation_closes_it_and_nothing_leaves_in_the_clear(hub, spoke, tlshd, pki):
    secret, stolen = b"a secret that must not show", pki.ca.issue_client("client")
    spoke.daemon.configure(stolen)
    connect(hub, spoke)
    with tunnel.datagram_pair(spoke, hub, HUB) as (outbox, inbox), capture("near") as frames:
        outbox.send(secret)
        assert inbox.recv(100) == secret

        tlshd.configure(server={"x509.crl": pki.ca.crl_file(stolen)})
        hub.await_failure("tlshd closed the session")
        tlshd.handshakes(cause="cert-revoked")
        outbox.send(secret)
        assert spoke.state()["drops"]["tx_no_session"] == 1

        spoke.daemon.configure()
        spoke.await_session(2)
        outbox.send(b"again")
        assert inbox.recv(100) == b"again"
        seen = frames()
        assert seen and not any(secret in frame for frame in seen)
        with tunnel.datagram_pair(spoke, hub, net.ADDRESS) as (outside, arrived):
            outside.send(secret)
            arrived.recv(100)
        assert any(secret in frame for frame in frames())


@pytest.mark.parametrize(
    ("version", "flags"),
    [("1.3", ("--renew", "5s")), pytest.param("1.2", ("--renew-packets", "20000"), marks=long)],
)
def test_renewals_lose_no_packet(hub, spoke, version, flags):
    spoke.daemon.configure({"dtls.version": version})
    hub.up(*hub_flags())
    spoke.up(*spoke_flags(), *flags)
    keyed = module.counters()["DtlsKeyed"]
    with (
        tunnel.datagram_pair(spoke, hub, HUB) as up,
        tunnel.datagram_pair(hub, spoke, SPOKE) as down,
    ):
        for number in itertools.count():
            for outbox, inbox in (up, down):
                outbox.send(b"%d" % number)
                assert inbox.recv(100) == b"%d" % number
            if number % 200 == 0 and module.counters()["DtlsKeyed"] >= keyed + 2:
                break
    assert hub.peer()["sessions"] >= 2 and spoke.peer()["failures"] == 0


def test_restarting_the_daemon_does_not_touch_it(hub, spoke, tlshd):
    connect(hub, spoke)
    tlshd.systemctl("stop")
    assert spoke.reaches(HUB)
    tlshd.systemctl("start")
    (session,) = ctl.sessions(identity="CN=client", local_port=tunnel.PORT)
    assert spoke.reaches(HUB6) and spoke.peer()["sessions"] == 1
    ctl.call("kill", session["id"])
    spoke.await_session(2)
    assert spoke.reaches(HUB)


@long
def test_hub_ends_a_session_that_is_not_renewed(hub, spoke):
    hub.up(*hub_flags(), "--renew", "2s")
    spoke.up(*spoke_flags())
    spoke.await_session(2)
    assert hub.peer()["failures"] > 0


def test_heals_after_the_hub_reboots(hub, spoke):
    connect(hub, spoke, "--probe", "3s")
    # A host that crashes says no goodbye.
    with changed(hub, "tc qdisc add dev near root netem loss 100%", "tc qdisc del dev near root"):
        hub.run("kdtls-tunnel", "down", DEVICE)
        spoke.await_failure("stopped answering")
    hub.up(*hub_flags())
    spoke.await_session(2)
    assert spoke.reaches(HUB)


@pytest.mark.parametrize(
    ("outer", "old", "new"),
    [
        (net.ADDRESS, f"{net.FAR_ADDRESS}/24", "192.0.2.77/24"),
        pytest.param(net.ADDRESS6, f"{net.FAR_ADDRESS6}/64", "fd00::77/64", marks=long),
    ],
)
def test_heals_after_the_address_changes(hub, spoke, outer, old, new):
    def move(away, to):
        return f"ip address del {away} dev far; ip address add {to} dev far {'nodad' * (':' in to)}"

    connect(hub, spoke, "--probe", "1h", outer=outer)
    with changed(spoke, move(old, new), move(new, old)):
        spoke.run("ping", "-c1", "-w60", HUB)
        assert new.partition("/")[0] in hub.peer()["endpoint"]


def test_hub_with_several_peers(hub, tlshd, pki):
    """The devices are made beside the hub, whose daemon does their handshakes, and then moved."""
    names = {"a": "10.9.0.11", "b": "10.9.0.12"}
    clients = {f"authenticate.client {n}.lab.test": pair_of(pki.ca.issue_client(n)) for n in names}
    server = pki.ca.issue_server(names=[f"{name}.lab.test" for name in names])
    tlshd.configure(server=server, sections=clients)
    peers = [flag for n, own in names.items() for flag in ("--accept", f"CN={n}", "--allow", own)]
    hub.up("--address", f"{HUB}/24", *peers)
    a, b = (Host(name) for name in names)
    with contextlib.ExitStack() as cleanup:
        for name, own in names.items():
            hub.ip(
                f"netns add {name}",
                f"link add {name}0 type kdtls",
                f"link set {name}0 netns {name}",
            )
            cleanup.callback(hub.ip, f"netns delete {name}")
            server_flags = ("--connect", "127.0.0.1", "--name", f"{name}.lab.test")
            flags = ("--address", f"{own}/24", *server_flags, "--allow", "10.9.0.0/24")
            Host(name).up(*flags, device=f"{name}0")
        with changed(hub, "sysctl net.ipv4.ip_forward=1", "sysctl net.ipv4.ip_forward=0"):
            tunnel.copy_over_tcp(a, b, names["b"], 300_000)

        a.ip(f"address add {names['b']}/32 dev a0")
        assert not a.reaches(HUB, "-W1", "-I", names["b"])
        assert hub.state()["drops"]["rx_wrong_source"] == 1

        hub.up("--address", f"{HUB}/24", *peers[4:])
        ctl.has(hub.peer(), name="CN=b", sessions=1)
        assert b.reaches(HUB) and not a.reaches(HUB, "-W1")


def test_narrow_path(hub, spoke):
    connect(hub, spoke)
    with changed(spoke, "ip link set far mtu 1300", "ip link set far mtu 1500"):
        assert "mtu = 1249" in spoke.run("ping", "-c1", "-Mdo", "-s1300", HUB, check=False).stdout
        tunnel.copy_over_tcp(spoke, hub, HUB, 100_000)
        # IPv6 cannot go below 1280, so the outer packets are fragmented.
        tunnel.copy_over_tcp(spoke, hub, HUB6, 100_000)


@long
def test_too_big_from_a_router(hub, spoke):
    """The hub's namespace routes to a third, on a narrow link, where the hub's device is made."""
    third, outer = Host("third"), "198.51.100.2"
    hub.ip(
        "netns add third",
        "link add narrow mtu 1300 type veth peer name uplink mtu 1300 netns third",
    )
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(hub.ip, "link delete narrow", "netns delete third")
        hub.ip("address add 198.51.100.1/24 dev narrow", "link set narrow up")
        third.ip(
            f"address add {outer}/24 dev uplink",
            "link set uplink up",
            "route add default via 198.51.100.1",
        )
        route = f"198.51.100.0/24 via {net.ADDRESS}"
        cleanup.enter_context(changed(spoke, f"ip route add {route}", f"ip route del {route}"))
        cleanup.enter_context(
            changed(hub, "sysctl net.ipv4.ip_forward=1", "sysctl net.ipv4.ip_forward=0")
        )
        third.daemon = Process(
            spoke.daemon.journal, spoke.daemon.pki, spoke.daemon.program, "third"
        ).start()
        cleanup.callback(third.daemon.stop)
        connect(third, spoke, outer=outer)
        spoke.run("ping", "-c1", "-W1", "-Mdo", "-s1300", HUB, check=False)
        assert "mtu = 1249" in spoke.run("ping", "-c1", "-Mdo", "-s1300", HUB, check=False).stdout
        tunnel.copy_over_tcp(spoke, third, HUB, 100_000)


def test_routing_loop(hub, spoke):
    flags = [*spoke_flags(), "--allow", "0.0.0.0/0"]
    assert "through the tunnel itself" in spoke.up(*flags, check=False).stdout
    hub.up(*hub_flags())
    spoke.up(*flags, "--routes", "no")
    spoke.ip(
        f"route add {net.ADDRESS} dev {DEVICE} table 7", "rule add not fwmark 7 table 7 pref 7"
    )
    try:
        assert not spoke.reaches(HUB, "-W1")
        assert spoke.state()["drops"]["tx_loop"]
        spoke.run("kdtls-tunnel", "down", DEVICE)
        spoke.up(*flags, "--routes", "no", "--mark", "7")
        spoke.ip(f"route add {net.ADDRESS} dev {DEVICE} table 7")
        assert spoke.reaches(HUB)
    finally:
        spoke.ip("rule del pref 7")


@long
def test_loss_and_reordering(hub, spoke):
    netem = "tc qdisc add dev {} root netem loss 3% duplicate 3% delay 5ms reorder 25%"
    with (
        changed(hub, netem.format("near"), "tc qdisc del dev near root"),
        changed(spoke, netem.format("far"), "tc qdisc del dev far root"),
    ):
        hub.up(*hub_flags())
        spoke.up(*spoke_flags(), "--renew", "8s", "--no-wait")
        spoke.await_session(1)
        replays = module.counters()["DtlsRxReplay"]
        while spoke.peer()["sessions"] < 4 or module.counters()["DtlsRxReplay"] == replays:
            tunnel.copy_over_tcp(spoke, hub, HUB, 300_000)
            tunnel.copy_over_tcp(hub, spoke, SPOKE6, 300_000)


def drop_icmp(kind):
    """Loads a BPF program that drops a packet whose byte 9, IPv4's protocol, says ICMP."""
    program_type, data_at, verdicts = {"xdp": (6, 0, (2, 1)), "tc": (3, 76, (0, 2))}[kind]
    instructions = (
        (0x61, 0x12, data_at, 0),  # r2 = data
        (0x61, 0x13, data_at + 4, 0),  # r3 = data_end
        (0xB7, 0x00, 0, verdicts[0]),  # r0 = pass
        (0x07, 0x02, 0, 10),  # r2 += 10
        (0x2D, 0x32, 3, 0),  # if r2 > r3, leave
        (0x71, 0x22, -1, 0),  # r2 = the byte before it
        (0x55, 0x02, 1, socket.IPPROTO_ICMP),  # if it is another, leave
        (0xB7, 0x00, 0, verdicts[1]),  # r0 = drop
        (0x95, 0x00, 0, 0),
    )
    code = ctypes.create_string_buffer(b"".join(struct.pack("BBhi", *i) for i in instructions))
    path = Path(f"/sys/fs/bpf/drop_icmp_{kind}")
    licence, name = (ctypes.create_string_buffer(text) for text in (b"GPL", bytes(path)))

    def bpf(command, attributes):
        result = system.library("libc.so.6").syscall(321, command, attributes, len(attributes))
        assert result >= 0, os.strerror(ctypes.get_errno())
        return result

    addresses = (ctypes.addressof(code), ctypes.addressof(licence))
    fd = bpf(5, struct.pack("IIQQ", program_type, len(instructions), *addresses))  # BPF_PROG_LOAD
    bpf(6, struct.pack("QI", ctypes.addressof(name), fd))  # BPF_OBJ_PIN
    os.close(fd)
    return path


def test_filters_see_the_inner_packets(hub, spoke):
    connect(hub, spoke)
    xdp, tc = drop_icmp("xdp"), drop_icmp("tc")
    clsact = f"tc qdisc add dev {DEVICE} clsact; tc filter add dev {DEVICE} %s bpf da pinned {tc}"
    for attach, detach in (
        (f"ip link set {DEVICE} xdpgeneric pinned {xdp}", f"ip link set {DEVICE} xdpgeneric off"),
        (clsact % "ingress", f"tc qdisc del dev {DEVICE} clsact"),
        (clsact % "egress", f"tc qdisc del dev {DEVICE} clsact"),
    ):
        with changed(hub, attach, detach):
            tunnel.copy_over_tcp(spoke, hub, HUB, 50_000)
            assert not spoke.reaches(HUB, "-W1")
        assert spoke.reaches(HUB)


def test_removal_under_traffic(hub, spoke, dtls):
    connect(hub, spoke, "--renew", "1s")
    flood = dtls.program(*spoke.argv("ping", "-qf", "-l3", "-s5000", HUB))
    wait_for(lambda: tunnel.statistic("rx_packets") > 50, "traffic")
    assert "in use" in run("rmmod", "kdtls", check=False).stdout

    # The hub's device moves to a namespace, and goes with it.
    hub.ip("netns add doomed", f"link set {DEVICE} netns doomed")
    Host("doomed").up(*hub_flags())
    wait_for(lambda: Host("doomed").peer()["protocol"], "the session")
    hub.ip("netns delete doomed")
    wait_for(lambda: not ctl.sessions(local_port=tunnel.PORT), "the sockets to close")

    # A device outlives the namespace that had its sockets, and then drops its packets.
    hub.ip("netns add doomed")
    Host("doomed").up("--accept", "CN=client", "--allow", SPOKE)
    Host("doomed").ip(f"link set {DEVICE} netns 1")
    hub.ip(f"link set {DEVICE} up", "netns delete doomed")
    wait_for(lambda: "is gone" in (hub.state()["failure"] or ""), "the namespace to die")
    hub.run("kdtls-tunnel", "down", DEVICE)

    hub.up(*hub_flags())
    wait_for(lambda: tunnel.statistic("rx_packets") > 50, "traffic", 120)
    hub.run("kdtls-tunnel", "down", DEVICE)
    assert flood.process.poll() is None
    spoke.ip(f"link set {DEVICE} down")
    module.unload()
    assert json.loads(spoke.run("kdtls-tunnel", "--json").stdout) == {"tunnels": []}


def test_howto(hub, spoke, tlshd, pki, swap_file):
    page, name = manual.page("tunnel.md"), "hub.example.com"
    swap_file("/etc/hosts", f"{Path('/etc/hosts').read_text()}{net.ADDRESS} {name}\n")
    tlshd.configure(server=pki.ca.issue_server(names=[name]))
    spoke.daemon.configure(pki.ca.issue_client("a.example.com"))
    on_hub, on_spoke, check = page["Connect two hosts"].blocks("sh")
    hub.run("sh", "-ec", on_hub)
    spoke.run("sh", "-ec", on_spoke)
    assert "DTLS1.3" in spoke.run("sh", "-ec", check).stdout

    hub.run("kdtls-tunnel", "down", DEVICE)
    at_boot, unit = page["Start it at boot"], f"kdtls-tunnel@{DEVICE}"
    swap_file(f"/etc/kdtls/{DEVICE}.conf", at_boot.block("ini"))
    try:
        at_boot.follow("/")
        spoke.run("ping", "-c1", "-w90", HUB)
        assert len(hub.state()["peers"]) == 2
        run("systemctl", "reload", unit)
        assert hub.state()["peers"][0]["sessions"] == 1
    finally:
        run("systemctl", "disable", "--now", unit)
    assert not Path("/sys/class/net", DEVICE).exists()
