# SPDX-License-Identifier: GPL-2.0-or-later
"""OCSP, against openssl ocsp and against responses that no honest responder would give."""

import contextlib
import errno
import json
import shutil
import socket
import ssl
import subprocess
import threading

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.x509 import ocsp
from kernel import PATIENCE_S
from support import net, openssl
from support.pki import DER, OCSP_SIGNING, Identity, days_from_now, responder_at
from support.services import Responder
from support.system import run, wait_for

pytest_plugins = ["fetch"]

REQUIRED, SOFT = {"x509.ocsp": "required"}, {"x509.ocsp": "soft"}
GOOD, REVOKED = ocsp.OCSPCertStatus.GOOD, ocsp.OCSPCertStatus.REVOKED


@pytest.fixture
def responder(fetch, pki):
    if not shutil.which("openssl"):
        pytest.skip("there is no openssl")
    with Responder(fetch.tlshd.directory, pki.ca) as made:
        yield made


def response(about, status=GOOD, *, signer=None, days=(-0.1, 1)):
    signer = signer or about.issuer
    revoked_at = days_from_now(-1) if status is REVOKED else None
    builder = ocsp.OCSPResponseBuilder().add_response(
        about.certificate,
        about.issuer.certificate,
        hashes.SHA1(),
        status,
        *map(days_from_now, days),
        revoked_at,
        None,
    )
    builder = builder.responder_id(ocsp.OCSPResponderEncoding.HASH, signer.certificate)
    if signer is not about.issuer:
        builder = builder.certificates([signer.certificate])
    return builder.sign(signer.key, hashes.SHA256()).public_bytes(DER)


def meet(tlshd, pki, role, peer):
    if role == "server":
        return tlshd.serve(openssl.client(pki.ca, peer))
    return tlshd.connect(openssl.server(peer))


def issue(ca, role, url, name="peer"):
    """A certificate for the peer of a daemon in `role`."""
    make = ca.issue_client if role == "server" else ca.issue_server
    return make(name, extensions=[responder_at(url)] if url else [])


@pytest.mark.parametrize("role", ["client", "server"])
def test_openssl_as_the_responder(fetch, responder, pki, role):
    good, revoked, unknown = (issue(pki.ca, role, responder.url) for _ in range(3))
    nameless = issue(pki.ca, role, None)
    responder.serve([good, nameless], [revoked])
    fetch.apply(**{role: REQUIRED})
    assert meet(fetch.tlshd, pki, role, good).succeeded().record["TLSHD_OCSP"] == "fetched"
    refused = meet(fetch.tlshd, pki, role, revoked).failed("cert-revoked", "2026-01-01", "by OCSP")
    with pytest.raises(ssl.SSLError, match="CERTIFICATE_REVOKED"):
        refused.peer.recv(1)
    assert not refused.options, "it got no keys"
    assert meet(fetch.tlshd, pki, role, unknown).failed("ocsp-unknown").status == errno.EACCES
    meet(fetch.tlshd, pki, role, nameless).failed("ocsp-unknown", "names no OCSP responder")

    fetch.apply(**{role: SOFT})
    meet(fetch.tlshd, pki, role, revoked).failed("cert-revoked")
    assert "does not know" in meet(fetch.tlshd, pki, role, unknown).succeeded().detail
    fetch.apply(**{role: REQUIRED | {"x509.ocsp_url": responder.url}})
    meet(fetch.tlshd, pki, role, nameless).succeeded()
    fetch.apply()
    assert "TLSHD_OCSP" not in meet(fetch.tlshd, pki, role, revoked).succeeded().record


@pytest.mark.parametrize(
    "flags", [(), ("-nmin", 5, "-resp_key_id"), ("-nmin", 5, "-rmd", "sha384")]
)
def test_a_delegated_responder_under_an_intermediate_ca(fetch, responder, pki, flags):
    responder.ca = pki.ca.issue("Issuing CA", ca=True)
    peer = issue(responder.ca, "server", responder.url)
    responder.serve(
        [peer], signer=responder.ca.issue("responder", purposes=[OCSP_SIGNING]), flags=flags
    )
    fetch.apply(server=REQUIRED)
    meet(fetch.tlshd, pki, "server", peer).succeeded()


def test_an_anchor_with_trust_settings(fetch, responder, pki):
    store = responder.directory / "trusted.pem"
    run("openssl", "x509", "-in", pki.ca.cert_file, "-addtrust", "clientAuth", "-out", store)
    peer = issue(pki.ca, "server", responder.url)
    responder.serve([peer])
    fetch.apply(server=REQUIRED | {"x509.truststore": store})
    meet(fetch.tlshd, pki, "server", peer).succeeded()


def test_responses_that_do_not_count(fetch, web, pki):
    def delegate(ca, **properties):
        return ca.issue("responder", purposes=[OCSP_SIGNING], **properties)

    def from_the_peer_itself(peer):
        return response(peer, signer=peer)

    busy = ocsp.OCSPResponseBuilder.build_unsuccessful(ocsp.OCSPResponseStatus.TRY_LATER)
    fetch.apply(server=REQUIRED)
    for number, (make, text) in enumerate(
        [
            (from_the_peer_itself, "signed neither"),
            (
                lambda p: response(p, signer=delegate(Identity("Test CA", ca=True))),
                "signed neither",
            ),
            (lambda p: response(p, signer=delegate(pki.ca, days=(-3, -1))), "signed neither"),
            (
                lambda p: response(p, signer=delegate(pki.ca.issue("Sub CA", ca=True))),
                "signed neither",
            ),
            (lambda p: (der := response(p))[:-1] + bytes([der[-1] ^ 1]), "signed neither"),
            (lambda p: response(pki.client), "another certificate"),
            (lambda p: response(p, days=(-2, -1)), "expired on"),
            (lambda p: response(p, days=(1, 2)), "not valid before"),
            (lambda p: busy.public_bytes(DER), "trylater"),
            (lambda p: b"<html>", "not an OCSP response"),
            (lambda p: bytes(40000), "larger than the limit"),
            (lambda p: None, "HTTP status 404"),
        ]
    ):
        peer = issue(pki.ca, "server", web.url(f"/{number}"))
        web.pages[f"/{number}"] = make(peer)
        assert (
            meet(fetch.tlshd, pki, "server", peer).failed("ocsp-unavailable", text).status
            == errno.ETIMEDOUT
        )
    assert "404" in fetch.problems()["ocsp-failing"]
    peer = issue(pki.ca, "server", web.url("/good"))
    web.pages["/good"] = response(peer, signer=delegate(pki.ca))
    meet(fetch.tlshd, pki, "server", peer).succeeded()
    assert not fetch.problems()


def test_one_query_serves_many_handshakes(fetch, web, pki):
    peer = issue(pki.ca, "server", web.url("/"))
    web.pages["/"] = response(peer)
    fetch.apply(server=REQUIRED)
    fetch.await_health()
    for _ in range(3):
        meet(fetch.tlshd, pki, "server", peer).succeeded()
    assert web.requests == ["/"]

    # A response that is still good outlasts its responder.
    del web.pages["/"]
    fetch.tlshd.reload()
    meet(fetch.tlshd, pki, "server", peer).succeeded()
    assert len(web.requests) > 1
    fetch.tlshd.clock.advance(2 * 86400)
    meet(fetch.tlshd, pki, "server", peer).failed("ocsp-unavailable")


def test_nothing_is_fetched_for_a_peer_that_is_refused_anyway(fetch, web, pki):
    fetch.apply(server=REQUIRED | {"deny.subject": "CN=denied"})
    stranger = issue(Identity("Test CA", ca=True), "server", web.url("/stranger"))
    meet(fetch.tlshd, pki, "server", stranger).failed("cert-untrusted")
    meet(fetch.tlshd, pki, "server", issue(pki.ca, "server", web.url("/denied"), "denied")).failed(
        "policy-denied"
    )
    meet(fetch.tlshd, pki, "server", issue(pki.ca, "server", web.url("/ours"))).failed(
        "ocsp-unavailable"
    )
    assert web.requests == ["/ours"]


def test_a_slow_responder_delays_only_its_own_peers(fetch, web, pki):
    slow, quick = issue(pki.ca, "server", web.url("/slow")), issue(pki.ca, "server", web.url("/"))
    web.pages = {"/slow": web.stalled(response(slow)), "/": response(quick)}
    fetch.apply(server=REQUIRED, sections={"limits": {"workers": 1}})
    waiting = meet(fetch.tlshd, pki, "server", slow)
    wait_for(lambda: web.requests, "the query")
    meet(fetch.tlshd, pki, "server", quick).succeeded()
    fetch.tlshd.serve(openssl.client(pki.ca)).succeeded()
    waiting.failed("ocsp-unavailable", "not answered in time")
    web.released.set()
    wait_for(
        lambda: meet(fetch.tlshd, pki, "server", slow).cause is None, "the late answer to count"
    )
    assert web.requests.count("/slow") == 1


def test_a_late_revocation_closes_what_soft_mode_let_in(fetch, web, pki):
    peer = issue(pki.ca, "server", web.url("/"))
    web.pages["/"] = web.stalled(response(peer, REVOKED))
    fetch.apply(server=SOFT)
    live = meet(fetch.tlshd, pki, "server", peer).succeeded()
    assert "no OCSP response" in live.detail
    web.released.set()
    live.await_reset()


@pytest.mark.parametrize("role", ["client", "server"])
def test_live_connections_are_checked_again(fetch, web, pki, role):
    peer, other = issue(pki.ca, role, web.url("/")), issue(pki.ca, role, web.url("/other"))
    web.pages = {"/": response(peer), "/other": response(other)}
    fetch.apply(**{role: REQUIRED}, interval="1s")
    live, spared = (meet(fetch.tlshd, pki, role, each).succeeded() for each in (peer, other))
    if role == "client":
        fetch.tlshd.restart()
    earlier, web.pages["/"] = web.pages["/"], response(peer, REVOKED, days=(0, 1))
    live.await_reset()
    fetch.tlshd.message(f"Session {live.id}", "was closed [cert-revoked]", "by OCSP")
    assert fetch.tlshd.session(spared)["flag"] is None

    # An earlier response is replayed, and then the responder is cut off.
    for page in (earlier, None):
        web.pages["/"] = page
        fetch.tlshd.reload()
        meet(fetch.tlshd, pki, role, peer).failed("cert-revoked")
    web.pages["/"] = response(peer, days=(0.001, 1))
    fetch.tlshd.reload()
    meet(fetch.tlshd, pki, role, peer).succeeded()


def test_a_dead_responder_flags_and_never_closes(fetch, web, pki):
    peer = issue(pki.ca, "server", web.url("/"))
    web.pages["/"] = response(peer)
    fetch.apply(server=REQUIRED, sections={"authenticate": {"close_flagged": "yes"}}, interval="1s")
    live = meet(fetch.tlshd, pki, "server", peer).succeeded()
    del web.pages["/"]
    fetch.tlshd.clock.advance(2 * 86400)
    wait_for(lambda: fetch.tlshd.session(live)["flag"] == "ocsp-unavailable", "the flag")
    web.pages["/"] = response(peer, days=(0, 5))
    wait_for(lambda: fetch.tlshd.session(live)["flag"] is None, "the flag to clear")


@pytest.mark.parametrize(("keys", "cause"), [(REQUIRED, "ocsp-unavailable"), (SOFT, None)])
def test_without_the_service(fetch, web, pki, keys, cause):
    peer = issue(pki.ca, "server", web.url("/"))
    web.pages["/"] = response(peer)
    fetch.stop()
    fetch.apply(server=keys)
    request = meet(fetch.tlshd, pki, "server", peer)
    assert request.cause == cause and "tlshd-fetch does not answer" in request.detail
    fetch.tlshd.message("[fetch-unreachable]")
    fetch.start()
    fetch.await_health()
    assert meet(fetch.tlshd, pki, "server", peer).succeeded().record["TLSHD_OCSP"] == "fetched"


def connect_to_stapling_server(fetch, responder, server, staple):
    """openssl s_server is the peer, since Python's ssl cannot staple."""
    files = ["-cert", server.cert_file, "-key", server.key_file, "-status_file", staple]
    path = responder.directory / f"{len(fetch.tlshd.kernel.requests)}.socket"
    argv = ["openssl", "s_server", "-unix", path, "-naccept", 1, "-quiet", *files]
    with subprocess.Popen([*map(str, argv)], stdin=subprocess.PIPE) as process:
        request = fetch.tlshd.request("client", peer_name=net.NAME)
        link = wait_for(lambda: dial(path), "openssl s_server", PATIENCE_S)
        for pair in ((request.peer, link), (link, request.peer)):
            threading.Thread(target=relay, args=pair, daemon=True).start()
        request.cause  # noqa: B018
        process.kill()
    return request


def dial(path):
    link = socket.socket(socket.AF_UNIX)
    return link if link.connect_ex(str(path)) == 0 else link.close()


def relay(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)


def test_a_stapled_response(fetch, responder, web, pki):
    server, nameless = issue(pki.ca, "client", web.url("/")), issue(pki.ca, "client", None)
    fetch.apply(client=REQUIRED)
    for peer, flags in ((server, ()), (nameless, ("-sha256",))):
        stapled = connect_to_stapling_server(
            fetch, responder, peer, responder.response(peer, flags=flags)
        )
        assert stapled.succeeded().record["TLSHD_OCSP"] == "stapled"
    connect_to_stapling_server(fetch, responder, server, responder.response(server, True)).failed(
        "cert-revoked"
    )
    borrowed = responder.response(pki.server)
    connect_to_stapling_server(fetch, responder, nameless, borrowed).failed(
        "ocsp-unknown", "another certificate"
    )
    fetch.tlshd.reload()
    assert fetch.tlshd.session(stapled)["flag"] is None
    assert web.requests == []

    # A bad staple falls back on a query, and a good one does not outweigh a known revocation.
    web.pages["/"] = response(server, REVOKED)
    connect_to_stapling_server(fetch, responder, server, borrowed).failed("cert-revoked")
    connect_to_stapling_server(fetch, responder, server, responder.response(server)).failed(
        "cert-revoked"
    )


def test_verify_asks_the_responder(fetch, responder, pki):
    good, revoked = (issue(pki.ca, "server", responder.url) for _ in range(2))
    responder.serve([good], [revoked])
    fetch.apply(server=REQUIRED)
    assert "ocsp         ok" in fetch.tlshd.ctl("verify", good.cert_file).stdout
    report = json.loads(fetch.tlshd.ctl("--json", "verify", revoked.cert_file, status=1).stdout)
    assert report["cause"] == "cert-revoked"
