# SPDX-License-Identifier: GPL-2.0-or-later
"""Files whose file system does not answer, while the daemon runs and when it starts."""

import errno
import os

import pytest
from kernel import PATIENCE_S
from manager import Manager
from support.system import replace_file, wait_for

pytest_plugins = ["files"]

SILENT = "its file system does not answer"


def threads(tlshd):
    return len(os.listdir(f"/proc/{tlshd.process.pid}/task"))


def test_the_last_good_version_of_every_file_serves(files, pki):
    tlshd = files.tlshd.start()
    files.assert_in_force()
    before = threads(tlshd)
    tlshd.kernel.hang(f"stat {files.directory}", f"open {files.directory}")
    files.assert_in_force()
    for path in (tlshd.config, files.store, files.crl, files.certificate):
        tlshd.message(f"{path}: {SILENT}")
    assert set(files.problems()) == {"config-unreadable", "config-stale", "file-unusable"}

    # Each path ties up one thread, however often it is needed.
    stuck = threads(tlshd)
    for _ in range(3):
        files.assert_in_force()
    files.assert_others_work()
    assert SILENT in tlshd.ctl("reload", status=1).stdout
    assert before < threads(tlshd) <= stuck + 1

    files.revoke(files.client)
    tlshd.kernel.hang()
    files.await_health()
    files.serve().failed("cert-revoked")
    wait_for(lambda: threads(tlshd) == before, "the threads to end")


def test_many_hung_files_hold_up_no_request_that_needs_none_of_them(files):
    crls = [replace_file(files.directory / f"far-{n}", files.crl_bytes()) for n in range(100)]
    files.configure(
        sections={f"authenticate.server 10.0.0.{n}": {"x509.crl": c} for n, c in enumerate(crls)}
    )
    tlshd = files.tlshd.start()
    tlshd.kernel.hang(f"stat {files.directory}/far-")
    wait_for(lambda: threads(tlshd) > 5, "the daemon to meet them")
    # This request has to wait for its new CRL, and the others overtake it.
    files.revoke(files.client)
    waiting = tlshd.request("server")
    waiting.peer.sendall(b"A worker would refuse this at once.")
    files.assert_others_work()
    assert waiting.outcome is None


def test_a_file_whose_attributes_are_cached(files, pki):
    """NFS answers stat() from its cache for a while, but asks the server in open()."""
    tlshd = files.tlshd.start()
    tlshd.kernel.hang(f"open {files.crl}")
    files.renew(pki.ca.issue_server("renewed"))
    assert f"{files.crl}: {SILENT}" in tlshd.ctl("reload", status=1).stdout
    assert files.serve().succeeded().record["TLSHD_LOCAL_IDENTITY"] == "CN=renewed"
    files.assert_in_force()
    tlshd.kernel.hang()
    tlshd.clock.advance(60)
    files.await_health()


def test_a_start_with_no_last_good_version(files):
    tlshd = files.tlshd
    tlshd.kernel.hang(f"stat {files.crl}")
    tlshd.start().message(f"{files.crl}: {SILENT}", "handshakes that need it are refused")
    assert files.serve().failed("file-unavailable", files.crl).status == errno.ETIMEDOUT
    files.assert_others_work()
    tlshd.kernel.hang()
    files.await_health()
    files.assert_in_force()


@pytest.fixture
def manager(files, pki):
    """It has the snapshot of a stopped daemon, in which the usual client is revoked too."""
    with Manager(files.tlshd) as manager:
        files.tlshd.start()
        files.revoke(files.client)
        files.serve().failed("cert-revoked")
        assert len(manager.store) == 2
        files.tlshd.stop()
        files.tlshd.forget()
        yield manager


def kept(manager):
    (name,) = set(manager.store) - {"upcall"}
    return name


def test_trust_stores_and_crls_outlast_a_restart(files, manager, pki):
    tlshd = files.tlshd
    content = os.pread(manager.store[kept(manager)], 1 << 20, 0)
    assert pki.server.certificate.signature in content
    assert pki.server.key.private_numbers().private_value.to_bytes(32, "big") not in content

    tlshd.kernel.hang(f"stat {files.crl}", f"stat {files.store}")
    tlshd.start(**manager.options())
    for path in (files.crl, files.store):
        tlshd.message(f"{path}: {SILENT}", "the last good version stays in use")
    files.serve().failed("cert-revoked")
    files.serve(pki.ca.issue_client("other")).succeeded()


def test_a_certificate_does_not_since_its_key_is_not_kept(files, manager):
    files.tlshd.kernel.hang(f"stat {files.key}")
    files.tlshd.start(**manager.options())
    files.serve().failed("file-unavailable", files.key)


def test_nor_does_the_configuration(files, manager):
    tlshd = files.tlshd
    tlshd.kernel.hang(f"stat {tlshd.config}")
    tlshd.spawn(**manager.options())
    process, tlshd.process = tlshd.process, None
    assert process.wait(PATIENCE_S) == 1
    unreadable, cannot_start = tlshd.messages("error: ")
    assert f"{tlshd.config}: {SILENT}" in unreadable and "Cannot start" in cannot_start


def test_what_was_kept_is_not_used_unless_a_file_hangs(files, manager):
    files.crl.unlink()
    files.tlshd.start(**manager.options())
    files.serve().failed("no-credentials", files.crl)


def test_what_another_build_has_kept_is_dropped(files, manager):
    name = kept(manager)
    manager.store["snapshot-1-1"] = manager.store.pop(name)
    files.tlshd.kernel.hang(f"stat {files.crl}")
    files.tlshd.start(**manager.options())
    files.serve().failed("file-unavailable", files.crl)
    assert kept(manager) == name
