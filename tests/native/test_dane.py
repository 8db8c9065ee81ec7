# SPDX-License-Identifier: GPL-2.0-or-later
"""DANE, against NSD with a zone that ldns has signed."""

import errno
import re
import select
import shutil

import pytest
from daemon import shake_hands
from kernel import PATIENCE_S
from support import openssl
from support.pki import Identity
from support.services import NameServer, tlsa
from support.system import wait_for

pytest_plugins = ["fetch"]

OURS = Identity("self-signed", days=(-9, -2))
OTHER = Identity("another")


class Site:
    """The servers of a native test all listen on ports of their own, hence the wildcards."""

    def __init__(self, fetch, dns):
        self.fetch, self.tlshd, self.dns = fetch, fetch.tlshd, dns

    def apply(self, mode, client=None, **more):
        self.fetch.apply(
            client, sections={"authenticate": {"dane": mode} | self.dns.settings | more}
        )

    def mount(self, name, server):
        """The request gets the name that the daemon sent as SNI, as `sni`."""
        names, context = [None], openssl.server(server)
        context.sni_callback = lambda _, sni, __: names.append(sni)
        request = self.tlshd.request("client", peer_name=name)

        def has_hello():
            return select.select([request.peer], [], [], 0)[0]

        wait_for(lambda: has_hello() or request.outcome, "a ClientHello or a refusal", PATIENCE_S)
        if has_hello():
            shake_hands(request, context, server_side=True)
        request.sni = names[-1]
        return request


@pytest.fixture
def site(fetch):
    if not shutil.which("nsd") or not shutil.which("ldns-signzone"):
        pytest.skip("nsd or ldnsutils is missing")
    with NameServer(fetch.tlshd.directory, "site.example") as dns:
        yield Site(fetch, dns)


def test_records(site):
    """A match needs no trusted CA, no name and no dates."""
    mismatch = "dane-mismatch"
    cases = [
        *(([tlsa(OURS, 3, s, m)], None) for s in (0, 1) for m in (0, 1, 2)),
        ([tlsa(OTHER), tlsa(OURS)], None),
        ([tlsa(OTHER)], mismatch),
        ([tlsa(OURS, 2), tlsa(OTHER)], mismatch),
        ([tlsa(OURS), tlsa(OTHER, matching=2)], mismatch),
        ([tlsa(OURS, selector=0), tlsa(OTHER, matching=2)], None),
        ([tlsa(OURS, matching=0), tlsa(OTHER, matching=2)], None),
        ([tlsa(OURS), "TLSA 3 1 2 00ff"], None),
    ]
    site.dns.serve(*(f"*._tcp.n{n} {data}" for n, case in enumerate(cases) for data in case[0]))
    site.apply("opportunistic")
    for number, (records, cause) in enumerate(cases):
        request = site.mount(f"N{number}.Site.Example.", OURS)
        assert request.cause == cause, (records, request.detail)
        assert request.record.get("TLSHD_DANE") == (None if cause else "yes")
        assert not cause or tlsa(OURS).removeprefix("TLSA ") in request.detail


@pytest.mark.parametrize("mode", ["opportunistic", "require"])
def test_without_usable_records(site, pki, mode):
    names = {
        "unusable.site.example": "can be used",
        "denied.site.example": "has no TLSA record",
        "nas.open.site.example": "not in a zone that is signed",
        "nas": "two or more labels",
        "127.0.0.1": "by its address",
    }
    trusted = pki.ca.issue_server(names=[*names, "good.site.example"])
    records = (
        f"*._tcp.unusable {tlsa(OURS, usage=1)}",
        "denied A 127.0.0.1",
        f"*._tcp.good {tlsa(OURS)}",
    )
    site.dns.serve(*records, unsigned=[f"*._tcp.nas {tlsa(OURS)}"])
    site.apply(mode)
    for name, text in names.items():
        if mode == "require":
            site.mount(name, trusted).failed("dane-required", text)
        else:
            assert "TLSHD_DANE" not in site.mount(name, trusted).succeeded().record
            site.mount(name, OURS).failed("cert-untrusted")
    site.mount("good.site.example", OURS).succeeded()
    assert site.mount("good.site.example", trusted).failed("dane-mismatch").status == errno.EACCES
    site.tlshd.serve(openssl.client(pki.ca, pki.client)).succeeded()


def test_aliases_and_international_names(site):
    site.dns.serve(
        *(
            "first CNAME host",
            "host A 127.0.0.1",
            f"*._tcp.host {tlsa(OURS)}",
            f"*._tcp.first {tlsa(OTHER)}",
        ),
        *("last CNAME bare", "bare A 127.0.0.1", f"*._tcp.last {tlsa(OURS)}"),
        f"*._tcp.xn--bcher-kva {tlsa(OURS)}",
    )
    site.apply("require")
    for name, base in [("first", "host"), ("last", "last"), ("Bücher", "xn--bcher-kva")]:
        assert site.mount(f"{name}.site.example", OURS).succeeded().sni == f"{base}.site.example"


def test_forgeries_never_fall_back_on_the_trust_store(site, pki):
    trusted, name = pki.ca.issue_server(names=["nas.site.example"]), "nas.site.example"
    digests = [tlsa(each).split()[-1] for each in (OURS, trusted)]
    for forge in (
        lambda zone: zone.replace(*digests),
        lambda zone: re.sub(r".*\tTLSA.*\n", "", zone),
        lambda zone: re.sub(r".*\tRRSIG\tTLSA.*\n", "", zone),
    ):
        site.dns.serve("nas A 127.0.0.1", f"*._tcp.nas {tlsa(OURS)}", forge=forge)
        site.apply("opportunistic")
        assert site.mount(name, trusted).failed("dane-bogus").status == errno.EACCES
    site.apply("off")
    site.mount(name, trusted).succeeded()


def test_a_passing_fault_is_retried(site, pki):
    record, name = f"*._tcp.nas {tlsa(OURS)}", "nas.site.example"
    site.apply("opportunistic")
    site.fetch.stop()
    assert site.mount(name, OURS).failed("dns-unavailable", "tlshd-fetch").status == errno.ETIMEDOUT
    site.fetch.start()

    # NSD answers SERVFAIL for a zone that does not load.
    site.dns.serve(record, forge=lambda zone: "broken")
    site.fetch.await_health()
    assert site.mount(name, OURS).failed("dns-unavailable").status == errno.ETIMEDOUT
    site.dns.serve(record, forge=lambda zone: re.sub(r".*\tDNSKEY.*\n", "", zone))
    site.tlshd.reload()
    site.mount(name, OURS).failed("dns-unavailable", "DNSKEY")
    site.dns.serve(record)
    wait_for(lambda: site.mount(name, OURS).cause is None, "the name server to be asked again")


def test_a_dead_name_server_delays_no_other_handshake(site, pki):
    site.apply("opportunistic")
    waiting = site.tlshd.request("client", peer_name="nas.site.example")
    site.mount("127.0.0.1", pki.ca.issue_server(names=["127.0.0.1"])).succeeded()
    assert waiting.failed("dns-unavailable").status == errno.ETIMEDOUT


@pytest.mark.parametrize("content", [None, "", "; only a comment\n", ". IN DS garbage\n"])
def test_a_bad_trust_anchor_fails_closed(site, pki, content):
    anchor = site.tlshd.directory / "anchor"
    if content is not None:
        anchor.write_text(content)
    site.dns.serve(f"*._tcp.nas {tlsa(OURS)}")
    site.apply("opportunistic", **{"dane.trust_anchor": anchor})
    site.mount("nas.site.example", pki.ca.issue_server(names=["nas.site.example"])).failed(
        "no-credentials", anchor
    )


def test_live_connections(site):
    name = "nas.site.example"
    site.dns.serve(f"*._tcp.nas {tlsa(OURS)}", f"*._tcp.other {tlsa(OTHER)}")
    site.apply("require", close_flagged="yes")
    live, denied = (
        site.mount(name, OURS).succeeded(),
        site.mount("other.site.example", OTHER).succeeded(),
    )
    assert (
        "dane         ok"
        in site.tlshd.ctl("verify", "--server", "--name", name, OURS.cert_file).stdout
    )
    site.tlshd.ctl("verify", "--server", "--name", name, OTHER.cert_file, status=1)
    site.tlshd.restart()
    site.apply("require", {"deny.subject": OTHER.subject}, close_flagged="yes")
    assert denied.was_reset
    session = site.tlshd.session(live)
    assert (session["dane"], session["flag"], session["expires"]) == (True, None, None)
    site.apply("off")
    assert site.tlshd.session(live)["flag"] == "cert-untrusted"


def test_losing_the_setting_waits_for_a_reload(site, pki):
    site.apply("requier")
    site.mount("127.0.0.1", pki.server).failed("dane-required")
    site.tlshd.message("is taken to mean require")
    site.tlshd.configure()
    site.fetch.await_problem("config-held-back", "has lost its dane")
