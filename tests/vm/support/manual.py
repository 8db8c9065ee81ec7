# SPDX-License-Identifier: GPL-2.0-or-later
"""The pages of docs/, as things to run."""

import contextlib
import os
import re
import select
import subprocess
import termios
from pathlib import Path

from .system import PATIENCE_S, run, wait_for


class Text:
    """A page, or a section of one."""

    def __init__(self, text):
        self.text = text

    def __getitem__(self, heading):
        start = re.search(rf"^(##+) {re.escape(heading)}\n", self.text, re.M)
        assert start, f"the page has no section {heading!r}"
        return Text(re.split(rf"\n#{{2,{len(start[1])}}} ", self.text[start.end() :])[0])

    def opening(self):
        """What comes before the first section."""
        return Text(self.text.partition("\n## ")[0])

    def blocks(self, language):
        found = re.findall(rf"^```{language}\n(.*?)^```", self.text, re.M | re.S)
        assert found, f"there is no {language} block"
        return found

    def block(self, language):
        (only,) = self.blocks(language)
        return only

    def follow(self, directory):
        """Runs all of its commands in one shell, and returns their output."""
        script = "".join(self.blocks("sh"))
        return run("bash", "-eo", "pipefail", "-c", script, cwd=directory, timeout_s=300).stdout

    def follow_with_pin(self, directory, pin):
        """As follow(), on a terminal at which someone answers each prompt for a PIN."""
        keyboard, terminal = os.openpty()
        argv = ["setsid", "--wait", "--ctty", "bash", "-ec", "".join(self.blocks("sh"))]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        shell = subprocess.Popen(argv, cwd=directory, **streams)
        os.close(terminal)
        screen, answered = b"", 0
        with open(keyboard, "r+b", buffering=0) as person, contextlib.suppress(OSError):
            while select.select([person], [], [], PATIENCE_S)[0]:  # EIO when the shell has ended
                screen += person.read(4096)
                if screen.count(b"PIN: ") > answered:
                    # Turning the echo off discards what was typed before.
                    wait_for(lambda: not termios.tcgetattr(person)[3] & termios.ECHO, "no echo")
                    answered += 1
                    person.write(f"{pin}\n".encode())
        assert shell.wait(PATIENCE_S) == 0, screen.decode()

    def quotes(self):
        """What the first column of its tables has in backquotes."""
        cells = re.findall(r"^\| (.*?) \|", self.text, re.M)
        return [quote for cell in cells for quote in re.findall("`(.*?)`", cell)]

    def found(self, output):
        """The quotes that occur in `output`. An ellipsis in one stands for any text."""
        patterns = {quote: ".*".join(map(re.escape, quote.split("…"))) for quote in self.quotes()}
        return {quote for quote, pattern in patterns.items() if re.search(pattern, output)}


def page(name):
    return Text((Path(__file__).parents[3] / "docs" / name).read_text())
