# SPDX-License-Identifier: GPL-2.0-or-later
"""Two network namespaces on a veth pair. The kernel's servers run in the first."""

import contextlib
import os
from pathlib import Path

from .system import run

ADDRESS, ADDRESS6 = "192.0.2.1", "fd00::30"
FAR, FAR_ADDRESS, FAR_ADDRESS6 = "far", "192.0.2.2", "fd00::31"
NAME = "nfs.test"
OTHER_NAMES = ("a.lab.test", "a.b.lab.test")


def set_up():
    def configure(link, address, address6):
        return f"""
            link set lo up
            address add {address}/24 dev {link}
            address add {address6}/64 dev {link} nodad
            link set {link} up
        """.rstrip()

    pair = f"netns add {FAR}\nlink add near type veth peer name far netns {FAR}"
    run("ip", "-batch", "-", input=pair + configure("near", ADDRESS, ADDRESS6))
    run("ip", "-n", FAR, "-batch", "-", input=configure("far", FAR_ADDRESS, FAR_ADDRESS6))
    with open("/etc/hosts", "a") as hosts:
        print(ADDRESS, NAME, *OTHER_NAMES, file=hosts)


def prefix(netns):
    """What to put before a command to run it in `netns`; None is the first namespace."""
    return ["nsenter", f"--net=/run/netns/{netns}"] if netns else []


@contextlib.contextmanager
def inside(netns):
    """Moves this thread to `netns` for a while. Sockets made there stay there."""
    with open("/proc/thread-self/ns/net") as home:
        if netns:
            with open(f"/run/netns/{netns}") as there:
                os.setns(there)
        try:
            yield
        finally:
            os.setns(home)


def counters(name, netns=None):
    """A file of names and numbers in /proc/net, such as tls_stat."""
    with inside(netns):
        fields = Path("/proc/thread-self/net", name).read_text().split()
    return dict(zip(fields[::2], map(int, fields[1::2]), strict=True))


def subscriptions(pid="self"):
    """(owner's pid, inode) of each generic netlink socket in a group, in the namespace of `pid`."""
    rows = map(str.split, Path(f"/proc/{pid}/net/netlink").read_text().splitlines())
    # Protocol 16 is generic netlink; libnl puts the pid in a port's low 22 bits.
    return [(int(r[2]) % (1 << 22), r[-1]) for r in rows if r[1] == "16" and int(r[3], 16)]


class Ktls:
    """The kernel's kTLS counters, as changes since this object was made."""

    def __init__(self, netns=None):
        if not Path("/proc/net/tls_stat").exists():
            run("modprobe", "tls")
        self.netns = netns
        self.start = counters("tls_stat", netns)

    def __getitem__(self, name):
        return counters("tls_stat", self.netns)[name] - self.start[name]

    def assert_keyed(self, sockets):
        """This many sockets got keys for both directions, and no record failed to decrypt."""
        seen = {name: self[name] for name in ("TlsTxSw", "TlsRxSw", "TlsDecryptError")}
        assert seen == {"TlsTxSw": sockets, "TlsRxSw": sockets, "TlsDecryptError": 0}
