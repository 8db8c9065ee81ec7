# SPDX-License-Identifier: GPL-2.0-or-later
"""The log, when journald has stopped."""

import contextlib
import socket

from support import ctl, openssl, peers, process
from support.system import run


def fill_journal_queue():
    """Each record has its own socket, since one would run out of buffer first."""
    with contextlib.suppress(BlockingIOError):
        while True:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sock:
                sock.sendto(b"\n", "/run/systemd/journal/socket")


def test_handshakes_go_on_while_journald_is_frozen(tlshd, pki, nfs_client):
    clients = [pki.ca.issue_client(f"client-{number}") for number in range(3)]
    shown = run("systemctl", "show", "--value", "--property=MainPID", "systemd-journald")
    with process.frozen(int(shown.stdout)):
        fill_journal_queue()
        for client in clients:
            peers.rpc_client(openssl.client(pki.ca, client)).close()
        nfs_client.works("mtls")
        assert tlshd.records(result="ok") == []
    records = tlshd.handshakes(4, role="server", result="ok")
    assert [r["TLSHD_IDENTITY"] for r in records] == [c.subject for c in (*clients, pki.client)]
    assert ctl.ask("status")["log_lines_lost"] == 0
    # The daemon now has a second thread, which must leave signals to the first.
    tlshd.reload()
