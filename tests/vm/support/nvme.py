# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's NVMe/TCP target and host."""

import base64
import contextlib
import mmap
import os
import re
from pathlib import Path

from . import keyring, net
from .system import run, wait_for

HOST_ID = "6f1c5d1e-3b0a-4c57-9d42-0a7e5b8c9f10"
HOST_NQN = f"nqn.2014-08.org.nvmexpress:uuid:{HOST_ID}"
SUBSYSTEM_NQN = "nqn.2024-01.test:subsys1"
SHA384_GNUTLS = "3.8.13"  # known to bind a SHA-384 PSK with SHA-384
PORT, PLAIN_PORT = 4420, 4430
CONFIGFS = Path("/sys/kernel/config/nvmet")
TARGET_TIMEOUT = "/sys/module/nvmet_tcp/parameters/tls_handshake_timeout"
HOST_TIMEOUT = "/sys/module/nvme_tcp/parameters/tls_handshake_timeout"
DISK = Path("/dev/shm/nvme-disk")


def load_modules():
    run("modprobe", "-a", "nvme-tcp", "nvmet-tcp")
    if not CONFIGFS.exists():
        run("mount", "-t", "configfs", "configfs", CONFIGFS.parent)


class Psk:
    """A retained TLS PSK and its identity."""

    def __init__(self, version=0, bits=256, subsystem=SUBSYSTEM_NQN, secret=None):
        self.secret = secret or os.urandom(bits // 8)
        self.identity = f"NVMe{version}R{1 if bits == 256 else 2:02} {HOST_NQN} {subsystem}"
        if version == 1:
            self.identity += " " + base64.b64encode(os.urandom(bits // 8)).decode()

    def store(self, keys, ring=None):
        """Adds it to `ring`, or else to .nvme, and returns its serial."""
        return keys.add("psk", self.identity, self.secret, ring or keyring.find(".nvme"))


def set_attributes(directory, **attributes):
    directory.mkdir(exist_ok=True)
    for name, value in attributes.items():
        (directory / name).write_text(f"{value}\n")
    return directory


class Target:
    """A subsystem whose one namespace is DISK. It listens only where told to."""

    def __init__(self):
        self.ports = {}
        DISK.write_bytes(bytes(4 << 20))
        self.host = set_attributes(CONFIGFS / "hosts" / HOST_NQN)
        self.subsystem = set_attributes(CONFIGFS / "subsystems" / SUBSYSTEM_NQN)
        (self.subsystem / "allowed_hosts" / HOST_NQN).symlink_to(self.host)
        set_attributes(self.subsystem / "namespaces/1", device_path=DISK, buffered_io=1, enable=1)

    def listen(self, address=net.ADDRESS, port=PORT, tls=True, **attributes):
        directory = set_attributes(
            CONFIGFS / "ports" / str(port),
            addr_trtype="tcp",
            addr_adrfam="ipv6" if ":" in address else "ipv4",
            addr_traddr=address,
            addr_trsvcid=port,
            **({"addr_tsas": "tls1.3"} if tls else {}),
            **attributes,
        )
        self.ports[port] = directory
        (directory / "subsystems" / SUBSYSTEM_NQN).symlink_to(self.subsystem)

    def stop_listening(self, port=PORT):
        """Closes the port and its connections."""
        directory = self.ports.pop(port)
        (directory / "subsystems" / SUBSYSTEM_NQN).unlink(missing_ok=True)
        directory.rmdir()

    def close(self):
        for port in list(self.ports):
            self.stop_listening(port)
        (self.subsystem / "allowed_hosts" / HOST_NQN).unlink()
        for directory in (self.subsystem / "namespaces/1", self.subsystem, self.host):
            directory.rmdir()


class Refused(AssertionError):
    """nvme connect failed."""


class Host:
    """Makes controllers, each with an admin queue and one I/O queue, and deletes those left."""

    def __init__(self):
        self.controllers = []

    def connect(self, *flags, address=net.ADDRESS, port=PORT, netns=None):
        """Returns a Controller, or raises Refused. With no flags, it passes --tls."""
        argv = ["nvme", "connect", "-t", "tcp", "-a", address, "-s", port, "-n", SUBSYSTEM_NQN]
        argv += ["--hostnqn", HOST_NQN, "--hostid", HOST_ID, "--nr-io-queues=1"]
        argv += ["--keep-alive-tmo=120", *(flags or ["--tls"])]
        result = run(*net.prefix(netns), *argv, check=False)
        if result.returncode:
            raise Refused(result.stdout)
        self.controllers.append(Controller(re.search(r"nvme\d+", result.stdout)[0]))
        return self.controllers[-1]

    def connect_with_keyring(self, ring):
        """nvme-cli 2.13 does not pass --keyring on to the kernel, so this asks the kernel."""
        request = (
            f"transport=tcp,traddr={net.ADDRESS},trsvcid={PORT},nqn={SUBSYSTEM_NQN},tls,"
            f"hostnqn={HOST_NQN},hostid={HOST_ID},keyring={ring},"
            "nr_io_queues=1,keep_alive_tmo=120,reconnect_delay=1"
        )
        with open("/dev/nvme-fabrics", "r+b", buffering=0) as fabrics:
            fabrics.write(request.encode())
            instance = re.match(rb"instance=(\d+)", fabrics.read(256))[1].decode()
        self.controllers.append(Controller(f"nvme{instance}"))
        return self.controllers[-1]

    def works(self, *flags, **options):
        with self.connect(*flags, **options) as controller:
            controller.compare_data()

    def refused(self, *flags, **options):
        """Asserts that connecting fails, and returns nvme's message."""
        try:
            self.connect(*flags, **options)
        except Refused as refusal:
            return str(refusal)
        raise AssertionError("nvme connect succeeded")

    def close(self):
        for controller in self.controllers:
            controller.close()


class Controller(contextlib.AbstractContextManager):
    def __init__(self, name):
        self.sysfs = Path("/sys/class/nvme") / name

    def attribute(self, name):
        return (self.sysfs / name).read_text().strip()

    def open_disk(self):
        """With multipath, sysfs lists the path nvme0c1n1 for the device nvme0n1."""

        def attempt():
            for namespace in self.sysfs.glob("nvme*n1"):
                with contextlib.suppress(OSError):
                    return os.open(f"/dev/{re.sub(r'c[0-9]+', '', namespace.name)}", flags)
            return None

        flags = os.O_RDWR | os.O_DIRECT
        return open(wait_for(attempt, "the NVMe disk"), "r+b", buffering=0)

    def compare_data(self, size=65536):
        """Sends random data each way, past the page cache, and compares it with DISK."""
        written, stored = os.urandom(size), os.urandom(size)
        with self.open_disk() as disk, DISK.open("r+b", 0) as backing, mmap.mmap(-1, size) as page:
            page.write(written)
            disk.write(page)
            intact = backing.read(size) == written
            assert intact, "the target stored other data than the host wrote"
            backing.write(stored)
            disk.readinto(page)
            intact = page[:] == stored
            assert intact, "the host read other data than the target holds"

    def close(self):
        with contextlib.suppress(FileNotFoundError):
            (self.sysfs / "delete_controller").write_text("1")

    def __exit__(self, *_):
        self.close()
