# SPDX-License-Identifier: GPL-2.0-or-later
"""A new CRL against many live peers, each with a certificate of its own. See tests/native.

Each round replaces the CRL, with no signal, by one that revokes a further hundredth of the peers.
It ends when those are closed and no other is left unchecked, so it includes up to a second until
the daemon notices the file. The floor is one `openssl verify` of the same certificates and CRL.
"""

import contextlib
import io
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import support.pki
from daemon import TLSHDCTL, Daemon
from support import openssl
from support.system import replace_file, wait_for

ROUNDS = 3


def report(name, *values):
    print(f"{name:48}", *values, file=sys.__stdout__)


def connect_all(tlshd, identities):
    """Each peer has an address of its own, so that no two connections look alike."""
    context = openssl.client(tlshd.pki.ca)
    live = []
    for number, identity in enumerate(identities):
        context.load_cert_chain(identity.cert_file, identity.key_file)
        address = f"127.1.{number // 250}.{number % 250 + 1}"
        live.append(tlshd.serve(context, address=address).succeeded())
        live[-1].release()
    return live


def time_round(tlshd, crl, new_crl, revoked):
    def is_finished():
        return tlshd.ask("status", status=None)["sessions"]["unchecked"] == 0

    started = time.monotonic()
    replace_file(crl, new_crl.read_bytes())
    wait_for(lambda: all(request.was_reset for request in revoked), "the resets", 300)
    wait_for(is_finished, "the recheck", 300)
    return time.monotonic() - started


def time_floor(ca, crl, identities):
    options = ["-crl_check", "-CAfile", ca.cert_file, "-CRLfile", crl, "-purpose", "sslclient"]
    files = [identity.cert_file.name for identity in identities]
    started = time.monotonic()
    result = subprocess.run(
        ["openssl", "verify", *options, *files], cwd=support.pki.DIRECTORY, capture_output=True
    )
    return time.monotonic() - started, result.stdout.count(b": OK")


def longest_wait_ms(tlshd, command):
    """The longest wait of a request, which the supervisor refuses itself, while tlshdctl runs."""
    waits = []
    argv = [TLSHDCTL, "--json", command]
    with subprocess.Popen(argv, env=tlshd.environment, stdout=subprocess.DEVNULL) as ctl:
        while ctl.poll() is None:
            started = time.monotonic()
            tlshd.request("server", "unknown").failed("unsupported").release()
            waits.append(time.monotonic() - started)
            time.sleep(0.002)
    return 1000 * max(waits)


def measure(tlshd, count):
    ca = tlshd.pki.ca
    identities = [ca.issue_client(f"client-{number}") for number in range(count)]
    crl = replace_file(tlshd.directory / "crl", ca.crl_file().read_bytes())
    tlshd.configure(server={"x509.crl": crl})
    live = connect_all(tlshd.start(), identities)
    report("live peers", tlshd.ask("status", status=None)["sessions"]["live"])

    order, share = random.Random(1).sample(range(count), count), max(count // 100, 1)
    times, floors = [], []
    for number in range(1, ROUNDS + 1):
        revoked = order[: number * share]
        new_crl = ca.crl_file(*(identities[i] for i in revoked))
        times.append(time_round(tlshd, crl, new_crl, [live[i] for i in revoked]))
        floor_s, accepted = time_floor(ca, crl, identities)
        floors.append(floor_s)
        assert sum(request.was_reset for request in live) == len(revoked) == count - accepted

    report(f"all rechecked and {share} more closed, in seconds", *(f"{t:.2f}" for t in times))
    report("openssl verify, in seconds", *(f"{t:.2f}" for t in floors))
    report("ratio of the medians", f"{statistics.median(times) / statistics.median(floors):.2f}")
    for command in ("status", "sessions"):
        waits = (f"{longest_wait_ms(tlshd, command):.0f}" for _ in range(ROUNDS))
        report(f"longest wait during tlshdctl {command}, in ms", *waits)


def main(count=10000):
    # The daemon's fixture prints the whole log when it ends.
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(io.StringIO()):
        support.pki.DIRECTORY = Path(directory)
        support.pki.DIRECTORY.chmod(0o755)
        with Daemon(support.pki.Pki()) as tlshd:
            measure(tlshd, int(count))


main(*sys.argv[1:])
