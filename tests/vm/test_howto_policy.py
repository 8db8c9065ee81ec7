# SPDX-License-Identifier: GPL-2.0-or-later
"""Each example of docs/policy.md does what the page says, and no more."""

import contextlib
import datetime
import re
import ssl
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import ctl, daemon, manual, net, nvme, openssl, peers
from support.pki import Pki
from support.system import run

PAGE, TROUBLE = manual.page("policy.md"), manual.page("troubleshooting.md")
ETC = Path("/etc/tlshd")
NAMES = ("nas.partner.example", "nas.example.com")
BARE, LAB, STRICT = "192.0.2.10", "198.51.100.7", "203.0.113.7"


@pytest.fixture(scope="module", autouse=True)
def addresses(nfsd):
    def change(verb):
        lines = (f"address {verb} {address}/32 dev lo\n" for address in (BARE, LAB, STRICT))
        run("ip", "-batch", "-", input="".join(lines))

    change("add")
    yield
    change("delete")


class Site:
    """A host that works, with examples added to its configuration."""

    def __init__(self, tlshd, nfs_client, swap_file):
        self.tlshd, self.pki, self.nfs, self.swap_file = tlshd, tlshd.pki, nfs_client, swap_file

    def put(self, name, identity):
        self.swap_file(ETC / f"{name}.pem", identity.chain().decode())
        self.swap_file(ETC / f"{name}.key", identity.key_bytes().decode())
        (ETC / f"{name}.key").chmod(0o600)

    def add(self, *examples, **roles):
        self.tlshd.config.write_text(daemon.config_text(self.pki, **roles) + "".join(examples))
        run("tlshd", "--check", "--strict")
        self.tlshd.reload()

    def mount(self, host, **fields):
        """Asserts the server's record of a mount that works."""
        self.tlshd.forget()
        self.nfs.works(host=host)
        self.tlshd.handshake("server", **fields)

    def refuses_server(self, host, cause):
        self.tlshd.forget()
        self.nfs.refused(host=host)
        assert TROUBLE.found(self.tlshd.handshake("client", cause=cause)["MESSAGE"])

    def verdict(self, connect, *arguments):
        """The cause for which the server refuses a peer, or None if that gets an answer."""
        self.tlshd.forget()
        answered = False
        with contextlib.suppress(ssl.SSLError, ConnectionError), connect(*arguments):
            answered = True
        record = self.tlshd.handshake("server", result="ok" if answered else "failed")
        assert answered or TROUBLE.found(record["MESSAGE"])
        return record.get("TLSHD_CAUSE")

    def client(self, identity, address=net.ADDRESS, **settings):
        context = openssl.client(self.pki.ca, identity, **settings)
        return self.verdict(peers.rpc_client, context, net.NAME, address)

    def host(self, psk, **settings):
        return self.verdict(peers.nvme_client, openssl.psk_client(psk, **settings))


@pytest.fixture
def site(tlshd, nfs_client, swap_file):
    swap_file("/etc/hosts", f"{Path('/etc/hosts').read_text()}{net.ADDRESS} {' '.join(NAMES)}\n")
    yield Site(tlshd, nfs_client, swap_file)
    tlshd.configure()
    tlshd.reload()


def with_value(section, directory):
    """The first example, with what the section's command prints in place of its made-up hash."""
    value = section.follow(directory).strip()
    return re.sub(r"(= (sha256//)?)\S+$", lambda found: found[1] + value, section.blocks("ini")[0])


def test_the_commands_after_a_change(tlshd, workdir):
    PAGE.opening().follow(workdir)
    tlshd.message("Loaded", tlshd.config)


def test_another_ca(site, pki, workdir):
    """This host's server role plays the partner's server."""
    partner = Pki("Partner CA").ca
    site.put("partner-ca", partner)
    (workdir / "both").write_bytes(partner.chain() + pki.ca.chain())
    server = daemon.pair_of(partner.issue_server(names=NAMES))
    server["x509.truststore"] = workdir / "both"
    site.add(PAGE["Trust another CA for one server"].block("ini"), server=server)
    site.mount("nas.partner.example", result="ok")
    site.refuses_server("nas.example.com", "cert-untrusted")


def test_another_certificate_and_another_name(site, pki):
    site.put("lab", pki.ca.issue_client("lab"))
    site.add(
        PAGE["Show another certificate to one network"].block("ini"),
        PAGE["Mount by address, but check a name"].block("ini"),
        server=pki.ca.issue_server(names=["nas.example.com", LAB]),
    )
    site.mount(LAB, identity="CN=lab")
    site.mount(BARE, identity="CN=client", sni="nas.example.com")
    site.refuses_server(STRICT, "cert-name")


def test_pin(site, pki, workdir):
    section, server = PAGE["Accept only one key from a server"], pki.ca.issue_server(names=NAMES)
    (workdir / "nas.pem").write_bytes(server.chain())
    site.add(section.block("ini"), server=server)
    site.refuses_server("nas.example.com", "cert-pin")
    site.add(with_value(section, workdir), server=server)
    site.mount("nas.example.com", result="ok")


def test_only_some_clients(site, pki, workdir, nvme_target, psk, keys):
    backup = SimpleNamespace(cert_file=workdir / "backup.pem", key_file=pki.client.key_file)
    run(
        *("openssl", "req", "-x509", "-config", "/dev/null", "-subj", "/O=Example/OU=Backup/CN=b1"),
        *("-CA", pki.ca.cert_file, "-CAkey", pki.ca.key_file),
        *("-key", backup.key_file, "-out", backup.cert_file),
    )
    names = ("n1.compute.example.com", "spiffe://example.com/ns/storage/sa/csi")
    nvme_target.listen()
    for_nfs, for_nvme = PAGE["Let only some clients in"].blocks("ini")
    with peers.rpc_client(openssl.client(pki.ca, pki.client)) as live:
        site.add(for_nfs)
        ctl.await_reset(live)
    for identity in (backup, *(pki.ca.issue_client(names=[name]) for name in names)):
        assert site.client(identity) is None
    assert site.client(pki.client) == site.client(None) == site.host(psk) == "policy-denied"

    stranger = nvme.Psk()
    stranger.identity = stranger.identity.replace(nvme.HOST_NQN, "nqn.2024-01.test:stranger")
    stranger.store(keys)
    site.add(for_nfs, for_nvme)
    assert (site.host(psk), site.host(stranger)) == (None, "policy-denied")


def test_stolen_certificate(site, pki, workdir, swap_file):
    section, stolen = PAGE["Throw out a stolen certificate"], pki.ca.issue_client("stolen")
    (workdir / "stolen.pem").write_bytes(stolen.chain())
    with peers.rpc_client(openssl.client(pki.ca, stolen)) as live:
        site.add(with_value(section, workdir))
        ctl.await_reset(live)
    assert (site.client(stolen), site.client(None)) == ("policy-denied", None)

    swap_file(ETC / "crl.pem", pki.ca.crl_file(stolen).read_text())
    site.add(*section.blocks("ini")[1:])
    assert (site.client(stolen), site.client(None)) == ("cert-revoked", "cert-required")
    assert site.client(pki.client) is None


def test_stricter_network(site, pki):
    bound, wild = (pki.ca.issue_client(names=[STRICT, *more]) for more in ([], ["*.lab.test"]))
    site.add(PAGE["Be stricter with one network"].block("ini"))
    assert site.client(bound, STRICT, alpn=["sunrpc"]) is None
    assert site.client(bound, STRICT) == "alpn-required"
    assert site.client(wild, STRICT, alpn=["sunrpc"]) == "cert-name"
    assert site.client(pki.client, STRICT, alpn=["sunrpc"]) == "cert-address"
    assert site.client(pki.client) is None


def test_two_names(site, pki):
    site.put("archive", pki.ca.issue_server("archive", names=["archive.example.com"]))
    site.add(PAGE["Serve two names"].block("ini"))
    with peers.rpc_client(openssl.client(pki.ca), "archive.example.com") as stream:
        assert peers.subject(stream) == "CN=archive"
    assert peers.served_subject(pki.ca) == pki.server.subject


def test_algorithms(site, pki, nvme_target, psk):
    chacha = "TLS_CHACHA20_POLY1305_SHA256"
    nvme_target.listen()
    site.add(PAGE["Turn algorithms off"].block("ini"))
    assert site.host(psk, groups="P-384") is None
    assert site.host(psk, groups="X25519") == "no-common-algorithm"
    assert site.host(psk, groups="P-384", suites=chacha) == "no-common-algorithm"
    assert site.client(pki.client, groups="X25519", suites=chacha) is None


def test_tag(site, pki, swap_file):
    section, ca = PAGE["Combine conditions with a tag"], pki.ca.issue("Storage CA", ca=True)
    too_old = (datetime.date(2024, 12, 1) - datetime.date.today()).days
    swap_file(re.search(r"`(/etc/.*?)`", section.text)[1], section.block("yaml"))
    site.add(section.block("ini"))
    assert site.client(ca.issue_client()) is None
    assert site.client(ca.issue_client(days=(too_old, 30))) == "policy-denied"
    assert site.client(pki.client) == "policy-denied"


def test_the_installed_configuration_with_nothing_commented_out(site, pki, workdir):
    for name in ("ca", "partner-ca"):
        site.put(name, pki.ca)
    for name, identity in (("client", pki.client), ("server", pki.server), ("archive", pki.server)):
        site.put(name, identity)
    site.swap_file(ETC / "crl.pem", pki.ca.crl_file().read_text())
    everything = re.sub(r"^#(?=\S)", "", Path("/src/config/config").read_text(), flags=re.M)
    (workdir / "config").write_text(everything)
    report = run("tlshd", "--check", "--config", workdir / "config").stdout
    assert "3 peer sections" in report and "0 errors, 0 warnings" in report, report
