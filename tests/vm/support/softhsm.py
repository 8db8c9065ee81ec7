# SPDX-License-Identifier: GPL-2.0-or-later
"""SoftHSM tokens, set up as docs/deployment.md says."""

import itertools
import shutil
from pathlib import Path

from .system import replace_file, run

MODULE = "/usr/lib/softhsm/libsofthsm2.so"
TOKENS = Path("/var/lib/softhsm/tokens")
AS_SIGNER = ("setpriv", "--reuid=tlshd", "--regid=tlshd", "--groups=softhsm")

numbers = itertools.count(1)


class Token:
    """A new token. Its label has a blank, as many have."""

    PIN = "pin-7391-secret"

    def __init__(self):
        self.label = f"nfs {next(numbers)}"
        self.url = f"pkcs11:token={self.label}"
        before = set(TOKENS.iterdir())
        pins = ("--pin", self.PIN, "--so-pin", "officer")
        run(*AS_SIGNER, "softhsm2-util", "--init-token", "--free", "--label", self.label, *pins)
        (self.directory,) = set(TOKENS.iterdir()) - before
        self.pocket = TOKENS.parent / self.directory.name
        self.pin_file = replace_file(Path("/etc/tlshd/pins") / self.directory.name, "", 0o600)
        self.set_pin_file(self.PIN + "\n")

    def set_pin_file(self, content):
        replace_file(self.pin_file, content, 0o600)

    def p11tool(self, *arguments, name=None, **options):
        url = (self.object(name) if name else self.url).replace(" ", "%20")
        login = ("--provider", MODULE, "--login", "--set-pin", self.PIN)
        return run(*AS_SIGNER, "p11tool", *login, *arguments, url, **options)

    def write(self, kind, name, path):
        """Stores the file at `path` as a "privkey" or a "certificate"."""
        readable = replace_file(Path("/srv/softhsm-import"), path.read_bytes())
        self.p11tool("--write", f"--load-{kind}", readable, "--label", name)
        readable.unlink()

    def store(self, name, identity):
        self.write("privkey", name, identity.key_file)
        self.write("certificate", name, identity.cert_file)

    def object(self, name):
        return f"{self.url};object={name}"

    def key(self, name):
        return f"{self.object(name)}?pin-source={self.pin_file}"

    def pull(self):
        shutil.move(self.directory, self.pocket)

    def insert(self):
        shutil.move(self.pocket, self.directory)
