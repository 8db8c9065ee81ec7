# SPDX-License-Identifier: GPL-2.0-or-later
"""docs/online-checks.md, with the real unit and real mounts. tests/native has the finer cases."""

import concurrent.futures
from pathlib import Path

import pytest
from support import ctl, daemon, manual, net, openssl, peers
from support.pki import Identity, crl_points, responder_at
from support.system import wait_for

PAGE = manual.page("online-checks.md")
NAME = "nas.example.com"

pytestmark = pytest.mark.usefixtures("fetch")


def apply(tlshd, example, **settings):
    tlshd.config.write_text(daemon.config_text(tlshd.pki, **settings) + example)
    tlshd.reload()


def problems():
    return {problem["name"] for problem in ctl.ask("status", status=None)["problems"]}


def test_downloaded_crl(tlshd, pki, web, connect, nfs_client):
    stolen = pki.ca.issue_client("stolen")
    server = pki.ca.issue_server(extensions=[crl_points(web.url("/point.crl"))])
    web.pages = {"/storage.crl": pki.ca.crl(days=(-2, 9)), "/point.crl": pki.ca.crl(days=(-2, 9))}
    example = PAGE["Download CRLs"].block("ini").replace("http://ca.example.com", web.url(""))
    apply(tlshd, example, server=server)
    wait_for(lambda: not problems(), "both downloads")
    live = connect(stolen)

    web.pages = {"/storage.crl": b"<html>Sign in</html>", "/point.crl": pki.ca.crl(stolen)}
    tlshd.reload()
    ctl.await_reset(live)
    daemon.expect(tlshd.message("was closed"), cause="cert-revoked", identity="CN=stolen")
    wait_for(lambda: problems() == {"crl-download-failed"}, "the warning")
    nfs_client.works("mtls", path="/mtls")


@pytest.mark.long
def test_ocsp_in_both_roles(tlshd, pki, responder, connect, nfs_client):
    names = {"extensions": [responder_at(responder.url)]}
    server, client = pki.ca.issue_server(**names), pki.ca.issue_client(**names)
    stolen = pki.ca.issue_client("stolen", **names)
    responder.serve(good=[server, client, stolen])
    example = PAGE["Ask an OCSP responder"].block("ini")
    apply(tlshd, example + example.replace("server", "client"), server=server, client=client)
    nfs_client.works("mtls", path="/mtls")
    for role in ("client", "server"):
        tlshd.handshakes(role=role, result="ok", ocsp="fetched")
    live = connect(stolen)
    assert {"ocsp"} <= {check["name"] for check in ctl.ask("probe", net.NAME)["checks"]}

    responder.serve(good=[server, client], revoked=[stolen])
    tlshd.reload()
    ctl.await_reset(live)
    peers.refusal(peers.rpc_client, openssl.client(pki.ca, stolen))
    tlshd.handshakes(role="server", cause="cert-revoked")
    nfs_client.works("mtls", path="/mtls")

    responder.serve(good=[client], revoked=[server])
    tlshd.reload()
    nfs_client.refused("mtls", path="/mtls")
    tlshd.handshakes(role="client", cause="cert-revoked")
    assert ctl.ask("probe", net.NAME, status=1)["cause"] == "cert-revoked"


def test_mount_waits_for_a_dead_responder(tlshd, pki, responder, nfs_client, psk, nvme_target):
    tlshd.configure(client={"x509.ocsp": "required", "x509.ocsp_url": responder.url})
    nvme_target.listen()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        mounted = pool.submit(nfs_client.works, "tls")
        tlshd.handshakes(cause="ocsp-unavailable", status="ETIMEDOUT")
        peers.rpc_client(openssl.client(pki.ca, pki.client)).close()
        peers.nvme_client(openssl.psk_client(psk)).close()
        assert not mounted.done()
        responder.serve(good=[pki.server])
        tlshd.reload()
        mounted.result()


@pytest.mark.long
@pytest.mark.needs("kdtls")
@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_ocsp_over_dtls(tlshd, pki, responder, dtls, version):
    ocsp = {"x509.ocsp": "required", "x509.ocsp_url": responder.url}
    responder.serve(good=[pki.server, pki.client])
    dtls.configure(version, client=ocsp, server=ocsp)
    client, server = dtls.pair()
    client.keyed().talks_to(server.keyed())
    for role in ("client", "server"):
        tlshd.handshake(role, result="ok", ocsp="fetched")

    responder.serve(good=[pki.server], revoked=[pki.client])
    tlshd.reload()
    daemon.expect(tlshd.message("was closed"), cause="cert-revoked")
    dtls.pair()
    tlshd.handshakes(role="server", cause="cert-revoked")


def test_dane(tlshd, dns, nfs_client, swap_file, workdir):
    swap_file("/etc/hosts", f"{Path('/etc/hosts').read_text()}{net.ADDRESS} {NAME}\n")
    server = Identity("trusted by nobody")
    (workdir / "server.pem").write_bytes(server.chain())
    record = PAGE["DANE"].follow(workdir)
    settings = {"sections": {"authenticate": dns.settings}}
    apply(tlshd, PAGE["DANE"].block("ini"), server=server, **settings)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        mounted = pool.submit(nfs_client.works, "tls", NAME)
        tlshd.handshakes(cause="dns-unavailable", status="ETIMEDOUT")
        dns.serve(record)
        tlshd.reload()
        mounted.result()
    assert "TLSHD_DANE" in tlshd.handshakes(role="client", result="ok")[0]

    apply(tlshd, PAGE["DANE"].block("ini"), **settings)
    nfs_client.refused("tls", NAME)
    tlshd.handshakes(role="client", cause="dane-mismatch", status="EACCES")
