# SPDX-License-Identifier: GPL-2.0-or-later
"""Unit tests under ASan and UBSan. Each case in a program's TAP output counts as one test."""

import json
import re
import subprocess

from . import build
from .host import CHECKOUT, HarnessError

TAP_CASE = re.compile(r"^(ok|not ok) (?:\d+ )?(?:- )?(.*?)(?: # SKIP ?(.*))?$", re.MULTILINE)
# tests/native explains each failure in indented comments that follow it.
EXPLANATION = re.compile(r"\n((?:#   .*\n)+)")
NATIVE_TARGETS = (
    "tests/native/tlshd",
    "src/tlshdctl",
    "src/fetch/tlshd-fetch",
    "src/tunnel/kdtls-tunnel",
)
SANITIZER_SETTINGS = {
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
    "G_DEBUG": "gc-friendly",
}


def count(report, suite, program):
    # meson puts the project's name and the test's suite before the test's own name.
    name = f"unit {suite} {re.split('[ :]', program['name'])[-1]}"
    output = program.get("stdout", "") + program.get("stderr", "")
    cases = list(TAP_CASE.finditer(program.get("stdout", "")))
    for case in cases:
        if case[1] == "not ok":
            explanation = EXPLANATION.match(case.string, case.end())
            report.add("failed", f"{name} {case[2]}", explanation[1] if explanation else output)
        elif case[3] is not None:
            report.add("skipped", f"{name} {case[2]}", case[3])
        else:
            report.add("passed", f"{name} {case[2]}")

    # A leak or a crash fails the program, and none of its cases.
    if program["result"] not in ("OK", "SKIP"):
        if all(case[1] == "ok" for case in cases):
            report.add("failed", name, f"{program['result']}\n{output}")
    elif not cases:
        report.add("passed" if program["result"] == "OK" else "skipped", name, output.strip())


def run(tree, report, names=(), long=False):
    path = build.compile_all(tree, "sanitized")
    log = CHECKOUT / path / "meson-logs/testlog.json"
    log.unlink(missing_ok=True)
    result = tree.run(
        *("meson", "test", "-C", path, "--no-rebuild", "--timeout-multiplier=10", *names),
        PYTEST_ADDOPTS="--long" if long else "",
        **SANITIZER_SETTINGS,
    )
    programs = list(map(json.loads, log.read_text().splitlines())) if log.exists() else []
    for program in programs:
        count(report, tree.suite, program)
    if not programs or (result.returncode and all(p["result"] in ("OK", "SKIP") for p in programs)):
        raise HarnessError(f"meson test failed or ran nothing:\n{result.stdout}")


def run_native(tree, arguments):
    """Builds only what tests/native needs, and returns the exit status of pytest."""
    path = build.compile_targets(tree, "sanitized", *NATIVE_TARGETS)
    command = tree.command("tests/native/run", path, *arguments, **SANITIZER_SETTINGS)
    return subprocess.call(command)
