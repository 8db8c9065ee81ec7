# SPDX-License-Identifier: GPL-2.0-or-later
"""Peer sections, rules, tags and options, through the kernel's NFS and NVMe/TCP."""

import os
import signal
from pathlib import Path

import pytest
from support import daemon, net, nfs, nvme, openssl, peers
from support.pki import Pki
from support.policy import Policy, fingerprint, pin
from support.system import replace_file

TAG_FILE = Path("/etc/tlshd/tags.d/site.yaml")
TAGS = """
filters:
  ours: {type: x509.tbs.issuer, pattern: "CN=Test CA"}
  guest: {type: x509.tbs.subject, pattern: "CN=guest-*"}
tags:
  issued: {filter: [ours]}
  staff: {filter: [ours, not guest]}
"""


@pytest.fixture
def policy(tlshd):
    yield Policy(tlshd)
    TAG_FILE.unlink(missing_ok=True)


def certificate(identity):
    return f"x509.certificate = {identity.cert_file}\nx509.private_key = {identity.key_file}"


def accepted(tlshd, context, *where, **fields):
    """nfsd answers an OpenSSL client. Returns the subject of the server's certificate."""
    tlshd.forget()
    with peers.rpc_client(context, *where) as stream:
        tlshd.handshake("server", result="ok", **fields)
        return peers.subject(stream)


def silent_client(context, name=net.NAME, address=net.ADDRESS):
    """It only listens: a call could meet the server's reset before its alert is read."""
    with context.wrap_socket(peers.rpc_starttls(address), server_hostname=name) as stream:
        stream.recv(1)
    return stream


def refused(tlshd, context, *where, cause, alert):
    """Returns the detail that was logged."""
    tlshd.forget()
    assert peers.refusal(silent_client, context, *where) == alert
    return tlshd.handshake("server", cause=cause)["TLSHD_DETAIL"]


def denied(tlshd, context, *where):
    return refused(tlshd, context, *where, cause="policy-denied", alert="ACCESS_DENIED")


def test_client_sections_choose_identity_and_trust(tlshd, policy, pki, nfs_client):
    partner = Pki("Partner CA")
    guest = partner.ca.issue_client("guest")
    with peers.rpc_server(openssl.server(partner.server, partner.ca)) as server:
        nfs_client.refused(port=server.port)
        tlshd.handshake("client", cause="cert-untrusted", section="authenticate.client")
        section = f"authenticate.client {net.NAME} port {server.port}"
        policy.write(f"[{section}]\nx509.truststore = {partner.ca.cert_file}\n{certificate(guest)}")
        nfs_client.works(port=server.port)
        tlshd.handshakes(role="client", result="ok", section=section)
        assert server.sessions[0]["client"] == guest.subject
    tlshd.forget()
    nfs_client.works()
    tlshd.handshake("client", section="authenticate.client", local_identity=pki.client.subject)


def test_expected_name_alpn_and_pin(tlshd, policy, pki, nfs_client):
    nas = pki.ca.issue_server(names=["nas.test"])
    section = f"[authenticate.client {net.ADDRESS}]\nx509.name = nas.test\ntls.alpn = site/1\n"
    with peers.rpc_server(openssl.server(nas, alpn=["sunrpc", "site/1"])) as server:
        policy.write(f"{section}x509.pin = {pin(pki.server)}")
        nfs_client.refused("tls", net.ADDRESS, port=server.port)
        tlshd.handshake("client", cause="cert-pin")
        policy.write(f"{section}x509.pin = {pin(pki.server)}\nx509.pin = {pin(nas)}")
        nfs_client.works("tls", net.ADDRESS, port=server.port)
        assert (server.sessions[0]["sni"], server.sessions[0]["alpn"]) == ("nas.test", "site/1")


def test_server_sections_by_range_keep_the_roles_deny_rules(tlshd, policy, pki, nfsd):
    lab = Pki("Lab CA")
    stolen, revoked = lab.ca.issue_client("stolen"), lab.ca.issue_client("revoked")
    section = f"authenticate.server fd00::/64 port {nfs.PORT}"
    policy.write(f"""
        deny.subject = CN=stolen
        [{section}]
        x509.truststore = {lab.ca.cert_file}
        x509.crl = {lab.ca.crl_file(revoked)}
        allow.issuer = CN=Lab CA
    """)
    inside = (net.NAME, net.ADDRESS6)
    accepted(tlshd, openssl.client(pki.ca, lab.client), *inside, section=section)
    refused(tlshd, openssl.client(pki.ca, lab.client), cause="cert-untrusted", alert="UNKNOWN_CA")
    assert "deny.subject" in denied(tlshd, openssl.client(pki.ca, stolen), *inside)
    context = openssl.client(pki.ca, revoked)
    refused(tlshd, context, *inside, cause="cert-revoked", alert="CERTIFICATE_REVOKED")


def test_sni_chooses_the_certificate_and_nothing_else(tlshd, policy, pki, nfs_client):
    lab = pki.ca.issue_server("lab", names=["*.lab.test"])
    policy.write(
        f"allow.dns = client.test\n[authenticate.server sni *.lab.test]\n{certificate(lab)}"
    )
    nfs_client.works(host="a.lab.test")
    tlshd.handshakes(role="client", result="ok", identity=lab.subject)
    tlshd.handshakes(role="server", result="ok", sni="a.lab.test", section="authenticate.server")
    assert accepted(tlshd, openssl.client(pki.ca, pki.client)) == pki.server.subject
    assert "no certificate" in denied(tlshd, openssl.client(pki.ca), "a.lab.test")


def test_each_kind_of_rule(tlshd, policy, pki, nfsd):
    """Each peer matches one allow rule, and then one deny rule too."""

    def issue(cn, *names):
        return pki.ca.issue_client(cn, names=names or ["other.test"])

    by_fingerprint, by_key = issue("print"), issue("key")
    cases = {
        "dns = *.nodes.test": issue("dns", "A.Nodes.test"),
        "ip_san = 198.51.100.0/24": issue("ip", "198.51.100.7"),
        "uri = spiffe://site.test/nfs/*": issue("uri", "spiffe://site.test/nfs/a"),
        "subject = CN=backup-*": issue("backup-1"),
        "issuer = CN=Branch CA": pki.ca.issue("Branch CA", ca=True).issue_client(),
        f"fingerprint = {fingerprint(by_fingerprint)}": by_fingerprint,
        f"key = {pin(by_key)}": by_key,
    }
    contexts = {rule: openssl.client(pki.ca, identity) for rule, identity in cases.items()}
    allow = "".join(f"allow.{rule}\n" for rule in cases)
    policy.write(allow)
    for context in contexts.values():
        accepted(tlshd, context)
    assert "no allow rule" in denied(tlshd, openssl.client(pki.ca, pki.client))
    policy.write(allow + allow.replace("allow.", "deny.") + "allow.dns = client.test")
    for rule, context in contexts.items():
        assert f"deny.{rule.split()[0]} refuses" in denied(tlshd, context)
    accepted(tlshd, openssl.client(pki.ca, pki.client))


def test_rules_refuse_mounts_in_both_roles(tlshd, policy, pki, nfs_client):
    nfs_client.works()
    policy.write(f"deny.fingerprint = {fingerprint(pki.client)}")
    nfs_client.refused()
    tlshd.handshake("server", cause="policy-denied", status="EACCES")
    policy.reload(client={"deny.address": net.ADDRESS})
    nfs_client.refused("tls")
    tlshd.handshake("client", cause="policy-denied")


def test_psk_rules(tlshd, policy, psk, nvme_target, nvme_host):
    nvme_target.listen()
    section = f"[authenticate.server port {nvme.PORT}]\n"
    policy.write(f"allow.dns = client.test\n{section}allow.nqn = {nvme.HOST_NQN}")
    nvme_host.works()
    policy.write(f"allow.dns = client.test\n{section}allow.nqn = nqn.2024-01.test:another")
    nvme_host.refused()
    tlshd.handshake("server", cause="policy-denied", identity=psk.identity)
    policy.reload(client={"deny.psk": f"NVMe?R01 * {nvme.SUBSYSTEM_NQN}"})
    nvme_host.refused()
    tlshd.handshake("client", cause="policy-denied")


def test_required_certificate_and_bound_address(tlshd, policy, pki, nfs_client):
    nfs_client.works("tls")
    policy.write("x509.require_certificate = yes")
    nfs_client.refused("tls")
    tlshd.handshake("server", cause="cert-required")
    nfs_client.works("mtls")
    policy.write("x509.require_certificate = no\nx509.bind_address = yes")
    bound = openssl.client(pki.ca, pki.ca.issue_client(names=[net.ADDRESS]))
    accepted(tlshd, bound)
    refused(tlshd, bound, net.NAME, net.ADDRESS6, cause="cert-address", alert="BAD_CERTIFICATE")
    refused(tlshd, openssl.client(pki.ca), cause="cert-required", alert="CERTIFICATE_REQUIRED")


def test_strict_rfc9289(tlshd, policy, pki, nfs_client):
    strict = {"rfc9289.strict": "yes"}
    wild = pki.ca.issue_server(names=["*.lab.test"])
    with (
        peers.rpc_server(openssl.server(wild, alpn=["sunrpc"])) as wildcard,
        peers.rpc_server(openssl.server(pki.server)) as no_alpn,
    ):
        nfs_client.works("tls", "a.lab.test", port=wildcard.port)
        nfs_client.works("tls", port=no_alpn.port)
        policy.write(client=strict, server=strict)
        nfs_client.refused("tls", "a.lab.test", port=wildcard.port)
        tlshd.handshake("client", cause="cert-name")
        tlshd.forget()
        nfs_client.refused("tls", port=no_alpn.port)
        tlshd.handshake("client", cause="alpn-required")
    nfs_client.works()
    for identity in (pki.client, None):
        context = openssl.client(pki.ca, identity)
        refused(tlshd, context, cause="alpn-required", alert="NO_APPLICATION_PROTOCOL")


def test_tags_are_logged_named_by_rules_and_watched(tlshd, policy, pki, nfs_client):
    guest = openssl.client(pki.ca, pki.ca.issue_client("guest-1"))
    replace_file(TAG_FILE, TAGS)
    tlshd.settle()
    accepted(tlshd, guest, tags="issued")
    policy.write("allow.tag = staff")
    nfs_client.works()
    tlshd.handshakes(role="server", result="ok", tags="issued,staff")
    denied(tlshd, guest)

    replace_file(TAG_FILE, TAGS.replace(", not guest", ""))
    tlshd.message("has lost all or part of its filter")
    denied(tlshd, guest)
    replace_file(TAG_FILE, TAGS.replace("x509.tbs.subject", "x509.tbs.subjct"))
    tlshd.message(TAG_FILE, "not a type of filter")
    denied(tlshd, guest)
    TAG_FILE.write_text(TAGS.replace("guest-*", "visitor-*"))
    tlshd.message("Loaded the configuration")
    accepted(tlshd, guest, tags="issued,staff")


def test_mistakes_and_half_written_files_let_nobody_in(tlshd, policy, pki, nfsd):
    stolen = openssl.client(pki.ca, pki.ca.issue_client("stolen"))
    policy.write("deny.subject = CN=stolen")
    denied(tlshd, stolen)
    policy.write("")
    tlshd.message("has lost its deny.subject = CN=stolen")
    denied(tlshd, stolen)

    policy.write("denny.subject = CN=stolen")
    os.kill(tlshd.main_pid(), signal.SIGHUP)
    tlshd.message("denny.subject: unknown key; did you mean deny.subject?")
    denied(tlshd, stolen)

    with tlshd.config.open("w") as file:
        file.write(daemon.config_text(pki) + "deny.subject = CN=stolen\n")
        file.write(f"[authenticate.server {net.ADDRESS}]\nx509.require_certificate = no\n")
        file.flush()
        accepted(tlshd, openssl.client(pki.ca), section="authenticate.server")
    accepted(tlshd, openssl.client(pki.ca), section=f"authenticate.server {net.ADDRESS}")
    policy.reload()
    accepted(tlshd, stolen)


def test_each_suite_and_group_can_be_turned_off(tlshd, policy, pki, nfsd):
    suites = ["TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256", "TLS_AES_128_GCM_SHA256"]
    suites.append("TLS_AES_128_CCM_SHA256")
    groups = ["x25519", "secp256r1", "secp384r1", "x448"]
    offer = {"suites": ":".join(suites), "groups": "X25519:P-256:P-384:X448"}
    for off, (suite, group) in enumerate(zip(suites, groups, strict=True)):
        if off:
            policy.write(
                f"tls.suites = -{' -'.join(suites[:off])}\ntls.groups = -{' -'.join(groups[:off])}"
            )
        accepted(tlshd, openssl.client(pki.ca, **offer), suite=suite, group=group.upper())
    for old in ({"suites": suites[0]}, {"groups": "X25519"}):
        tlshd.forget()
        peers.refusal(silent_client, openssl.client(pki.ca, **offer | old))
        tlshd.handshake("server", cause="no-common-algorithm")


@pytest.mark.parametrize("group", ["ffdhe3072", "secp384r1"])
def test_nvme_groups(tlshd, policy, psk, nvme_target, nvme_host, group):
    """Each role against OpenSSL."""
    only = {"tls.groups": group, "tls.psk_only_exchange": "no"}
    nvme_target.listen()
    nvme_target.listen(port=nvme.PLAIN_PORT, tls=False)
    policy.write(client=only, server=only)
    peers.nvme_client(openssl.psk_client(psk, groups=group)).close()
    tlshd.handshake("server", result="ok", group=group.upper())
    with peers.nvme_server(openssl.psk_server(psk, groups=f"X25519:{group}")) as server:
        nvme_host.works(port=server.port)
    tlshd.handshake("client", result="ok", group=group.upper())


def test_psk_only_exchange(tlshd, policy, psk, nvme_target, nvme_host):
    nvme_target.listen()
    policy.write(client={"tls.groups": "none"})
    nvme_host.works()
    tlshd.handshake("server", result="ok", group=None)
    policy.write("tls.psk_only_exchange = no", client={"tls.groups": "none"})
    nvme_host.refused()
    tlshd.handshake("server", cause="no-common-algorithm")
    policy.write("tls.psk_only_exchange = no", client={"tls.groups": "all"})
    nvme_host.works()
    assert tlshd.handshake("server", result="ok")["TLSHD_GROUP"]
