# SPDX-License-Identifier: GPL-2.0-or-later
"""A peer that got in before is judged like a new one: live, resumed, or with the same chain."""

import socket

import pytest
from certs.names import Name
from certs.site import STRICT, Site, table
from certs.x509 import HOST, Entry, Scope, bundle, root
from daemon import Daemon
from kernel import PATIENCE_S
from support.daemon import pair
from support.system import replace_file, wait_for

pytest_plugins = ["certs.site"]


class Hierarchy:
    """Three CAs that are all in the store, and two peers that send only their own certificates."""

    def __init__(self):
        self.root = root()
        self.middle = self.root.sub_ca("Middle CA")
        self.issuing = self.middle.sub_ca("Issuing CA")
        self.signer = self.root.leaf("CRL Signer", usage=["cRLSign"])
        self.leaf = self.issuing.leaf()
        self.other = root("Other CA")
        self.spared = self.other.leaf("spared")
        self.trust(self.root, self.middle, self.issuing)
        self.crls = [ca.crl(number=5) for ca in self.store]
        self.settings = []

    def trust(self, *anchors):
        self.store = [*anchors, self.other]

    def publish(self, ca, *revoked, **fields):
        """Replaces the CRL of `ca`."""
        kept = [crl for crl in self.crls if crl.issuer is not ca]
        self.crls = [*kept, ca.crl(*revoked, number=6, **fields)]

    def site(self, tlshd, peer):
        return Site(tlshd, self.store, self.crls, self.settings, peer)

    def update(self, site):
        """Files change with no signal, and settings by a reload."""
        if self.settings:
            site = self.site(site.tlshd, site.peer)
            site.activate()
        else:
            replace_file(site.store_file, bundle(self.store))
            site.replace_crls(*self.crls)
        return site


RESPELT = Name("CN=ISSUING CA", "printable")

# Each row has a change, and the cause that it gives.
BANS = {
    "revoked": (lambda h: h.publish(h.issuing, h.leaf), "cert-revoked"),
    "respelt CRL": (lambda h: h.publish(h.issuing, h.leaf, issuer_name=RESPELT), "cert-revoked"),
    "revoked issuer": (lambda h: h.publish(h.middle, h.issuing), "cert-revoked"),
    "revoked middle CA": (lambda h: h.publish(h.root, h.middle), "cert-revoked"),
    "delta": (lambda h: h.crls.append(h.issuing.crl(h.leaf, number=6, base=5)), "cert-revoked"),
    "indirect CRL": (
        lambda h: h.crls.append(
            h.signer.crl(Entry(h.leaf, issuer=h.issuing.subject), scope=Scope(indirect=True))
        ),
        "cert-revoked",
    ),
    "denied serial": (
        lambda h: h.settings.append(f"deny.serial = {h.leaf.serial:X} CN=Issuing CA"),
        "policy-denied",
    ),
    "denied root": (
        lambda h: h.settings.append(f"deny.fingerprint = {h.root.fingerprint}"),
        "policy-denied",
    ),
}
DOUBTS = {
    "anchors gone": (lambda h: h.trust(), "cert-untrusted"),
    "root constrained": (
        lambda h: h.trust(h.root.but(excluded=[f"DNS:{HOST}"]), h.middle, h.issuing),
        "cert-invalid",
    ),
    "strict, with an expired CRL": (
        lambda h: (h.publish(h.issuing, days=(-1.5, -1)), h.settings.append(STRICT)),
        "crl-missing",
    ),
}


def await_flag(tlshd, request, flag):
    wait_for(lambda: tlshd.session(request).get("flag") == flag, f"the flag {flag}", PATIENCE_S)


@pytest.mark.parametrize("peer", ["client", "server"])
@table(("change", "cause"), BANS | DOUBTS)
def test_live_connection(shared_tlshd, peer, change, cause):
    hierarchy = Hierarchy()
    site = hierarchy.site(shared_tlshd, peer)
    live, spared = (site.connect([leaf]).succeeded() for leaf in (hierarchy.leaf, hierarchy.spared))
    change(hierarchy)
    site = hierarchy.update(site)
    if (change, cause) in BANS.values():
        live.await_reset()
    else:
        await_flag(shared_tlshd, live, cause)
        assert not live.was_reset
    site.refuses([hierarchy.leaf], cause, blame=None)
    site.accepts(hierarchy.spared)
    assert not spared.was_reset and not shared_tlshd.session(spared).get("flag")
    live.close()
    spared.close()


def test_live_connection_is_rechecked_after_a_restart(tlshd):
    hierarchy = Hierarchy()
    site = hierarchy.site(tlshd, "client")
    live, spared = (site.connect([leaf]).succeeded() for leaf in (hierarchy.leaf, hierarchy.spared))
    tlshd.stop()
    hierarchy.publish(hierarchy.root, hierarchy.middle)
    hierarchy.update(site)
    tlshd.start()
    live.await_reset()
    tlshd.reload(status=None)
    assert not spared.was_reset


def test_live_connection_is_revoked_by_a_crl_whose_ca_has_left_the_store(trusting):
    ca, other = root(), root("Other CA")
    leaf = ca.leaf()
    site = trusting(ca, other, crls=[ca.crl(), other.crl()])
    live = site.connect(leaf).succeeded()
    replace_file(site.store_file, other.pem)
    await_flag(site.tlshd, live, "cert-untrusted")
    assert not live.was_reset
    site.replace_crls(ca.crl(leaf, number=2), other.crl())
    live.await_reset()


def test_crl_that_expires_while_it_is_loaded(tlshd):
    ca = root()
    leaf = ca.leaf()
    site = Site(tlshd, [ca], [ca.crl(days=(-1, 1))], [STRICT])
    live = site.connect(leaf).succeeded()
    tlshd.clock.advance(2 * 86400)
    site.refuses(leaf, "crl-missing")
    await_flag(tlshd, live, "crl-missing")
    site.replace_crls(ca.crl(number=2))
    site.accepts(leaf)
    await_flag(tlshd, live, None)


def test_warning_is_not_remembered_with_the_chain(tlshd):
    ca = root()
    leaf = ca.leaf()
    site = Site(tlshd, [ca], [ca.crl(days=(-1, 1))])
    assert not site.accepts(leaf).warning
    tlshd.clock.jump(days=2)
    for _ in range(2):
        assert "CRL" in site.accepts(leaf).warning
    site.replace_crls(ca.crl(number=2))
    assert not site.accepts(leaf).warning


@pytest.mark.parametrize("place", [0, 1, 2], ids=["leaf", "intermediate", "anchor"])
def test_chain_is_remembered_only_while_it_is_valid(tlshd, place):
    leaf = root().sub_ca().leaf()
    brief = leaf.path[place]
    brief.days = (-1, 1)
    site = Site(tlshd, leaf.path[-1:])
    site.accepts(leaf)
    tlshd.clock.jump(days=2)
    site.refuses(leaf, "cert-expired", blame=brief)
    tlshd.clock.jump(days=-4)
    site.refuses(leaf, "cert-not-yet-valid", blame=brief)
    tlshd.clock.jump(days=2)
    site.accepts(leaf)


def test_chain_is_remembered_only_for_its_sections_settings(trusting):
    ca = root()
    leaf = ca.leaf(purposes=["serverAuth"])
    site = trusting(ca)
    site.text += "[authenticate.server 127.0.0.9]\nx509.accept_server_auth = yes\n"
    for _ in range(2):
        site.connect(leaf, address="127.0.0.9").succeeded().close()
        site.refuses(leaf, "cert-purpose")


@pytest.fixture(scope="module")
def far(pki):
    """The peer's daemon. OpenSSL cannot ask for a ticket in the way that ours wants."""
    with Daemon(pki) as daemon:
        yield daemon.start()


@pytest.fixture
def listener():
    """A client offers a ticket only to the port that it came from."""
    with socket.create_server(("127.0.0.1", 0)) as sock:
        yield sock


def meet(site, far, listener):
    """Returns our cause, and whether the session was resumed."""
    site.activate()
    client, server = (far, site.tlshd) if site.peer == "client" else (site.tlshd, far)
    sock = socket.create_connection(listener.getsockname())
    requests = {
        client: client.request("client", sock=sock, peer_name=HOST),
        server: server.request("server", sock=listener.accept()[0]),
    }
    causes = {daemon: request.cause for daemon, request in requests.items()}
    for request in requests.values():
        request.close()
    return causes[site.tlshd], requests[site.tlshd].record.get("TLSHD_RESUMED") == "yes"


@pytest.mark.parametrize("peer", ["client", "server"])
@table(("change", "cause"), BANS | DOUBTS)
def test_resumed_peer(shared_tlshd, far, listener, peer, change, cause):
    hierarchy = Hierarchy()
    site = hierarchy.site(shared_tlshd, peer)
    leaf = hierarchy.leaf
    far.configure(**{peer: pair(site.write(leaf.pem), site.write(leaf.key.pem))})
    far.reload(status=None)
    assert [meet(site, far, listener) for _ in range(2)] == [(None, False), (None, True)]
    change(hierarchy)
    # Our client drops its tickets when a file or setting changes, but our server takes old ones.
    assert meet(hierarchy.update(site), far, listener) == (cause, peer == "client")
