# SPDX-License-Identifier: GPL-2.0-or-later
"""The Debian tree: a chroot for native work, and the source of the guest's disk.

Checkouts share a tree. Packages are only ever added to it, so checkouts with different lists do
not undo each other's work.
"""

import os
import re
import subprocess

from .host import CACHE, CHECKOUT, HarnessError, cached, digest, locked, step, words

RECIPE = CHECKOUT / "tests/guest"

# For each Debian release: its kernels' names, and the suite that each comes from.
KERNELS = {
    "trixie": {"stable": "trixie", "backports": "trixie-backports"},
    "testing": {"testing": "testing"},
    "bookworm": {},
    "ports": {},
    "platforms": {"stable": "trixie"},
}
# Trees that are not named after their release.
RELEASES = {"ports": "trixie", "platforms": "trixie"}
# The lists in tests/guest whose packages each release gets.
LISTS = {
    "trixie": ("packages", "tools"),
    "testing": ("packages",),
    "bookworm": ("builder",),
    "ports": ("ports",),
    "platforms": ("packages", "platforms"),
}
PASSED_ON = ("http_proxy", "https_proxy", "no_proxy", "GOPROXY", "TERM")


def mirror():
    if url := os.environ.get("TLSHD_MIRROR"):
        return url
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    try:
        if not subprocess.check_output(query):
            step("Updating apt's package lists", ["apt-get", "update"])
        return subprocess.check_output(query, text=True).split()[0]
    except (OSError, IndexError):
        raise HarnessError("apt knows no Debian mirror: set TLSHD_MIRROR to one's URL") from None


def build_depends():
    control = (CHECKOUT / "debian/control").read_text()
    field = re.search(r"^Build-Depends:\n((?: .*\n)+)", control, re.MULTILINE)[1]
    return [line.split()[0].rstrip(",") for line in field.splitlines()]


class Tree:
    def __init__(self, suite="trixie"):
        self.suite = suite
        self.kernels = KERNELS[suite]
        self.key = digest(self.kernels, words(RECIPE / "bootstrap"), words(RECIPE / "kernel"))
        self.root = CACHE / "trees" / f"{suite}-{self.key}" / "root"
        cached(self.root.parent, self._bootstrap)
        listed = [package for name in LISTS[suite] for package in words(RECIPE / name)]
        self._install({*listed, *build_depends()})
        for name in self.kernels:
            self._add_kernel(name)

    def command(self, *argv, **env):
        """The command line that runs argv in the chroot, where the checkout is /src."""
        env = {name: os.environ[name] for name in PASSED_ON if name in os.environ} | env
        settings = [f"{name}={value}" for name, value in env.items()]
        return [RECIPE / "chroot", self.root, CHECKOUT, CACHE / "hooks", *settings, *argv]

    def run(self, *argv, **env):
        """Runs argv in the chroot. The result's stdout holds both output streams."""
        return subprocess.run(
            self.command(*argv, **env),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )

    def kernel(self, name):
        """The directory that holds a kernel's vmlinuz, initrd and release."""
        return self.root / "kernels" / name

    def debug_kernel(self):
        """Builds the kernel that has KASAN and lockdep, if need be, and returns its name."""
        name = (
            f"debug-{digest(words(RECIPE / 'debug-kernel'), words(RECIPE / 'debug-kernel.config'))}"
        )
        if not (self.kernel(name) / "release").exists():
            command = self.command("tests/guest/debug-kernel", name)
            step("Building the debug kernel (once; some 15 minutes on two cores)", command)
        return name

    def image(self):
        """The directory that holds the guest's disk.img."""

        def make(path):
            with locked(self.root):
                step("Writing the guest's disk image", [RECIPE / "image", self.root, path])

        lists = [name for name in LISTS[self.suite] if name != "tools"]
        recipe = [words(RECIPE / name) for name in (*lists, "image", "agent")]
        born = (self.root / "usr/sbin/policy-rc.d").stat().st_mtime
        return cached(CACHE / "images" / digest(self.key, born, recipe), make)

    def _bootstrap(self, _):
        suites = dict.fromkeys([RELEASES.get(self.suite, self.suite), *self.kernels.values()])
        step(
            f"Making a Debian {self.suite} tree in {self.root} (once; some minutes in all)",
            [RECIPE / "bootstrap", self.root, mirror(), *suites],
        )

    def _install(self, wanted):
        record = self.root.with_name("packages")
        record.touch()
        if wanted <= set(words(record)):
            return
        with locked(self.root):
            if missing := sorted(wanted - set(words(record))):
                script = 'dpkg --configure -a; apt-get update; apt-get install -qy "$@"'
                step(
                    f"Installing in the tree: {' '.join(missing)}",
                    self.command("sh", "-ec", f"{script}; apt-get clean", "sh", *missing),
                )
                with record.open("a") as file:
                    print(*missing, file=file)

    def _add_kernel(self, name):
        done = self.kernel(name) / "release"
        if done.exists():
            return
        with locked(self.root):
            if not done.exists():
                command = self.command("tests/guest/kernel", name, self.kernels[name])
                step(f"Adding the {name} kernel to the tree", command)
