# SPDX-License-Identifier: GPL-2.0-or-later
"""Times mtls handshakes with nfsd. The daemons take turns, so that both meet the host's noise."""

import collections
import os
import statistics

from handshakes import stage
from handshakes.stage import KtlsUtils, Ours, Setup
from support import nfs

ROUNDS = 3
TURNS = (Ours, KtlsUtils, KtlsUtils, Ours)
STEADY_CLIENTS, STEADY_EACH = 4, 13
STORM_CLIENTS = 200


def connect(clients, each, first=0):
    """Every handshake has a certificate of its own."""
    identities = [f"client{first + n}.pem" for n in range(clients * each)]
    return stage.run_clients("rpc", nfs.PORT, each, identities, False, "-c", clients)


def span_s(handshakes):
    began, ended, _ = zip(*handshakes, strict=True)
    return (max(ended) - min(began)) / 1e6


def summary(steady, storm):
    latencies = [(ended - began) / 1e3 for turn in steady for began, ended, _ in turn]
    return {
        "handshakes a second": len(latencies) / sum(map(span_s, steady)),
        "median latency, ms": statistics.median(latencies),
        "99th percentile, ms": statistics.quantiles(latencies, n=100, method="inclusive")[-1],
        f"{STORM_CLIENTS} clients at once, s": span_s(storm),
        "their retries": sum(retries for *_, retries in storm),
    }


def steady_turn(kind):
    with kind(Setup()):
        connect(STEADY_CLIENTS, 1, first=STEADY_CLIENTS * STEADY_EACH)
        return connect(STEADY_CLIENTS, STEADY_EACH)


def failover(kind):
    """The daemon is new, and remembers nobody."""
    with kind(Setup()):
        return connect(STORM_CLIENTS, 1)


def one_round():
    """Returns our summary and ktls-utils'."""
    steady = collections.defaultdict(list)
    for kind in TURNS:
        steady[kind].append(steady_turn(kind))
    return [summary(steady[kind], failover(kind)) for kind in (Ours, KtlsUtils)]


def show(rounds):
    print(f"{f'CPUs: {os.cpu_count()}':26}{'tlshd':>9}{'ktls-utils':>12}  ratio, least to most")
    for name in rounds[0][0]:
        pairs = [(ours[name], theirs[name]) for ours, theirs in rounds]
        ours, theirs = map(statistics.median, zip(*pairs, strict=True))
        ratios = "".join(f"{ratio:6.2f}" for ratio in sorted(a / b for a, b in pairs if b))
        print(f"{name:26}{ours:9.1f}{theirs:12.1f} {ratios}")


def main():
    stage.set_up()
    stage.need_nfs()
    # Whoever went first would pay for the emulator's translation of the kernel.
    for kind in (Ours, KtlsUtils):
        steady_turn(kind)
    rounds = []
    for number in range(ROUNDS):
        print(f"Round {number + 1} of {ROUNDS}")
        rounds.append(one_round())
    show(rounds)


if __name__ == "__main__":
    main()
