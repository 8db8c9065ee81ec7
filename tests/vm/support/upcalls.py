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

    def _trace(self, name):
        """The time and text of each event of that name. An earlier test's request can end late."""
        ours = set()
        pattern = r" ([\d.]+): handshake_(\w+): ((req=\w+).*)"
        for time, event, text, request in re.findall(pattern, (TRACING / "trace").read_text()):
            if event in ("submit", "cmd_accept"):  # they can come in either order
                ours.add(request)
            if event == name and request in ours:
                yield float(time), text

    def events(self, name):
        return [text for _, text in self._trace(name)]

    def times(self, name):
        return [time for time, _ in self._trace(name)]

    def wait(self, name, count):
        wait_for(lambda: len(self.events(name)) >= count, f"{count} of the kernel's {name} events")

    def statuses(self, count):
        """Waits for `count` requests to complete, and returns the errno that each got."""
        self.wait("complete", count)
        return [abs(int(event.rpartition("=")[2])) for event in self.events("complete")]
