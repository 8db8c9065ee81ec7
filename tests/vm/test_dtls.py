# SPDX-License-Identifier: GPL-2.0-or-later
"""DTLS between two sockets of this host: modes, settings, refusals and the daemon's processes."""

import errno
from pathlib import Path

import pytest
from support import process, system
from support.daemon import pair_of
from support.dtls import AES_256_GCM, LOOPBACK, udp_socket
from support.dtls_fixture import IDENTITY, free_port
from support.pki import Pki, Prebuilt

pytestmark = pytest.mark.needs("kdtls")
each_version = pytest.mark.parametrize("version", ["1.2", "1.3"])


def works(dtls, version, *mode, **options):
    client, server = dtls.pair(*mode, **options)
    client.keyed(version).talks_to(server.keyed(version))
    dtls.tlshd.handshakes(2, result="ok")
    return client, server


def refused(dtls, role, cause, *mode, alert=None, **options):
    """The side `role` refuses, and the other one is told."""
    dtls.tlshd.forget()
    ends = dtls.pair(*mode, **options)
    assert [end.status() for end in ends] == [errno.EACCES] * 2
    other = dtls.tlshd.handshake("server" if role == "client" else "client", cause="peer-refused")
    assert alert is None or f"(alert {alert})" in other["MESSAGE"]
    return dtls.tlshd.handshake(role, cause=cause)["MESSAGE"]


@each_version
def test_certificates_are_judged_as_for_tcp(dtls, pki, version):
    dtls.configure(version)
    works(dtls, version, host="::1")
    refused(dtls, "client", "cert-name", name="other.test", alert="bad_certificate")
    dtls.configure(version, server=pair_of(Pki("Stranger").server))
    refused(dtls, "client", "cert-untrusted", alert="unknown_ca")
    dtls.configure(version, server={"x509.crl": pki.ca.crl_file(pki.client)})
    refused(dtls, "server", "cert-revoked", alert="certificate_revoked")


@each_version
def test_psk(dtls, version):
    dtls.configure(version)
    serial = dtls.add_psk()
    assert works(dtls, version, "psk", psk=serial)[1].peer_id == serial
    for identity, cause in ((IDENTITY, "psk-mismatch"), ("unknown", "psk-unknown")):
        wrong = dtls.add_psk(identity, bytes(32), "user")
        refused(dtls, "server", cause, "psk", psk=wrong, alert="decrypt_error")


@pytest.mark.needs("certificates")
@pytest.mark.parametrize(
    ("name", "version"),
    [("rsa2048", "1.2"), ("ed25519", "1.2"), ("rsa2048", "1.3"), ("p384", "1.3")],
)
def test_key_types(dtls, name, version):
    own = pair_of(Prebuilt(name)) | {"x509.truststore": Prebuilt("ca").cert_file}
    dtls.configure(version, own, own)
    assert all(end.peer_id for end in works(dtls, version))


@pytest.mark.needs("certificates")
def test_key_type_that_nss_lacks(dtls):
    dtls.configure(server=pair_of(Prebuilt("ed25519")))
    assert "needs an RSA or ECDSA key" in refused(dtls, "server", "no-credentials")


@each_version
def test_policy_holds(dtls, version):
    narrow = {"tls.suites": "TLS_AES_256_GCM_SHA384", "tls.groups": "secp384r1", "tls.alpn": "x"}
    narrow["x509.require_certificate"] = "yes"
    dtls.configure(version, {"tls.alpn": "x"}, narrow)
    assert works(dtls, version)[0].info()["cipher"] == AES_256_GCM
    dtls.tlshd.handshake("client", group="SECP384R1", alpn="x")
    refused(dtls, "server", "cert-required", "anon")
    dtls.configure(version, {"tls.alpn": "x", "tls.suites": "TLS_AES_128_GCM_SHA256"}, narrow)
    refused(dtls, "server", "no-common-algorithm")


def test_both_ends_have_one_issuer_and_serial(dtls, pki, monkeypatch):
    def issue(role):
        monkeypatch.setattr("support.pki.serials", iter([4242]))
        return getattr(pki.ca, f"issue_{role}")()

    client, server = issue("client"), issue("server")
    monkeypatch.undo()
    # Their files are named by the serial.
    server.serial += 1
    dtls.configure("1.3", pair_of(client), pair_of(server))
    works(dtls, "1.3")
    assert {record["TLSHD_SERIAL"] for record in dtls.tlshd.handshakes(2)} == {"1092"}


def test_server_versions(dtls):
    dtls.configure(server={"dtls.min_version": "1.3"})
    works(dtls, "1.3")
    for client, key, value in (("1.2", "dtls.min_version", "1.3"), ("1.3", "dtls.version", "1.2")):
        dtls.configure(client, server={"dtls.min_version": "1.2", key: value})
        assert key in refused(dtls, "server", "no-common-algorithm", alert="protocol_version")


@each_version
def test_closed_port_is_named(dtls, version):
    dtls.configure(version)
    end = dtls.end()
    end.connect((LOOPBACK, free_port()))
    assert end.start("client").status() == errno.ETIMEDOUT
    assert "nothing listens" in dtls.tlshd.handshake("client", cause="peer-closed")["MESSAGE"]


def test_peer_that_speaks_something_else(dtls):
    works(dtls, "1.3")
    dtls.tlshd.forget()
    with udp_socket() as peer:
        end = dtls.end()
        peer.sendto(b"GET / HTTP/1.0\r\n", end.address)
        assert end.start("server", timeout_s=2).status() == errno.ETIMEDOUT
    assert "not a DTLS handshake" in dtls.tlshd.handshake("server", cause="timeout")["MESSAGE"]


def test_oversized_hello_is_refused_at_once(dtls):
    fragment = b"\x01" + (20000).to_bytes(3) + bytes(5) + (4).to_bytes(3) + bytes(4)
    with udp_socket() as peer:
        end = dtls.end()
        peer.sendto(b"\x16\xfe\xfd" + bytes(8) + len(fragment).to_bytes(2) + fragment, end.address)
        assert end.start("server").status() == errno.EACCES
    assert "over the limit" in dtls.tlshd.handshake("server", cause="protocol-error")["MESSAGE"]


def test_only_dtls_workers_map_nss(dtls):
    works(dtls, "1.3")
    tlshd = dtls.tlshd
    with_nss = {p for p in tlshd.processes() if "libnss3" in Path(f"/proc/{p}/maps").read_text()}
    lanes = [tlshd.processes("--worker", f"dtls-{role}") for role in ("client", "server")]
    assert all(lanes)
    assert with_nss == {*lanes[0], *lanes[1]}


@each_version
def test_no_worker_gets_the_private_key(dtls, pki, version):
    """The signer has it, which proves the search."""
    identity = pki.ca.issue_server()
    secret = identity.key.private_numbers().private_value.to_bytes(32)

    def held(*process_arguments):
        pids = dtls.tlshd.processes(*process_arguments)
        return any(secret in seen or secret[::-1] in seen for seen in map(process.memory, pids))

    stalled = [True]
    dtls.configure(version, server=pair_of(identity))
    ends = dtls.pair(
        lose=lambda sender, _, data: stalled[0] and sender == "server" and len(data) > 500
    )
    system.wait_for(
        lambda: any(len(d) > 500 for d in dtls.path.seen["server"]), "the server's flight"
    )
    assert held("--signer") and not held("--worker", "dtls-server")
    stalled[0] = False
    for end in ends:
        end.keyed(version)


def test_key_log_names_the_same_secrets_at_both_ends(dtls):
    log = Path("/run/tlshd/dtls-keys")
    dtls.tlshd.override(f"Environment=SSLKEYLOGFILE={log}")
    works(dtls, "1.3")
    lines = log.read_text().splitlines()
    log.unlink()
    assert len(lines) == 8
    assert len(set(lines)) == len({line.split()[0] for line in lines}) == 4
    assert any(bytes.fromhex(lines[0].split()[1]))
