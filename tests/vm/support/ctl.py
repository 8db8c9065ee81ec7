# SPDX-License-Identifier: GPL-2.0-or-later
"""tlshdctl, and connections that stay open for it to look at."""

import contextlib
import json
import re
import select
import socket
import subprocess

from . import net, openssl, peers
from .system import PATIENCE_S, wait_for

TCP_CLOSE = 7


def call(*arguments, status=0, prefix=()):
    """Runs tlshdctl and asserts its exit status. Both streams must be valid UTF-8."""
    argv = [*prefix, "/usr/sbin/tlshdctl", *map(str, arguments)]
    result = subprocess.run(argv, capture_output=True, timeout=2 * PATIENCE_S)
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert status is None or result.returncode == status, result.stdout + result.stderr
    return result


def text(*arguments, **options):
    return call(*arguments, **options).stdout


def ask(*arguments, **options):
    """The answer to --json, parsed."""
    return json.loads(text("--json", *arguments, **options))


def sessions(*arguments, **members):
    """Those that have these members."""
    return [s for s in ask("sessions", *arguments)["sessions"] if members.items() <= s.items()]


def session_of(stream, *arguments):
    """The kernel's end of a test's own connection."""
    (found,) = sessions(*arguments, peer_port=stream.getsockname()[1])
    return found


def metrics():
    """Maps (name, frozenset of labels) to each value. Every line must be in Prometheus' format."""
    label = r'([a-z_]+)="((?:[^"\\\n]|\\[\\"n])*)"'
    found, declared = {}, set()
    for line in text("metrics").removesuffix("\n").split("\n"):
        if comment := re.fullmatch(r"# (HELP|TYPE) (tlshd_\w+) .+", line):
            declared.add(comment[2])
            continue
        sample = re.fullmatch(
            rf"(?P<name>\w+)(?P<labels>\{{{label}(,{label})*\}})? (?P<value>[-+.\de]+|\+Inf)", line
        )
        assert sample, line
        assert {sample["name"], sample["name"].rpartition("_")[0]} & declared, line
        pairs = re.findall(label, sample["labels"] or "")
        key = series(sample["name"], **{k: re.sub(r"\\(.)", r"\1", v) for k, v in pairs})
        assert key not in found, line
        found[key] = float(sample["value"])
    return found


def series(name, /, **labels):
    """A key of metrics()."""
    return name, frozenset(labels.items())


def is_reset(stream):
    """Looks at the TCP state alone, and so sends nothing."""
    return stream.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1) == bytes([TCP_CLOSE])


def await_reset(stream):
    poller = select.poll()
    poller.register(stream, select.POLLHUP)
    poller.poll(PATIENCE_S * 1000)
    assert is_reset(stream), "the connection is still open"


def await_checked():
    """Waits until every session has been held against the files as they are now."""
    wait_for(lambda: ask("status", status=None)["sessions"]["unchecked"] == 0, "the recheck")


@contextlib.contextmanager
def clients(tlshd, pki):
    """Gives connect(identity), an idle connection to nfsd. Afterwards no CRL or rule is left."""

    def connect(identity, address=net.ADDRESS):
        context = openssl.client(pki.ca, identity)
        return cleanup.enter_context(peers.rpc_client(context, address=address))

    with contextlib.ExitStack() as cleanup:
        cleanup.callback(call, "reload", status=None)
        cleanup.callback(tlshd.configure)
        yield connect


def has(found, **members):
    """Asserts these members of a JSON object."""
    assert {name: found[name] for name in members} == members
