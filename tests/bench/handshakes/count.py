# SPDX-License-Identifier: GPL-2.0-or-later
"""Counts the instructions that a handshake costs. docs/performance.md gives the method."""

import argparse
import contextlib
import dataclasses
import functools
import itertools
import json
import os
import resource
import time
from pathlib import Path

from support import net, nfs, nvme
from support.system import run

from . import chart, stage
from .stage import Floor, KtlsUtils, OpensslFloor, Ours, Setup

WARM_UP, HANDSHAKES = 3, 16
SETTLE_S = 0.02

# tlshd scans the kernel's sockets after some 850 new connections. So many handshakes hold several.
SUSTAINED = 2500

# An idle guest's clock jumps ahead, and with it the daemon's timers, which have a row of their own.
MAX_IDLE_S = 1
ATTEMPTS = 4

LARGE = Setup("150-cas.pem", "10000.crl")
REASONS = Setup("150-cas.pem", "10000-reasons.crl")
RSA = Setup("rsa-ca.pem", prefix="rsa-")


@dataclasses.dataclass(frozen=True)
class Row:
    title: str
    target: float | None
    role: str = "server"  # the daemon's; "both" where it faces itself
    peers: str = "returning"  # or "new", "anonymous" or "psk"
    setup: Setup = dataclasses.field(default_factory=Setup)
    live: int = 0
    handshakes: int = HANDSHAKES
    floor_of: str | None = None  # the row whose floor it is held against, if not its own


def flat(title, **fields):
    return Row(title, None, **{"peers": "new", "floor_of": "mtls-new"} | fields)


def sustained(title, live):
    return flat(title, peers="psk", floor_of="target", live=live, handshakes=SUSTAINED)


ROWS = {
    "tls": Row("NFS server, tls", 0.97, peers="anonymous"),
    "target": Row("NVMe target, PSK", 1.13, peers="psk"),
    "host": Row("NVMe host, PSK", 1.09, "client", "psk"),
    "mtls-new": Row("NFS server, mtls, new peer", 0.85, peers="new"),
    "mtls-returning": Row("NFS server, mtls, returning peer", 0.70),
    "rsa": Row("NFS server, mtls, RSA-2048, new peer", 0.50, peers="new", setup=RSA),
    "client-new": Row("NFS client, mtls, new peer", 1.06, "client", "new"),
    "client-returning": Row("NFS client, mtls, returning peer", 0.73, "client"),
    "large-new": Row("150 CAs, 10,000 revoked, new peer", 0.30, peers="new", setup=LARGE),
    "large-returning": Row("150 CAs, 10,000 revoked, returning peer", 0.21, setup=LARGE),
    # GnuTLS takes minutes to load this list in the guest, so the floors get the plain one.
    "reasons": Row(
        "The same with reason codes, new peer",
        0.30,
        peers="new",
        setup=REASONS,
        floor_of="large-new",
    ),
    "resumed": Row("mtls resumed, mean of both ends", 0.37, "both", floor_of="mtls-returning"),
    "larger": flat("1,500 CAs, 100,000 revoked", setup=Setup("1500-cas.pem", "100000-reasons.crl")),
    "rules-100": flat("100 rules", setup=Setup(rules=100)),
    "rules-1000": flat("1,000 rules", setup=Setup(rules=1000)),
    "rules-10000": flat("10,000 rules", setup=Setup(rules=10000)),
    "sections-100": flat("100 peer sections", setup=Setup(sections=100)),
    "sections-1000": flat("1,000 peer sections", setup=Setup(sections=1000)),
    "wildcards-100": flat("100 wildcard subjects", setup=Setup(wildcards=100)),
    "wildcards-1000": flat("1,000 wildcard subjects", setup=Setup(wildcards=1000)),
    "tags-100": flat("100 tags", setup=Setup(tags=100)),
    "tags-1000": flat("1,000 tags", setup=Setup(tags=1000)),
    "live-100": flat("100 live connections", live=100),
    "live-1000": flat("1,000 live connections", live=1000),
    "scans-100": sustained("PSK with scans, 100 live connections", 100),
    "scans-1000": sustained("PSK with scans, 1,000 live connections", 1000),
}


def identities(row, count, serials):
    role = row.setup.prefix + ("client" if row.role == "server" else "server")
    if row.peers == "new":
        return [f"{role}{next(serials)}.pem" for _ in range(count)]
    return [f"{role}.pem"] if row.peers == "returning" else []


def shake_hands(row, contender, count, serials):
    """Makes `count` connections, one after the other."""
    psk, bare = row.peers == "psk", isinstance(contender, Floor)
    protocol = "bare" if bare else "nvme" if psk else "rpc"
    how = (count, identities(row, count, serials), psk)
    if row.role == "both":
        for _ in range(count):
            assert stage.mount(nfs.PORT) == 0
            stage.unmount()
    elif row.role == "server":
        port = stage.FLOOR_PORT if bare else nvme.PORT if psk else nfs.PORT
        assert not any(retries for *_, retries in stage.run_clients(protocol, port, *how))
    else:
        peer = stage.start(*stage.peer_command(protocol, stage.PEER_PORT, *how, "-l"))
        mount = functools.partial(stage.mount, stage.PEER_PORT)
        for _ in range(count):
            (contender.connect if bare else stage.connect_nvme_to_peer if psk else mount)()
        assert peer.wait(600) == 0
    time.sleep(SETTLE_S)


def idle_s():
    return float(Path("/proc/uptime").read_text().split()[1])


def measure(row, contender):
    """Instructions for each end of a handshake that `contender` made."""
    serials = itertools.count()
    ends = row.handshakes * (2 if row.role == "both" else 1)
    if row.live:
        # A listing scans now. Else the scan that the live connections have nearly earned would be
        # charged to a few handshakes; the sustained rows charge each scan to all that earned it.
        run("tlshdctl", "sessions", "--flagged", timeout_s=None)
    shake_hands(row, contender, WARM_UP, serials)
    for _ in range(ATTEMPTS):
        ktls, idle, used = net.Ktls(), idle_s(), contender.used_ns()
        shake_hands(row, contender, row.handshakes, serials)
        used, idle = contender.used_ns() - used, idle_s() - idle
        ktls.assert_keyed(ends)
        if idle <= MAX_IDLE_S:
            return used / ends
    raise AssertionError(f"the guest was idle for {idle:.1f} s of the measurement")


@contextlib.contextmanager
def live_connections(count):
    if not count:
        yield
        return
    # nfsd would drop connections that have made no real call.
    stage.need_nvme()
    holder = stage.spawn(*stage.peer_command("nvme", nvme.PORT, count, [], True, "-k"))
    for _ in range(count):
        assert holder.stdout.readline()
    yield
    assert net.counters("tls_stat")["TlsCurrRxSw"] >= count
    holder.kill()
    holder.wait()


@functools.cache
def cost(kind, row):
    (stage.need_nvme if row.peers == "psk" else stage.need_nfs)()
    floor_arguments = (row.role, row.peers == "psk") if issubclass(kind, Floor) else ()
    with kind(row.setup, *floor_arguments) as contender, live_connections(row.live):
        return measure(row, contender)


def rival_cost(kind, row):
    """No rival remembers a peer, so one measurement serves for new and returning ones."""
    peers = "returning" if row.peers == "new" else row.peers
    return cost(kind, Row("", None, row.role, peers, row.setup))


def run_row(row, alone):
    result = {"title": row.title, "target": row.target, "tlshd": cost(Ours, row)}
    for kind in (Floor, OpensslFloor):
        result[kind.name] = rival_cost(kind, ROWS[row.floor_of] if row.floor_of else row)
    # Debian's ktls-utils cannot resume, and ignores CRLs.
    if not (alone or row.floor_of or row.setup.crl):
        result["ktls-utils"] = rival_cost(KtlsUtils, row)
    return result


def show(result):
    floor, ours, target = result["floor"], result["tlshd"], result["target"]
    rival = f"{result['ktls-utils'] / floor:.2f}" if "ktls-utils" in result else ""
    met = target and round(ours / floor, 2) <= target
    verdict = f"{target:.2f} {'met' if met else 'MISSED'}" if target else ""
    cells = f"{floor / 1e6:6.3f} {ours / 1e6:6.3f} {result['OpenSSL'] / floor:7.2f}"
    cells += f" {rival:>10} {ours / floor:6.3f}"
    print(f"{result['title']:42} {cells}  {verdict}")


def idle_cost(seconds=60):
    with Ours(Setup()) as ours:
        used = ours.used_ns()
        time.sleep(seconds)
        return (ours.used_ns() - used) / seconds


def main():
    parser = argparse.ArgumentParser(prog="tests/bench/run handshakes", description=__doc__)
    parser.add_argument("--alone", action="store_true", help="leave ktls-utils out")
    parser.add_argument("rows", nargs="*", choices=list(ROWS), help="default: all")
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    stage.set_up()
    # First, or it would be pruning what the last row left in its registry.
    print(f"An idle tlshd: {idle_cost() / 1e6:.3f} million instructions a second")
    print(f"{'Linux ' + os.uname().release:42} {'millions':^13} {'ratio to the floor':^25}")
    print(
        f"{'':42} {'floor':>6} {'tlshd':>6} {'OpenSSL':>7} {'ktls-utils':>10} {'tlshd':>6}  target"
    )
    results = []
    for name in args.rows or ROWS:
        results.append(run_row(ROWS[name], args.alone))
        show(results[-1])
    Path("/job/handshakes.json").write_text(json.dumps(results, indent=1))
    Path("/job/handshakes.svg").write_text(chart.draw([r for r in results if r["target"]]))


if __name__ == "__main__":
    main()
