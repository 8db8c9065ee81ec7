# SPDX-License-Identifier: GPL-2.0-or-later
"""tlshd --check: its trial handshakes, and which file it and tlshdctl probe read."""

import contextlib
import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import fake_worker
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from daemon import TLSHD
from support import openssl
from support.daemon import pair, pair_of
from support.system import replace_file

SUCCEEDED = "trial handshakes that succeeded: "
ALL_MODES = (
    "1 client unauth, 1 client psk, 1 client x509, 1 server unauth, 1 server psk, 1 server x509"
)


def check(tlshd, status=0):
    return json.loads(tlshd.check("--json", status=status).stdout)


def run(tlshd, *argv, **options):
    options |= {"env": tlshd.environment, "capture_output": True, "text": True, "timeout": 60}
    return subprocess.run(argv, **options)


def set_policy(tlshd, priorities):
    text = f"[overrides]\ndefault-priority-string = {priorities}\n"
    path = replace_file(tlshd.directory / "policy", text)
    tlshd.environment["GNUTLS_SYSTEM_PRIORITY_FILE"] = str(path)


def test_each_role_and_mode_is_tried(stopped_tlshd, pki):
    tlshd = stopped_tlshd
    tlshd.environment["SSLKEYLOGFILE"] = str(tlshd.directory / "keylog")
    assert check(tlshd)["notes"] == [SUCCEEDED + ALL_MODES]
    assert not tlshd.runtime.exists() and not (tlshd.directory / "keylog").exists()

    replace_file(tlshd.config, "[authenticate]\n")
    assert check(tlshd)["notes"] == [SUCCEEDED + "1 client psk, 1 server psk"]


def test_sections_are_tried_where_they_differ(stopped_tlshd, pki):
    other = pki.ca.issue_server(key=rsa.generate_private_key(65537, 2048))
    sections = {
        "authenticate.server 10.0.0.1": {"allow.dns": "a.test", "x509.require_certificate": "yes"},
        "authenticate.server 10.0.0.2": {"tls.suites": "TLS_AES_256_GCM_SHA384"},
        "authenticate.server sni b.test": pair_of(other),
    }
    stopped_tlshd.configure(server={"deny.dns": "c.test"}, sections=sections)
    (note,) = check(stopped_tlshd)["notes"]
    assert note.endswith("3 server unauth, 1 server psk, 3 server x509")


@pytest.mark.parametrize("role", ["client", "server"])
def test_a_key_that_loads_but_cannot_sign_a_handshake(stopped_tlshd, pki, role):
    tlshd = stopped_tlshd
    issue = getattr(pki.ca, f"issue_{role}")
    tlshd.configure(**{role: issue(key=ed25519.Ed25519PrivateKey.generate())})
    assert check(tlshd)["notes"] == [SUCCEEDED + ALL_MODES]

    set_policy(tlshd, "NORMAL:-SIGN-EDDSA-ED25519")
    problems = check(tlshd, status=1)["problems"]
    assert {problem["name"] for problem in problems} == {"trial-failed"}
    assert all(f"[authenticate.{role}] a trial" in problem["text"] for problem in problems)

    # The daemon does no better.
    tlshd.start()
    if role == "server":
        assert tlshd.serve(openssl.client(pki.ca)).cause
    else:
        assert tlshd.connect(openssl.server(pki.server, pki.ca)).peer_error


def test_the_peers_key_suits_the_policy(stopped_tlshd, pki):
    set_policy(stopped_tlshd, "NORMAL:-SIGN-ECDSA-SECP384R1-SHA384:-SIGN-ECDSA-SHA384")
    stopped_tlshd.configure(server=pki.ca.issue_server(key=ec.generate_private_key(ec.SECP256R1())))
    assert check(stopped_tlshd)["notes"] == [SUCCEEDED + ALL_MODES]


def test_a_worker_that_ends_fails_the_check(stopped_tlshd):
    with contextlib.ExitStack() as cleanup, ThreadPoolExecutor() as pool:
        listener = fake_worker.take_over(stopped_tlshd, "trial", cleanup).listener
        report = pool.submit(check, stopped_tlshd, status=1)
        listener.accept()[0].close()
        (problem,) = report.result()["problems"]
    assert problem["name"] == "trial-failed" and "worker or signer ended" in problem["text"]


def test_a_key_on_a_token_is_left_alone(stopped_tlshd, pki):
    """A module that does not exist would fail the check if it were loaded."""
    url = "pkcs11:token=a;object=b?pin-value=my-pin&module-path=/no/such/module.so"
    stopped_tlshd.configure(server=pair(pki.server.cert_file, url))
    report = check(stopped_tlshd)
    assert report["problems"] == [] and "my-pin" not in str(report)
    assert "only the daemon talks to tokens" in report["notes"][0]
    assert report["notes"][1].endswith("1 client x509, 1 server psk")


def test_a_running_daemon_is_not_disturbed_and_its_file_is_read(tlshd, pki):
    live = tlshd.serve(openssl.client(pki.ca, pki.client)).succeeded()
    tlshd.forget()
    before = tlshd.ask("status")["handshakes"]
    result = run(tlshd, TLSHD, "--check", "--strict")
    assert result.returncode == 0, result.stdout
    assert f"note: read {tlshd.config}, as the running tlshd does" in result.stdout
    assert (tlshd.log(), tlshd.ask("status")["handshakes"]) == ("", before) and not live.was_reset

    other = replace_file(tlshd.directory / "other", "[authenticate]\n")
    report = json.loads(run(tlshd, TLSHD, "--check", "--json", "-c", other).stdout)
    assert report["config"] == str(other) and "running tlshd" not in str(report["notes"])

    tlshd.stop()
    assert str(tlshd.config) not in run(tlshd, TLSHD, "--check").stdout


def test_probe_and_verify_read_the_daemons_file(tlshd, pki):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        report = tlshd.ask("probe", *closed.getsockname(), status=1)
    assert (report["stage"], report["config"]) == ("connect", str(tlshd.config))
    assert "as the running tlshd does" in report["note"]
    assert str(tlshd.config) in tlshd.ctl("verify", pki.client.cert_file).stdout


def test_root_does_not_take_a_file_from_another_users_daemon(stopped_tlshd):
    if os.geteuid() != 0:
        pytest.skip("it needs root, to run the daemon as another user")
    tlshd = stopped_tlshd
    replace_file(tlshd.config, "[authenticate]\n")
    tlshd.runtime.mkdir()
    for path in (tlshd.runtime, tlshd.kernel.directory / "events"):
        os.chown(path, 65534, 65534)
    tlshd.start(prefix=("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"))
    report = json.loads(run(tlshd, TLSHD, "--check", "--json").stdout)
    assert report["config"] != str(tlshd.config)
    assert f"says that it reads {tlshd.config}" in report["notes"][0]
