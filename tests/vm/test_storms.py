# SPDX-License-Identifier: GPL-2.0-or-later
"""Peers that stall, flood and overreach."""

import contextlib
import os
import random
import resource
import socket
import struct
from pathlib import Path

import pytest
from support import daemon, net, nvme, openssl, peers, process
from support.storm import Storm, is_closed, source
from support.system import run, wait_for

MIB = 1 << 20


@pytest.fixture
def storm(tlshd, psk, nvme_target, swap_file):
    swap_file(nvme.TARGET_TIMEOUT, 3000)
    nvme_target.listen()
    with Storm(tlshd, psk) as made:
        yield made


@pytest.fixture
def honest(psk):
    """honest() is a peer whose handshake with the NVMe target must succeed."""
    context = openssl.psk_client(psk)
    return lambda: peers.nvme_client(context).close()


def restart(tlshd, storm, *settings):
    if settings:
        tlshd.override(*settings)
    else:
        tlshd.restart()
    storm.attach()
    tlshd.forget()


def check_idle_memory(tlshd, figure):
    """These limits catch growth. The whole misses its target of 14 MiB: see docs/performance.md."""
    pids = tlshd.processes()
    whole, data = process.kib(pids), process.kib(pids, "Pss_Anon")
    figure(f"idle, {len(pids)} processes, {os.cpu_count()} CPUs: {whole} KiB PSS, {data} of data")
    assert data <= 8 * 1024
    assert whole <= 20 * 1024


def stalled_peers(tlshd, storm, honest, nvme_host, nfs_client, figure, few, many):
    def used_kib():
        """Not all processes: a worker that rechecks live connections may come and go."""
        return process.kib([storm.supervisor, *tlshd.processes("--worker", "server")], "Pss_Anon")

    def stall_up_to(count):
        for index in range(len(storm.sockets), count):
            storm.stall(source(index))
        assert not any(map(is_closed, storm.sockets))
        assert storm.held() >= idle_descriptors + count
        return used_kib()

    restart(tlshd, storm)
    honest()
    idle, idle_descriptors = used_kib(), storm.held()
    at_few, at_half, at_many = (stall_up_to(count) for count in (few, (few + many) // 2, many))
    for _ in range(10):
        honest()
    nvme_host.works()
    nfs_client.works("mtls")
    assert tlshd.records(result="failed") == []

    storm.release()
    wait_for(lambda: storm.held() < idle_descriptors + 20, "the stalled handshakes to end", 600)
    again = stall_up_to(many)
    figure(
        f"{few} stalled: {(at_few - idle) / few:.1f} KiB each; "
        f"{many}: {(at_many - idle) / many:.1f} KiB each, "
        f"{at_many} KiB in all, {again} KiB the second time"
    )
    assert at_many - idle <= 64 * many
    assert (at_many - at_half) == pytest.approx(at_half - at_few, rel=0.25)
    assert again - idle <= 1.2 * (at_many - idle) + 512


def test_stalled_peers(tlshd, storm, honest, nvme_host, nfs_client, figure):
    stalled_peers(tlshd, storm, honest, nvme_host, nfs_client, figure, 50, 250)


@pytest.mark.long
@pytest.mark.timeout(3000)
@pytest.mark.machine("two-cpus", smp=2, memory_mb=4096)
def test_5000_stalled_peers(tlshd, storm, honest, nvme_host, nfs_client, figure):
    tlshd.restart()
    check_idle_memory(tlshd, figure)
    stalled_peers(tlshd, storm, honest, nvme_host, nfs_client, figure, 500, 5000)


def test_idle_memory(tlshd, nfs_client, figure):
    tlshd.restart()
    nfs_client.works("mtls")
    check_idle_memory(tlshd, figure)


def test_heaviest_source_loses_its_oldest(tlshd, storm, honest):
    tlshd.configure(sections={"limits": {"handshakes": 8}})
    light = [storm.stall("127.1.0.1") for _ in range(3)]
    heavy = [storm.stall("127.1.0.2") for _ in range(5)]
    assert not any(map(is_closed, light + heavy))
    honest()
    # A plain FIN and no alert, so that the peer tries again.
    assert heavy[0].recv(1) == b""
    assert not any(map(is_closed, light + heavy[1:]))
    (shed,) = tlshd.handshakes(result="failed")
    daemon.expect(shed, cause="overload", peer="127.1.0.2", status="ETIMEDOUT")


def test_an_ipv6_network_is_one_source(tlshd, storm, nvme_target):
    tlshd.configure(sections={"limits": {"handshakes_per_source": 2}})
    nvme_target.listen(net.ADDRESS6, nvme.PORT + 1)
    run("ip", "route", "replace", "local", "fd01::/48", "dev", "lo")
    others = [
        storm.stall(address) for address in ("fd01:0:0:1::1", "127.1.0.1", "127.1.0.2", "127.1.0.3")
    ]
    same = [storm.stall(f"fd01::{host}") for host in (1, 2, 3)]
    assert same[0].recv(1) == b""
    assert not any(map(is_closed, others + same[1:]))
    assert "handshakes_per_source" in tlshd.handshake("server", cause="overload")["MESSAGE"]


def test_nvme_target_is_not_told_of_a_failure_at_once(tlshd, storm, upcalls):
    """It would free a queue whose timer it has yet to arm. The peer need not wait."""
    with storm.stall("127.1.0.1") as sock:
        sock.shutdown(socket.SHUT_WR)
        assert sock.recv(1) == b""
    upcalls.wait("complete", 1)
    assert upcalls.times("complete")[0] - upcalls.times("cmd_accept")[0] >= 0.99


def test_outgoing_handshakes_are_not_starved(tlshd, pki, storm, nfs_client):
    tlshd.configure(sections={"limits": {"handshakes": 4}})
    stalled = [storm.stall(source(index)) for index in range(4)]
    (server_worker,) = tlshd.processes("--worker", "server")
    with process.frozen(server_worker), peers.rpc_server(openssl.server(pki.server, pki.ca)) as far:
        nfs_client.works("mtls", port=far.port)
    assert not any(map(is_closed, stalled))


@pytest.mark.long
def test_failures_are_rate_limited_and_counted(tlshd, storm, honest):
    restart(tlshd, storm)
    for index in range(80):
        storm.stall(source(index))
    storm.release()
    honest()

    def counts():
        held = sum(int(r.get("TLSHD_HELD_BACK", 0)) for r in tlshd.records(cause="peer-closed"))
        logged = len(tlshd.records(cause="peer-closed", result="failed"))
        return held + logged == 80 and (logged, held)

    assert wait_for(counts, "all 80 failures to be logged or counted") == (50, 30)
    assert len(tlshd.handshakes(result="ok")) == 1


@pytest.mark.long
def test_few_descriptors(tlshd, storm, honest, nfs_client):
    restart(tlshd, storm, "LimitNOFILE=64")
    for index in range(70):
        storm.stall(source(index))
    honest()
    nfs_client.works("mtls")
    assert "limit on open files" in tlshd.handshakes(cause="overload")[0]["MESSAGE"]
    assert int(tlshd.property("MainPID")) == storm.supervisor


@pytest.mark.parametrize("scarce", ["descriptors", "memory"])
@pytest.mark.long
def test_worker_runs_out(tlshd, storm, honest, scarce):
    restart(tlshd, storm)
    honest()
    (worker,) = tlshd.processes("--worker", "server")
    if scarce == "memory":
        limit = resource.RLIMIT_AS, int(process.status(worker)["VmSize"].split()[0]) * 1024
    else:
        limit = resource.RLIMIT_NOFILE, process.descriptors(worker) + 3
    resource.prlimit(worker, limit[0], (limit[1], limit[1]))
    for index in range(300):
        storm.stall(source(index))
        if any(map(is_closed, storm.sockets)):
            break
    storm.release()
    causes = {r["TLSHD_CAUSE"] for r in tlshd.handshakes(result="failed")}
    assert causes & {"overload", "child-died"}
    # Only the first 50 failures are logged one by one.
    wait_for(lambda: len(tlshd.handshakes(result="failed")) > min(index, 49), "all to end")
    honest()
    assert {r["TLSHD_STATUS"] for r in tlshd.handshakes(result="failed")} == {"ETIMEDOUT"}
    assert int(tlshd.property("MainPID")) == storm.supervisor


def test_input_past_the_limits(tlshd, pki, storm, honest, nfs_client, workdir, swap_file):
    """Each input is far larger than the memory that the daemon may have."""
    restart(tlshd, storm)
    swap_file(tlshd.CGROUP / "memory.max", 24 * MIB)
    huge = workdir / "huge"
    huge.touch()
    os.truncate(huge, 1024 * MIB)
    for key, limit in (("certificate", 1), ("private_key", 1), ("truststore", 32), ("crl", 128)):
        tlshd.configure(server={f"x509.{key}": huge})
        tlshd.message(f"x509.{key} {huge}", f"limit of {limit} MiB")
    tlshd.configure()
    tlshd.systemctl("reload")
    nfs_client.works("mtls")
    huge.replace(tlshd.config)
    tlshd.message(tlshd.config, "limit of 4 MiB")
    tlshd.configure()

    # A ClientHello that claims 16 MiB, of which the daemon takes no more than its limit.
    def record(body):
        return struct.pack(">BHH", 22, 0x0301, len(body)) + body

    sock = storm.connect("127.1.0.1", record(b"\x01\xff\xff\xff" + bytes(16000)))
    with contextlib.suppress(OSError):
        sock.sendall(record(bytes(16000)) * 9)
    assert "limit of 128 KiB" in tlshd.handshakes(cause="protocol-error")[0]["MESSAGE"]

    honest()
    assert int(tlshd.property("MainPID")) == storm.supervisor
    assert "oom_kill 0" in (tlshd.CGROUP / "memory.events").read_text()


def test_chain_length_limit(tlshd, pki, nfs_client):
    issuer = pki.ca
    for depth in range(15):
        issuer = issuer.issue(f"Intermediate {depth}", ca=True)
    peers.rpc_client(openssl.client(pki.ca, issuer.issue_client())).close()
    too_long = issuer.issue("One more", ca=True).issue_client()
    assert peers.refusal(peers.rpc_client, openssl.client(pki.ca, too_long)) == "BAD_CERTIFICATE"
    assert "17 certificates" in tlshd.handshakes(cause="cert-invalid")[0]["MESSAGE"]
    tlshd.configure(server=too_long)
    tlshd.message(too_long.cert_file, "limit of 16 certificates")


def soak(tlshd, pki, psk, storm, honest, figure, count):
    def refused(client, context):
        return lambda: peers.refusal(client, context)

    def raw(data):
        def send():
            with (
                storm.connect(source(chance.randrange(1000)), data()) as sock,
                contextlib.suppress(OSError),
            ):
                sock.shutdown(socket.SHUT_WR)
                while sock.recv(4096):
                    pass
            storm.release()

        return send

    def mutated():
        hello = bytearray(storm.hello)
        hello[chance.randrange(len(hello))] ^= 1 << chance.randrange(8)
        return hello

    def usage():
        wait_for(lambda: storm.held() <= idle_descriptors, "the descriptors to be given back")
        keys = int(Path("/proc/key-users").read_text().split()[2].split("/")[0])
        return process.kib(children, "Pss_Anon"), keys

    mtls = openssl.client(pki.ca, pki.client)
    kinds = [
        honest,
        lambda: peers.rpc_client(mtls).close(),
        refused(peers.rpc_client, openssl.client(pki.ca, pki.ca.issue_client(days=(-9, -2)))),
        refused(peers.nvme_client, openssl.psk_client(nvme.Psk())),
        refused(peers.nvme_client, openssl.psk_client(nvme.Psk(subsystem="nqn.unknown"))),
        *[raw(lambda: chance.randbytes(200)), raw(lambda: storm.hello[:100]), raw(mutated)] * 3,
    ]
    chance = random.Random(1)
    # The same worker serves throughout, so that replacing it cannot hide a leak.
    tlshd.configure(sections={"limits": {"worker_handshakes": 1000000, "workers": 1}})
    restart(tlshd, storm)
    for kind in kinds * 2:
        kind()
    idle_descriptors, children = storm.held(), tlshd.processes()
    worker_descriptors = process.descriptors(*tlshd.processes("--worker", "server"))
    samples = []
    for index in range(count):
        if index == count // 4:
            samples.append(usage())
        if index % 2000 == 1999:
            figure(f"after {index + 1}: {usage()}")
        kinds[index % len(kinds)]()
    (memory, keys), (memory_after, keys_after) = samples[0], usage()
    figure(f"soak of {count}: {memory} to {memory_after} KiB, {keys} to {keys_after} kernel keys")
    assert set(children) <= set(tlshd.processes())
    assert process.descriptors(*tlshd.processes("--worker", "server")) <= worker_descriptors
    # A new worker's heap still settles, by about half a KiB a handshake in the short soak.
    assert memory_after - memory <= min(count - count // 4, 512)
    assert keys_after <= keys + 2


def test_soak(tlshd, pki, psk, storm, honest, nfsd, figure):
    soak(tlshd, pki, psk, storm, honest, figure, 160)


@pytest.mark.long
@pytest.mark.timeout(5400)
def test_soak_of_20000(tlshd, pki, psk, storm, honest, nfsd, figure):
    soak(tlshd, pki, psk, storm, honest, figure, 20000)
