# SPDX-License-Identifier: GPL-2.0-or-later
"""Commands, waiting, and facts about the guest."""

import ctypes
import functools
import os
import re
import shlex
import subprocess
import time
from pathlib import Path

PATIENCE_S = 60


def run(*argv, check=True, timeout_s=120, **options):
    """Runs a command. The result's stdout holds both output streams."""
    argv = [str(word) for word in argv]
    result = subprocess.run(
        argv,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=timeout_s,
        **options,
    )
    if check and result.returncode:
        raise AssertionError(f"{shlex.join(argv)}: status {result.returncode}\n{result.stdout}")
    return result


def wait_for(condition, what, timeout_s=PATIENCE_S):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout_s} s for {what}")
        time.sleep(0.05)
    return value


def replace_file(path, content, mode=0o644):
    """Writes a file in one step, by rename."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.new")
    temporary.write_bytes(content.encode() if isinstance(content, str) else content)
    temporary.chmod(mode)
    return temporary.replace(path)


def product(hook):
    """The output directory of a program in tests/build.d."""
    return Path(os.environ["PRODUCTS"]) / hook


def kernel_at_least(release):
    def numbers(text):
        return [int(number) for number in re.findall(r"\d+", text)[:2]]

    return numbers(os.uname().release) >= numbers(release)


@functools.cache
def library(soname):
    return ctypes.CDLL(soname, use_errno=True)


def gnutls_at_least(version):
    return bool(library("libgnutls.so.30").gnutls_check_version(version.encode()))
