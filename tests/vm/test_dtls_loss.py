# SPDX-License-Identifier: GPL-2.0-or-later
"""DTLS handshakes, and the hand-over to kdtls, on a path that loses datagrams."""

import contextlib
import errno
import random

import pytest
from support import module
from support.daemon import pair_of
from support.dtls import LossyPath, in_thread
from support.system import run, wait_for

pytestmark = pytest.mark.needs("kdtls")
each_version = pytest.mark.parametrize("version", ["1.2", "1.3"])

# The wait between two tries doubles, and a flight can be lost many times in a row.
LOSSY_TIMEOUT_S = 900


@each_version
def test_any_one_datagram_may_be_lost(dtls, version):
    dtls.configure(version, client=pair_of(dtls.long_chain("client")))
    # The first handshake of a worker is slow, and so full of retransmissions.
    for _ in range(2):
        for end in dtls.pair(lose=lambda *_: False):
            end.keyed(version)
    counts = {sender: min(len(seen), 8) for sender, seen in dtls.path.seen.items()}
    assert counts["client"] >= 4
    for victim in [(sender, n) for sender, count in counts.items() for n in range(count)]:
        doomed = {victim}
        ends = dtls.pair(lose=lambda *which, doomed=doomed: which[:2] in doomed)
        client, server = (end.keyed(version) for end in ends)
        # A handshake with fewer retransmissions than the one counted must not lose data instead.
        doomed.clear()
        client.talks_to(server)


@each_version
def test_data_overtakes_a_lost_final_flight(dtls, version):
    """The server's last word is lost until it has sent data. Only kdtls can say it again."""
    # It starts with a ChangeCipherSpec record in DTLS 1.2, and with one of epoch 3 in DTLS 1.3.
    final = {"1.2": lambda data: data[0] == 20, "1.3": lambda data: data[0] & 0xE3 == 0x23}[version]
    spoken = []

    def lose(sender, _, data):
        if sender == "server" and len(data) > 900 and (data[0] == 23 or final(data)):
            spoken.append(data)
            return False
        return sender == "server" and not spoken and final(data)

    dtls.configure(version)
    before = module.counters()["DtlsFinalFlightResent"]
    client, server = dtls.pair(lose=lose)
    server.keyed(version).send(b"early" * 200)
    assert client.keyed(version).recv() == b"early" * 200
    client.talks_to(server)
    assert module.counters()["DtlsFinalFlightResent"] > before


@each_version
def test_server_says_little_until_its_cookie_returns(dtls, version):
    dtls.configure(version)
    client, server = dtls.pair(lose=lambda *_: False)
    client.keyed(version).talks_to(server.keyed(version))
    dtls.tlshd.handshakes(2)
    dtls.tlshd.forget()

    client, server = dtls.pair(lose=lambda sender, n, _: sender == "client" and n > 0, timeout_s=4)
    assert server.status() == client.status() == errno.ETIMEDOUT
    [answer] = dtls.path.seen["server"]
    assert len(answer) < 2 * len(dtls.path.seen["client"][0])
    assert "cookie" in dtls.tlshd.handshake("server", cause="timeout")["MESSAGE"]


@each_version
def test_path_that_drops_large_datagrams(dtls, version):
    dtls.configure(version, *(pair_of(dtls.long_chain(role)) for role in ("client", "server")))
    client, server = dtls.pair(lose=lambda _, __, data: len(data) > 548)
    client.keyed(version).talks_to(server.keyed(version))
    assert all(1000 < max(map(len, seen)) <= 1200 for seen in dtls.path.seen.values())


def test_repeated_hello_gets_one_answer(dtls):
    client, server = dtls.end(), dtls.end()
    path = dtls.own(LossyPath(client, server, lambda sender, *_: sender == "server"))
    client.start("client", timeout_s=8)
    wait_for(lambda: len(path.seen["client"]) >= 3, "the client to repeat its hello")
    server.start("server", timeout_s=8)
    answer = wait_for(lambda: path.seen["server"], "the HelloRetryRequest")[0]
    assert len(answer) == 13 + int.from_bytes(answer[11:13])
    path.lose = lambda *_: False
    client.keyed("1.3").talks_to(server.keyed("1.3"))


@each_version
def test_stray_datagrams_do_no_harm(dtls, version):
    strays = [b"", b"hello", b"\x2e" + bytes(40), b"\x2f\0\0\0\x20" + bytes(32), b"\x16\xfe\xfd"]

    def add_strays(sender, *_):
        for stray in strays:
            dtls.path.facing[sender].send(stray)
        return False

    dtls.configure(version)
    client, server = dtls.pair(lose=add_strays)
    client.keyed(version).talks_to(server.keyed(version))


@pytest.fixture
def netem():
    impairments = "delay 10ms loss 20% reorder 25% duplicate 10% limit 10000"
    run("tc", "qdisc", "add", "dev", "lo", "root", "netem", *impairments.split())
    yield
    run("tc", "qdisc", "del", "dev", "lo", "root")


def stream(sender, receiver, seed):
    """Sends records until ten have come through. Each was sent, and comes once."""
    generator, sent, arrived = random.Random(seed), set(), []
    receiver.sock.settimeout(0.1)
    while len(arrived) < 10:
        assert len(sent) < 500, "too little arrives"
        for _ in range(15):
            record = generator.randbytes(generator.randrange(16, 1200))
            sent.add(record)
            sender.send(record)
        with contextlib.suppress(TimeoutError):
            while True:
                arrived.append(receiver.recv())
    assert len(set(arrived)) == len(arrived)
    assert set(arrived) <= sent


def converse(client, server, version, seed):
    client.keyed(version)
    stream(client, server.keyed(version), seed)
    stream(server, client, -seed)


@each_version
@pytest.mark.parametrize("count", [4, pytest.param(100, marks=pytest.mark.long)])
@pytest.mark.timeout(2 * LOSSY_TIMEOUT_S)
def test_netem(dtls, netem, upcalls, version, count):
    dtls.configure(version)
    pairs = []
    for _ in range(count):
        pairs.append(dtls.pair(timeout_s=LOSSY_TIMEOUT_S))
        # The kernel refuses requests while more than a few have yet to be accepted.
        upcalls.wait("cmd_accept", 2 * len(pairs))
    talks = [in_thread(converse, *pair, version, seed) for seed, pair in enumerate(pairs, 1)]
    for talk in talks:
        talk.result()


@pytest.mark.long
@pytest.mark.needs("pion")
@pytest.mark.parametrize("role", ["client", "server"])
@pytest.mark.timeout(2 * LOSSY_TIMEOUT_S)
def test_netem_with_pion(dtls, netem, upcalls, role):
    identity = dtls.pki.server if role == "client" else dtls.pki.client
    flags = dtls.certificate_flags(identity, "-ca", "-cert", "-key")
    started = []
    for _ in range(10):
        started.append(dtls.facing_pion(role, "x509", *flags, timeout_s=LOSSY_TIMEOUT_S))
        upcalls.wait("cmd_accept", len(started))
    for end, peer in started:
        end.keyed("1.3")
        peer.says(b"connected")
