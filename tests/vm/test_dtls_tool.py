# SPDX-License-Identifier: GPL-2.0-or-later
"""tlshdctl connect and listen."""

import os
import subprocess

import pytest
from support import module, net
from support.dtls import LOOPBACK
from support.dtls_fixture import free_port, wait_until_bound
from support.system import run

pytestmark = pytest.mark.needs("kdtls")


def listen(dtls, *arguments, **options):
    port = free_port()
    program = dtls.program("tlshdctl", "listen", *arguments, port, **options)
    wait_until_bound(port, "udp" if "--udp" in arguments else "tcp")
    return program, port


@pytest.mark.parametrize(("flags", "size"), [((), 2 << 20), (("--udp",), 40000)])
def test_copies_both_ways(dtls, workdir, flags, size):
    for name in ("up", "down"):
        (workdir / name).write_bytes(os.urandom(size))
    with (
        (workdir / "up").open() as up,
        (workdir / "down").open() as down,
        (workdir / "up.copy").open("w") as up_copy,
        (workdir / "down.copy").open("w") as down_copy,
    ):
        server, port = listen(dtls, *flags, stdin=down, stdout=up_copy)
        argv = ("tlshdctl", "connect", *flags, net.NAME, port)
        assert dtls.program(*argv, stdin=up, stdout=down_copy).finish() == server.finish() == 0
    for name in ("up", "down"):
        assert (workdir / name).read_bytes() == (workdir / f"{name}.copy").read_bytes()
    dtls.tlshd.handshake("server", protocol="DTLS1.3" if flags else "TLS1.3", identity="CN=client")


def test_listener_answers_from_the_address_that_was_called(dtls):
    server, port = listen(dtls, "--udp", "--psk")
    end = dtls.end()
    end.connect(("127.0.0.7", port))
    server.talks_to(end.start("client", "psk", psk=dtls.add_psk()).keyed())


def test_name_and_anonymous(dtls):
    def connect(*flags):
        end = dtls.end("::1").start("server")
        argv = ("tlshdctl", "connect", "--udp", *flags, "[::1]", end.address[1])
        return dtls.program(*argv), end

    client, end = connect("--name", net.NAME, "--anonymous")
    client.talks_to(end.keyed())
    assert end.peer_id == 0
    client, _ = connect()
    assert client.finish() == 1
    assert b"refused" in client.output


def test_cut_stream_is_a_failure(dtls):
    server, port = listen(dtls, LOOPBACK)
    client = dtls.program("tlshdctl", "connect", "--name", net.NAME, LOOPBACK, port)
    client.process.stdin.write(b"half")
    server.says(b"half")
    client.close()
    server.says(b"no close_notify")
    assert server.finish() == 1


def test_says_what_is_wrong(dtls):
    def complaint(*argv, status=1):
        result = run(*argv, check=False, stdin=subprocess.DEVNULL)
        assert result.returncode == status
        return result.stdout

    assert "1 to 65535" in complaint("tlshdctl", "connect", LOOPBACK, 70000, status=2)
    assert "Connection refused" in complaint("tlshdctl", "connect", LOOPBACK, free_port())
    unprivileged = ("setpriv", "--bounding-set=-net_admin", "tlshdctl", "listen", free_port())
    assert "CAP_NET_ADMIN" in complaint(*unprivileged)
    module.unload()
    assert "modprobe kdtls" in complaint("tlshdctl", "listen", free_port())
