# SPDX-License-Identifier: GPL-2.0-or-later
"""Formatters and static checks. Each tool counts as one test."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import build, manual, structure
from .host import CACHE, CHECKOUT, cached, step

RUFF_VERSION = "0.17.8"
LICENCE = "SPDX-License-Identifier: GPL-2.0-or-later"


def project_files(paths):
    """The files under `paths` that git tracks or would add."""
    command = ["git", "-C", CHECKOUT, "ls-files", "-z", "--cached", "--others"]
    listing = subprocess.check_output([*command, "--exclude-standard", "--", *paths], text=True)
    return sorted({Path(name) for name in listing.split("\0") if (CHECKOUT / name).is_file()})


def head(path):
    with open(CHECKOUT / path, errors="replace") as file:
        return file.read(400)


def language(path):
    first_line = head(path).partition("\n")[0]
    if path.suffix in (".c", ".h"):
        return "c"
    if path.suffix == ".py" or re.match(r"#!.*python", first_line):
        return "python"
    if path.suffix in (".sh", ".bash") or re.match(r"#!.*\b(ba)?sh\b", first_line):
        return "shell"
    if path.parts[0] == "man" and re.search(r"\.[1-9](\.in)?$", path.name):
        return "man"
    return None


def ruff():
    """Its path in the chroot. Debian 13 has no package of it."""

    def make(path):
        step("Making a Python environment for ruff", [sys.executable, "-m", "venv", path])
        install = [path / "bin/pip", "install", f"ruff=={RUFF_VERSION}"]
        step(f"Installing ruff {RUFF_VERSION} in {path}", install)

    cached(CACHE / "hooks/ruff" / RUFF_VERSION, make)
    return f"/cache/ruff/{RUFF_VERSION}/bin/ruff"


def findings(tree, *argv):
    """What a tool printed if it failed, else nothing."""
    result = tree.run(*argv)
    return (result.stdout or f"exit status {result.returncode}") if result.returncode else ""


def tidy(tree, files):
    """A directory's compile_flags.txt gives the flags of files that meson does not build."""
    database, fuzzers = (build.configure(tree, flavour) for flavour in ("daemon", "fuzz"))
    if any(path.is_relative_to("tests/kselftest") for path in files):
        step("Fetching the kselftest harness", tree.command("tests/kselftest/headers"))
    if any(path.is_relative_to("tests/wolfssl") for path in files):
        build.run_hook(tree, "wolfssl", [])

    def check(path):
        if (CHECKOUT / path).with_name("compile_flags.txt").exists():
            flags = path.parent
        else:
            flags = fuzzers if path.is_relative_to("tests/fuzz") else database
        return findings(tree, "clang-tidy", "--quiet", "-p", flags, path)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return "".join(pool.map(check, files))


def wants_tidy(path):
    """Code under a Kbuild file is left to the kernel's build, which runs sparse."""
    in_module = any((CHECKOUT / folder / "Kbuild").exists() for folder in path.parents)
    return path.suffix == ".c" and not in_module


def unlicensed(files):
    return "".join(f"{path}: lacks {LICENCE}\n" for path in files if LICENCE not in head(path))


def run(tree, report, paths=(), fix=False, only=()):
    files = {name: [] for name in ("c", "python", "shell", "man", None)}
    for path in project_files(paths):
        files[language(path)].append(path)
    c, python, shell, man, _ = files.values()
    module = [path for path in c if path.is_relative_to("src/kdtls")]

    def tool(*argv):
        return lambda chosen: findings(tree, *argv, *chosen)

    checks = {
        "licence": (c + python + shell, unlicensed),
        "clang-format": (c, tool("clang-format", "--Werror", "-i" if fix else "--dry-run")),
        "ruff-format": (python, tool(ruff(), "format", "--quiet" if fix else "--diff")),
        "ruff-check": (python, tool(ruff(), "check", "--fix" if fix else "--no-fix")),
        "shellcheck": (shell, tool("shellcheck", "--external-sources")),
        "mandoc": (man, tool("mandoc", "-Tlint", "-Wwarning")),
        "manual": (man, lambda _: manual.undocumented()),
        "structure": (c, lambda _: structure.findings()),
        "sparse": (module, lambda _: findings(tree, "tests/guest/sparse")),
        "clang-tidy": (list(filter(wants_tidy, c)), lambda chosen: tidy(tree, chosen)),
    }
    for name, (chosen, check) in checks.items():
        if chosen and (not only or name in only):
            found = check(chosen)
            report.add("failed" if found else "passed", f"lint {name}", found)
