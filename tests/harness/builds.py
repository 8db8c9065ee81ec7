# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds on each Debian release, by each compiler, with the optional features on and off."""

from . import build, unit
from .host import HarnessError
from .tree import Tree

RELEASES = {"Debian 13": "trixie", "Debian 12": "bookworm"}
FLAVOURS = {
    "gcc, features on": "sanitized",
    "gcc, features off": "bare-gcc",
    "clang, features on": "fuzz",
    "clang, features off": "bare-clang",
}


def build_and_start(tree, flavour):
    path = build.compile_all(tree, flavour)
    for program in ("tlshd", "tlshdctl"):
        result = tree.run(path / "src" / program, "--version")
        if result.returncode:
            raise HarnessError(f"{program} does not start:\n{result.stdout}")


def attempt(report, name, work, *arguments):
    try:
        work(*arguments)
    except HarnessError as error:
        report.add("failed", f"build {name}", str(error))
    else:
        report.add("passed", f"build {name}")


def run(report):
    for release, suite in RELEASES.items():
        tree = Tree(suite)
        for title, flavour in FLAVOURS.items():
            attempt(report, f"{release}, {title}", build_and_start, tree, flavour)
        attempt(report, f"{release}, packages", build.run_hook, tree, "packages", ())
    report.add("skipped", "build Debian 12, DTLS 1.3 on", "its NSS is older than 3.110")
    unit.run(Tree("bookworm"), report)
