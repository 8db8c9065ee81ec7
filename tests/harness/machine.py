# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs a shell script in a throw-away VM.

An emulated boot is slow, so each kind of machine boots once and is saved; jobs start from that
state. A machine with its own initramfs, or QEMU flags other than -icount, boots anew each time.
"""

import contextlib
import dataclasses
import json
import os
import re
import select
import shlex
import shutil
import socket
import subprocess
import time
from pathlib import Path

from . import build
from .host import CHECKOUT, HarnessError, cached, digest, say

QEMU = "qemu-system-x86_64"
KERNEL_ARGUMENTS = (
    "console=ttyS0 quiet loglevel=3 panic=-1 oops=panic mitigations=off no_timer_check "
    "log_buf_len=4M systemd.show_status=0 systemd.default_timeout_start_sec=300 TERM=dumb"
)
BOOT_SILENCE_S = 900
SHUTDOWN_SILENCE_S = 240
TICK_S = 0.5


@dataclasses.dataclass(frozen=True)
class Machine:
    """Tests share a VM if their machines are equal. `name` serves only to tell them apart."""

    name: str = "main"
    smp: int = 1
    memory_mb: int = 2048
    append: str = ""
    qemu_flags: str = ""
    install: bool = True
    initrd: str = ""  # the build hook that makes one, if the kernel's own will not do


def accelerator(machine):
    """/dev/kvm can exist, and hang a guest, where the CPU does not offer virtualisation."""
    offered = re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())
    usable = offered and os.access("/dev/kvm", os.W_OK) and "-icount" not in machine.qemu_flags
    return os.environ.get("TLSHD_ACCEL") or ("kvm" if usable else "tcg")


def hardware(machine):
    return [
        *(QEMU, "-accel", accelerator(machine), "-cpu", "max"),
        *("-smp", str(machine.smp), "-m", str(machine.memory_mb)),
        *shlex.split("-nodefaults -display none -serial stdio -no-reboot -nic none"),
        *("-device", "virtio-rng-pci", "-device", "vmgenid"),
        *("-append", f"{KERNEL_ARGUMENTS} {machine.append}"),
        *shlex.split(machine.qemu_flags),
    ]


def escaped(path):
    return str(path).replace(",", ",,")


class Qemu:
    """A running QEMU. Its console is copied to job/console.log."""

    def __init__(self, machine, tree, kernel, job, *flags):
        made = CHECKOUT / build.directory(tree) / "products" / machine.initrd
        initrd = (made if machine.initrd else tree.kernel(kernel)) / "initrd"
        shares = [
            f"local,path={escaped(job)},mount_tag=job,security_model=none",
            f"local,path={escaped(CHECKOUT)},mount_tag=src,security_model=none,readonly=on",
        ]
        self.monitor, theirs = socket.socketpair()
        self.log = job / "console.log"
        self.pending = b""
        with theirs:
            self.process = subprocess.Popen(
                [
                    *("setpriv", "--pdeathsig", "KILL", *hardware(machine), *flags),
                    *("-kernel", tree.kernel(kernel) / "vmlinuz", "-initrd", initrd),
                    *(word for share in shares for word in ("-virtfs", share)),
                    *("-chardev", f"socket,id=qmp,fd={theirs.fileno()}"),
                    *("-mon", "chardev=qmp,mode=control"),
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                bufsize=0,
            )
        self.replies = self.monitor.makefile()

    def close(self):
        self.process.kill()
        self.process.wait()
        self.monitor.close()

    def error(self, what):
        tail = self.log.read_text(errors="replace").splitlines()[-60:] if self.log.exists() else []
        return HarnessError("\n".join([f"the VM {what}; {self.log} ends:", *tail]))

    def lines(self, silence_s):
        """Yields the console's lines until QEMU ends, and None at each tick without one."""
        heard = time.monotonic()
        with self.log.open("ab", buffering=0) as log:
            while time.monotonic() - heard < silence_s:
                if not select.select([self.process.stdout], [], [], TICK_S)[0]:
                    yield None
                    continue
                if not (data := self.process.stdout.read(65536)):
                    return
                heard = time.monotonic()
                log.write(data)
                *whole, self.pending = (self.pending + data).split(b"\n")
                yield from (line.decode(errors="replace").rstrip("\r") for line in whole)
        raise self.error(f"was silent for {silence_s} s")

    def boot(self):
        if not any(line and "agent: ready" in line for line in self.lines(BOOT_SILENCE_S)):
            raise self.error("did not boot")

    def ask(self, command, **arguments):
        with contextlib.suppress(OSError):
            self.monitor.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())
            for reply in map(json.loads, self.replies):
                if "return" in reply:
                    return reply["return"]
                if "error" in reply:
                    raise self.error(f"refused {command}: {reply['error']['desc']}")
        list(self.lines(BOOT_SILENCE_S))
        raise self.error("could not start")

    def save(self, path):
        self.ask("qmp_capabilities")
        self.ask("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
        self.ask("stop")
        self.ask("migrate", uri=f"exec:cat >{shlex.quote(str(path))}")
        while (status := self.ask("query-migrate").get("status")) != "completed":
            if status == "failed":
                raise self.error("could not be saved")
            time.sleep(0.1)
        self.ask("quit")
        self.process.wait()

    def resume(self):
        self.ask("qmp_capabilities")
        while self.ask("query-status")["status"] == "inmigrate":
            time.sleep(0.1)
        self.ask("cont")

    def begin_job(self):
        """The agent waits for the time of day."""
        self.process.stdin.write(f"{time.time():.3f}\n".encode())

    def reboot(self):
        """Lets a guest that is shutting down start again, once. Any other reset ends the VM."""
        self.ask("set-action", reboot="reset")
        if not any(line and "Restarting system" in line for line in self.lines(SHUTDOWN_SILENCE_S)):
            raise self.error("did not shut down")
        self.boot()
        self.ask("set-action", reboot="shutdown")


def saved_state(tree, kernel, machine):
    """The directory with the memory and disk of this machine, just booted."""
    image = tree.image()

    def make(path):
        say(f"Booting the {kernel} kernel and saving the machine (once; about a minute)")
        disk = path / "disk.qcow2"
        create = shlex.split("qemu-img create -q -f qcow2 -F raw -b")
        subprocess.run([*create, image / "disk.img", disk], check=True)
        drive = f"file={escaped(disk)},if=virtio,format=qcow2,cache=unsafe"
        with contextlib.closing(Qemu(machine, tree, kernel, path, "-drive", drive)) as qemu:
            qemu.boot()
            qemu.save(path / "memory")

    version = subprocess.check_output([QEMU, "--version"])
    return cached(image / f"{kernel}-{digest(version, hardware(machine))}", make)


def boots_anew(machine):
    """Flags can add devices that cannot be saved. -icount adds none."""
    return machine.initrd or not re.fullmatch(r"(-icount \S+)?", machine.qemu_flags)


def start(tree, kernel, machine, job):
    if boots_anew(machine):
        drive = f"file={escaped(tree.image())}/disk.img,if=virtio,format=raw,snapshot=on"
        return Qemu(machine, tree, kernel, job, "-drive", drive)
    state = saved_state(tree, kernel, machine)
    drive = f"file={escaped(state)}/disk.qcow2,if=virtio,format=qcow2,snapshot=on"
    memory = f"exec:cat {shlex.quote(str(state))}/memory"
    return Qemu(machine, tree, kernel, job, "-drive", drive, "-incoming", memory)


def run_job(tree, kernel, machine, job, script, on_line, silence_s):
    """Runs `script` as root, with the directory `job` at /job, and returns its exit status.

    on_line gets what Qemu.lines yields. A VM that dies or falls silent raises HarnessError.
    After a reboot that the guest has announced, the script starts again.
    """
    shutil.rmtree(job, ignore_errors=True)
    job.mkdir(parents=True)
    (job / "job.sh").write_text(script)
    (job / "seed").write_bytes(os.urandom(64))
    with contextlib.closing(start(tree, kernel, machine, job)) as qemu:
        if boots_anew(machine):
            qemu.boot()
        else:
            qemu.resume()
        qemu.begin_job()
        for line in qemu.lines(silence_s):
            on_line(line)
            if line == "agent: rebooting":
                qemu.reboot()
                qemu.begin_job()
        if not (job / "status").exists():
            raise qemu.error("died")
    return int((job / "status").read_text())
