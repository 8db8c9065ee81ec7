# SPDX-License-Identifier: GPL-2.0-or-later
"""Times mtls handshakes with nfsd. The daemons take turns, so that both meet the host's noise."""

import collections
import os
import statistics

from handshakes import stage
from handshakes.stage import KtlsUtils, Ours, Setup
from support import nfs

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


def main():
    stage.set_up()
    stage.need_nfs()
    steady, storms = collections.defaultdict(list), {}
    for kind in TURNS:
        with kind(Setup()):
            connect(STEADY_CLIENTS, 1, first=STEADY_CLIENTS * STEADY_EACH)
            steady[kind].append(connect(STEADY_CLIENTS, STEADY_EACH))
        print(f"{kind.name}: {span_s(steady[kind][-1]):.1f} s")
    # A failover: the daemon is new, and remembers nobody.
    for kind in (Ours, KtlsUtils):
        with kind(Setup()):
            storms[kind] = connect(STORM_CLIENTS, 1)
        print(f"{kind.name}, all at once: {span_s(storms[kind]):.1f} s")
    ours, theirs = (summary(steady[kind], storms[kind]) for kind in (Ours, KtlsUtils))
    print(f"{f'CPUs: {os.cpu_count()}':26}{'tlshd':>9}{'ktls-utils':>12}{'ratio':>7}")
    for name, value in ours.items():
        ratio = f"{value / theirs[name]:7.2f}" if theirs[name] else ""
        print(f"{name:26}{value:9.1f}{theirs[name]:12.1f}{ratio}")


if __name__ == "__main__":
    main()
