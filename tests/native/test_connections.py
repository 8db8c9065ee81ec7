# SPDX-License-Identifier: GPL-2.0-or-later
"""Live connections: closing, flagging, and remembering them."""

import errno
import os

import pytest
from support import openssl
from support.pki import Identity
from support.system import replace_file, wait_for


def connect(tlshd, identity):
    return tlshd.serve(openssl.client(tlshd.pki.ca, identity)).succeeded()


def revoke(tlshd, *identities):
    tlshd.configure(server={"x509.crl": tlshd.pki.ca.crl_file(*identities)})


def await_flag(tlshd, request, cause):
    wait_for(lambda: tlshd.session(request)["flag"] == cause, f"the flag to be {cause}")


def test_a_new_crl_closes_the_revoked_peer_alone(tlshd, pki):
    other = pki.ca.issue_client("other")
    revoked, kept = connect(tlshd, pki.client), connect(tlshd, other)
    revoke(tlshd, pki.client)
    revoked.await_reset()
    tlshd.message(f"Session {revoked.id}", "was closed [cert-revoked]")
    assert tlshd.reload()["closed"] == 0
    assert tlshd.session(kept)["flag"] is None and not kept.was_reset
    refused = tlshd.serve(openssl.client(pki.ca, pki.client)).failed("cert-revoked")
    assert refused.status == errno.EACCES


def test_kill_closes_one_connection(tlshd, pki):
    killed, kept = connect(tlshd, pki.client), connect(tlshd, pki.client)
    tlshd.ctl("kill", killed.id)
    assert (killed.was_reset, kept.was_reset) == (True, False)


def test_a_connection_that_has_closed_is_not_judged(tlshd, pki):
    gone, live = connect(tlshd, pki.client), connect(tlshd, pki.client)
    gone.close()
    revoke(tlshd, pki.client)
    tlshd.reload()
    assert live.was_reset
    assert tlshd.records(session=str(gone.id)) == []


def overwrite(path):
    with open(path, "r+b") as file:
        file.seek(40)
        file.write(b"damage")


DAMAGE = {
    "none": lambda path: None,
    "overwritten": overwrite,
    "truncated": lambda path: os.truncate(path, 30),
    "replaced": lambda path: replace_file(path, "damage"),
    "moved": lambda path: path.rename(path.with_name("moved")),
    "removed": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_revocation_after_a_restart_with_the_registry(tlshd, pki, damage):
    live = connect(tlshd, pki.client)
    (registry,) = tlshd.runtime.glob("connections-*")
    DAMAGE[damage](registry)
    tlshd.restart()
    assert tlshd.session(live)["identity"] == "CN=client"
    revoke(tlshd, pki.client)
    tlshd.reload()
    assert live.was_reset


@pytest.mark.parametrize("damage", ["truncated", "moved"])
def test_a_damaged_registry_is_repaired_in_time_for_a_crash(tlshd, pki, damage):
    live = connect(tlshd, pki.client)
    (registry,) = tlshd.runtime.glob("connections-*")
    intact = registry.read_bytes()
    DAMAGE[damage](registry)
    wait_for(lambda: registry.exists() and registry.read_bytes() == intact, "the repair")
    tlshd.kill()
    tlshd.start()
    assert tlshd.session(live)["identity"] == "CN=client"


@pytest.mark.parametrize(("days", "cause"), [(400, "cert-expired"), (-400, "cert-not-yet-valid")])
def test_flags_follow_a_clock_that_jumps_and_comes_back(tlshd, pki, days, cause):
    live = connect(tlshd, pki.client)
    tlshd.clock.jump(days=days)
    await_flag(tlshd, live, cause)
    tlshd.clock.jump(days=-days)
    await_flag(tlshd, live, None)
    tlshd.message(f"Session {live.id}", "is no longer flagged")
    assert not live.was_reset


def count_scans(tlshd, steps):
    """Lets two seconds pass in each step. Returns how often the daemon scanned by itself."""
    before = tlshd.kernel.scans
    for _ in range(steps):
        tlshd.clock.advance(2)
        # This wakes the daemon, gives it time for a round, and costs one scan.
        tlshd.ask("sessions")
    return tlshd.kernel.scans - before - steps


def test_connections_made_at_different_times_are_rechecked_together(tlshd, pki):
    for _ in range(20):
        connect(tlshd, pki.client)
        tlshd.clock.advance(2)
    tlshd.clock.advance(3600 - 40 - 2)
    assert count_scans(tlshd, 22) <= 4
    wait_for(lambda: tlshd.ask("status")["sessions"]["unchecked"] == 0, "the recheck")


def test_certificates_that_end_at_different_times_are_flagged_in_batches(tlshd, pki):
    for second in range(200, 240, 2):
        connect(tlshd, pki.ca.issue_client(days=(-1, second / 86400)))
    tlshd.clock.advance(198)
    assert count_scans(tlshd, 22) <= 5
    tlshd.clock.advance(30)
    wait_for(lambda: len(tlshd.messages("is flagged", "cert-expired")) == 20, "all flags")


def test_a_path_that_a_new_trust_store_shortens_is_flagged_when_it_expires(tlshd, pki):
    live = connect(tlshd, pki.client)
    reissued = Identity(
        pki.ca.subject.removeprefix("CN="), ca=True, key=pki.ca.key, days=(-1, 600 / 86400)
    )
    tlshd.configure(server={"x509.truststore": reissued.cert_file})
    tlshd.reload()
    assert tlshd.session(live)["flag"] is None
    tlshd.clock.advance(700)
    await_flag(tlshd, live, "cert-expired")


def test_a_verdict_is_renewed_within_the_hour(tlshd, pki):
    """Nothing else makes a connection due when its certificate becomes valid."""
    live = connect(tlshd, pki.ca.issue_client(days=(-60 / 86400, 30)))
    tlshd.clock.jump(seconds=-1800)
    await_flag(tlshd, live, "cert-not-yet-valid")
    tlshd.clock.advance(3600)
    await_flag(tlshd, live, None)
