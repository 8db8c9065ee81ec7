# SPDX-License-Identifier: GPL-2.0-or-later
"""What a worker cannot get from the supervisor, even if a peer has taken it over."""

import contextlib
import errno

import fake_worker
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from daemon import Daemon
from fake_worker import CLIENT_PROFILE, KILLED, SERVER_PROFILE
from support import openssl
from support.daemon import pair_of
from support.nvme import Psk

ENDED = "the request has ended"


@pytest.fixture
def rig(pki):
    """The fakes' sockets stay open until the daemon has stopped."""
    with contextlib.ExitStack() as cleanup, Daemon(pki) as daemon:
        yield daemon, cleanup


@pytest.fixture
def tlshd(rig):
    return rig[0]


@pytest.fixture
def fake(rig):
    """fake(lane...) starts the daemon, and returns a fake worker for each lane."""
    daemon, cleanup = rig

    def start(*lanes):
        workers = [fake_worker.take_over(daemon, lane, cleanup) for lane in lanes]
        daemon.start()
        return workers if len(workers) > 1 else workers[0]

    return start


def assert_signed_by(identity, signature):
    identity.key.public_key().verify(signature, bytes(64), ec.ECDSA(hashes.SHA256()))


def assert_replaced(tlshd, request):
    request.failed("child-died")
    tlshd.message("Replacing", "it broke the protocol")


def add_psk(tlshd, **properties):
    psk = Psk(**properties)
    psk.serial = tlshd.keys.add("psk", psk.identity, psk.secret)
    return psk


def test_a_second_signature(tlshd, fake, pki):
    worker = fake("server")
    request, job = tlshd.request("server"), worker.job()
    assert_signed_by(pki.server, worker.sign(job))
    assert worker.sign(job) == KILLED
    assert_replaced(tlshd, request)


def test_a_signature_after_the_result(tlshd, fake):
    worker = fake("server")
    request, job = tlshd.request("server"), worker.job()
    worker.result(job)
    request.succeeded()
    assert worker.sign(job) == ENDED


@pytest.mark.parametrize(
    ("role", "mode", "profile", "kind"),
    [
        pytest.param("server", "x509", CLIENT_PROFILE, 0, id="with the other role's key"),
        pytest.param("server", "x509", 2, 0, id="with another peer's section"),
        pytest.param("server", "x509", 3, 0, id="with no such section"),
        pytest.param("server", "x509", SERVER_PROFILE, 1 << 20, id="with no such key"),
        pytest.param("server", "psk", SERVER_PROFILE, 0, id="in a PSK handshake"),
        pytest.param("client", "unauth", CLIENT_PROFILE, 0, id="for an anonymous client"),
    ],
)
def test_a_signature(tlshd, fake, pki, role, mode, profile, kind):
    tlshd.configure(sections={"authenticate.server 192.0.2.0/24": pair_of(pki.ca.issue_server())})
    worker = fake(role)
    tlshd.request(role, "x509")
    own = SERVER_PROFILE if role == "server" else CLIENT_PROFILE
    assert_signed_by(getattr(pki, role), worker.sign(worker.job(), own))

    request = tlshd.request(role, mode)
    assert worker.sign(worker.job(), profile, kind) == KILLED
    assert_replaced(tlshd, request)


def test_the_request_of_another_worker(tlshd, fake, pki):
    owner, other = fake("server", "client")
    psk = add_psk(tlshd)
    tlshd.request("client")
    other.job()
    certified, certified_job = tlshd.request("server"), owner.job()
    tlshd.request("server", "psk")
    psk_job = owner.job()

    assert other.sign(certified_job) == ENDED
    assert other.psk(psk_job, psk.identity) == ENDED
    other.result(certified_job, certified=True, chain_size=8)
    assert other.is_alive()
    tlshd.kernel.sync()
    assert certified.dones == []

    assert_signed_by(pki.server, owner.sign(certified_job))
    assert owner.psk(psk_job, psk.identity) == psk.secret
    owner.result(certified_job, certified=True, chain_size=8)
    assert certified.succeeded().peer_id == 1


def test_an_eleventh_psk_lookup(tlshd, fake):
    worker, psk = fake("server"), add_psk(tlshd)
    tlshd.request("server", "psk")
    job = worker.job()
    assert [worker.psk(job, psk.identity) for _ in range(10)] == [psk.secret] * 10
    assert worker.psk(job, psk.identity) == "the peer offered too many PSKs"


@pytest.mark.parametrize(("role", "mode"), [("server", "x509"), ("client", "psk")])
def test_a_psk_lookup_outside_a_psk_server(tlshd, fake, role, mode):
    worker, psk = fake(role), add_psk(tlshd)
    request = tlshd.request(role, mode, psks=[psk.serial])
    assert worker.psk(worker.job(), psk.identity) == KILLED
    assert_replaced(tlshd, request)


@pytest.mark.parametrize("lookups", ["none", "another", "a later one that failed"])
def test_a_result_for_a_psk_that_was_not_looked_up(tlshd, fake, lookups):
    worker, psk, other = fake("server"), add_psk(tlshd), add_psk(tlshd, subsystem="other")
    honest, job = tlshd.request("server", "psk"), worker.job()
    worker.psk(job, psk.identity)
    worker.result(job, identity=psk.identity)
    assert honest.succeeded().peer_id == psk.serial

    request, job = tlshd.request("server", "psk"), worker.job()
    tried = {"none": [], "another": [other.identity]}.get(lookups, [psk.identity, "unknown"])
    for identity in tried:
        worker.psk(job, identity)
    worker.result(job, identity=psk.identity)
    assert_replaced(tlshd, request)


@pytest.mark.parametrize(
    "result",
    [
        pytest.param({"certified": True}, id="a certificate but no chain"),
        pytest.param({"cause": "no such"}, id="no such cause"),
    ],
)
def test_a_result_with(tlshd, fake, result):
    worker = fake("server")
    honest = tlshd.request("server")
    worker.result(worker.job(), certified=True, chain_size=8)
    assert honest.succeeded().peer_id == 1

    request = tlshd.request("server")
    worker.result(worker.job(), **result)
    assert_replaced(tlshd, request)
    assert (request.status, request.peer_id) == (errno.ETIMEDOUT, 0)


def test_a_second_result_changes_nothing(tlshd, fake):
    """The first is one that the supervisor holds back, so the request still exists."""
    worker, psk = fake("server"), add_psk(tlshd)
    request, job = tlshd.request("server", "psk"), worker.job()
    worker.psk(job, psk.identity)
    worker.result(job, cause="timeout")
    worker.result(job, identity=psk.identity)
    assert worker.is_alive()
    assert (request.status, request.peer_id) == (errno.ETIMEDOUT, 0)


def test_a_worker_that_exits(tlshd, fake):
    tlshd.children_may_die = True
    worker = fake("server")
    request = tlshd.request("server")
    worker.job()
    worker.link.close()
    assert request.failed("child-died").status == errno.ETIMEDOUT
    tlshd.message("The server worker", "exited with status 1")


@pytest.mark.parametrize("message", ["ready", "recheck_result"])
def test_a_message_out_of_place(tlshd, fake, message):
    worker = fake("server")
    request, job = tlshd.request("server"), worker.job()
    assert worker.is_alive()
    worker.ready() if message == "ready" else worker.recheck_result(job)
    assert_replaced(tlshd, request)


@pytest.mark.parametrize(
    ("other_cookie", "cause", "banned"),
    [
        pytest.param(True, "none", False, id="on another connection"),
        pytest.param(False, "no such", False, id="with no such cause"),
        pytest.param(False, "timeout", True, id="that bans for our own trouble"),
    ],
)
def test_a_recheck_result(tlshd, fake, pki, other_cookie, cause, banned):
    worker = fake("recheck")
    live = tlshd.serve(openssl.client(pki.ca, pki.client)).succeeded()
    tlshd.configure(server={"x509.crl": pki.ca.crl_file(pki.ca.issue_client())})
    worker.recheck_result(worker.job(), "timeout")
    tlshd.message("is flagged", "[timeout]")

    tlshd.configure(server={"x509.crl": pki.ca.crl_file(pki.ca.issue_client())})
    worker.recheck_result(worker.job() + other_cookie, cause, banned)
    tlshd.message("Replacing recheck worker", "it broke the protocol")
    assert tlshd.session(live)
