# SPDX-License-Identifier: GPL-2.0-or-later
"""Handshake daemons: ours under its systemd unit, and further ones as plain processes."""

import contextlib
import os
import signal
import socket
import subprocess
from pathlib import Path

from . import net
from .system import PATIENCE_S, replace_file, run, wait_for

OURS = "/usr/sbin/tlshd"
KTLS_UTILS = "/usr/libexec/ktls-utils/tlshd"
CONFIG = Path("/etc/tlshd/config")
OLD_CONFIG = Path("/etc/tlshd.conf")
# As src/ipc/control.h has it. Like any request, it makes the daemon look at its files.
EMPTY_KILL_REQUEST = b"\x09\0\0\0kill\0\0\0\0\x05"


def pair(certificate, key):
    """The config keys for these two files."""
    return {"x509.certificate": certificate, "x509.private_key": key}


def pair_of(identity):
    return pair(identity.cert_file, identity.key_file)


def role_keys(pki, role, changes):
    if changes and not isinstance(changes, dict):
        changes = pair_of(changes)
    return {"x509.truststore": pki.ca.cert_file} | pair_of(getattr(pki, role)) | (changes or {})


def config_text(pki, client=None, server=None, sections=None):
    """A config in which both roles trust pki's CA and use its certificates.

    `client` and `server` are each an Identity to use instead, or a dict of keys to change; None as
    a value leaves the key out. `sections` maps further sections' names to their keys.
    """
    everything = {
        "authenticate.client": role_keys(pki, "client", client),
        "authenticate.server": role_keys(pki, "server", server),
    } | (sections or {})
    lines = []
    for section, keys in everything.items():
        lines += [f"[{section}]", *(f"{k}={v}" for k, v in keys.items() if v is not None)]
    return "\n".join(lines) + "\n"


def drop_in(name):
    """The lines of an installed example drop-in, for Service.override()."""
    return Path("/usr/share/tlshd/systemd", name).read_text().splitlines()


@contextlib.contextmanager
def drop_in_installed(name):
    """Adds an example drop-in, from the unit's next start. At the end it stops the unit."""
    path = replace_file(Service.DROP_IN.with_name(name), "\n".join([*drop_in(name), ""]))
    run("systemctl", "daemon-reload")
    try:
        yield
    finally:
        run("systemctl", "stop", "tlshd.service")
        path.unlink()
        run("systemctl", "daemon-reload")


def expect(record, **fields):
    """Asserts a record's TLSHD_ fields, named in lower case. None stands for an absent one."""
    seen = {name: record.get(f"TLSHD_{name.upper()}") for name in fields}
    assert seen == fields, record["MESSAGE"]


class Daemon:
    """A daemon's config file, and its records since the last forget()."""

    def __init__(self, journal, pki, config):
        self.journal, self.pki, self.config = journal, pki, config
        self.cursor = journal.cursor()

    def configure(self, client=None, server=None, sections=None):
        """Writes config_text(). Our daemon needs a reload only to drop a trust store or a CRL."""
        replace_file(self.config, config_text(self.pki, client, server, sections))
        self.settle()

    def settle(self):
        """Waits until the files that have changed are loaded."""

    def forget(self):
        self.cursor = self.journal.cursor()

    def wrote(self, record):
        """Whether a record of the journal is this daemon's."""
        raise NotImplementedError

    def records(self, **fields):
        """Those that have arrived so far with these TLSHD_ fields."""
        return [
            record
            for record in self.journal.update()[self.cursor :]
            if self.wrote(record)
            and all(record.get(f"TLSHD_{k.upper()}") == v for k, v in fields.items())
        ]

    def handshakes(self, count=1, **fields):
        """Waits for at least `count` handshake records with these fields, and returns all such."""

        def enough():
            found = [record for record in self.records(**fields) if "TLSHD_RESULT" in record]
            return found if len(found) >= count else None

        return wait_for(enough, f"{count} handshake records with {fields}")

    def handshake(self, role, **fields):
        """Waits for the first handshake record of `role`, asserts its fields and returns it."""
        record = self.handshakes(role=role)[0]
        expect(record, **fields)
        return record

    def messages(self, *texts):
        """The records whose message holds all of `texts`, of all that the daemon has sent."""
        self.journal.cursor()
        return [r for r in self.records() if all(str(text) in r["MESSAGE"] for text in texts)]

    def warnings(self):
        """The messages of priority "warning" or worse."""
        return [record["MESSAGE"] for record in self.messages() if int(record["PRIORITY"]) <= 4]

    def complaints(self):
        """Warnings other than of handshakes, which a loaded machine may time out and retry."""
        return [text for text in self.warnings() if not text.startswith("Handshake with")]

    def message(self, *texts):
        """Waits for a record whose message holds all of `texts`."""
        return wait_for(lambda: self.messages(*texts), f"a message with {texts}")[0]


class Service(Daemon):
    """tlshd.service, in the first namespace."""

    CGROUP = Path("/sys/fs/cgroup/system.slice/tlshd.service")
    DROP_IN = Path("/run/systemd/system/tlshd.service.d/test.conf")

    def __init__(self, journal, pki):
        super().__init__(journal, pki, CONFIG)

    def wrote(self, record):
        return record.get("_PID") not in Process.pids

    def systemctl(self, verb, *arguments, **options):
        return run("systemctl", verb, *arguments, "tlshd.service", **options)

    def property(self, name):
        return self.systemctl("show", "--value", "-p", name).stdout.strip()

    def processes(self, *arguments):
        """The pids of the unit's processes whose arguments start so, such as "--worker"."""
        found = []
        try:
            pids = (self.CGROUP / "cgroup.procs").read_text().split()
        except FileNotFoundError:
            return found
        for pid in pids:
            try:
                argv = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
            except (FileNotFoundError, ProcessLookupError):
                continue
            if tuple(argv[1 : 1 + len(arguments)]) == arguments:
                found.append(int(pid))
        return found

    def main_pid(self):
        """The process without arguments. Cheaper than MainPID, but not for use in a restart."""
        return min(self.processes(""))

    def settle(self):
        """A handshake waits only two seconds for a load. Under emulation one can take longer."""
        with socket.socket(socket.AF_UNIX) as control:
            control.settimeout(PATIENCE_S)
            if control.connect_ex("/run/tlshd/control") != 0:
                return
            control.sendall(EMPTY_KILL_REQUEST)
            control.recv(1)
        wait_for(lambda: not self.processes("--loader"), "the load to end")

    def reload(self):
        """Sends SIGHUP, which is far cheaper than systemctl, and waits until it has had effect."""
        self.forget()
        os.kill(self.main_pid(), signal.SIGHUP)
        self.message("Loaded", self.config)

    def restart(self):
        """Unlike a changed file or a reload, this drops the last good configuration."""
        self.systemctl("restart")

    def override(self, *settings):
        """Restarts with these further [Service] lines, which hold until the test ends."""
        replace_file(self.DROP_IN, "\n".join(["[Service]", *settings, ""]))
        run("systemctl", "daemon-reload")
        self.restart()

    def reset(self):
        """Leaves the unit running as installed, with the usual test config."""
        OLD_CONFIG.unlink(missing_ok=True)
        changed = not CONFIG.exists() or CONFIG.read_text() != config_text(self.pki)
        if changed:
            replace_file(CONFIG, config_text(self.pki))
        if self.DROP_IN.exists():
            self.DROP_IN.unlink()
            run("systemctl", "daemon-reload")
            self.restart()
        elif not self.processes():
            self.systemctl("reset-failed", check=False)
            self.systemctl("start")
        elif changed:
            self.reload()
        self.forget()


class Process(Daemon):
    """`program`, ours or ktls-utils', as a child of the test. Configure it, then start it."""

    pids = set()  # of all so far, whose records are not the unit's

    def __init__(self, journal, pki, program, netns):
        super().__init__(journal, pki, Path(f"/srv/config/{netns or 'near'}.conf"))
        self.program, self.netns = program, netns
        self.process = None
        self.stderr = self.config.with_suffix(".stderr")
        self.configure()

    def wrote(self, record):
        return self.process and record.get("_PID") == str(self.process.pid)

    def spawn(self, *flags, **environment):
        """Starts it, with a /run/tlshd of its own, and does not wait."""
        private = 'mkdir -p /run/tlshd && mount -t tmpfs tmp /run/tlshd && exec "$@"'
        argv = [*net.prefix(self.netns), "unshare", "--mount", "sh", "-c", private, "sh"]
        with self.stderr.open("w") as stderr:
            self.process = subprocess.Popen(
                [*argv, self.program, *(flags or ("-c", self.config))],
                env={"PATH": os.environ["PATH"]} | environment,
                stderr=stderr,
            )
        self.pids.add(str(self.process.pid))

    def start(self, *flags, **environment):
        """Starts it, and waits until it can serve."""
        if self.program != OURS:
            self.spawn(*flags, **environment)
            wait_for(self._subscribed, "ktls-utils to subscribe")
            return self
        address = self.config.with_suffix(".notify")
        address.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
            notify.bind(str(address))
            notify.settimeout(PATIENCE_S)
            self.spawn(*flags, NOTIFY_SOCKET=str(address), **environment)
            while b"READY=1" not in notify.recv(4096):
                pass
        return self

    def _subscribed(self):
        assert self.process.poll() is None, self.stderr.read_text()
        pid = self.process.pid
        return any(owner == pid for owner, _ in net.subscriptions(pid))

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait(PATIENCE_S)
