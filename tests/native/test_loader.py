# SPDX-License-Identifier: GPL-2.0-or-later
"""The child that loads the files: who waits for it, and what happens if it is slow or dies."""

import os
import signal
from pathlib import Path

import pytest
from daemon import shake_hands
from support import net, openssl, process
from support.system import replace_file, wait_for

pytest_plugins = ["files"]

CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH, CAP_LEASE = 1, 2, 28


@pytest.fixture
def tlshd(files):
    return files.tlshd.start()


def parses(tlshd, path):
    tlshd.kernel.sync()
    return tlshd.kernel.parsed.count(str(path))


def hold_loader_at(tlshd, path, content):
    """Replaces a CRL, and returns once a loader is stuck in parsing it."""
    before = parses(tlshd, path)
    tlshd.kernel.hang(f"parse {path}")
    replace_file(path, content)
    tlshd.request("server").close()  # This makes the daemon look at once.
    wait_for(lambda: parses(tlshd, path) > before, "the loader to reach the CRL")


def test_a_request_waits_for_a_file_that_it_needs(tlshd, files, pki):
    files.serve().succeeded()
    hold_loader_at(tlshd, files.crl, files.crl_bytes(files.client))
    request = tlshd.request("server")
    tlshd.request("server", "unknown").failed("unsupported")  # So the first has been taken.
    tlshd.kernel.hang()
    shake_hands(request, openssl.client(pki.ca, files.client), server_hostname=net.NAME)
    request.failed("cert-revoked")


def test_other_requests_overtake_it_and_then_it_uses_the_last_good_version(tlshd, files, pki):
    hold_loader_at(tlshd, files.crl, files.crl_bytes(files.client))
    waiting = tlshd.request("server")
    waiting.peer.sendall(b"A worker would refuse this at once.")
    files.assert_others_work()
    assert waiting.outcome is None
    waiting.failed("protocol-error")
    live = files.serve().succeeded()
    tlshd.kernel.hang()
    live.await_reset()


def test_a_slow_load_is_shown_and_then_given_up(tlshd, files, pki):
    hold_loader_at(tlshd, files.crl, files.crl_bytes(files.client))
    tlshd.clock.advance(5)
    assert str(files.crl) in files.problems()["load-slow"]
    tlshd.message(files.crl, "[load-slow]")
    files.assert_in_force()

    tlshd.clock.advance(120)
    tlshd.message(f"{files.crl}: took too long", "the last good version stays in use")
    assert set(files.problems()) == {"file-unusable"}
    assert not tlshd.children("--loader")
    files.assert_in_force()
    tlshd.kernel.hang()
    tlshd.reload()
    files.serve().failed("cert-revoked")


def test_a_file_that_kills_the_loader_is_named_and_tried_once_a_minute(tlshd, files, pki):
    hold_loader_at(tlshd, files.crl, files.crl_bytes(files.client))
    tlshd.signal_child(signal.SIGKILL, "--loader")
    tlshd.message(files.crl, "died", "the last good version stays in use")
    tlshd.kernel.hang()
    before = parses(tlshd, files.crl)
    files.assert_in_force()
    files.renew(pki.ca.issue_server("renewed"))
    assert files.serve().succeeded().record["TLSHD_LOCAL_IDENTITY"] == "CN=renewed"
    assert parses(tlshd, files.crl) == before
    assert str(files.crl) in files.problems()["file-unusable"]

    tlshd.clock.advance(60)
    files.await_health()
    files.serve().failed("cert-revoked")


def test_a_loader_that_dies_before_it_reads_anything(tlshd, files, pki):
    tlshd.kernel.hang("open /proc/self/oom_score_adj")
    files.revoke(files.client)
    wait_for(lambda: tlshd.children("--loader"), "a loader")
    tlshd.signal_child(signal.SIGKILL, "--loader")
    assert "the loader died" in files.problems()["load-failed"]
    tlshd.message("[load-failed]")
    files.assert_in_force()
    tlshd.kernel.hang()
    tlshd.clock.advance(5)
    files.await_health()
    files.serve().failed("cert-revoked")


def test_a_load_does_not_blame_one_file_after_another(tlshd, files):
    crls = [replace_file(tlshd.directory / f"crl-{n}", files.crl_bytes()) for n in range(5)]
    tlshd.kernel.hang("parse")
    files.configure(
        sections={f"authenticate.server 10.0.0.{n}": {"x509.crl": c} for n, c in enumerate(crls)}
    )
    for crl in crls[:4]:
        tlshd.kernel.wait(lambda crl=crl: str(crl) in tlshd.kernel.parsed, "the next CRL")
        tlshd.signal_child(signal.SIGKILL, "--loader")
    tlshd.message("the loader died", "[load-failed]")
    files.assert_in_force()


def test_a_reload_during_a_load_reads_the_files_again(tlshd, files, pki):
    other = pki.ca.issue_client("other")
    hold_loader_at(tlshd, files.crl, files.crl_bytes(files.client))
    files.configure(sections={"authenticate.server 127.0.0.1": {"deny.subject": other.subject}})
    tlshd.forget()
    tlshd.process.send_signal(signal.SIGHUP)
    tlshd.kernel.hang()
    tlshd.message("Loaded the configuration from")
    files.serve().failed("cert-revoked")
    files.serve(other).failed("policy-denied")


def test_a_stop_during_a_load_answers_those_who_wait(tlshd, files):
    hold_loader_at(tlshd, files.crl, files.crl_bytes())
    waiting = tlshd.request("server")
    tlshd.request("server", "unknown").failed("unsupported")
    tlshd.stop()
    waiting.failed("stopping")


def test_a_crl_is_not_parsed_again_while_its_writer_keeps_it_open(tlshd, files, pki):
    other = pki.ca.issue_client("other")
    with open(files.crl, "wb", 0) as writer:
        writer.write(files.crl_bytes(other))
        files.serve(other).succeeded()
        before = parses(tlshd, files.crl)
        for _ in range(5):
            writer.write(b"\n")
            files.assert_in_force()
        assert parses(tlshd, files.crl) == before

        # A writer that has gone quiet for ten seconds is taken to have finished.
        tlshd.clock.advance(10)
        for _ in range(5):
            files.serve(other).failed("cert-revoked")
        assert parses(tlshd, files.crl) == before + 1


def test_only_what_has_changed_is_loaded_and_logged(tlshd, files, pki):
    renewed = pki.ca.issue_server("renewed")
    before = parses(tlshd, files.crl)
    tlshd.forget()
    files.renew(renewed)
    files.serve().succeeded()
    end = f"{renewed.certificate.not_valid_after_utc:%Y-%m-%d}"
    tlshd.message(files.certificate, '"CN=renewed"', f"{renewed.serial:02x}, valid until {end}")
    assert parses(tlshd, files.crl) == before
    files.revoke(files.client)
    tlshd.message(f"Loaded x509.crl {files.crl}")
    assert len(tlshd.messages("Loaded")) == 2


def test_a_configuration_that_takes_many_messages(tlshd, files, pki):
    rule = {"deny.dns": "a-name-that-makes-the-file-longer.test"}
    names = {f"authenticate.server 10.0.{n // 250}.{n % 250}": rule for n in range(999)}
    files.configure(sections=names | {"authenticate.server 127.0.0.1": {"deny.dns": "client.test"}})
    tlshd.reload()
    files.serve().failed("policy-denied")
    files.revoke(files.client)
    tlshd.reload()
    files.serve().failed("cert-revoked")
    files.serve(pki.ca.issue_client(names=["other.test"])).succeeded()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can look into the loader")
def test_the_loader_is_confined_and_is_the_first_to_be_killed(tlshd, files):
    hold_loader_at(tlshd, files.crl, files.crl_bytes())
    (pid,) = tlshd.children("--loader")
    status = process.status(pid)
    allowed = 1 << CAP_DAC_OVERRIDE | 1 << CAP_DAC_READ_SEARCH | 1 << CAP_LEASE
    held = int(process.status(tlshd.process.pid)["CapEff"], 16)
    assert int(status["CapPrm"], 16) == held & allowed != held
    filters = int(process.status(tlshd.process.pid)["Seccomp_filters"])
    assert (status["NoNewPrivs"], int(status["Seccomp_filters"])) == ("1", filters + 1)
    assert Path(f"/proc/{pid}/oom_score_adj").read_text() == "1000\n"
