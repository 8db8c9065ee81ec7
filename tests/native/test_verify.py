# SPDX-License-Identifier: GPL-2.0-or-later
"""tlshdctl verify, with no daemon running."""

import json
import os

import pytest
from certs.keys import shared_key
from certs.site import EXPIRED, STRICT, run_verify, table
from certs.x509 import HOST, bundle, day, root


class Command:
    """Runs it with a configuration in which both roles trust `ca`, and have no certificate."""

    def __init__(self, directory):
        self.directory, self.ca = directory, root()
        self.store = self.write("store", self.ca.pem)
        self.configure()

    def write(self, name, content):
        (self.directory / name).write_bytes(content)
        return self.directory / name

    def configure(self, *lines):
        """The lines go into the server's section, unless they begin another."""
        store = f"x509.truststore = {self.store}"
        lines = ["[authenticate.client]", store, "[authenticate.server]", store, *lines, ""]
        self.config = self.write("config", "\n".join(lines).encode())

    def crls(self, *crls):
        return f"x509.crl = {self.write('crls', bundle(crls))}"

    def run(self, leaf, *flags, **environment):
        chain = self.write("chain", leaf if isinstance(leaf, bytes) else bundle(leaf.chain))
        return run_verify("-c", self.config, *flags, chain, **environment)

    def report(self, leaf, *flags, **environment):
        result = self.run(leaf, "--json", *flags, **environment)
        report = json.loads(result.stdout)
        assert (result.returncode, report["result"]) in [(0, "ok"), (1, "failed")]
        assert (report["result"] == "ok") == (report.get("cause") is None)
        return report

    def cause(self, leaf, *flags, **environment):
        return self.report(leaf, *flags, **environment).get("cause")


@pytest.fixture
def verify(tmp_path):
    return Command(tmp_path)


@pytest.fixture
def ca(verify):
    return verify.ca


def failures(report):
    return {check["name"]: check["cause"] for check in report["checks"] if check["result"] != "ok"}


def test_report_of_a_good_client(verify, ca):
    sub = ca.sub_ca()
    verify.configure(verify.crls(ca.crl(), sub.crl()), f"allow.dns = {HOST}")
    report = verify.report(sub.leaf())
    assert report["section"] == "authenticate.server" and not report.get("warning")
    assert [each["subject"] for each in report["chain"]][:2] == ["CN=peer", "CN=Sub CA"]
    names = {check["name"] for check in report["checks"]}
    assert names >= {"chain", "revocation", "dates", "purpose", "rules"}
    assert not failures(report) and report["tags"] == []


def test_every_failing_check_is_shown(verify, ca):
    leaf = ca.leaf(days=EXPIRED, purposes=["codeSigning"])
    verify.configure(verify.crls(ca.crl(leaf)), "deny.subject = CN=peer")
    report = verify.report(leaf)
    assert failures(report) == {
        "revocation": "cert-revoked",
        "dates": "cert-expired",
        "purpose": "cert-purpose",
        "rules": "policy-denied",
    }
    assert report["cause"] == "cert-revoked" and '"CN=peer"' in report["detail"]
    result = verify.run(leaf)
    assert result.returncode == 1
    assert all(check["detail"] in result.stdout for check in report["checks"] if check.get("cause"))
    result = verify.run(ca.leaf("good"))
    assert result.returncode == 0 and "CN=good" in result.stdout and "FAILED" not in result.stdout


def test_missing_crl_is_a_warning_or_a_refusal(verify, ca):
    leaf, crls = ca.sub_ca().leaf(), verify.crls(ca.crl())
    verify.configure(crls)
    report = verify.report(leaf)
    assert report["result"] == "ok" and '"CN=peer"' in report["warning"]
    assert report["warning"] in verify.run(leaf).stdout
    verify.configure(crls, STRICT)
    assert failures(verify.report(leaf)) == {"revocation": "crl-missing"}


def test_role(verify, ca):
    client, server = (ca.leaf(purposes=[purpose]) for purpose in ("clientAuth", "serverAuth"))
    assert (verify.cause(client), verify.cause(server)) == (None, "cert-purpose")
    assert verify.report(server, "--server", "--name", HOST)["section"] == "authenticate.client"
    assert verify.cause(server, "--server", "--name", HOST) is None
    assert verify.cause(client, "--server", "--name", HOST) == "cert-purpose"
    verify.configure("x509.accept_server_auth = yes")
    assert verify.cause(server) is None
    assert verify.cause(client, "--server", "--name", HOST) == "cert-purpose"


def test_servers_name_and_address(verify, ca):
    leaf = ca.leaf(names=["DNS:*.lab.test", "IP:192.0.2.1"])
    assert verify.cause(leaf, "--server", "--name", "a.lab.test") is None
    assert verify.cause(leaf, "--server", "--name", "a.b.lab.test") == "cert-name"
    assert verify.cause(leaf, "--server", "--address", "192.0.2.1") is None
    assert verify.cause(leaf, "--server", "--address", "192.0.2.2") == "cert-name"


def test_address_and_port_choose_the_section(verify, ca):
    verify.configure(
        "[authenticate.server 192.0.2.0/24 2001:db8::/32]",
        "x509.bind_address = yes",
        "[authenticate.server port 4420]",
        "deny.subject = CN=peer",
    )
    leaf = ca.leaf(names=["IP:192.0.2.1", "IP:2001:db8::1"])
    assert verify.report(leaf)["section"] == "authenticate.server"
    for good, bad in (("192.0.2.1", "192.0.2.2"), ("2001:db8::1", "2001:db8::2")):
        assert verify.cause(leaf, "--address", good) is None
        assert verify.cause(leaf, "--address", bad) == "cert-address"
    assert verify.cause(leaf, "--port", 2049) is None
    report = verify.report(leaf, "--port", 4420)
    assert (report["section"], report["cause"]) == (
        "authenticate.server port 4420",
        "policy-denied",
    )


def test_time_holds_for_certificates_and_crls(verify, ca):
    def cause_at(days, seconds=0):
        moment = day(days + seconds / 86400)
        # The time is in UTC, wherever the host is.
        return verify.cause(leaf, "--time", f"{moment:%Y-%m-%d %H:%M:%S}", TZ="EAST-9")

    leaf = ca.leaf(days=(10, 20))
    assert verify.cause(leaf) == "cert-not-yet-valid"
    assert (cause_at(10, -1), cause_at(10)) == ("cert-not-yet-valid", None)
    # RFC 5280, section 4.1.2.5: a certificate is still valid in its last second.
    assert (cause_at(20), cause_at(20, 1)) == (None, "cert-expired")
    verify.configure(verify.crls(ca.crl(days=(12, 14))), STRICT)
    assert [cause_at(days) for days in (11, 13, 15)] == ["crl-missing", None, "crl-missing"]


def test_system_policy(verify, ca):
    weak = ca.leaf(key=shared_key("rsa1024"))
    assert verify.cause(weak, GNUTLS_SYSTEM_PRIORITY_FILE=os.devnull) is None
    for setting in (
        "default-priority-string = NORMAL:%PROFILE_MEDIUM",
        "min-verification-profile = medium",
    ):
        policy = verify.write("policy", f"[overrides]\n{setting}\n".encode())
        assert verify.cause(weak, GNUTLS_SYSTEM_PRIORITY_FILE=policy) == "cert-invalid"
        assert verify.cause(ca.leaf(), GNUTLS_SYSTEM_PRIORITY_FILE=policy) is None
    policy = verify.write("policy", b"[overrides]\ninsecure-sig-for-cert = ecdsa-sha512\n")
    for digest, cause in (("sha256", None), ("sha512", "cert-invalid")):
        assert verify.cause(ca.leaf(digest=digest), GNUTLS_SYSTEM_PRIORITY_FILE=policy) == cause


def test_forms_of_the_chain(verify, ca):
    leaf = ca.sub_ca().leaf()
    assert verify.cause(ca.leaf().der) is None
    assert verify.cause(leaf.key.pem + bundle(leaf.path)) is None
    assert verify.cause(leaf.pem) == "cert-untrusted"


def test_our_own_key_is_not_needed(verify, ca):
    """Only root can read it."""
    own = verify.write("own", ca.leaf().pem)
    verify.configure(f"x509.certificate = {own}", f"x509.private_key = {own}.absent")
    assert verify.cause(ca.leaf()) is None


@pytest.mark.parametrize("line", ["x509.crl = /nonexistent/crl", "x509.clr = /nonexistent/crl"])
def test_crl_that_does_not_load_lets_nobody_in(verify, ca, line):
    assert verify.cause(ca.leaf()) is None
    verify.configure(line)
    result = verify.run(ca.leaf())
    assert result.returncode in (1, 2) and line.split()[0] in result.stdout + result.stderr


def test_what_was_passed_over_is_listed(verify, ca):
    assert verify.report(ca.leaf())["problems"] == []
    crl = verify.write("crl", ca.crl().pem + b"<html>404</html>\n")
    verify.configure(f"x509.crl = {crl}", "colour = blue")
    report, shown = verify.report(ca.leaf()), verify.run(ca.leaf()).stdout
    assert report["result"] == "ok"
    assert [each["name"] for each in report["problems"]] == ["config-doubtful", "file-damaged"]
    assert all(each["text"] in shown for each in report["problems"])


def test_peers_text_stays_text(verify, ca):
    leaf = ca.leaf('CN=a\x1b[2J\nAccepted"', names=["DNS:b\x1b[2J\nAccepted"], days=EXPIRED)
    assert verify.cause(leaf) == "cert-expired"
    text = verify.run(leaf).stdout
    assert "[2J" in text and "\x1b" not in text and "\nAccepted" not in text


@table(
    "flags",
    {
        "unknown option": ["--frobnicate"],
        "address": ["--address", "nas.test"],
        "port": ["--port", "65536"],
        "time": ["--time", "tomorrow"],
        "impossible time": ["--time", "2030-02-31 12:00:00"],
        "absent config": ["-c", "/nonexistent/config"],
        "two chains": [os.devnull],
    },
)
def test_bad_usage(verify, ca, flags):
    assert verify.run(ca.leaf()).returncode == 0
    result = verify.run(ca.leaf(), *flags)
    assert result.returncode == 2 and result.stderr


def test_chain_that_cannot_be_read(verify, ca):
    leaf = ca.sub_ca().leaf()
    assert verify.run(leaf).returncode == 0
    for content in (b"", b"text\n", leaf.key.pem, bundle(leaf.chain)[:-60], leaf.der[:-1]):
        result = verify.run(content)
        assert result.returncode == 2 and str(verify.directory / "chain") in result.stderr
    assert run_verify("-c", verify.config, verify.directory / "absent").returncode == 2
    assert run_verify("-c", verify.config).returncode == 2
