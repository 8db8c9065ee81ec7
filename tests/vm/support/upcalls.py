# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's own account of handshake requests, from its tracepoints."""

import os
import re
from pathlib import Path

from .system import run, wait_for

TRACING = Path("/sys/kernel/tracing")
EVENTS = ("submit", "cancel", "cmd_accept", "cmd_done", "complete")


class Upcalls:
    """The events since this object was made."""

    def __init__(self):
        if not os.path.ismount(TRACING):
            run("mount", "-t", "tracefs", "tracefs", TRACING)
        (TRACING / "trace").write_text("")
        (TRACING / "set_event").write_text("".join(f"handshake:handshake_{e}\n" for e in EVENTS))

    def close(self):
        (TRACING / "set_event").write_text("")

    def events(self, name):
        """The text of each event of that name."""
        return re.findall(rf" handshake_{name}: (.*)", (TRACING / "trace").read_text())

    def times(self, name):
        """When each event of that name happened, in seconds."""
        found = re.findall(rf" ([\d.]+): handshake_{name}:", (TRACING / "trace").read_text())
        return list(map(float, found))

    def wait(self, name, count):
        wait_for(lambda: len(self.events(name)) >= count, f"{count} of the kernel's {name} events")

    def statuses(self, count):
        """Waits for `count` requests to complete, and returns the errno that each got."""
        self.wait("complete", count)
        return [abs(int(event.rpartition("=")[2])) for event in self.events("complete")]
