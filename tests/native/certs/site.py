# SPDX-License-Identifier: GPL-2.0-or-later
"""The fixture `trusting`, which sets a daemon up with a trust store and shows it peers."""

import dataclasses
import itertools
import json
import os
import re
import ssl
import subprocess
import tempfile

import pytest
from daemon import TLSHDCTL
from kernel import PATIENCE_S
from support.daemon import config_text
from support.system import replace_file

from .x509 import HOST, Certificate, bundle

EXPIRED, FUTURE = (-9, -2), (2, 9)
STRICT = "x509.revocation = strict"
LEAF = object()
FILE_NAME = re.compile(r"file-\d+")

numbers = itertools.count()


def table(names, rows):
    """Parametrizes a test with a dict from each row's name to its values."""
    return pytest.mark.parametrize(names, rows.values(), ids=list(rows))


def as_chain(chain):
    """A certificate stands for its tidy chain, and a list for exactly what it holds."""
    return chain.chain if isinstance(chain, Certificate) else chain


def quoted(certificate):
    """How a message names it: by its subject, or else by its first alternative name."""
    name = str(certificate.subject) or certificate.names[0]
    return f'"{name}"'


def peer_context(chain, role):
    """OpenSSL's settings for a peer that shows this chain, however bad, and checks nothing."""
    chain = as_chain(chain)
    context = ssl.SSLContext(
        ssl.PROTOCOL_TLS_CLIENT if role == "client" else ssl.PROTOCOL_TLS_SERVER
    )
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.set_ciphers("ALL:@SECLEVEL=0")
    with tempfile.NamedTemporaryFile() as file:
        file.write(bundle(chain) + chain[0].key.pem)
        file.flush()
        context.load_cert_chain(file.name)
    return context


def run_verify(*arguments, **environment):
    """Runs tlshdctl verify, which needs no daemon."""
    return subprocess.run(
        [TLSHDCTL, "verify", *map(str, arguments)],
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE_S,
    )


@dataclasses.dataclass
class Outcome:
    cause: str | None
    detail: str
    warning: str


class Findings:
    """What tlshd --check has printed."""

    def __init__(self, result):
        self.status, self.lines = result.returncode, result.stdout.splitlines()
        self.errors, self.warnings = self.about("error: "), self.about("warning: ")

    def about(self, text):
        return "\n".join(line for line in self.lines if text in line)


class Site:
    """A configuration for the role that judges `peer`. The daemon gets it when it is first used."""

    def __init__(
        self, tlshd, anchors, crls=(), settings=(), peer="client", own=None, thorough=False
    ):
        """`own` changes keys of the section for that role, and `settings` adds lines to it."""
        self.tlshd, self.peer, self.thorough = tlshd, peer, thorough
        self.store_file = self.write(bundle(anchors)) if anchors else None
        self.crl_file = self.write(bundle(crls)) if crls else None
        role = "server" if peer == "client" else "client"
        keys = {"x509.truststore": self.store_file, "x509.crl": self.crl_file} | (own or {})
        header = f"[authenticate.{role}]\n"
        self.text = config_text(tlshd.pki, **{role: keys}).replace(
            header, header + "".join(f"{line}\n" for line in settings)
        )

    def write(self, content):
        return replace_file(self.tlshd.directory / f"file-{next(numbers)}", content)

    def start(self):
        """Starts the daemon with it, so that there is no last good configuration."""
        replace_file(self.tlshd.config, self.text)
        self.tlshd.start()
        return self

    def reload(self):
        replace_file(self.tlshd.config, self.text)
        self.tlshd.reload(status=None)

    def activate(self, before_request=False):
        """A request finds new files by itself, which is far quicker than a reload."""
        current = self.tlshd.config.read_text()
        if current == self.text:
            return
        self.tlshd.forget()
        if before_request and FILE_NAME.sub("", current) == FILE_NAME.sub("", self.text):
            replace_file(self.tlshd.config, self.text)
        else:
            self.reload()

    def replace_crls(self, *crls):
        """The daemon gets no signal."""
        self.activate()
        replace_file(self.crl_file, bundle(crls))

    def check(self):
        self.activate()
        return Findings(self.tlshd.check(status=None))

    def logged(self, text):
        """The lines with this text that the daemon has logged since it got this configuration."""
        self.activate()
        return "\n".join(self.tlshd.messages(text))

    def connect(self, chain, **terms):
        """Returns the request. Its connection stays live until the test closes it."""
        self.activate(before_request=True)
        context = peer_context(chain, self.peer)
        if self.peer == "client":
            return self.tlshd.serve(context, server_name=HOST, **terms)
        return self.tlshd.connect(context, "unauth", peer_name=HOST, **terms)

    def handshake(self, chain):
        request = self.connect(chain)
        cause, detail = request.cause, request.detail
        if not cause:
            assert request.succeeded().peer_id == 1
        request.close()
        return Outcome(cause, detail, "" if cause else detail)

    def verify(self, chain):
        flags = ["--server", "--name", HOST] if self.peer == "server" else []
        files = self.write(self.text), self.write(bundle(as_chain(chain)))
        result = run_verify("--json", "--address=127.0.0.1", *flags, "-c", *files)
        report = json.loads(result.stdout)
        assert result.returncode == (report["result"] != "ok")
        return Outcome(report.get("cause"), report.get("detail"), report.get("warning") or "")

    def judge(self, chain):
        outcome = self.handshake(chain)
        if self.thorough:
            offline = self.verify(chain)
            assert (offline.cause, bool(offline.warning)) == (outcome.cause, bool(outcome.warning))
        return outcome

    def accepts(self, chain):
        outcome = self.judge(chain)
        assert outcome.cause is None, f"{chain}: {outcome}"
        return outcome

    def refuses(self, chain, cause, *texts, blame=LEAF):
        """The message must hold `texts` and name `blame`, which may be a list or None."""
        outcome = self.judge(chain)
        assert outcome.cause == cause, f"{chain}: {outcome}"
        assert all(text in outcome.detail for text in texts), outcome.detail
        if blame is not None:
            blame = as_chain(chain)[0] if blame is LEAF else blame
            suspects = blame if isinstance(blame, list) else [blame]
            assert any(quoted(each) in outcome.detail for each in suspects), outcome.detail
        return outcome


@pytest.fixture
def trusting(shared_tlshd, pytestconfig):
    """trusting(anchor...) gives a Site. With --long, tlshdctl verify must share each verdict."""

    def make(*anchors, **options):
        return Site(shared_tlshd, anchors, thorough=pytestconfig.getoption("long"), **options)

    return make
