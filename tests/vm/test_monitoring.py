# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands of docs/monitoring.md. tests/native/test_metrics.py has the alert rules."""

import shutil
from pathlib import Path

import pytest
from support import daemon, manual
from support.system import run, wait_for

PAGE = manual.page("monitoring.md")
COLLECTED = Path("/var/lib/prometheus/node-exporter/tlshd.prom")
AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


@pytest.fixture
def collector():
    COLLECTED.parent.mkdir(parents=True)
    yield
    run("systemctl", "disable", "--now", "tlshd-metrics.timer")
    shutil.rmtree(COLLECTED.parent)


def scrape():
    return run(*AS_NOBODY, "cat", COLLECTED).stdout


def scrape_anew():
    run("systemctl", "start", "tlshd-metrics.service")
    return scrape()


@pytest.mark.long
def test_a_scraper_needs_no_privilege(tlshd, collector, workdir):
    PAGE["Prometheus"].follow(workdir)
    wait_for(COLLECTED.exists, "the timer's first run")
    assert "\ntlshd_healthy 1\n" in scrape()
    assert "next_elapse" in run("systemctl", "show", "tlshd-metrics.timer").stdout
    assert Path("/usr/share/tlshd/prometheus/alerts.yml").exists()

    tlshd.systemctl("stop")
    assert "\ntlshd_up 0\n" in scrape_anew()
    assert "not running" in run("journalctl", "-u", "tlshd-metrics.service").stdout
    tlshd.configure(client=daemon.pair(None, None), server=daemon.pair(None, None))
    tlshd.override(*daemon.drop_in("non-root.conf"))
    assert "\ntlshd_up 1\n" in scrape_anew()


def test_who_is_connected(connect, pki, workdir):
    connect(pki.client)
    assert f"issued by {pki.ca.subject}" in PAGE["Who is connected"].follow(workdir)
