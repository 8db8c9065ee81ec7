# SPDX-License-Identifier: GPL-2.0-or-later
"""CRLs that tlshd-fetch downloads."""

import email.utils
import time

import pytest
from kernel import PATIENCE_S
from support import openssl
from support.daemon import pair_of
from support.pki import PEM, Identity, crl_points
from support.system import wait_for

pytest_plugins = ["fetch"]

LATER = (-0.5, 30)


@pytest.fixture
def site(fetch, web, pki):
    """A server whose CRL is at /ca.crl, and revokes `site.banned`."""
    fetch.banned = pki.ca.issue_client("banned")
    web.pages["/ca.crl"] = pki.ca.crl(fetch.banned)
    fetch.apply(server={"x509.crl_url": web.url("/ca.crl")})
    fetch.await_health()
    fetch.serve = lambda client: fetch.tlshd.serve(openssl.client(pki.ca, client))
    return fetch


def test_a_new_list_closes_a_live_connection(site, web, pki):
    site.serve(site.banned).failed("cert-revoked")
    live, spared = site.serve(pki.client).succeeded(), site.serve(pki.ca.issue_client()).succeeded()
    site.apply(server={"x509.crl_url": web.url("/ca.crl")}, interval="1s")
    web.pages["/ca.crl"] = pki.ca.crl(site.banned, pki.client, days=LATER, encoding=PEM)
    live.await_reset()
    assert not spared.was_reset


def test_it_is_refreshed_before_its_next_update(fetch, web, pki):
    def short_lived(*_):
        ends.append(time.time() + 6)
        return pki.ca.crl(days=(0, 6 / 86400))

    ends = []
    web.pages["/ca.crl"] = short_lived
    fetch.apply(server={"x509.crl_url": web.url("/ca.crl")})
    wait_for(lambda: len(ends) > 1, "the second download, with an interval of an hour", PATIENCE_S)


def endless(request, _):
    request.reply(b"", Content_Length=None)
    while True:
        request.wfile.write(bytes(1 << 20))


def test_a_bad_download_never_replaces_a_good_one(site, web, pki):
    other = Identity("Other CA", ca=True)
    both = site.tlshd.directory / "both.pem"
    both.write_bytes(pki.ca.chain() + other.chain())
    site.apply(server={"x509.crl_url": web.url("/ca.crl"), "x509.truststore": both})
    (installed,) = site.directory.iterdir()
    good, fresh = installed.read_bytes(), pki.ca.crl(days=LATER)
    for page, text in [
        (None, "HTTP status 404"),
        (b"<html>Sign in to the guest network</html>", "CRL"),
        (b"", "empty"),
        (pki.ca.crl(days=(-2, 30)), "older than the installed one"),
        (fresh[:-20], "CRL"),
        (Identity("Test CA", ca=True).crl(days=LATER), "is not signed by a CA"),
        (other.crl(days=LATER), "another issuer"),
        (pki.ca.crl(days=(1, 30)), "is not valid before"),
        (pki.ca.crl(days=(-0.5, -0.1)), "has expired"),
        (pki.ca.crl(days=LATER, encoding=PEM) + other.crl(encoding=PEM), "holds 2 CRLs"),
        (lambda request, _: request.reply(fresh, Content_Length=1 << 30), "larger than the limit"),
        (
            lambda request, _: request.reply(fresh[:50], Content_Length=len(fresh)),
            "remaining|missing",
        ),
        (endless, "larger than the limit"),
        (lambda request, _: request.reply(b"", 302, Location=f"file://{installed}"), "file"),
    ]:
        before = site.problems().get("crl-download-failed")
        web.pages["/ca.crl"] = page
        site.tlshd.reload()
        said = wait_for(
            lambda b=before: (now := site.problems().get("crl-download-failed")) != b and now, text
        )
        assert any(part in said for part in text.split("|")), said
        assert [path.read_bytes() for path in site.directory.iterdir()] == [good]
    site.serve(site.banned).failed("cert-revoked")
    site.tlshd.ctl("status")
    site.tlshd.message("[crl-download-failed]")

    web.pages |= {
        "/new.crl": fresh,
        "/ca.crl": lambda request, _: request.reply(b"", 301, Location="/new.crl"),
    }
    site.tlshd.reload()
    wait_for(lambda: site.serve(site.banned).cause is None, "the good list to count")


def test_peers_are_told_to_retry_until_the_first_download(fetch, web, pki):
    tlshd = fetch.tlshd
    fetch.apply(server={"x509.crl_url": web.url("/ca.crl")})
    early = tlshd.serve(openssl.client(pki.ca, pki.client)).failed(
        "crl-unavailable", web.url("/ca.crl")
    )
    assert early.record["TLSHD_STATUS"] == "ETIMEDOUT"
    fetch.await_problem("crl-not-downloaded", "handshakes that need it are refused")
    assert "has not downloaded it yet" in tlshd.check("--strict").stdout
    tlshd.connect(openssl.server(pki.server)).succeeded()
    web.pages["/ca.crl"] = pki.ca.crl()
    fetch.await_health()
    tlshd.serve(openssl.client(pki.ca, pki.client)).succeeded()


def test_the_list_outlasts_both_services(site, pki):
    site.stop()
    site.await_problem("fetch-unreachable")
    site.tlshd.restart()
    site.serve(site.banned).failed("cert-revoked")
    site.serve(pki.client).succeeded()
    site.tlshd.ctl("status", status=1)
    site.start()
    site.await_health()


def test_distribution_points(fetch, web):
    """The root's list is named by the intermediate CA, and that CA's by our own certificate."""
    root = Identity("Root", ca=True)
    issuing = root.issue("Issuing CA", ca=True, extensions=[crl_points(web.url("/root.crl"))])
    urls = ("ldap:///CN=Issuing%20CA", web.url("/gone.crl"), web.url("/Issuing CA.crl"))
    own = issuing.issue_server(extensions=[crl_points(*urls)])
    good, banned = issuing.issue_client(), issuing.issue_client("banned")
    web.pages = {"/root.crl": root.crl(), "/Issuing%20CA.crl": root.crl()}
    keys = {"x509.truststore": root.cert_file, "x509.crl_url": "auto", "x509.revocation": "strict"}
    fetch.apply(server=keys | pair_of(own))
    fetch.await_problem("crl-download-failed", "did not issue the certificate that names this URL")
    web.pages["/Issuing%20CA.crl"] = issuing.crl(banned)
    fetch.tlshd.reload()
    fetch.await_health()
    fetch.tlshd.serve(openssl.client(root, banned)).failed("cert-revoked")
    live = fetch.tlshd.serve(openssl.client(root, good)).succeeded()

    # A renewal may name another URL.
    web.pages["/shard-2.crl"] = issuing.crl(banned, good, days=LATER)
    renewed = issuing.issue_server(key=own.key, extensions=[crl_points(web.url("/shard-2.crl"))])
    own.cert_file.write_bytes(renewed.chain())
    live.await_reset()


def test_auto_with_no_distribution_point_fails_closed(fetch, pki):
    fetch.apply(server={"x509.crl_url": "auto"})
    fetch.tlshd.serve(openssl.client(pki.ca, pki.client)).failed("no-credentials", "give the URL")


def test_an_unchanged_list_is_not_sent_again(fetch, web, pki):
    def page(request, _):
        conditions.append(request.headers["If-Modified-Since"])
        request.reply(*((b"", 304) if conditions[-1] else (pki.ca.crl(),)), Last_Modified=date)

    conditions, date = [], email.utils.formatdate(time.time() - 3600, usegmt=True)
    web.pages["/ca.crl"] = page
    fetch.apply(server={"x509.crl_url": web.url("/ca.crl")}, interval="1s")
    wait_for(lambda: len(conditions) > 2, "three requests")
    assert conditions[:3] == [None, date, date]
    fetch.await_health()


def test_a_stalled_server_holds_up_no_other(fetch, web, pki):
    web.pages = {"/slow.crl": web.stalled(pki.ca.crl()), "/ca.crl": pki.ca.crl()}
    fetch.apply(
        client={"x509.crl_url": web.url("/slow.crl")}, server={"x509.crl_url": web.url("/ca.crl")}
    )
    wait_for(
        lambda: fetch.tlshd.serve(openssl.client(pki.ca, pki.client)).cause is None,
        "the other list",
    )
    fetch.tlshd.connect(openssl.server(pki.server)).failed("crl-unavailable")


@pytest.mark.parametrize(
    ("url", "text"),
    [
        ("ldap://pki/cn=ca", "http://"),
        ("/etc/tlshd/ca.crl", "http://"),
        ("http://a/1.crl http://a/2.crl", "one URL on a line"),
        ("https://user:hunter2@pki/ca.crl", "password"),
    ],
)
def test_bad_urls(stopped_tlshd, url, text):
    stopped_tlshd.configure(server={"x509.crl_url": url})
    said = stopped_tlshd.check(status=1).stdout
    assert text in said and "hunter2" not in said
