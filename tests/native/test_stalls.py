# SPDX-License-Identifier: GPL-2.0-or-later
"""Handshakes go on while something that the supervisor calls on does not answer."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import openssl
from support.system import wait_for

HUNG_PATH = "/mnt/hung/net"


@pytest.fixture
def shake_hands(stopped_tlshd, pki):
    return lambda: stopped_tlshd.serve(openssl.client(pki.ca, pki.client)).succeeded()


def test_a_namespace_on_a_hung_file_system(stopped_tlshd, shake_hands):
    tlshd = stopped_tlshd
    # The second is a namespace of another kind, so its error shows that it was looked up.
    listed = f"{HUNG_PATH}; /proc/self/ns/uts"
    tlshd.configure(sections={"authenticate": {"network_namespaces": listed}})
    tlshd.kernel.hang(f"netns {HUNG_PATH}")
    tlshd.start()
    shake_hands()
    tlshd.message("Cannot serve the network namespace /proc/self/ns/uts")

    tlshd.clock.advance(5)
    assert HUNG_PATH in tlshd.ctl("reload", status=1).stdout
    tlshd.message(f"Cannot look up the network namespace {HUNG_PATH}", "does not answer")
    shake_hands()

    tlshd.kernel.hang()
    wait_for(lambda: HUNG_PATH not in tlshd.ctl("status", status=1).stdout, "the recovery")
    tlshd.kernel.hang(f"netns {HUNG_PATH}")
    tlshd.reload(status=1)


def test_a_reload_waits_for_a_namespace_and_requests_do_not(tlshd):
    tlshd.kernel.hang("netns /proc/self/ns/uts")
    tlshd.configure(sections={"authenticate": {"network_namespaces": "/proc/self/ns/uts"}})
    tlshd.forget()
    with ThreadPoolExecutor() as pool:
        reload = pool.submit(tlshd.ctl, "reload", status=1)
        tlshd.message("Loaded the configuration")
        tlshd.request("server", "unknown").failed("unsupported")
        tlshd.kernel.hang()
        assert "Cannot serve the network namespace /proc/self/ns/uts" in reload.result().stdout


def test_the_disk_with_the_program_hangs(tlshd, shake_hands):
    """The changed file makes the supervisor start a loader."""
    hangs = tlshd.kernel.directory / "exec-hangs"
    shake_hands()
    hangs.touch()
    tlshd.forget()
    tlshd.configure(sections={"debug": {"loglevel": 0}})
    shake_hands()
    assert not tlshd.messages("Loaded the configuration")
    hangs.unlink()
    tlshd.message("Loaded the configuration")


def test_a_child_that_cannot_be_executed_is_named(tlshd, shake_hands):
    fails = tlshd.kernel.directory / "exec-fails"
    fails.touch()
    tlshd.reload(status=1)
    tlshd.message("could not be executed: Permission denied")
    fails.unlink()
    tlshd.reload()
    shake_hands()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root looks up a user for its children")
@pytest.mark.parametrize("is_hung", [False, True])
def test_a_name_service_that_hangs(stopped_tlshd, shake_hands, is_hung):
    stopped_tlshd.kernel.hang("user tlshd" if is_hung else "user other")
    stopped_tlshd.start()
    shake_hands()
    assert bool(stopped_tlshd.messages("The name service does not answer")) == is_hung


def test_a_key_log_that_nobody_reads(stopped_tlshd, shake_hands):
    fifo = stopped_tlshd.directory / "keys"
    os.mkfifo(fifo)
    stopped_tlshd.environment["SSLKEYLOGFILE"] = str(fifo)
    stopped_tlshd.start().message("error: SSLKEYLOGFILE")
    shake_hands()
