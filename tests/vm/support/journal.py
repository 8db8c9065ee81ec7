# SPDX-License-Identifier: GPL-2.0-or-later
"""The daemons' journal records, as dicts. A journalctl per look would be slow under emulation."""

import ctypes
import socket
import uuid

from .system import library, wait_for


class Journal:
    """`records` grows by update(). An index into it serves as a cursor."""

    def __init__(self):
        self.sd = library("libsystemd.so.0")
        self.handle = ctypes.c_void_p()
        self.records = []
        self.last_mark = None
        assert self.sd.sd_journal_open(ctypes.byref(self.handle), 0) == 0
        assert self.sd.sd_journal_get_fd(self.handle) >= 0
        assert self.sd.sd_journal_seek_tail(self.handle) == 0
        self.sd.sd_journal_previous(self.handle)

    def _fields(self):
        data, size = ctypes.c_void_p(), ctypes.c_size_t()
        where = (ctypes.byref(data), ctypes.byref(size))
        while self.sd.sd_journal_enumerate_data(self.handle, *where) > 0:
            yield ctypes.string_at(data, size.value).decode(errors="replace").split("=", 1)

    def update(self):
        # No sd_journal_add_match: journald counts an entry before it indexes its fields, and a
        # reader that looks in between misses that entry until the next one comes.
        self.sd.sd_journal_process(self.handle)
        while self.sd.sd_journal_next(self.handle) > 0:
            record = dict(self._fields())
            if record.get("SYSLOG_IDENTIFIER") == "tlshd":
                self.records.append(record)
            elif record.get("SYSLOG_IDENTIFIER") == "test-mark":
                self.last_mark = record["MESSAGE"]
        return self.records

    def cursor(self):
        """Waits for all that the journal has been sent, and returns the place after it."""
        mark = str(uuid.uuid4())
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            record = f"SYSLOG_IDENTIFIER=test-mark\nMESSAGE={mark}\n"
            sock.sendto(record.encode(), "/run/systemd/journal/socket")

        def arrived():
            self.update()
            return self.last_mark == mark

        wait_for(arrived, "the journal to catch up")
        return len(self.records)
