# SPDX-License-Identifier: GPL-2.0-or-later
"""Which certificates are accepted, and what the log says of the others."""

import pytest
from support import net, openssl, peers
from support.pki import (
    CLIENT_AUTH,
    CODE_SIGNING,
    DER,
    PEM,
    RPC_CLIENT,
    RPC_SERVER,
    SERVER_AUTH,
    Pki,
)

SYSTEM_STORE = "/etc/ssl/certs/ca-certificates.crt"
REFUSED = {"result": "failed", "status": "EACCES", "refused_by": "local"}


def refuse_client(tlshd, pki, identity, cause):
    tlshd.forget()
    peers.refusal(peers.rpc_client, openssl.client(pki.ca, identity))
    return tlshd.handshake("server", **REFUSED, cause=cause)["MESSAGE"]


def accept_client(pki, identity):
    peers.rpc_client(openssl.client(pki.ca, identity)).close()


def refuse_server(tlshd, nfs_client, identity, cause):
    tlshd.forget()
    with peers.rpc_server(openssl.server(identity)) as server:
        assert "access denied" in nfs_client.refused("tls", port=server.port)
    assert not server.sessions
    return tlshd.handshake("client", **REFUSED, cause=cause)["MESSAGE"]


def accept_server(nfs_client, identity):
    with peers.rpc_server(openssl.server(identity)) as server:
        nfs_client.works("tls", port=server.port)


def configure_both(tlshd, keys):
    tlshd.configure(client=keys, server=keys)


def test_another_ca_is_refused(tlshd, pki, nfs_client):
    # It has the same name, so that only the signature tells them apart.
    other = Pki()
    refuse_client(tlshd, pki, other.client, "cert-untrusted")
    refuse_server(tlshd, nfs_client, other.server, "cert-untrusted")
    nfs_client.works("mtls")


def test_system_trust(tlshd, pki, nfs_client, swap_file):
    swap_file(SYSTEM_STORE, pki.ca.cert_file.read_text())
    configure_both(tlshd, {"x509.truststore": None})
    tlshd.restart()
    [warning] = [text for text in tlshd.warnings() if "authenticate.server" in text]
    assert "x509.truststore" in warning and "public" in warning
    nfs_client.works("mtls", path="/mtls")
    refuse_client(tlshd, pki, Pki("Other CA").client, "cert-untrusted")


def test_missing_truststore_is_not_replaced_by_the_systems(tlshd, pki, nfs_client, swap_file):
    swap_file(SYSTEM_STORE, pki.ca.cert_file.read_text())
    configure_both(tlshd, {"x509.truststore": "/srv/absent.pem"})
    tlshd.restart()
    assert "/srv/absent.pem" in refuse_client(tlshd, pki, pki.client, "no-credentials")
    assert "/srv/absent.pem" in refuse_server(tlshd, nfs_client, pki.server, "no-credentials")
    swap_file("/srv/absent.pem", pki.ca.cert_file.read_text())
    nfs_client.works("mtls")


def test_missing_crl_refuses(tlshd, pki, nfs_client, swap_file):
    revoked = pki.ca.issue_client("revoked")
    tlshd.configure(server={"x509.crl": "/srv/absent.crl"})
    tlshd.restart()
    assert "/srv/absent.crl" in refuse_client(tlshd, pki, revoked, "no-credentials")
    accept_server(nfs_client, pki.server)

    swap_file("/srv/absent.crl", pki.ca.crl_file(revoked).read_text())
    refuse_client(tlshd, pki, revoked, "cert-revoked")
    accept_client(pki, pki.client)


@pytest.mark.parametrize("encoding", [PEM, DER], ids=["pem", "der"])
def test_revoked(tlshd, pki, nfs_client, encoding):
    client, server = pki.ca.issue_client("revoked"), pki.ca.issue_server("revoked")
    crl = pki.ca.crl_file(client, server, encoding=encoding)
    configure_both(tlshd, {"x509.crl": crl})
    refuse_client(tlshd, pki, client, "cert-revoked")
    refuse_server(tlshd, nfs_client, server, "cert-revoked")
    accept_client(pki, pki.client)

    crl.unlink()
    refuse_client(tlshd, pki, client, "cert-revoked")


def test_dropping_a_crl_takes_a_reload(tlshd, pki, nfsd):
    """A config that is cut short while an editor writes it looks just like this."""
    revoked = pki.ca.issue_client("revoked")
    tlshd.configure(server={"x509.crl": pki.ca.crl_file(revoked)})
    refuse_client(tlshd, pki, revoked, "cert-revoked")
    tlshd.configure()
    refuse_client(tlshd, pki, revoked, "cert-revoked")
    tlshd.reload()
    accept_client(pki, revoked)


def test_wrong_purpose(tlshd, pki, nfs_client):
    for purpose in (CODE_SIGNING, RPC_CLIENT):
        refuse_server(tlshd, nfs_client, pki.ca.issue_server(purposes=[purpose]), "cert-purpose")
    for purpose in (CODE_SIGNING, SERVER_AUTH, RPC_SERVER):
        refuse_client(tlshd, pki, pki.ca.issue_client(purposes=[purpose]), "cert-purpose")
    accept_client(pki, pki.ca.issue_client(purposes=[CODE_SIGNING, CLIENT_AUTH]))


@pytest.mark.parametrize(
    ("client", "server"), [([RPC_CLIENT], [RPC_SERVER]), ([], [])], ids=["rfc9289", "none"]
)
def test_right_purpose(tlshd, pki, nfs_client, client, server):
    client = pki.ca.issue_client("purposeful", purposes=client)
    server = pki.ca.issue_server("purposeful", purposes=server)
    tlshd.configure(client, server)
    nfs_client.works("mtls", path="/mtls")
    for role in ("client", "server"):
        tlshd.handshake(role, result="ok", identity="CN=purposeful")


def test_intermediate_is_sent(tlshd, pki, nfs_client):
    intermediate = pki.ca.issue("Intermediate", ca=True)
    tlshd.configure(intermediate.issue_client("below"), intermediate.issue_server("below"))
    nfs_client.works("mtls", path="/mtls")
    tlshd.handshake("server", result="ok", identity="CN=below")
    assert peers.served_subject(pki.ca) == "CN=below"


def test_leaf_cannot_act_as_a_ca(tlshd, pki, nfsd):
    peers.refusal(peers.rpc_client, openssl.client(pki.ca, pki.client.issue_client("forged")))
    assert tlshd.handshake("server", **REFUSED)["TLSHD_CAUSE"] in ("cert-invalid", "cert-untrusted")
    accept_client(pki, pki.client)


def test_dates(tlshd, pki, nfsd):
    refuse_client(tlshd, pki, pki.ca.issue_client(days=(-9, -2)), "cert-expired")
    refuse_client(tlshd, pki, pki.ca.issue_client(days=(2, 9)), "cert-not-yet-valid")
    accept_client(pki, pki.ca.issue_client(days=(-9, 9)))


def test_expired_server_gets_one_line_with_one_reason(tlshd, pki, nfs_client):
    expired = pki.ca.issue_server(days=(-9, -2))
    with peers.rpc_server(openssl.server(expired, pki.ca)) as server:
        nfs_client.refused("mtls", port=server.port)
    record = tlshd.handshake("client", **REFUSED, cause="cert-expired")
    assert tlshd.messages(net.ADDRESS) == [record]
    message = record["MESSAGE"]
    assert "expired" in message and record["TLSHD_REMEDY"] in message
    assert f"{expired.certificate.not_valid_after_utc:%Y-%m-%d}" in message
    assert not any(word in message.lower() for word in ("trust", "revoked", "issuer", "match"))


def test_log_says_which_side_refused(tlshd, pki, nfs_client):
    stranger = Pki().ca.issue_client("stranger")
    tlshd.configure(client=stranger)
    nfs_client.refused("mtls")
    tlshd.handshake("server", **REFUSED, cause="cert-untrusted")
    sent = tlshd.handshake("client", local_identity=stranger.subject)
    assert stranger.subject in sent["MESSAGE"]

    tlshd.forget()
    tlshd.configure(server=Pki().server)
    nfs_client.refused("mtls")
    tlshd.handshake("client", **REFUSED, cause="cert-untrusted", local_identity=None)
    tlshd.handshake("server", result="failed", cause="peer-refused", refused_by="peer")
