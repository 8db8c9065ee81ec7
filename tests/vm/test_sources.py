# SPDX-License-Identifier: GPL-2.0-or-later
"""What a clone and a release tarball install, each built outside the checkout."""

import pytest
from support import daemon
from support.system import product, run

pytestmark = [pytest.mark.machine("sources", install=False), pytest.mark.needs("sources")]


@pytest.mark.parametrize("source", ["clone", "tarball"])
@pytest.mark.long
def test_installs_and_serves_a_mount(source, shown_journal, pki, nfs_client):
    tlshd = daemon.Service(shown_journal, pki)
    tlshd.systemctl("stop")
    run("/src/tests/guest/install", product("sources") / f"{source}.tar")
    tlshd.reset()
    nfs_client.works("mtls")
    tlshd.handshake("server", result="ok", identity=pki.client.subject)
    run("tlshdctl", "status")
