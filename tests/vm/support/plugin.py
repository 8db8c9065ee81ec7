# SPDX-License-Identifier: GPL-2.0-or-later
"""pytest's side of tests/harness/vm.py: markers, results, time limits and kernel warnings."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from . import system

DEFAULT_TIMEOUT_S = 180
RESULTS = Path("/job/results")
KERNEL_TROUBLE = re.compile(
    r"WARNING: |\bBUG\b|\bOops\b|UBSAN: |general protection fault|refcount_t: |list_\w+ corruption"
)


def pytest_addoption(parser):
    parser.addoption("--plan", type=Path, help="write the list of selected tests here")
    parser.addoption("--chosen", type=Path, help="run the tests that this file lists")
    parser.addoption("--long", action="store_true", help="run long tests in full")


def pytest_configure(config):
    if config.getoption("--chosen"):
        config.pluginmanager.register(Guest(config.getoption("--chosen")))
    elif not config.getoption("--collect-only"):
        raise pytest.UsageError("these tests take over the machine: run them with tests/run vm")


def timeout_s(item):
    marker = item.get_closest_marker("timeout")
    return marker.args[0] if marker else DEFAULT_TIMEOUT_S


def too_long(item):
    is_long = item.get_closest_marker("long") or item.get_closest_marker("platform")
    return is_long and not item.config.getoption("--long")


def describe(item):
    """A test that will be skipped for its length gets no machine or build of its own."""
    if too_long(item):
        return {"id": item.nodeid, "machine": {}, "needs": [], "timeout_s": 0, "platform": False}
    machine = item.get_closest_marker("machine")
    return {
        "id": item.nodeid,
        "machine": {"name": machine.args[0], **machine.kwargs} if machine else {},
        "needs": [hook for marker in item.iter_markers("needs") for hook in marker.args],
        "timeout_s": timeout_s(item),
        "platform": bool(item.get_closest_marker("platform")),
    }


def pytest_collection_finish(session):
    if plan := session.config.getoption("--plan"):
        plan.write_text(json.dumps([describe(item) for item in session.items]))


def skip_if_unable(item):
    for marker in item.iter_markers("kernel"):
        if not system.kernel_at_least(marker.args[0]):
            pytest.skip(f"needs Linux {marker.args[0]} for {marker.args[1]}")
    for marker in item.iter_markers("gnutls"):
        if not system.gnutls_at_least(marker.args[0]):
            why = f"needs GnuTLS {marker.args[0]} for {marker.args[1]}"
            pytest.skip(f"{why}; `tests/run testing` runs it")
    if too_long(item):
        pytest.skip("takes long; `tests/run vm --long` runs it")


class Guest:
    """The hooks that hold in the VM."""

    def __init__(self, chosen):
        # After a reboot, some tests have their results already.
        results = RESULTS.read_text().splitlines() if RESULTS.exists() else []
        self.chosen = set(json.loads(chosen.read_text())) - {json.loads(r)["id"] for r in results}
        self.kmsg = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        os.lseek(self.kmsg, 0, os.SEEK_END)
        self.reports = []
        signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test ran out of time"))

    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if item.nodeid in self.chosen]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item):
        RESULTS.with_name("begun").touch()
        signal.alarm(timeout_s(item))
        skip_if_unable(item)

    def pytest_runtest_logreport(self, report):
        self.reports.append(report)

    def pytest_runtest_logfinish(self, nodeid):
        signal.alarm(0)
        reports, self.reports = self.reports, []
        outcome, detail = self.judge(reports, self.kernel_messages())
        seconds = sum(report.duration for report in reports)
        result = {"id": nodeid, "outcome": outcome, "detail": detail, "seconds": seconds}
        with RESULTS.open("a") as results:
            results.write(json.dumps(result) + "\n")

    @staticmethod
    def judge(reports, kernel_log):
        problems = [report.longreprtext for report in reports if report.failed]
        if trouble := KERNEL_TROUBLE.search(kernel_log):
            problems.append(f"The kernel reported a bug:\n{kernel_log[trouble.start() :][:12000]}")
        if problems:
            sections = [*reports[-1].sections, ("Kernel log", kernel_log[-2000:])]
            return "failed", "\n".join(problems + [f"--- {t}\n{text}" for t, text in sections])
        for report in reports:
            if report.skipped:
                reason = getattr(report, "wasxfail", None) or report.longrepr[2]
                return "skipped", reason.removeprefix("Skipped: ")
        return "passed", ""

    def kernel_messages(self):
        """What the kernel has logged since the last call."""
        lines = []
        while True:
            try:
                record = os.read(self.kmsg, 8192).decode(errors="replace")
            except BlockingIOError:
                return "\n".join(lines)
            except BrokenPipeError:
                lines.append("(messages were lost)")
            else:
                lines.append(record.partition(";")[2].partition("\n")[0])
