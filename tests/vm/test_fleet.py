# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands of docs/fleet.md, ca-rollover.md and renewal.md."""

import shutil
import subprocess
from pathlib import Path

import pytest
from cryptography import x509
from support import ctl, daemon, manual, net, nvme, openssl, peers
from support.pki import Pki, responder_at
from support.system import gnutls_at_least, replace_file, run, wait_for

ETC = Path("/etc/tlshd")
FLEET = manual.page("fleet.md")
AES_256 = "TLS_AES_256_GCM_SHA384"


@pytest.fixture(autouse=True)
def clean_etc(tlshd):
    before = set(ETC.rglob("*"))
    yield
    tlshd.configure()
    for path in sorted(set(ETC.rglob("*")) - before, reverse=True):
        (path.rmdir if path.is_dir() else path.unlink)()
    tlshd.reload()


def test_drop_in_files(tlshd, pki, connect, workdir):
    live, rule = connect(pki.client), "[authenticate.server]\ndeny.subject = CN=client\n"
    ignored = [ETC / "config.d/rule.cfg", ETC / "conf.d/rule.conf", ETC / "rule.conf"]
    for path in ignored:
        replace_file(path, rule)
    tlshd.reload()
    for path in ignored:
        daemon.expect(tlshd.message(path), problem="config-ignored")
    assert not ctl.is_reset(live)

    path = replace_file(ETC / "config.d/rule.conf", rule)
    ctl.await_reset(live)
    assert f"{path}:2" in tlshd.message("was closed")["MESSAGE"]
    assert FLEET["Drop-in files"].follow(workdir).count(f"# {path}:2\n") == 2


@pytest.mark.long
@pytest.mark.timeout(900)
def test_rule_from_ansible(tlshd, pki, fetch, responder, nfs_client, workdir, monkeypatch):
    names = {"extensions": [responder_at(responder.url)]}
    server, client = pki.ca.issue_server(**names), pki.ca.issue_client(**names)
    stolen = pki.ca.issue_client("stolen", **names)
    responder.serve(good=[server, client], revoked=[stolen])
    tlshd.configure(client, server)
    peers.rpc_client(openssl.client(pki.ca, stolen, suites="TLS_AES_128_GCM_SHA256")).close()
    run("systemctl", "disable", "--now", "tlshd-fetch")

    section = FLEET["A rule from Ansible"]
    local = "ansible_connection=local ansible_python_interpreter=/usr/bin/python3"
    (workdir / "inventory").write_text(f"[storage]\nlocalhost {local} ansible_become=false\n")
    (workdir / "rule.yml").write_text(section.block("yaml"))
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("HOME", str(workdir))
    assert "changed=3" in section.follow(workdir)

    tlshd.forget()
    nfs_client.works("mtls", path="/mtls")
    for role in ("client", "server"):
        tlshd.handshakes(role=role, result="ok", suite=AES_256, ocsp="fetched")
    peers.refusal(peers.rpc_client, openssl.client(pki.ca, stolen))
    tlshd.handshakes(cause="cert-revoked")
    peers.refusal(peers.rpc_client, openssl.client(pki.ca, client, suites="TLS_AES_128_GCM_SHA256"))
    tlshd.handshakes(cause="no-common-algorithm")
    assert ctl.text("config").count("tls.max_age = 24h") == 2

    (workdir / "rule.yml").write_text(section.block("yaml").replace("24h", "24"))
    argv = ("ansible-playbook", "-i", "inventory", "rule.yml")
    failed = run(*argv, cwd=workdir, check=False, stdin=subprocess.DEVNULL, timeout_s=300)
    assert failed.returncode and "is not a time with a unit" in failed.stdout
    ctl.call("status", "--strict")


@pytest.mark.long
def test_what_the_rule_does_to_nvme(tlshd, nvme_target, nvme_host, keys):
    nvme.Psk(bits=384).store(keys)
    nvme_target.listen()
    rule = {"tls.suites": AES_256}
    tlshd.configure(rule, rule)
    if gnutls_at_least(nvme.SHA384_GNUTLS):
        nvme_host.works()
        tlshd.handshake("server", result="ok", suite=AES_256)
    else:
        nvme_host.refused()
        assert "GnuTLS" in tlshd.handshake("client", result="failed")["MESSAGE"]
    roles = ("client", "server")
    exempt = {f"authenticate.{role} port 4420": {"tls.suites": "all"} for role in roles}
    tlshd.configure(rule, rule, exempt)
    nvme_host.works()


def save(directory, prefix, pki):
    replace_file(directory / f"{prefix}ca.pem", pki.ca.chain())
    for role in ("client", "server"):
        replace_file(directory / f"{prefix}{role}.pem", getattr(pki, role).chain())
        replace_file(directory / f"{prefix}{role}.key", getattr(pki, role).key_bytes(), 0o600)


def issuers():
    return {session["issuer"] for session in ctl.sessions()}


@pytest.mark.long
def test_ca_rollover(tlshd, nfs_client, workdir):
    page, old, new = manual.page("ca-rollover.md"), Pki("Old CA"), Pki("New CA")
    save(ETC, "", old)
    save(workdir, "new-", new)
    trust = {"x509.truststore": ETC / "ca.pem"}
    roles = ("client", "server")
    tlshd.configure(*(daemon.pair(ETC / f"{r}.pem", ETC / f"{r}.key") | trust for r in roles))
    with nfs_client.mount("mtls", path="/mtls") as mount:
        for step in ("Trust both", "Replace the certificates"):
            page[step].follow(workdir)
            tlshd.settle()
            mount.compare_data()
            assert issuers() == {"CN=Old CA"}
        peers.rpc_client(openssl.client(new.ca, old.client)).close()
        for step in ("Move the live connections", "Stop trusting the old CA"):
            page[step].follow(workdir)
            mount.compare_data()
            assert issuers() == {"CN=New CA"}
        assert ctl.sessions("--flagged") == []
        assert not tlshd.records(result="failed", status="EACCES")
    peers.refusal(peers.rpc_client, openssl.client(new.ca, old.client), net.NAME)
    tlshd.handshakes(cause="cert-untrusted")


@pytest.fixture
def certmonger():
    yield
    run("systemctl", "disable", "--now", "certmonger")
    shutil.rmtree("/var/lib/certmonger/requests")


@pytest.mark.long
@pytest.mark.timeout(600)
def test_renewal_by_certmonger(tlshd, pki, certmonger, nfs_client, workdir):
    def serial_in_file():
        return x509.load_pem_x509_certificate((ETC / "client.pem").read_bytes()).serial_number

    def serials_in_use():
        return [int(session["serial"], 16) for session in ctl.sessions(role="server")]

    page = manual.page("renewal.md")
    page["Have certmonger keep the certificate"].follow(workdir)
    wait_for((ETC / "local-ca.pem").exists, "certmonger to save its CA")
    text = daemon.config_text(
        pki, daemon.pair(None, None), {"x509.truststore": ETC / "local-ca.pem"}
    )
    tlshd.config.write_text(text + page.block("ini"))
    tlshd.reload()
    with nfs_client.mount("mtls", path="/mtls") as mount:
        first = serial_in_file()
        assert serials_in_use() == [first]
        assert "CN=client1.example.com" in page["Try a renewal now"].follow(workdir)
        tlshd.message(f"{serial_in_file():x}")
        ctl.call("reconnect", "--serial", f"{first:032x}", "--interval=0")
        mount.compare_data()
        assert serials_in_use() == [serial_in_file()] != [first]


@pytest.mark.long
def test_live_mount_moves_to_the_new_certificate(tlshd, pki, nfs_client):
    def install(identity):
        replace_file(ETC / "client.key", identity.key_bytes(), 0o600)
        replace_file(ETC / "client.pem", identity.chain())

    install(pki.ca.issue_client("old", days=(-30, 0.5)))
    example = manual.page("renewal.md").block("ini")
    tlshd.config.write_text(daemon.config_text(pki, daemon.pair(None, None)) + example)
    tlshd.reload()
    with nfs_client.mount("mtls", path="/mtls") as mount:
        mount.compare_data()
        assert len(ctl.sessions(identity="CN=old")) == 1
        install(pki.ca.issue_client("new"))
        daemon.expect(tlshd.message("was reset to renew its keys"), cause="certificate")
        mount.compare_data()
        assert [each["identity"] for each in ctl.sessions(role="server")] == ["CN=new"]
