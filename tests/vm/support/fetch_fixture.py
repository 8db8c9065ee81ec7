# SPDX-License-Identifier: GPL-2.0-or-later
"""The fixtures for tlshd-fetch.service and the servers that it asks."""

import shutil

import pytest

from . import ctl, manual
from .services import NameServer, Responder, Web
from .system import run


@pytest.fixture
def fetch(tlshd, workdir):
    """The unit runs. Afterwards the daemon no longer needs it."""
    manual.page("online-checks.md").opening().follow(workdir)
    yield
    tlshd.configure()
    ctl.call("reload", status=None)
    # This only helps to explain a failure, and SELinux may forbid it.
    print(run("journalctl", "-n", "20", "-u", "tlshd-fetch", check=False).stdout)
    run("systemctl", "disable", "--now", "tlshd-fetch")
    shutil.rmtree("/var/lib/tlshd-fetch")


@pytest.fixture
def web():
    with Web() as server:
        yield server


@pytest.fixture
def responder(pki, workdir):
    with Responder(workdir, pki.ca) as server:
        yield server


@pytest.fixture
def dns(workdir):
    """NSD with the zone example.com. The unit can read its trust anchor."""
    workdir.chmod(0o755)
    with NameServer(workdir, "example.com") as server:
        yield server
