# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands and examples of docs/dtls.md."""

import subprocess
from pathlib import Path

import pytest
from support import manual, net
from support.dtls_fixture import wait_until_bound
from support.policy import Policy
from support.system import run

pytestmark = pytest.mark.needs("kdtls")

PAGE = manual.page("dtls.md")
NEW, OLD = "nfs.example.com", "old.example"


@pytest.fixture
def configure(dtls, pki, swap_file):
    """configure(*examples), for a host that answers to both names."""
    swap_file("/etc/hosts", f"{Path('/etc/hosts').read_text()}{net.ADDRESS} {NEW} {OLD}\n")
    server = pki.ca.issue_server(names=[NEW, OLD])

    def write(*examples):
        Policy(dtls.tlshd).write("".join(examples), server=server)
        run("tlshd", "--check", "--strict")

    return write


def say_hello(dtls, host=NEW, transport="udp"):
    """Runs the page's two commands. Returns what the server printed, and its record."""
    listen, connect, _ = (
        command.replace(NEW, host).replace("--udp", "--udp" * (transport == "udp"))
        for command in PAGE["Try it"].blocks("sh")
    )
    dtls.tlshd.forget()
    server = dtls.program("sh", "-c", f"exec {listen}", stdin=subprocess.DEVNULL)
    wait_until_bound(4433, transport)
    status = run("sh", "-c", connect, check=False).returncode
    assert server.finish() == status
    dtls.tlshd.handshake("client")
    return server.output, dtls.tlshd.handshake("server")


@pytest.mark.parametrize(("transport", "protocol"), [("udp", " DTLS1.3 "), ("tcp", " TLS1.3 ")])
def test_try_it(dtls, configure, transport, protocol):
    configure()
    assert say_hello(dtls, transport=transport)[0] == b"hello\n"
    assert protocol in run("sh", "-c", PAGE["Try it"].blocks("sh")[2]).stdout


def test_choose_a_version(dtls, configure):
    for_client, for_server = PAGE["Choose a version"].blocks("ini")
    configure(for_client)
    assert say_hello(dtls, OLD)[1]["TLSHD_PROTOCOL"] == "DTLS1.2"
    configure(for_client, for_server)
    assert say_hello(dtls, OLD)[1]["TLSHD_CAUSE"] == "no-common-algorithm"
    assert say_hello(dtls, NEW)[1]["TLSHD_PROTOCOL"] == "DTLS1.3"
