# SPDX-License-Identifier: GPL-2.0-or-later
"""Paths, locks and progress messages."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tlshd"
PROGRESS_INTERVAL_S = 15
UNUSED_LIMIT_S = 14 * 86400


class HarnessError(Exception):
    """A step failed, and the message says which and why."""


def say(text):
    sys.stdout.write(f"{text}\n")
    sys.stdout.flush()


def words(path):
    """The words of a file, less its comment lines."""
    lines = path.read_text().splitlines()
    return [word for line in lines if not line.lstrip().startswith("#") for word in line.split()]


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


@contextlib.contextmanager
def locked(path):
    """Excludes other processes and threads from `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another job that works on {path}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(path, make):
    """Returns the directory `path`, which make(path) fills if no earlier run has finished it.

    A finished directory is never made again: other inputs get another name. So nothing changes
    under a running VM. Those of its siblings that have long gone unused are removed.
    """
    used = path / ".used"
    if not used.exists():
        with locked(path):
            if not used.exists():
                shutil.rmtree(path, ignore_errors=True)
                path.mkdir()
                make(path)
                used.touch()
    used.touch()
    for other in path.parent.glob("*/.used"):
        if time.time() - other.stat().st_mtime > UNUSED_LIMIT_S:
            other.unlink(missing_ok=True)
            shutil.rmtree(other.parent, ignore_errors=True)
    return path


def step(title, argv):
    """Runs a command, showing its latest line now and then, and its output if it fails."""
    say(title)
    start = time.monotonic()
    with tempfile.NamedTemporaryFile() as log:
        output = Path(log.name)
        process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        while process.returncode is None:
            try:
                process.wait(PROGRESS_INTERVAL_S)
            except subprocess.TimeoutExpired:
                latest = output.read_text(errors="replace").strip().rpartition("\n")[2]
                say(f"  {time.monotonic() - start:4.0f} s  {latest[:90]}")
        if process.returncode:
            tail = output.read_text(errors="replace").splitlines()[-150:]
            raise HarnessError("\n".join([f"{title}: exit status {process.returncode}", *tail]))
