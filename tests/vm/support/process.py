# SPDX-License-Identifier: GPL-2.0-or-later
"""Looking into running processes, and making system calls from inside them."""

import contextlib
import ctypes
import os
import signal
from pathlib import Path

from .system import library, run, wait_for

# ptrace's requests.
SINGLESTEP, GETREGS, SETREGS, DETACH, SEIZE, INTERRUPT = 9, 12, 13, 17, 0x4206, 0x4207
# Places in x86-64's user_regs_struct.
RAX, ORIG_RAX, RIP, RSP = 10, 15, 16, 19
ARGUMENTS = (14, 13, 12, 7, 9, 8)


def status(pid):
    """The fields of /proc/PID/status, as text."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def descriptors(pid):
    """How many it has open."""
    return os.stat(f"/proc/{pid}/fd").st_size


def copy_descriptor(pid, number):
    """Our own copy of one of its descriptors, or -1."""
    pidfd = os.pidfd_open(pid)
    try:
        return library("libc.so.6").pidfd_getfd(pidfd, number, 0)
    finally:
        os.close(pidfd)


def has_unread_message(pid):
    """Whether something waits in one of its Unix sockets."""
    rows = run("ss", "--unix", "--no-header", "--processes").stdout.splitlines()
    return any(f"pid={pid}," in row and int(row.split()[2]) for row in rows)


def kib(pids, field="Pss"):
    """The sum of one field of smaps_rollup."""
    total = 0
    for pid in pids:
        words = Path(f"/proc/{pid}/smaps_rollup").read_text().split()
        total += int(words[words.index(f"{field}:") + 1])
    return total


def memory(pid):
    """Everything that the process can read, apart from its programs' own code and constants."""
    parts = []
    with open(f"/proc/{pid}/mem", "rb", 0) as mem:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, permissions, *_, name = line.split()
            # An anonymous mapping has no name, so its last field is the inode, 0.
            if "w" in permissions or "memfd" in line or (name == "0" and "r" in permissions):
                start, end = (int(address, 16) for address in span.split("-"))
                mem.seek(start)
                parts.append(mem.read(end - start))
    return b"".join(parts)


@contextlib.contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: status(pid)["State"].startswith("T"), "the process to stop")
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


class Inside(contextlib.AbstractContextManager):
    """Borrows an idle process by ptrace. Its calls meet its own user, root and seccomp filter."""

    def __init__(self, pid):
        self.pid = pid
        wait_for(lambda: status(pid)["State"].startswith("S"), "the process to be idle")
        self._ptrace(SEIZE)
        self._ptrace(INTERRUPT)
        os.waitpid(pid, 0)
        self.saved = self._registers()
        self.mem = os.open(f"/proc/{pid}/mem", os.O_RDWR)
        assert os.pread(self.mem, 2, self.saved[RIP] - 2) == b"\x0f\x05", "not in a system call"
        self.scratch = self.saved[RSP] - 2048

    def _ptrace(self, request, data=None):
        result = library("libc.so.6").ptrace(request, self.pid, None, data)
        assert result == 0, os.strerror(ctypes.get_errno())

    def _registers(self):
        registers = (ctypes.c_ulong * 27)()
        self._ptrace(GETREGS, registers)
        return registers

    def call(self, number, *arguments):
        """Returns the result, or the negative errno. Bytes are passed by address."""
        registers = (ctypes.c_ulong * 27)(*self.saved)
        registers[RAX], registers[ORIG_RAX], registers[RIP] = number, -1, self.saved[RIP] - 2
        for index, (place, argument) in enumerate(zip(ARGUMENTS, arguments, strict=False)):
            if isinstance(argument, bytes):
                os.pwrite(self.mem, argument + b"\0", self.scratch + 256 * index)
                registers[place] = self.scratch + 256 * index
            else:
                registers[place] = argument
        self._ptrace(SETREGS, registers)
        self._ptrace(SINGLESTEP)
        os.waitpid(self.pid, 0)
        return ctypes.c_long(self._registers()[RAX]).value

    def __exit__(self, *_):
        self._ptrace(SETREGS, self.saved)
        self._ptrace(DETACH)
        os.close(self.mem)
