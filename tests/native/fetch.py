# SPDX-License-Identifier: GPL-2.0-or-later
"""The real tlshd-fetch, beside a native daemon."""

import subprocess

import pytest
from daemon import BUILD
from kernel import PATIENCE_S
from support.services import Web
from support.system import wait_for

PROGRAM = BUILD / "src/fetch/tlshd-fetch"


class Fetch:
    def __init__(self, tlshd):
        self.tlshd, self.process = tlshd, None
        self.socket = tlshd.directory / "fetch.socket"
        self.directory = tlshd.directory / "downloads"
        self.directory.mkdir()
        self.log_file = tlshd.directory / "fetch.log"

    def start(self):
        self.socket.unlink(missing_ok=True)
        with open(self.log_file, "w") as log:
            self.process = subprocess.Popen([PROGRAM, "--socket", self.socket], stderr=log, env={})
        wait_for(lambda: " is ready" in self.log_file.read_text(), "tlshd-fetch", PATIENCE_S)

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait(PATIENCE_S)
            self.process = None
            log = self.log_file.read_text()
            print(log)
            assert "Sanitizer" not in log and "runtime error" not in log

    def apply(self, client=None, server=None, sections=None, interval="1h"):
        """Starts the daemon with these settings, or reloads it."""
        ours = {"fetch": {"socket": self.socket, "directory": self.directory, "interval": interval}}
        self.tlshd.configure(client, server, ours | (sections or {}))
        if self.tlshd.process:
            self.tlshd.reload()
        else:
            self.tlshd.start()

    def problems(self):
        listed = self.tlshd.ask("status", status=None)["problems"]
        return {problem["name"]: problem["text"] for problem in listed}

    def await_problem(self, name, text=""):
        def is_listed():
            problems = self.problems()
            return name in problems and text in problems[name]

        wait_for(is_listed, f"the problem {name} with {text!r}", PATIENCE_S)

    def await_health(self):
        wait_for(lambda: not self.problems(), "all problems to end", PATIENCE_S)


@pytest.fixture
def fetch(stopped_tlshd):
    if not PROGRAM.exists():
        pytest.skip("this build has no tlshd-fetch")
    service = Fetch(stopped_tlshd)
    service.start()
    yield service
    service.stop()


@pytest.fixture
def web():
    with Web() as server:
        yield server
