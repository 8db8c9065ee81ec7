# SPDX-License-Identifier: GPL-2.0-or-later
"""Every request ends in exactly one DONE, in time. The daemon's fixture counts them."""

import errno
import signal
import socket
import time

import pytest
from daemon import shake_hands
from support import net, openssl
from support.system import wait_for


@pytest.fixture
def client(pki):
    return openssl.client(pki.ca, pki.client)


def await_in_flight(tlshd, count):
    def in_flight():
        return tlshd.ask("status", status=None)["handshakes"]["in_flight"]

    wait_for(lambda: in_flight() == count, f"{count} handshakes in flight")


def test_a_silent_peer_times_out_at_the_deadline_of_the_request(tlshd, client):
    patient = tlshd.request("server", timeout_ms=60000)
    hasty = tlshd.request("server", timeout_ms=200).failed("timeout")
    assert hasty.status == errno.ETIMEDOUT
    assert int(hasty.record["TLSHD_DURATION_USEC"]) >= 180_000
    shake_hands(patient, client, server_hostname=net.NAME).succeeded()


@pytest.mark.parametrize(("role", "timer_s"), [("server", 5), ("client", 10)])
def test_without_a_deadline_the_timers_of_sunrpc_apply(tlshd, role, timer_s):
    request = tlshd.request(role, peer_name=net.NAME)
    await_in_flight(tlshd, 1)
    tlshd.clock.advance(timer_s - 1)
    duration_s = int(request.failed("timeout").record["TLSHD_DURATION_USEC"]) / 1e6
    # The worker's timer may sleep through the advance, and the supervisor then answers later.
    assert timer_s - 0.2 <= duration_s < 2 * timer_s - 0.2


def test_the_supervisor_answers_for_a_worker_that_hangs(tlshd, client):
    hung = tlshd.signal_child(signal.SIGSTOP, "--worker", "server")
    request = tlshd.request("server")
    await_in_flight(tlshd, 1)
    tlshd.clock.advance(7)
    request.failed("timeout", "the worker that held it did not answer")
    assert request.status == errno.ETIMEDOUT
    tlshd.message(f"Replacing server worker {hung}: it does not answer")
    tlshd.serve(client).succeeded()


def test_a_worker_that_dies_fails_its_own_requests_only(tlshd, pki, client):
    lost = [tlshd.request("server", timeout_ms=60000) for _ in range(3)]
    other = tlshd.request("client", peer_name=net.NAME, timeout_ms=60000)
    await_in_flight(tlshd, 4)
    tlshd.signal_child(signal.SIGKILL, "--worker", "server")
    assert [request.failed("child-died").status for request in lost] == [errno.ETIMEDOUT] * 3
    shake_hands(other, openssl.server(pki.server), server_side=True).succeeded()
    tlshd.serve(client).succeeded()


def test_a_signer_that_dies_is_replaced(tlshd, client):
    tlshd.serve(client).succeeded()
    tlshd.signal_child(signal.SIGKILL, "--signer")
    tlshd.message("The signer", "was killed by signal 9")
    tlshd.serve(client).succeeded()


def test_a_stop_answers_all_and_a_start_takes_what_was_queued(tlshd, client):
    running = [tlshd.request(role, timeout_ms=60000) for role in ("client", "server")]
    await_in_flight(tlshd, 2)
    tlshd.stop()
    assert [request.failed("stopping").status for request in running] == [errno.ETIMEDOUT] * 2
    queued = tlshd.request("server")
    tlshd.start()
    shake_hands(queued, client, server_hostname=net.NAME).succeeded()


def test_a_stop_answers_a_failure_that_was_held_back(tlshd):
    held = tlshd.request("client", timeout_ms=1).failed("timeout")
    tlshd.stop()
    assert held.status == errno.ETIMEDOUT


@pytest.mark.parametrize(("role", "mode"), [("client", "x509"), ("server", "psk")])
def test_an_early_failure_is_held_back_for_a_second(tlshd, role, mode):
    """The NFS client would retry at once, and the NVMe target would crash."""
    started = time.monotonic()
    request = tlshd.request(role, mode)
    request.peer.close()
    assert request.failed("peer-closed").status == errno.ETIMEDOUT
    assert time.monotonic() - started >= 1


def test_requests_that_cannot_be_served(tlshd):
    assert tlshd.request("unknown", "psk").failed("unsupported").status == errno.EOPNOTSUPP
    assert tlshd.request("server", "unknown").failed("unsupported").status == errno.EOPNOTSUPP


def test_a_flood_from_one_source_costs_its_own_oldest(stopped_tlshd, client):
    tlshd = stopped_tlshd
    tlshd.configure(sections={"limits": {"handshakes_per_source": 2}})
    tlshd.start()
    bystander = tlshd.request("server", address="127.0.0.8", timeout_ms=60000)
    flood = [tlshd.request("server", address="127.0.0.9", timeout_ms=60000) for _ in range(3)]
    assert flood[0].failed("overload").status == errno.ETIMEDOUT
    for request in (bystander, *flood[1:]):
        shake_hands(request, client, server_hostname=net.NAME).succeeded()


def test_a_failed_server_ends_the_stream_without_a_reset(tlshd):
    request = tlshd.request("server")
    request.peer.sendall(b"GET / HTTP/1.0\r\n\r\n")
    assert request.failed("protocol-error").status == errno.EACCES
    request.peer.recv(4096, socket.MSG_WAITALL)
    assert request.peer.recv(1) == b""


def test_without_a_runtime_directory(stopped_tlshd, pki):
    stopped_tlshd.environment["RUNTIME_DIRECTORY"] = "/proc/no/such"
    tlshd = stopped_tlshd.start()
    tlshd.serve(openssl.client(pki.ca, pki.client)).succeeded()
    tlshd.message("tlshdctl cannot reach this daemon", "/proc/no/such", "RUNTIME_DIRECTORY")
