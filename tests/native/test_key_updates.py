# SPDX-License-Identifier: GPL-2.0-or-later
"""Which connections are reset after a KeyUpdate. tests/vm shows what the kernel does with one."""

import pytest
from support import openssl


@pytest.fixture
def mount(tlshd, pki):
    return lambda: tlshd.connect(openssl.server(pki.server)).succeeded()


def pass_time(tlshd, seconds, each_step=lambda step: None):
    for step in range(seconds // 2):
        each_step(step)
        tlshd.clock.advance(2)
        # The first wakes the daemon. The second ends after any scan that it began then.
        tlshd.request("server", "unknown").failed("unsupported")
        tlshd.ask("sessions")


def test_only_the_connection_that_stalls_is_reset(tlshd, pki, mount):
    stalled, idle, busy = mount(), mount(), mount()
    served = tlshd.serve(openssl.client(pki.ca)).succeeded()
    stalled.set_queue(read=500, unread=80)
    served.set_queue(read=500, unread=80)
    pass_time(tlshd, 10)
    assert not stalled.was_reset

    tlshd.kernel.set_key_updates(1)
    pass_time(tlshd, 12, lambda step: busy.set_queue(read=1000 + step, unread=80))
    assert [r.was_reset for r in (stalled, idle, busy, served)] == [True, False, False, False]
    tlshd.message(f"Session {stalled.id}", "was closed", "KeyUpdate")
    tlshd.message("TLS peers have sent a KeyUpdate (1 in all)")

    # The KeyUpdate may as well have reached a connection that had nothing more to read yet.
    pass_time(tlshd, 4)
    idle.set_queue(read=1, unread=80)
    pass_time(tlshd, 12)
    assert idle.was_reset


def test_a_connection_that_stalled_before_a_restart_is_reset(tlshd, mount):
    stalled = mount()
    tlshd.stop()
    tlshd.kernel.set_key_updates(1)
    stalled.set_queue(read=500, unread=80)
    tlshd.start()
    pass_time(tlshd, 12)
    assert stalled.was_reset
    assert tlshd.messages("TLS peers have sent") == []


def test_the_watch_ends_when_all_have_gone_on_reading(tlshd, mount):
    healthy = mount()
    tlshd.kernel.set_key_updates(1)
    pass_time(tlshd, 12, lambda step: healthy.set_queue(read=1000 + step, unread=0))
    before = tlshd.kernel.scans
    pass_time(tlshd, 6)
    assert tlshd.kernel.scans - before == 3, "only those of tlshdctl"
