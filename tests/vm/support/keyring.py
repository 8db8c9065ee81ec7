# SPDX-License-Identifier: GPL-2.0-or-later
"""Kernel keys and keyrings, through libkeyutils."""

import ctypes
import os
from pathlib import Path

from .system import library

USER_KEYRING = -4


def call(function, *arguments):
    result = getattr(library("libkeyutils.so.1"), function)(*arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def find(name):
    """The serial of the keyring `name`, such as ".nvme", or None."""
    for line in Path("/proc/keys").read_text().splitlines():
        serial, flags, *_, kind, description = line.split(None, 8)
        # The flag "i" marks one that has been invalidated.
        if kind == "keyring" and description.startswith(f"{name}:") and "i" not in flags:
            return int(serial, 16)
    return None


class Keys:
    """The keys that a test adds, with the kernel's default permissions."""

    def __init__(self):
        self.added = []

    def add(self, kind, description, payload, ring):
        size = ctypes.c_size_t(len(payload or b""))
        serial = call("add_key", kind.encode(), description.encode(), payload, size, ring)
        self.added.append((serial, ring))
        return serial

    def add_keyring(self, name):
        """A keyring that root may search and link, as an administrator would set one up."""
        serial = self.add("keyring", name, None, USER_KEYRING)
        call("keyctl_setperm", serial, 0x3F3F0000)
        return serial

    def remove_all(self):
        while self.added:
            library("libkeyutils.so.1").keyctl_unlink(*self.added.pop())
