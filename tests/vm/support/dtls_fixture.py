# SPDX-License-Identifier: GPL-2.0-or-later
"""The fixture of the DTLS tests: the daemon, sockets, and other implementations as peers."""

import contextlib
import select
import subprocess
from pathlib import Path

import pytest

from . import keyring, module, net, system
from .dtls import LOOPBACK, End, Listener, LossyPath, udp_socket

IDENTITY, PSK = "dtls-test", bytes(range(32))
SHA384_IDENTITY, SHA384_PSK = "NVMe1R02 host subsystem digest", bytes(range(48))


class Program:
    """A peer's process. Its output is both streams."""

    def __init__(self, *argv, **options):
        self.output = b""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(list(map(str, argv)), bufsize=0, **pipes | options)

    def says(self, text):
        while text not in self.output:
            assert select.select([self.process.stdout], [], [], system.PATIENCE_S)[0], text
            more = self.process.stdout.read(1 << 16)
            assert more, f"the program ended without saying {text}"
            self.output += more

    def finish(self):
        """Ends its input, and returns its exit status."""
        self.output += self.process.communicate(timeout=system.PATIENCE_S)[0] or b""
        return self.process.returncode

    def talks_to(self, end):
        """For a program that copies its standard input and output."""
        end.send(b"from the kernel\n")
        self.says(b"from the kernel\n")
        self.process.stdin.write(b"to the kernel\n")
        assert end.recv() == b"to the kernel\n"

    def close(self):
        if self.process.returncode is None:
            self.process.kill()
            self.finish()
        print(f"{self.process.args[0]}: {self.output[-3000:].decode(errors='replace')}")


def wait_until_bound(port, protocol="udp"):
    def bound():
        tables = (Path(f"/proc/net/{protocol}{suffix}").read_text() for suffix in ("", "6"))
        rows = (line.split() for table in tables for line in table.splitlines())
        return any(row[1].endswith(f":{port:04X}") for row in rows)

    system.wait_for(bound, f"a listener on port {port}")


def free_port():
    with udp_socket() as sock:
        return sock.getsockname()[1]


class Lab:
    """What the fixture "dtls" gives. It closes all that it makes when the test ends."""

    def __init__(self, tlshd, keys, cleanup):
        self.tlshd, self.pki, self.keys, self.cleanup = tlshd, tlshd.pki, keys, cleanup

    def own(self, thing):
        self.cleanup.callback(thing.close)
        return thing

    def configure(self, version=None, client=None, server=None):
        """`version` is the client's. The others are config keys."""
        self.tlshd.configure({"dtls.version": version} | (client or {}), server)
        self.tlshd.forget()

    def add_psk(self, identity=IDENTITY, secret=PSK, kind="psk"):
        """A server finds only keys of the type "psk"."""
        if not keyring.find(".nvme"):
            system.run("modprobe", "nvme-keyring")
        return self.keys.add(kind, identity, secret, keyring.find(".nvme"))

    def end(self, host=LOOPBACK):
        return self.own(End(host))

    def listener(self, *arguments, **options):
        return self.own(Listener(*arguments, **options))

    def long_chain(self, role):
        """An identity whose certificates take several datagrams."""
        names = [net.NAME, *(f"name-{number}.client.test" for number in range(120))]
        return getattr(self.pki.ca.issue("middle", ca=True), f"issue_{role}")(names=names)

    def pair(self, mode="x509", lose=None, host=LOOPBACK, psk=0, **options):
        """Starts a client and a server, both ours. With `lose` they talk through self.path."""
        client, server = self.end(host), self.end(host)
        if lose:
            self.path = self.own(LossyPath(client, server, lose))
        else:
            client.connect(server.address)
            server.connect(client.address)
        server.start("server", "psk" if mode == "psk" else "x509", **options)
        return client.start("client", mode, psk=psk, **options), server

    def program(self, *argv, **options):
        return self.own(Program(*argv, **options))

    def client_of(self, port, mode="x509", **options):
        """Starts our client, once a program listens on `port`."""
        wait_until_bound(port)
        end = self.end()
        end.connect((LOOPBACK, port))
        return end.start("client", mode, **options)

    def certificate_flags(self, identity, ca, cert, key):
        """A program's flags for our CA and for `identity`. A false `ca` or `identity` adds none."""
        own = (cert, identity.cert_file, key, identity.key_file) if identity else ()
        return (*((ca, self.pki.ca.cert_file) if ca else ()), *own)

    def pion(self, role, other, *flags, sock=None):
        """Starts pion in `role`, facing the address `other`. Returns it and its own address."""
        with contextlib.nullcontext(sock) if sock else udp_socket() as ours:
            argv = [system.product("pion") / "peer", f"-server={role == 'server'}"]
            argv += ["-name", net.NAME, "-peer", f"{other[0]}:{other[1]}", *flags]
            program = self.program(*argv, "-fd", ours.fileno(), pass_fds=[ours.fileno()])
            return program, ours.getsockname()

    def facing_pion(self, role, mode, *flags, **options):
        """Starts our end in `role`, and pion in the other."""
        end = self.end()
        program, address = self.pion(
            "server" if role == "client" else "client", end.address, *flags
        )
        end.connect(address)
        return end.start(role, mode, **options), program


@pytest.fixture
def dtls(tlshd, keys):
    module.load()
    with contextlib.ExitStack() as cleanup:
        yield Lab(tlshd, keys, cleanup)
