# SPDX-License-Identifier: GPL-2.0-or-later
"""Incremental native builds, in the chroot, under build-tests/ in the checkout."""

from pathlib import Path

from .host import CHECKOUT, locked, step

COMMON_OPTIONS = ("--prefix=/usr", "--sysconfdir=/etc", "-Dwerror=true")
SANITIZE = ("-Db_sanitize=address,undefined", "-Db_lundef=false")
BARE = ("-Dtests=false", "-Dfuzzers=false")
OPTIONS = {
    "daemon": ("--buildtype=debugoptimized",),
    "sanitized": ("--buildtype=debug", *SANITIZE),
    "fuzz": ("-Doptimization=1", "-Dfuzzers=true", *SANITIZE),
    "bare-gcc": BARE,
    "bare-clang": ("--buildtype=debug", *BARE),
}
COMPILERS = {"fuzz": {"CC": "clang"}, "bare-clang": {"CC": "clang"}}


def directory(tree):
    """Relative to the checkout, so that it holds on the host, in the chroot and in the guest."""
    return Path("build-tests") / tree.suite


def options(tree, flavour):
    """Debian 12's NSS is too old for DTLS 1.3. Elsewhere, a build that lacks it is an error."""
    dtls13 = "disabled" if flavour.startswith("bare") or tree.suite == "bookworm" else "enabled"
    fetch = "disabled" if flavour.startswith("bare") else "enabled"
    return [*COMMON_OPTIONS, f"-Ddtls13={dtls13}", f"-Dfetch={fetch}", *OPTIONS[flavour]]


def configure(tree, flavour):
    path = directory(tree) / flavour
    with locked(CHECKOUT / path):
        if (CHECKOUT / path / "build.ninja").exists():
            title, argv = "Checking", ["ninja", "-C", path, "build.ninja"]
        else:
            title, argv = "Making", ["meson", "setup", path, *options(tree, flavour)]
        step(
            f"{title} the build files in {path}", tree.command(*argv, **COMPILERS.get(flavour, {}))
        )
    return path


def compile_targets(tree, flavour, *targets):
    path = configure(tree, flavour)
    with locked(CHECKOUT / path):
        step(f"Building in {path}", tree.command("ninja", "-C", path, *targets))
    return path


def compile_all(tree, flavour):
    targets = ("all", "meson-test-prereq") if flavour == "sanitized" else ("all",)
    return compile_targets(tree, flavour, *targets)


def stage(tree):
    """Builds the project and packs what it installs. Returns the guest's command to install it."""
    path = compile_all(tree, "daemon")
    archive = directory(tree) / "stage.tar"
    script = """
        meson install -C "$1" --no-rebuild --destdir /tmp/stage
        tar -C /tmp/stage -cf "$2.new" .
        mv "$2.new" "$2"
    """
    with locked(CHECKOUT / path):
        step("Staging the installation", tree.command("sh", "-ec", script, "sh", path, archive))
    return f"tests/guest/install {archive}"


def run_hook(tree, name, kernels):
    output = directory(tree) / "products" / name
    with locked(CHECKOUT / output):
        (CHECKOUT / output).mkdir(exist_ok=True)
        hook = f"tests/build.d/{name}"
        env = {"KERNELS": " ".join(kernels), "BUILD_DIR": f"/src/{directory(tree)}/daemon"}
        step(f"Running {hook}", tree.command(hook, f"/src/{output}", **env))
