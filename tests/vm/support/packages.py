# SPDX-License-Identifier: GPL-2.0-or-later
"""apt and dpkg, with the packages that the hooks "packages" and "ktls-utils" made."""

import os
import subprocess

from .system import product, run


def apt(*arguments):
    """Nobody is there to answer, so a question about a conffile fails the command."""
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    argv = ("apt-get", "--yes", "-o", "APT::Sandbox::User=root", *arguments)
    return run(*argv, stdin=subprocess.DEVNULL, env=environment, timeout_s=None).stdout


def file_of(name):
    (path,) = product(name if name == "ktls-utils" else "packages").glob(f"{name}_*.deb")
    return path


def field(name, which):
    return run("dpkg-query", "--show", f"--showformat=${{{which}}}", name, check=False).stdout


def is_installed(name):
    return field(name, "db:Status-Status") == "installed"


def install(name, *flags):
    """As docs/installing.md has it."""
    if name == "ktls-utils":
        flags += ("-o", "Dpkg::Options::=--force-confold")
    return apt("install", *flags, file_of(name))


def need(name):
    if not is_installed(name):
        install(name)
