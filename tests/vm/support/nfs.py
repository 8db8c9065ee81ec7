# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's NFS server and client."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from . import net
from .system import run, wait_for

PORT = 2049
ROOT = Path("/srv/nfs")
EXPORTS = {"/": "none:tls:mtls", "/tls": "tls", "/mtls": "mtls"}


def start_server(start_tracker=("systemctl", "start", "nfsdcld")):
    """Serves NFSv4 on all addresses, with no grace period. EXPORTS gives each path's xprtsec."""
    run("modprobe", "-a", "nfsd", "nfsv4")
    if not os.path.ismount("/proc/fs/nfsd"):
        run("mount", "-t", "nfsd", "nfsd", "/proc/fs/nfsd")
    lines = []
    for fsid, (path, xprtsec) in enumerate(EXPORTS.items()):
        directory = ROOT / path.lstrip("/")
        run("mount", "--mkdir", "-t", "tmpfs", "export", directory)
        options = f"rw,insecure,no_root_squash,no_subtree_check,fsid={fsid},xprtsec={xprtsec}"
        lines.append(f"{directory} *({options})\n")
    Path("/etc/exports").write_text("".join(lines))
    run("exportfs", "-r")
    subprocess.Popen(["rpc.mountd", "--foreground", "--no-udp", "--no-tcp"])
    # Told by nfsdcld that no client has state to reclaim, nfsd skips its grace period.
    run(*start_tracker)
    run("rpc.nfsd", "--no-nfs-version", "3", "--no-udp", "8")
    # On a busy machine nfsdcld answers too late for that.
    grace_ended = Path("/proc/fs/nfsd/v4_end_grace")
    with contextlib.suppress(OSError):  # it has ended
        grace_ended.write_text("Y\n")
    wait_for(lambda: grace_ended.read_text() == "Y\n", "nfsd's grace period to end", 120)


class Refused(AssertionError):
    """mount failed."""


class Client:
    """Makes mounts, and undoes those that are left."""

    def __init__(self):
        self.mounts = []

    def mount(self, xprtsec="mtls", host=net.NAME, path="/", options=(), netns=None, port=PORT):
        """Returns a Mount, or raises Refused. The kernel retries a timeout; mount.nfs does not."""
        point = Path(tempfile.mkdtemp(dir="/mnt"))
        source = f"[{host}]:{path}" if ":" in host else f"{host}:{path}"
        options = ",".join([f"vers=4.2,retry=0,port={port},xprtsec={xprtsec}", *options])
        result = run(*net.prefix(netns), "mount.nfs", source, point, "-o", options, check=False)
        if result.returncode:
            raise Refused(result.stdout)
        self.mounts.append(Mount(point, ROOT / path.lstrip("/")))
        return self.mounts[-1]

    def works(self, *arguments, **options):
        """Mounts, compares data and unmounts, so that the next mount shakes hands anew."""
        with self.mount(*arguments, **options) as mount:
            mount.compare_data()

    def refused(self, *arguments, **options):
        """Asserts that the mount fails, and returns mount's message."""
        try:
            self.mount(*arguments, **options)
        except Refused as refusal:
            return str(refusal)
        raise AssertionError("the mount succeeded")

    def close(self):
        for mount in self.mounts:
            mount.close()


class Mount(contextlib.AbstractContextManager):
    def __init__(self, path, exported):
        self.path, self.exported = path, exported
        self.mounted = True

    def compare_data(self, size=40000):
        """Sends random data each way, and compares it with the server's own files."""
        for writer, reader in ((self.path, self.exported), (self.exported, self.path)):
            name, data = os.urandom(8).hex(), os.urandom(size)
            (writer / name).write_bytes(data)
            intact = (reader / name).read_bytes() == data
            assert intact, f"{reader / name} differs from {writer / name}"

    def close(self):
        if self.mounted:
            self.mounted = False
            run("umount", "--internal-only", "--no-canonicalize", "--force", self.path)

    def __exit__(self, *_):
        self.close()
