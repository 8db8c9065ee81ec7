# SPDX-License-Identifier: GPL-2.0-or-later
"""The fixture `files`: what the server's role needs, in a directory that can be made to hang."""

import pytest
from support import openssl
from support.daemon import config_text, pair
from support.nvme import Psk
from support.system import replace_file, wait_for


class Files:
    """Its CRL revokes `revoked` from the start. The daemon is left for the test to start."""

    def __init__(self, tlshd):
        self.tlshd, self.pki = tlshd, tlshd.pki
        self.directory = tlshd.directory / "files"
        self.client, self.revoked = map(self.pki.ca.issue_client, ("usual", "revoked"))
        self.store = replace_file(self.directory / "store", self.pki.ca.chain())
        self.crl, self.certificate, self.key = (self.directory / n for n in ("crl", "cert", "key"))
        self.revoke()
        self.renew(self.pki.server)
        tlshd.config = self.directory / "config"
        self.configure()

    def configure(self, **options):
        keys = {"x509.truststore": self.store, "x509.crl": self.crl}
        keys |= pair(self.certificate, self.key)
        replace_file(self.tlshd.config, config_text(self.pki, server=keys, **options))

    def crl_bytes(self, *identities):
        return self.pki.ca.crl_file(self.revoked, *identities).read_bytes()

    def revoke(self, *identities):
        replace_file(self.crl, self.crl_bytes(*identities))

    def renew(self, identity):
        replace_file(self.key, identity.key_bytes(), 0o600)
        replace_file(self.certificate, identity.chain())

    def serve(self, identity=None):
        return self.tlshd.serve(openssl.client(self.pki.ca, identity or self.client))

    def assert_in_force(self):
        """The usual client gets in, and the revoked one does not."""
        self.serve().succeeded()
        self.serve(self.revoked).failed("cert-revoked")

    def assert_others_work(self):
        """These handshakes need none of the files but the configuration."""
        psk = Psk()
        self.tlshd.keys.add("psk", psk.identity, psk.secret)
        self.tlshd.serve(openssl.psk_client(psk), "psk", server_name=None).succeeded()
        self.tlshd.connect(openssl.server(self.pki.server, self.pki.ca)).succeeded()

    def problems(self):
        """The texts that status lists, by the problem's name."""
        found = {}
        for problem in self.tlshd.ask("status", status=None)["problems"]:
            found[problem["name"]] = found.get(problem["name"], "") + problem["text"] + "\n"
        return found

    def await_health(self):
        wait_for(lambda: not self.problems(), "the problems to end")


@pytest.fixture
def files(stopped_tlshd):
    return Files(stopped_tlshd)
