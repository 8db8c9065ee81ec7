# SPDX-License-Identifier: GPL-2.0-or-later
"""The kdtls module. Its users need the marker needs("kdtls")."""

import contextlib
import os
from pathlib import Path

from . import net, system

LOADED = Path("/sys/module/kdtls")


def path():
    return system.product("kdtls") / os.uname().release / "kdtls.ko"


def load():
    if not LOADED.exists():
        # insmod does not bring in what the module depends on.
        depends = system.run("modinfo", "-F", "depends", path()).stdout.strip()
        if depends:
            system.run("modprobe", "-a", *depends.split(","))
        system.run("insmod", path())


def unload():
    """Waits until the last attached socket has gone."""
    system.wait_for(
        lambda: not LOADED.exists() or not system.run("rmmod", "kdtls", check=False).returncode,
        "kdtls to unload",
    )


def counters():
    """/proc/net/kdtls_stat of this thread's network namespace."""
    return net.counters("kdtls_stat")


@contextlib.contextmanager
def consumer():
    """The test consumer's device; see tests/kselftest/consumer. Needs the hook "kselftest" too."""
    load()
    system.run("insmod", system.product("kselftest") / os.uname().release / "kdtls_consumer.ko")
    try:
        yield Path("/dev/kdtls_consumer")
    finally:
        system.run("rmmod", "kdtls_consumer")
