# SPDX-License-Identifier: GPL-2.0-or-later
"""Policy for tlshd.service, and the values that rules name."""

import base64
import hashlib

from cryptography.hazmat.primitives import serialization

from .daemon import config_text
from .pki import DER
from .system import replace_file


def fingerprint(identity):
    return hashlib.sha256(identity.certificate.public_bytes(DER)).hexdigest()


def pin(identity):
    """As curl's --pinnedpubkey takes it."""
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    digest = hashlib.sha256(identity.key.public_key().public_bytes(DER, form)).digest()
    return "sha256//" + base64.b64encode(digest).decode()


class Policy:
    """Adds text to the usual config, which ends in [authenticate.server]."""

    def __init__(self, daemon):
        self.daemon = daemon

    def _save(self, text, changes):
        self.daemon.forget()
        replace_file(self.daemon.config, config_text(self.daemon.pki, **changes) + text + "\n")

    def write(self, text="", **changes):
        """Sends no signal, so the daemon takes only what drops no restriction."""
        self._save(text, changes)
        self.daemon.settle()

    def reload(self, text="", **changes):
        self._save(text, changes)
        self.daemon.reload()
        self.daemon.forget()
