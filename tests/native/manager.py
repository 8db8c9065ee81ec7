# SPDX-License-Identifier: GPL-2.0-or-later
"""A service manager's store of descriptors, as sd_notify(3) and sd_listen_fds(3) describe it."""

import contextlib
import os
import socket


class Manager(contextlib.AbstractContextManager):
    def __init__(self, tlshd):
        self.tlshd = tlshd
        self._store = {}
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._socket.bind(str(tlshd.directory / "manager"))
        tlshd.environment["NOTIFY_SOCKET"] = self._socket.getsockname()

    def __exit__(self, *_):
        self._socket.close()
        for fd in self._store.values():
            os.close(fd)

    @property
    def store(self):
        """The descriptors by name, after all that the daemon has sent so far."""
        with contextlib.suppress(BlockingIOError):
            while True:
                text, fds, _, _ = socket.recv_fds(self._socket, 4096, 1)
                fields = dict(line.split("=") for line in text.decode().splitlines())
                if "FDSTOREREMOVE" in fields and fields["FDNAME"] in self._store:
                    os.close(self._store.pop(fields["FDNAME"]))
                elif "FDSTORE" in fields:
                    assert fields["FDNAME"] not in self._store
                    self._store[fields["FDNAME"]] = fds[0]
        return self._store

    def options(self):
        """The options for Daemon.start() that pass the store on."""
        fds = self.store.values()
        moves = " ".join(f"{3 + place}<&{fd}" for place, fd in enumerate(fds))
        variables = f"LISTEN_PID=$$ LISTEN_FDS={len(fds)} LISTEN_FDNAMES={':'.join(self._store)}"
        return {"prefix": ("bash", "-c", f'{variables} exec "$@" {moves}', "bash"), "fds": fds}
