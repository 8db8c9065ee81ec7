# SPDX-License-Identifier: GPL-2.0-or-later
"""What the handshake benchmarks run on: the kernel's consumers, and the daemons that serve them."""

import contextlib
import ctypes
import dataclasses
import functools
import os
import subprocess
from pathlib import Path

from support import daemon, keyring, net, nfs, nvme
from support.system import library, product, replace_file, run, wait_for

FILES = Path("/run/bench")
PEER_PORT, FLOOR_PORT = 7001, 7002
PSK_IDENTITY = nvme.Psk().identity
RULES = ("deny.fingerprint={:064x}", "deny.subject=CN=gone{}", "allow.dns=*.site{}.test")
TAG_FILE = Path("/etc/tlshd/tags.d/bench.yaml")
CGROUPS = Path("/sys/fs/cgroup")


@dataclasses.dataclass(frozen=True)
class Setup:
    """What a daemon is started with."""

    truststore: str = "ca.pem"
    crl: str = ""
    prefix: str = ""  # of the names of the certificates and keys, on both ends
    rules: int = 0
    wildcards: int = 0
    sections: int = 0
    tags: int = 0

    def text(self, extra=""):
        lines = []
        for role in ("client", "server"):
            lines += [f"[authenticate.{role}]", f"x509.truststore={FILES / self.truststore}"]
            lines += [
                f"x509.certificate={FILES}/{self.prefix}{role}.crt",
                f"x509.private_key={FILES}/{self.prefix}{role}.key",
            ]
            lines += [f"x509.crl={FILES / self.crl}"] * bool(self.crl)
            lines += [extra]
        lines += [RULES[n % len(RULES)].format(n) for n in range(self.rules)]
        lines += ["allow.dns=client.test"] * bool(self.rules)
        lines += [f"deny.subject=CN=*-{n}" for n in range(self.wildcards)]
        lines += [f"[authenticate.server port {10000 + n}]" for n in range(self.sections)]
        return "\n".join(lines) + "\n"

    def tag_file(self):
        lines = ["filters: {lab: {type: x509.tbs.subject, pattern: '*,OU=Lab,*'}}", "tags:"]
        return "\n".join(lines + [f"  t{n}: {{filter: [lab]}}" for n in range(self.tags)]) + "\n"


def set_up():
    """Files come from memory: a guest that waits for its disk is idle, and its clock races."""
    FILES.mkdir()
    run("mount", "-t", "tmpfs", "bench", FILES)
    run("tar", "-C", FILES, "-xf", product("bench-handshakes") / "files.tar")
    os.chdir(FILES)
    net.set_up()
    run("modprobe", "-a", "tls", "aesni_intel")


@functools.cache
def need_nfs():
    """rpc.mountd reports each client on the standard error that it inherits."""
    saved = os.dup(2)
    with open(FILES / "mountd.log", "wb") as log:
        os.dup2(log.fileno(), 2)
    try:
        nfs.start_server()
    finally:
        os.dup2(saved, 2)


@functools.cache
def need_nvme():
    """Returns the target, and the serial of the PSK."""
    nvme.load_modules()
    target = nvme.Target()
    target.listen()
    return target, nvme.Psk(secret=Path("psk").read_bytes()).store(keyring.Keys())


class Contender(contextlib.AbstractContextManager):
    cgroup: Path

    def used_ns(self):
        """The time that all its processes have run, dead ones too, in user and kernel mode."""
        return int((self.cgroup / "cpu.stat").read_text().split()[1]) * 1000


class Ours(Contender):
    """tlshd.service as installed."""

    name = "tlshd"
    cgroup = daemon.Service.CGROUP

    def __init__(self, setup, extra="", sections=""):
        replace_file(daemon.CONFIG, setup.text(extra) + sections)
        TAG_FILE.unlink(missing_ok=True)
        if setup.tags:
            replace_file(TAG_FILE, setup.tag_file())
        run("systemctl", "start", "tlshd", timeout_s=None)

    def __exit__(self, *_):
        run("systemctl", "stop", "tlshd", timeout_s=None)


class KtlsUtils(Contender):
    """Debian's daemon, as a plain service."""

    name = "ktls-utils"
    cgroup = CGROUPS / "system.slice/ktls-utils.service"

    def __init__(self, setup):
        config = replace_file(FILES / "ktls-utils.conf", setup.text())
        run("systemd-run", "--collect", "--unit=ktls-utils", daemon.KTLS_UTILS, "-c", config)
        wait_for(self.subscribed, "ktls-utils to subscribe", timeout_s=3600)

    def subscribed(self):
        pids = set(map(int, (self.cgroup / "cgroup.procs").read_text().split()))
        return any(owner in pids for owner, _ in net.subscriptions())

    def __exit__(self, *_):
        run("systemctl", "stop", "ktls-utils", timeout_s=None)


class Floor(Contender):
    """Its cgroup is as deep as the daemons', since the scheduler's work grows with the depth."""

    name = "floor"
    program = "./floor-gnutls"
    cgroup = CGROUPS / "system.slice/floor"

    def __init__(self, setup, role, psk):
        self.cgroup.mkdir(exist_ok=True)
        x509 = [
            "x509",
            f"{setup.prefix}{role}.pem",
            setup.truststore,
            *[setup.crl] * bool(setup.crl),
        ]
        port = FLOOR_PORT if role == "server" else PEER_PORT
        self.process = start(self.program, role, port, *(["psk", PSK_IDENTITY] if psk else x509))
        (self.cgroup / "cgroup.procs").write_text(str(self.process.pid))

    def connect(self):
        self.process.stdin.write(b".")

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


class OpensslFloor(Floor):
    name = "OpenSSL"
    program = "./floor-openssl"


def spawn(*argv):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    return subprocess.Popen([str(word) for word in argv], **pipes)


def start(*argv):
    process = spawn(*argv)
    assert process.stdout.readline() == b"ready\n", argv
    return process


def mount(port, options="xprtsec=mtls", point="/mnt"):
    """mount(2) itself, which spares the helper's start. Returns 0 or an errno."""
    options = f"vers=4.2,addr={net.ADDRESS},clientaddr={net.ADDRESS},port={port},{options}"
    arguments = [f"{net.NAME}:/".encode(), point.encode(), b"nfs4", ctypes.c_ulong(0)]
    return library("libc.so.6").mount(*arguments, options.encode()) and ctypes.get_errno()


def unmount(point="/mnt"):
    assert library("libc.so.6").umount(point.encode()) == 0


def connect_nvme_to_peer():
    """The peer hangs up after the handshake, so no controller comes of it."""
    options = (
        f"transport=tcp,traddr={net.ADDRESS},trsvcid={PEER_PORT},nqn={nvme.SUBSYSTEM_NQN},"
        f"hostnqn={nvme.HOST_NQN},hostid={nvme.HOST_ID},tls"
    )
    with open("/dev/nvme-fabrics", "wb", buffering=0) as fabrics, contextlib.suppress(OSError):
        fabrics.write(options.encode())


def peer_command(protocol, port, count, identities, psk, *flags):
    flags += ("-p", PSK_IDENTITY) * psk
    return ["./peer", "-n", count, *flags, protocol, port, *identities]


def run_clients(*arguments):
    """Runs peer_command(). Returns (began_us, ended_us, retries) for each handshake."""
    output = run(*peer_command(*arguments), timeout_s=None).stdout
    return [tuple(map(int, line.split())) for line in output.splitlines()]
