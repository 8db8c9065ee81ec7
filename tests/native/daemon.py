# SPDX-License-Identifier: GPL-2.0-or-later
"""The daemon that meson.build links with stand-ins, in a directory of its own."""

import json
import os
import re
import shutil
import signal
import ssl
import subprocess
import tempfile
from pathlib import Path

from kernel import PATIENCE_S, Kernel
from support import net
from support.daemon import config_text
from support.system import replace_file, wait_for

BUILD = Path(os.environ["TLSHD_BUILD"])
TLSHD, TLSHDCTL = BUILD / "tests/native/tlshd", BUILD / "src/tlshdctl"
CHILD_DEATH = re.compile(r"^.*The .* (?:exited with status|was killed by signal) .*$", re.MULTILINE)


def has_dtls13():
    return "HAVE_DTLS13 1" in (BUILD / "features_config.h").read_text()


class Daemon:
    """As a context manager, it ends by checking that the daemon stops cleanly, that no child has
    died unless `children_may_die`, and that every request has had exactly one DONE."""

    def __init__(self, pki):
        self.pki = pki
        # pytest's own directories are too deep for a socket's path.
        self.directory = Path(tempfile.mkdtemp(prefix="tlshd-"))
        self.directory.chmod(0o755)
        self.config = self.directory / "config"
        self.runtime = self.directory / "run"
        self.log_file = replace_file(self.directory / "log", "")
        self.kernel = Kernel(self.directory / "kernel")
        self.clock, self.keys = self.kernel.clock, self.kernel.keys
        self.request = self.kernel.request
        self.environment = os.environ | self.kernel.environment()
        self.environment["RUNTIME_DIRECTORY"] = str(self.runtime)
        self.process = None
        self.children_may_die = False
        self._was_killed = False
        self._forgotten_bytes = self._forgotten_records = 0
        self.configure()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        try:
            if self.process:
                self.stop()
            if not failure:
                self._check()
        finally:
            print(self.log_file.read_text(errors="replace"), *self.kernel.faults)
            self.kernel.close()
            shutil.rmtree(self.directory)

    def _check(self):
        self.kernel.sync()
        assert not self.kernel.faults
        if not self.children_may_die:
            assert not CHILD_DEATH.findall(self.log_file.read_text(errors="replace"))
        for request in self.kernel.requests.values():
            assert len(request.dones) == 1 or (self._was_killed and not request.dones)

    def configure(self, client=None, server=None, sections=None):
        """Writes the config file, as config_text() in tests/vm/support/daemon.py describes."""
        replace_file(self.config, config_text(self.pki, client, server, sections))

    def spawn(self, flags=("-s",), prefix=(), stderr=None, fds=()):
        """Starts the daemon, and waits for nothing. `prefix` is a command that executes it."""
        with open(self.log_file, "ab") as log:
            self.process = subprocess.Popen(
                [*prefix, TLSHD, "-c", self.config, *flags],
                stdin=subprocess.DEVNULL,
                stderr=log if stderr is None else stderr,
                env=self.environment,
                pass_fds=[self.kernel.daemon_end.fileno(), *fds],
            )

    def start(self, **options):
        """Takes the options of spawn(), and waits until the log says that the daemon is ready."""
        offset = self.log_file.stat().st_size

        def is_ready():
            text = self.log_file.read_bytes()[offset:].decode(errors="replace")
            assert self.process.poll() is None, f"tlshd has exited:\n{text}"
            return " is ready" in text

        self.spawn(**options)
        wait_for(is_ready, "tlshd to start", PATIENCE_S)
        return self

    def stop(self):
        """Under ASan, a leak in the supervisor makes this fail."""
        process, self.process = self.process, None
        process.terminate()
        try:
            assert process.wait(PATIENCE_S) == 0, self.log()
        finally:
            process.kill()

    def kill(self):
        process, self.process = self.process, None
        process.kill()
        process.wait()
        self._was_killed = True

    def restart(self):
        self.stop()
        self.start()

    def children(self, *arguments):
        """The pids of the live children that have these arguments, such as "--worker", "server"."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                state, parent = (process / "stat").read_text().rpartition(")")[2].split()[:2]
                if int(parent) == self.process.pid and state != "Z":
                    argv = (process / "cmdline").read_text().split("\0")
                    found += [int(process.name)] * (set(arguments) <= set(argv))
            except (FileNotFoundError, ProcessLookupError):
                pass
        return found

    def signal_child(self, number, *arguments):
        (pid,) = self.children(*arguments)
        self.children_may_die |= number != signal.SIGSTOP
        os.kill(pid, number)
        return pid

    def serve(self, context, mode="x509", *, server_name=net.NAME, session=None, **terms):
        """A handshake in which the daemon is the server, and the client has this ssl context."""
        request = self.request("server", mode, **terms)
        return shake_hands(request, context, server_hostname=server_name, session=session)

    def connect(self, context, mode="x509", *, peer_name=net.NAME, **terms):
        """A handshake in which the daemon is the client, and the server has this ssl context."""
        request = self.request("client", mode, peer_name=peer_name, **terms)
        return shake_hands(request, context, server_side=True)

    def _run(self, argv, status):
        environment = self.environment
        # A probe ends inside a seccomp filter, where the leak check cannot run.
        if "probe" in argv:
            environment = environment | {"LSAN_OPTIONS": "detect_leaks=0"}
        options = {"env": environment, "timeout": 2 * PATIENCE_S, "encoding": "utf-8"}
        result = subprocess.run([*map(str, argv)], capture_output=True, **options)
        assert status is None or result.returncode == status, result.stdout + result.stderr
        self.kernel.sync()
        return result

    def check(self, *flags, status=0):
        """Runs tlshd --check on the config, and asserts its exit status unless that is None."""
        return self._run([TLSHD, "--check", "-c", self.config, *flags], status)

    def ctl(self, *arguments, status=0):
        """Runs tlshdctl, and asserts its exit status unless that is None."""
        return self._run([TLSHDCTL, *arguments], status)

    def ask(self, *arguments, status=0):
        """The answer to tlshdctl --json, parsed."""
        return json.loads(self.ctl("--json", *arguments, status=status).stdout)

    def reload(self, status=0):
        """Returns when the live connections have been checked too."""
        return self.ask("reload", status=status)

    def session(self, request):
        """What tlshdctl lists for this connection, or None."""
        found = [s for s in self.ask("sessions")["sessions"] if s["id"] == request.id]
        return found[0] if found else None

    def forget(self):
        """Hides what has been logged so far from the methods below."""
        self.kernel.sync()
        self._forgotten_bytes = self.log_file.stat().st_size
        self._forgotten_records = len(self.kernel.records)

    def log(self):
        return self.log_file.read_bytes()[self._forgotten_bytes :].decode(errors="replace")

    def messages(self, *texts):
        """The lines of the log so far that hold all of `texts`."""
        return [line for line in self.log().splitlines() if all(str(t) in line for t in texts)]

    def message(self, *texts):
        """Waits for such a line, and returns the first."""
        return wait_for(lambda: self.messages(*texts), f"a line with {texts}", PATIENCE_S)[0]

    def records(self, **fields):
        """The records so far with these TLSHD_ fields, which are named in lower case."""
        self.kernel.sync()
        return [
            record
            for record in self.kernel.records[self._forgotten_records :]
            if all(record.get(f"TLSHD_{name.upper()}") == value for name, value in fields.items())
        ]


def shake_hands(request, context, **options):
    """Runs the far end's side. It stays open after a failure, so that no reset hides its alert."""
    request.peer = context.wrap_socket(request.peer, do_handshake_on_connect=False, **options)
    try:
        request.peer.do_handshake()
    except (ssl.SSLError, OSError) as error:
        request.peer_error = error
    return request
