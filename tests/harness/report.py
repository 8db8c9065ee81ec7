# SPDX-License-Identifier: GPL-2.0-or-later
"""Shows results as they come, and counts them."""

import textwrap

from .host import say


class Report:
    def __init__(self):
        self.results = {"passed": [], "failed": [], "skipped": []}

    def add(self, outcome, name, detail="", seconds=None):
        """`detail` is a failure's output or a skip's reason."""
        self.results[outcome].append((name, detail))
        line = f"{outcome:7} {name}" + (f" ({seconds:.1f} s)" if seconds is not None else "")
        if outcome == "failed":
            line += "\n" + textwrap.indent(detail.rstrip(), "    ")
        say(line)

    def finish(self):
        """Prints the summary, and returns the exit status."""
        say("")
        for name, reason in self.results["skipped"]:
            say(f"skipped {name}: {reason}")
        for name, _ in self.results["failed"]:
            say(f"failed  {name}")
        if not any(self.results.values()):
            say("Nothing matches the selection.")
        say(", ".join(f"{len(found)} {outcome}" for outcome, found in self.results.items()))
        return 1 if self.results["failed"] or not any(self.results.values()) else 0
