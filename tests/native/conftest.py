# SPDX-License-Identifier: GPL-2.0-or-later
"""The fixtures of the native tests, and their results as TAP."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
import support.pki
from daemon import Daemon


@pytest.fixture(scope="session", autouse=True)
def pki_directory():
    support.pki.DIRECTORY = Path(tempfile.mkdtemp(prefix="tlshd-pki-"))
    support.pki.DIRECTORY.chmod(0o755)
    yield
    shutil.rmtree(support.pki.DIRECTORY)


@pytest.fixture(scope="session")
def pki():
    return support.pki.Pki()


@pytest.fixture
def stopped_tlshd(pki):
    """A daemon with the usual config, for the test to change and start."""
    with Daemon(pki) as daemon:
        yield daemon


@pytest.fixture
def tlshd(stopped_tlshd):
    return stopped_tlshd.start()


@pytest.fixture(scope="module")
def shared_tlshd(pki):
    """One daemon for all tests of a file, which saves a start for each."""
    with Daemon(pki) as daemon:
        yield daemon.start()


class Tap:
    """Writes one line for each test, after its teardown, since that can fail it too."""

    def __init__(self, path):
        self.path = path
        self.reports = []

    def write(self, name):
        failures = [report for report in self.reports if report.failed]
        skips = [report for report in self.reports if report.skipped]
        name = name.replace("#", "_")
        if failures:
            texts = [report.longreprtext for report in failures] + [self.reports[-1].capstdout]
            lines = [f"not ok - {name}", *(f"#   {line}" for line in "\n".join(texts).splitlines())]
        elif skips:
            reason = getattr(skips[0], "wasxfail", None)
            reason = skips[0].longrepr[2] if reason is None else f"expected to fail: {reason}"
            lines = [f"ok - {name} # SKIP {reason.removeprefix('Skipped: ')}"]
        else:
            lines = [f"ok - {name}"]
        with open(self.path, "a") as file:
            print(*lines, sep="\n", file=file)
        self.reports = []

    def pytest_collectreport(self, report):
        if not report.passed:
            self.reports = [report]
            self.write(report.nodeid)

    def pytest_runtest_logreport(self, report):
        self.reports.append(report)
        if report.when == "teardown":
            self.write(report.nodeid)


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the tests that are marked long")


def pytest_configure(config):
    if path := os.environ.get("TLSHD_TAP_FILE"):
        config.pluginmanager.register(Tap(path))


def pytest_runtest_setup(item):
    if item.get_closest_marker("long") and not item.config.getoption("long"):
        pytest.skip("it is slow; tests/run native --long runs it")
