# SPDX-License-Identifier: GPL-2.0-or-later
"""With no command: lint, unit tests, the fuzzers briefly, all builds, and the VM tests."""

import argparse
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from . import build, builds, fuzz, lint, ports, unit, vm
from .host import HarnessError
from .machine import Machine
from .report import Report
from .tree import KERNELS, Tree

KERNEL_NAMES = list(KERNELS["trixie"])


def add_long_option(parser):
    """It has no default, so that a command does not undo a --long that comes before it."""
    parser.add_argument(
        "--long", action="store_true", default=argparse.SUPPRESS, help="also run the slow tests"
    )


def add_test_commands(commands):
    sub = commands.add_parser("lint", help="check format and run static checks")
    sub.add_argument("paths", nargs="*", type=lambda path: Path(path).resolve(), metavar="PATH")
    sub.add_argument("--fix", action="store_true", help="reformat, and apply ruff's fixes")
    sub.add_argument("--only", action="append", metavar="TOOL", help="such as clang-format")

    sub = commands.add_parser("unit", help="run the unit and native tests under ASan and UBSan")
    sub.add_argument("names", nargs="*", metavar="NAME", help="a test's name in meson")
    add_long_option(sub)

    sub = commands.add_parser("fuzz", help="run the fuzzers")
    sub.add_argument("names", nargs="*", metavar="NAME", help="a target in tests/fuzz")
    sub.add_argument("--seconds", type=int, default=fuzz.DEFAULT_SECONDS, help="for each target")

    commands.add_parser("builds", help="build every way, on Debian 12 and 13, packages too")

    sub = commands.add_parser("ports", help="do the main job on other CPUs and distributions")
    sub.add_argument("names", nargs="*", metavar="NAME", help=", ".join(ports.NAMES))

    vm_tests = commands.add_parser("vm", help="run the VM tests")
    vm_tests.add_argument(
        "--kernel", choices=[*KERNEL_NAMES, "debug"], help="default: the first two"
    )
    testing = commands.add_parser("testing", help="test what needs Debian testing's GnuTLS")
    for sub in (vm_tests, testing):
        sub.add_argument("-k", metavar="EXPRESSION", help="select tests by name, as pytest does")
        add_long_option(sub)
        sub.add_argument("-v", "--verbose", action="store_true", help="show the VM's console")


def add_tool_commands(commands):
    sub = commands.add_parser("chroot", help="run a command natively, in the guest's tree")
    sub.add_argument("argv", nargs=argparse.REMAINDER, metavar="COMMAND")

    sub = commands.add_parser("build", help="build some of ninja's targets, under build-tests/")
    sub.add_argument("flavour", choices=build.OPTIONS)
    sub.add_argument("targets", nargs="*", metavar="TARGET")

    commands.add_parser("native", help="run tests/native; further arguments go to pytest")

    sub = commands.add_parser("exec", help="run a command in a VM that has the project installed")
    sub.add_argument("--kernel", choices=KERNEL_NAMES, default="backports")
    sub.add_argument("--smp", type=int, default=Machine.smp, help="number of CPUs")
    sub.add_argument("--memory-mb", type=int, default=Machine.memory_mb)
    sub.add_argument("--append", default="", help="further kernel arguments")
    sub.add_argument("--qemu-flags", default="", help="further QEMU flags; the VM boots anew")
    sub.add_argument("--needs", action="append", default=[], metavar="HOOK")
    sub.add_argument("--no-install", action="store_true", help="keep Debian's ktls-utils")
    sub.add_argument("argv", nargs="+", metavar="COMMAND")


def parse_arguments():
    parser = argparse.ArgumentParser(prog="tests/run", description=__doc__)
    parser.set_defaults(paths=(), fix=False, only=(), names=(), seconds=fuzz.DEFAULT_SECONDS)
    parser.set_defaults(kernel=None, k=None, long=False, verbose=False)
    add_long_option(parser)
    commands = parser.add_subparsers(dest="command")
    add_test_commands(commands)
    add_tool_commands(commands)
    return parser.parse_args()


def run_stage(stage, args, report):
    selection = ["-k", args.k] if args.k else []
    if stage == "lint":
        lint.run(Tree(), report, args.paths, args.fix, args.only)
    elif stage == "unit":
        unit.run(Tree(), report, args.names, args.long)
    elif stage == "fuzz":
        fuzz.run(Tree(), report, args.names, args.seconds)
    elif stage == "builds":
        builds.run(report)
    elif stage == "ports":
        ports.run(report, args.names)
    elif stage == "vm":
        kernel = Tree().debug_kernel() if args.kernel == "debug" else args.kernel
        kernels = [kernel] if kernel else KERNEL_NAMES
        vm.run(Tree(), report, kernels, selection, args.long, args.verbose)
    else:
        tree = Tree("testing")
        selection = selection or ["-m", "gnutls"]
        vm.run(tree, report, list(tree.kernels), selection, args.long, args.verbose)


def run_tests(args):
    report = Report()
    for stage in [args.command] if args.command else ["lint", "unit", "fuzz", "builds", "vm"]:
        try:
            run_stage(stage, args, report)
        except HarnessError as error:
            report.add("failed", stage, str(error))
    return report.finish()


def main():
    if sys.argv[1:2] == ["native"]:
        return unit.run_native(Tree(), sys.argv[2:])
    args = parse_arguments()
    if args.command == "chroot":
        return subprocess.call(Tree().command(*args.argv or ["bash"]))
    if args.command == "build":
        build.compile_targets(Tree(), args.flavour, *args.targets)
        return 0
    if args.command == "exec":
        hardware = (args.smp, args.memory_mb, args.append, args.qemu_flags)
        machine = Machine("exec", *hardware, install=not args.no_install)
        return vm.execute(Tree(), args.kernel, machine, shlex.join(args.argv), args.needs)
    return run_tests(args)


# Each QEMU dies with this process, and the cache holds only what was finished.
signal.signal(signal.SIGINT, signal.SIG_DFL)
os.umask(0o022)
try:
    sys.exit(main())
except HarnessError as error:
    sys.exit(f"tests/run: {error}")
