# SPDX-License-Identifier: GPL-2.0-or-later
"""A kernel consumer that attaches kdtls and then calls the ordinary handshake API."""

import errno
import select

import pytest
from support import module, net
from support.dtls import LOOPBACK, in_thread
from support.dtls_fixture import free_port, wait_until_bound

pytestmark = pytest.mark.needs("kdtls", "kselftest")


@pytest.fixture
def consumer(dtls):
    with module.consumer() as device, device.open("r+b", buffering=0) as connection:
        yield connection


def prepare(dtls, hello, name=net.NAME, serial=0):
    """A socket that faces the consumer, the consumer's port, and the command that starts it."""
    end, port = dtls.end(), free_port()
    end.connect((LOOPBACK, port))
    command = f"{hello} {port} {LOOPBACK} {end.address[1]} {name} {serial}"
    return end, port, command.encode()


@pytest.mark.parametrize(
    ("hello", "version"),
    [("client-x509", "1.3"), ("client-anon", "1.2"), ("client-psk", "1.3"), ("server-x509", "1.3")],
)
def test_consumer_gets_a_keyed_socket(dtls, consumer, hello, version):
    dtls.configure(version)
    role, mode = hello.split("-")
    serial = dtls.add_psk() if mode == "psk" else 0
    end, port, command = prepare(dtls, hello, serial=serial)
    handshake = in_thread(consumer.write, command)
    if role == "client":
        end.start("server", "psk" if serial else "x509")
    else:
        wait_until_bound(port)
        end.start("client")
    end.keyed(version)
    handshake.result()
    consumer.write(b"from the consumer")
    assert end.recv() == b"from the consumer"
    end.send(b"to the consumer")
    assert consumer.read(100) == b"to the consumer"


def test_consumer_is_told_of_a_refusal(dtls, consumer):
    end, _, command = prepare(dtls, "client-x509", name="other.test")
    end.start("server")
    with pytest.raises(OSError, match=rf"Errno {errno.EACCES}\b"):
        consumer.write(command)
    dtls.tlshd.handshake("client", cause="cert-name")


def test_consumer_that_does_not_attach(dtls, consumer):
    end, _, command = prepare(dtls, "client-bare")
    with pytest.raises(OSError, match=rf"Errno {errno.EOPNOTSUPP}\b"):
        consumer.write(command)
    assert "kdtls_attach()" in dtls.tlshd.handshake("client", cause="unsupported")["MESSAGE"]
    assert not select.select([end.sock], [], [], 0)[0]
