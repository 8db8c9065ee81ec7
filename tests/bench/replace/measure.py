# SPDX-License-Identifier: GPL-2.0-or-later
"""Handshakes while a large CRL is replaced again and again. See tests/native.

Each round renames a new CRL into place, with no signal, and lasts until the peer that it adds has
been cut off. One thread makes handshakes that need the CRL all the while, and one with a PSK.
"""

import contextlib
import io
import os
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import support.pki
from daemon import Daemon
from support import openssl
from support.nvme import Psk
from support.system import wait_for

TARGET_MS = 50
PACE_S = 0.01


def report(name, *values):
    print(f"{name:56}", *values, file=sys.__stdout__)


def keep_serving(stopped, serve):
    """Returns how many milliseconds each handshake took. One that fails ends the benchmark."""
    times = []
    while not stopped.wait(PACE_S):
        started = time.monotonic()
        serve().succeeded().close()
        times.append(1000 * (time.monotonic() - started))
    return times


def replace_all(crl, new_crls, victims):
    times = []
    for new_crl, victim in zip(new_crls, victims, strict=True):
        started = time.monotonic()
        assert not victim.was_reset
        new_crl.replace(crl)
        wait_for(lambda request=victim: request.was_reset, "the reset", 300)
        times.append(time.monotonic() - started)
    return times


def measure(tlshd, entries, rounds):
    ca, psk = tlshd.pki.ca, Psk()
    doomed = [ca.issue_client(f"doomed-{number}") for number in range(rounds)]
    crl, *new_crls = (ca.large_crl_file(entries, *doomed[:n]) for n in range(rounds + 1))
    report("entries, and MiB of DER", entries, f"{crl.stat().st_size / (1 << 20):.0f}")
    tlshd.configure(server={"x509.crl": crl})
    tlshd.keys.add("psk", psk.identity, psk.secret)
    tlshd.environment["STAND_IN_TIMES_TURNS"] = "1"
    tlshd.start()
    victims = [tlshd.serve(openssl.client(ca, each)).succeeded() for each in doomed]
    with_crl, with_psk = openssl.client(ca, tlshd.pki.client), openssl.psk_client(psk)
    kinds = {
        "the CRL": lambda: tlshd.serve(with_crl),
        "a PSK": lambda: tlshd.serve(with_psk, "psk", server_name=None),
    }

    tlshd.kernel.turns.clear()
    stopped = threading.Event()
    with ThreadPoolExecutor() as pool:
        served = {kind: pool.submit(keep_serving, stopped, serve) for kind, serve in kinds.items()}
        try:
            times = replace_all(crl, new_crls, victims)
        finally:
            stopped.set()
    tlshd.kernel.sync()

    report("from rename to reset, median in seconds", f"{statistics.median(times):.2f}")
    for kind, future in served.items():
        ms = future.result()
        figures = len(ms), f"{statistics.median(ms):.1f}", f"{max(ms):.0f}"
        report(f"handshakes with {kind}: count, median and most ms", *figures)
    elapsed_ms, unqueued_ms, cpu_ms = map(max, zip(*tlshd.kernel.turns, strict=True))
    report("the supervisor's longest turn in ms, by the clock", f"{elapsed_ms:.1f}")
    report("the same without its waits for a free CPU", f"{unqueued_ms:.1f}")
    report("the same in CPU time", f"{cpu_ms:.1f}")
    report("load average, and CPUs", f"{os.getloadavg()[0]:.1f}", os.cpu_count())
    report(f"target of {TARGET_MS} ms", "met" if elapsed_ms < TARGET_MS else "MISSED")


def main(entries=1_000_000, rounds=10):
    # The daemon's fixture prints the whole log when it ends.
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(io.StringIO()):
        support.pki.DIRECTORY = Path(directory)
        support.pki.DIRECTORY.chmod(0o755)
        with Daemon(support.pki.Pki()) as tlshd:
            measure(tlshd, int(entries), int(rounds))


main(*sys.argv[1:])
