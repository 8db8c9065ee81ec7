# SPDX-License-Identifier: GPL-2.0-or-later
"""The files that sites have from release 2.1.0 keep their meaning. Never edit those copies."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from certs.site import peer_context, run_verify
from certs.x509 import bundle, day, root
from support.system import replace_file

RELEASE = Path(__file__).with_name("release-2.1.0")
HEADER = Path(__file__).parents[2] / "src/kdtls/uapi/kdtls.h"


class Etc:
    """A directory in the place of /etc/tlshd, with every file that those configurations name."""

    def __init__(self, tlshd):
        self.tlshd, self.ca = tlshd, root()
        self.revoked = self.ca.leaf("revoked", names=["DNS:a.example.com"])
        for name in ("ca.pem", "partner-ca.pem"):
            self.write(name, self.ca.pem)
        self.write("crl.pem", self.ca.crl(self.revoked).pem)
        for name in ("client", "server", "archive"):
            leaf = self.ca.leaf(name)
            self.write(f"{name}.pem", leaf.pem)
            self.write(f"{name}.key", leaf.key.pem)
        self.write("tags.d/site.yaml", (RELEASE / "site.yaml").read_bytes())

    def write(self, name, content):
        return replace_file(self.tlshd.directory / name, content, 0o600)

    def install(self, text):
        replace_file(self.tlshd.config, text.replace("/etc/tlshd", str(self.tlshd.directory)))

    def verify(self, leaf, *flags):
        chain = self.write("chain", bundle(leaf.chain))
        return json.loads(run_verify("--json", "-c", self.tlshd.config, *flags, chain).stdout)

    def cause(self, leaf, *flags):
        return self.verify(leaf, *flags).get("cause")


@pytest.fixture
def etc(stopped_tlshd):
    return Etc(stopped_tlshd)


def test_shipped_config(etc):
    text = (RELEASE / "shipped.conf").read_text()
    etc.install(text)
    etc.tlshd.check("--strict")
    etc.install(re.sub(r"^#(?=[\[a-z])(?!keyrings)", "", text, flags=re.MULTILINE))
    etc.tlshd.check()
    etc.tlshd.start()
    good = etc.ca.leaf(names=["DNS:a.example.com"])
    for leaf, cause in [
        (good, None),
        (etc.revoked, "cert-revoked"),
        (good.but(subject="stolen-laptop"), "policy-denied"),
        (good.but(names=["DNS:a.example.org"]), "policy-denied"),
    ]:
        assert etc.tlshd.serve(peer_context(leaf, "client")).cause == cause


def test_every_key(etc):
    etc.install((RELEASE / "every-key.conf").read_text())
    etc.tlshd.check("--strict")
    etc.tlshd.start()
    leaf = etc.ca.leaf(usage=None, names=[])
    assert etc.cause(leaf) == "policy-denied"
    assert etc.cause(leaf, "--address", "198.51.100.1") is None
    for allowed, denied in [
        ("DNS:a.example.com", "DNS:old.example.com"),
        ("IP:10.1.0.1", "IP:10.9.0.1"),
        ("URI:spiffe://example.com/ns/a", "URI:spiffe://example.com/ns/test"),
    ]:
        assert etc.cause(leaf.but(names=[allowed])) is None
        assert etc.cause(leaf.but(names=[denied])) == "policy-denied"
    server = leaf.but(names=["DNS:nas.example.com"])
    assert etc.cause(server, "--server", "--name", "nas.example.com") is None
    assert etc.cause(server, "--server", "--address", "192.0.2.10") == "cert-pin"


def test_tags(etc):
    etc.install((RELEASE / "every-key.conf").read_text())
    early = (day(0).replace(2026, 1, 1) - day(0)).days
    staff = etc.ca.leaf("O=b,CN=a", serial=0xAB, days=(early, 9), usage=None)
    late = staff.but(serial=0xAB, days=(early + 200, 9), usage=["digitalSignature"])
    for leaf, tags, cause in [
        (staff, ["staff"], None),
        (staff.but(), [], "policy-denied"),
        (staff.but(serial=0xAB, usage=["digitalSignature"]), ["signer", "staff"], "policy-denied"),
    ]:
        report = etc.verify(leaf)
        assert (report["tags"], report.get("cause")) == (tags, cause)
    assert etc.verify(late)["tags"] == ["signer"]


def layout(header, expressions, directory):
    """The value of each C expression under `header`."""
    lines = [f'printf("%llu\\n", (unsigned long long)({each}));' for each in expressions]
    source = "#include <stddef.h>\n#include <stdio.h>\nint main(void) {\n" + "\n".join(lines) + "}"
    command = ["cc", "-include", header, "-x", "c", "-o", directory / "layout", "-"]
    subprocess.run(command, input=source, text=True, check=True)
    values = subprocess.check_output(directory / "layout", text=True).split()
    return dict(zip(expressions, values, strict=True))


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no cc")
def test_kdtls_header(tmp_path):
    """A reserved field may get a name. Every constant, size and other field has to stay."""
    text = re.sub(r"/\*.*?\*/", "", (RELEASE / "kdtls.h").read_text(), flags=re.DOTALL)
    expressions = re.findall(r"^#define (\w+)[ \t]+\S", text, re.MULTILINE)
    for struct, body in re.findall(r"^(struct \w+) {(.*?)}", text, re.MULTILINE | re.DOTALL):
        expressions.append(f"sizeof({struct})")
        for field in sorted(set(re.findall(r"(\w+)(?:\[\d+\])?;", body)) - {"reserved"}):
            expressions += [f"offsetof({struct}, {field})", f"sizeof((({struct} *)0)->{field})"]
    assert {"KDTLS_TX", "offsetof(struct kdtls_upcall, peer_name)"} <= set(expressions)
    released = layout(RELEASE / "kdtls.h", expressions, tmp_path)
    assert layout(HEADER, expressions, tmp_path) == released
