# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs tests/vm in the guest. tests/vm/support/plugin.py is the other end of this file."""

import json
import os
import shlex
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import build
from .host import CHECKOUT, HarnessError, say
from .machine import Machine, run_job
from .tree import Tree

PYTEST = ("python3", "-m", "pytest")
SILENCE_MARGIN_S = 180

# These files test the daemon's own logic, so a run on both kernels shares them out.
ONLY_ON = {
    "stable": "check config confinement crashes dtls dtls_tool files fleet loader names"
    " online_checks packages policy privileges probe service storms",
    "backports": "ctl dtls_interop dtls_listener dtls_loss dtls_wolfssl field_cases howto"
    " howto_deployment howto_dtls howto_policy kernel_keys monitoring namespaces"
    " post_quantum protocol resumption revocation_dtls sources tokens trust tunnel_interop",
}


def collect(tree, selection):
    """Lists the selected tests. It runs natively, and leaves their bytecode for the guest."""
    (CHECKOUT / build.directory(tree)).mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=CHECKOUT / build.directory(tree)) as plan:
        path = Path(plan.name).relative_to(CHECKOUT)
        argv = ["-c", "tests/vm/pytest.ini", "--collect-only", "-qq", f"--plan={path}", *selection]
        result = tree.run(*PYTEST, *argv, "tests/vm")
        if result.returncode not in (0, 5):  # 5: no test was selected
            raise HarnessError(f"pytest cannot collect the VM tests:\n{result.stdout}")
        return json.load(plan)


def preamble(tree, machine, install):
    """The start of each job's script."""
    products = f"export PRODUCTS=/src/{build.directory(tree)}/products\n"
    return products + (f"{install}\n" if machine.install else "")


class Batch:
    """The tests that one VM runs."""

    def __init__(self, tree, report, kernel, machine, tests):
        self.tree, self.report, self.kernel, self.machine = tree, report, kernel, machine
        self.waiting = [test["id"] for test in tests]
        self.silence_s = max(test["timeout_s"] for test in tests) + SILENCE_MARGIN_S
        self.job = CHECKOUT / build.directory(tree) / "jobs" / f"{kernel}-{machine.name}"
        self.offset = 0

    def take_results(self):
        path = self.job / "results"
        data = path.read_bytes()[self.offset :] if path.exists() else b""
        for line in data.split(b"\n")[:-1]:
            self.offset += len(line) + 1
            result = json.loads(line)
            self.waiting.remove(result["id"])
            name = f"{self.kernel} {result['id']}"
            self.report.add(result["outcome"], name, result["detail"], result["seconds"])

    def run_job(self, script, on_line):
        """The emulator now and then kills a guest as it starts. No test is ever run again."""
        arguments = (self.tree, self.kernel, self.machine, self.job, script, on_line)
        try:
            return run_job(*arguments, self.silence_s)
        except HarnessError as error:
            if (self.job / "begun").exists():
                raise
            say(f"Starting again, since no test had begun when {error}")
            return run_job(*arguments, self.silence_s)

    def run(self, install, flags, verbose):
        def on_line(line):
            if verbose and line is not None:
                say(f"{self.kernel}: {line}")
            self.take_results()

        files = dict.fromkeys(test.partition("::")[0] for test in self.waiting)
        script = preamble(self.tree, self.machine, install) + (
            f"cat >/tmp/chosen <<'END'\n{json.dumps(self.waiting)}\nEND\n"
            f"cd tests/vm\n"
            f"{shlex.join([*PYTEST, '-v', '--color=no', '--chosen=/tmp/chosen', *flags, *files])}\n"
        )
        try:
            status = self.run_job(script, on_line)
            self.take_results()
            if self.waiting or status not in (0, 1):
                log = (self.job / "console.log").read_text(errors="replace")
                raise HarnessError(f"the job ended with status {status}:\n{log[-4000:]}")
        except HarnessError as error:
            self.take_results()
            first, *rest = self.waiting or [f"machine {self.machine.name}"]
            self.report.add("failed", f"{self.kernel} {first}", str(error))
            for test in rest:
                self.report.add("failed", f"{self.kernel} {test}", "not run: the job had ended")


def is_left_to_another(test, kernel, kernels):
    name = Path(test["id"].partition("::")[0]).stem.removeprefix("test_")
    return any(name in ONLY_ON.get(other, "").split() for other in kernels if other != kernel)


def run(tree, report, kernels, selection=(), long=False, verbose=False):
    tests = collect(tree, [*selection, *["--long"] * long])
    if usual := [test for test in tests if not test["platform"]]:
        run_in(tree, report, kernels, usual, long, verbose)
    if others := [test for test in tests if test["platform"]]:
        run_in(Tree("platforms"), report, ["stable"], others, long, verbose)


def run_in(tree, report, kernels, tests, long, verbose):
    install = build.stage(tree)
    for hook in sorted({hook for test in tests for hook in test["needs"]}):
        build.run_hook(tree, hook, kernels)
    tree.image()

    groups = {}
    for test in tests:
        groups.setdefault(Machine(**test["machine"]), []).append(test)
    flags = ["--long"] * long + ["-s"] * verbose

    def run_kernel(kernel):
        for machine, everything in groups.items():
            group = [test for test in everything if not is_left_to_another(test, kernel, kernels)]
            if not group:
                continue
            say(f"Running {len(group)} tests on the {kernel} kernel, machine {machine.name}")
            Batch(tree, report, kernel, machine, group).run(install, flags, verbose)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(run_kernel, kernels))


def execute(tree, kernel, machine, script, hooks=(), silence_s=1800):
    """Runs a shell script in the guest, shows its output and returns its exit status."""
    install = build.stage(tree) if machine.install else ""
    for hook in hooks:
        build.run_hook(tree, hook, [kernel])

    def show(line):
        if line is not None and "reboot: Power down" not in line:
            say(line)

    job = CHECKOUT / build.directory(tree) / "jobs" / f"{kernel}-{machine.name}"
    script = preamble(tree, machine, install) + script
    return run_job(tree, kernel, machine, job, script, show, silence_s)
