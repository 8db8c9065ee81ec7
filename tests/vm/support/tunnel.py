# SPDX-License-Identifier: GPL-2.0-or-later
"""Tunnels between the two namespaces of net.py. The first is the hub, and the far one calls it."""

import contextlib
import hashlib
import json
import os
import socket
import struct
from pathlib import Path

from . import net, system
from .dtls import in_thread

DEVICE, PORT = "dtls0", 4433
HUB, HUB6, SPOKE, SPOKE6 = "10.9.0.1", "fd09::1", "10.9.0.2", "fd09::2"

# From src/kdtls/uapi/kdtls_tunnel.h, and from the kernel's netlink headers.
SET_PEER, A_IFINDEX, A_NAME, A_SOCKET, A_PREFIXES = 3, 2, 10, 12, 13
NETLINK_GENERIC, CONTROLLER, GET_FAMILY, FAMILY_NAME = 16, 16, 3, 2
REQUEST, ACK = 1, 4


class Host:
    """Runs commands in a namespace. With a `daemon` of its own, it also has that one's /run."""

    def __init__(self, netns=None, daemon=None):
        self.netns, self.daemon = netns, daemon

    def argv(self, *argv):
        if self.daemon:
            return ["nsenter", "-t", self.daemon.process.pid, "--net", "--mount", *argv]
        return [*net.prefix(self.netns), *argv]

    def run(self, *argv, **options):
        return system.run(*self.argv(*argv), **options)

    def ip(self, *commands):
        self.run("ip", "-batch", "-", input="\n".join(commands))

    def up(self, *flags, device=DEVICE, **options):
        return self.run("kdtls-tunnel", "up", device, *flags, **options)

    def state(self, device=DEVICE):
        return json.loads(self.run("kdtls-tunnel", "show", device, "--json").stdout)["tunnels"][0]

    def peer(self, device=DEVICE):
        (only,) = self.state(device)["peers"]
        return only

    def await_session(self, number, device=DEVICE):
        def has_it():
            peer = self.peer(device)
            return peer["sessions"] >= number and peer["protocol"]

        system.wait_for(has_it, f"session number {number}", 120)

    def await_failure(self, text):
        system.wait_for(lambda: text in (self.peer()["failure"] or ""), f"the failure {text!r}")

    def reaches(self, address, *flags):
        return not self.run("ping", "-c1", "-W20", *flags, address, check=False).returncode

    def socket(self, address, kind=socket.SOCK_STREAM):
        with net.inside(self.netns):
            sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
        sock.settimeout(system.PATIENCE_S)
        return sock

    def remove_tunnels(self):
        listing = system.run(*net.prefix(self.netns), "ip", "-j", "link", "show", "type", "kdtls")
        for link in filter(None, json.loads(listing.stdout)):
            system.run(*net.prefix(self.netns), "ip", "link", "delete", link["ifname"])


def hub_flags(subject="CN=client"):
    return ["--address", f"{HUB}/24,{HUB6}/64", "--accept", subject, "--allow", f"{SPOKE},{SPOKE6}"]


def spoke_flags(outer=net.ADDRESS):
    peer = ["--connect", outer, "--name", net.NAME, "--allow", "10.9.0.0/24,fd09::/64"]
    return ["--address", f"{SPOKE}/24,{SPOKE6}/64", *peer]


def copy_over_tcp(sender, receiver, address, size=1 << 20):
    """Sends random bytes to `address`, which is the receiver's, and compares what arrives."""
    data = os.urandom(size)

    def digest():
        with listener.accept()[0] as stream, stream.makefile("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    with receiver.socket(address) as listener, sender.socket(address) as stream:
        listener.bind((address, 0))
        listener.listen()
        arrived = in_thread(digest)
        stream.settimeout(3 * system.PATIENCE_S)
        stream.connect(listener.getsockname())
        stream.sendall(data)
        stream.shutdown(socket.SHUT_WR)
        assert arrived.result() == hashlib.sha256(data).digest()


@contextlib.contextmanager
def datagram_pair(sender, receiver, address):
    with (
        receiver.socket(address, socket.SOCK_DGRAM) as inbox,
        sender.socket(address, socket.SOCK_DGRAM) as outbox,
    ):
        inbox.bind((address, 0))
        outbox.connect(inbox.getsockname())
        yield outbox, inbox


def give_socket(sock, address, name="given", device=DEVICE):
    """Has the device use a keyed socket for one IPv4 address, as a VPN program would."""

    def send(family, flags, command, attributes):
        body = struct.pack("BBxx", command, 1)
        for kind, value in attributes.items():
            body += struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)
        netlink.send(struct.pack("IHH8x", 16 + len(body), family, flags) + body)
        return netlink.recv(4096)

    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_GENERIC) as netlink:
        reply = send(CONTROLLER, REQUEST, GET_FAMILY, {FAMILY_NAME: b"kdtls_tunnel\0"})
        # The family's number follows the headers and its name.
        (family,) = struct.unpack_from("H", reply, 44)
        attributes = {
            A_IFINDEX: struct.pack("I", socket.if_nametoindex(device)),
            A_NAME: name.encode() + b"\0",
            A_SOCKET: struct.pack("I", sock.fileno()),
            A_PREFIXES: struct.pack("BB2x16s", 4, 32, socket.inet_aton(address)),
        }
        (error,) = struct.unpack_from("i", send(family, REQUEST | ACK, SET_PEER, attributes), 16)
    assert not error, os.strerror(-error)


def statistic(name, device=DEVICE):
    return int(Path("/sys/class/net", device, "statistics", name).read_text())
