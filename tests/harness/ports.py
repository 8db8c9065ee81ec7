# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds for other CPUs and distributions, and does the main job on each in a VM.

The scripts in tests/ports do the work, in a tree of their own.
"""

import dataclasses
import shlex
import time

from . import build
from .host import CHECKOUT, HarnessError, step, words
from .tree import Tree, build_depends, mirror

RHEL_MESON = "0.63.3"
TARGETS = ("src/tlshd", "src/tlshdctl", "tests/unit/sandbox_filter")
PASSED = "ports: the main job is done"
VM_LIMIT_S = 1800


@dataclasses.dataclass(frozen=True)
class Guest:
    kernel: str
    console: str
    qemu: str


# By Debian's name of the architecture.
GUESTS = {
    "amd64": Guest("amd64", "ttyS0", "x86_64 -cpu max"),
    "arm64": Guest("arm64", "ttyAMA0", "aarch64 -M virt -cpu neoverse-n1"),
    "armhf": Guest("armmp", "ttyAMA0", "arm -M virt,highmem=off -cpu cortex-a15"),
    "ppc64el": Guest("powerpc64le", "hvc0", "ppc64 -M pseries -cpu power9"),
    "riscv64": Guest("riscv64", "ttyS0", "riscv64 -M virt"),
    "s390x": Guest("s390x", "ttysclp0", "s390x -M s390-ccw-virtio -cpu max"),
}


@dataclasses.dataclass(frozen=True)
class Port:
    arch: str
    triple: str
    guest: str = ""  # if it is not `arch`
    release: str = "trixie"
    policy: str = "none"  # a form in tests/vm/support/crypto_policies.py


PORTS = {
    "arm64": Port("arm64", "aarch64-linux-gnu"),
    "armhf": Port("armhf", "arm-linux-gnueabihf"),
    "i386": Port("i386", "i386-linux-gnu", guest="amd64"),  # Debian 13 has no kernel for it.
    "ppc64el": Port("ppc64el", "powerpc64le-linux-gnu", release="forky"),
    "riscv64": Port("riscv64", "riscv64-linux-gnu"),
    "s390x": Port("s390x", "s390x-linux-gnu", release="forky"),
    "debian-12": Port("amd64", "x86_64-linux-gnu", release="bookworm"),
    "rhel-9": Port("amd64", "x86_64-linux-gnu", release="bookworm", policy="named-allow-list"),
    "ubuntu": Port("amd64", "x86_64-linux-gnu", policy="plain"),
}
NAMES = [*PORTS, "musl"]


def unpack(tree, purpose, release, arch, packages):
    """Returns where in the tree those packages are, with all that they depend on."""
    root = f"/cache/ports/{purpose}-{release}-{arch}"
    command = tree.command("tests/ports/unpack", root, mirror(), release, arch, *packages)
    step(f"Unpacking the {purpose} of {release} for {arch}", command)
    return root


def unpack_libraries(tree, port):
    gcc = {"bookworm": 12, "trixie": 14, "forky": 16}[port.release]
    wanted = [name for name in build_depends() if name.startswith("lib")]
    return unpack(tree, "libraries", port.release, port.arch, [*wanted, f"libgcc-{gcc}-dev"])


def compile_natively(tree, name, meson=("meson",), **env):
    path = build.directory(tree) / name
    if not (CHECKOUT / path / "build.ninja").exists():
        argv = [*meson, "setup", path, *build.COMMON_OPTIONS]
        step(f"Making the build files in {path}", tree.command(*argv, **env))
    step(f"Building in {path}", tree.command("ninja", "-C", path, *TARGETS, **env))
    return path


def compile_as_rhel(tree):
    """Debian 12 has nearly RHEL 9's libraries, and meson.build allows only GLib 2.68's calls."""
    place = f"/cache/ports/meson-{RHEL_MESON}"
    pip = ["pip", "install", "-q", "--target", place, f"meson=={RHEL_MESON}"]
    step(f"Installing meson {RHEL_MESON}", tree.command(*pip))
    meson = ("python3", "-m", "mesonbuild.mesonmain")
    return compile_natively(Tree("bookworm"), "rhel-9", meson, CC="gcc-11", PYTHONPATH=place)


def compile_port(tree, name, libraries):
    port = PORTS[name]
    if name == "rhel-9":
        return compile_as_rhel(tree)
    if port.arch == "amd64":
        native = Tree(port.release)
        return build.compile_targets(native, "daemon", *TARGETS)
    path = build.directory(tree) / name
    command = tree.command("tests/ports/cross-build", path, libraries, port.triple, *TARGETS)
    step(f"Building in {path}", command)
    return path


def run_port(tree, name):
    port = PORTS[name]
    arch = port.guest or port.arch
    guest = GUESTS[arch]
    libraries = unpack_libraries(tree, port)
    built = compile_port(tree, name, libraries)
    tools = words(CHECKOUT / "tests/ports/packages")
    # Debian 12's kernel has no upcall.
    release = "trixie" if port.release == "bookworm" else port.release
    root = unpack(tree, "guest", release, arch, [*tools, f"linux-image-{guest.kernel}"])

    program, *flags = shlex.split(guest.qemu)
    arguments = f"console={guest.console} quiet panic=-1 mitigations=off POLICY={port.policy}"
    qemu = [f"qemu-system-{program}", *flags, "-append", arguments]
    argv = ["tests/ports/boot", root, libraries, port.triple, built, *qemu]
    console = tree.run("timeout", str(VM_LIMIT_S), *argv).stdout
    (CHECKOUT / build.directory(tree)).mkdir(exist_ok=True)
    (CHECKOUT / build.directory(tree) / f"{name}.log").write_text(console)
    if PASSED not in console:
        raise HarnessError("\n".join(console.splitlines()[-80:]))


def run(report, names):
    if unknown := set(names) - set(NAMES):
        raise HarnessError(f"there is no port {unknown.pop()}; there are {', '.join(NAMES)}")
    tree = Tree("ports")
    for name in names or NAMES:
        start = time.monotonic()
        try:
            if name == "musl":
                compile_natively(tree, name, CC="/src/tests/ports/musl-cc")
            else:
                run_port(tree, name)
        except HarnessError as error:
            report.add("failed", f"port {name}", str(error))
        else:
            report.add("passed", f"port {name}", seconds=time.monotonic() - start)
