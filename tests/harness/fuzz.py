# SPDX-License-Identifier: GPL-2.0-or-later
"""libFuzzer on each target in tests/fuzz. What it finds interesting is kept between runs."""

import math
import os
import re
from concurrent.futures import ThreadPoolExecutor

from . import build
from .host import CHECKOUT

DEFAULT_SECONDS = 5


def fuzz_once(tree, directory, name, seconds):
    corpus = directory / "corpus" / name
    (CHECKOUT / corpus).mkdir(parents=True, exist_ok=True)
    seeds = [f"tests/fuzz/seeds/{name}"] if (CHECKOUT / "tests/fuzz/seeds" / name).is_dir() else []
    return tree.run(
        *("bash", "-c", 'time "$@"', "bash", directory / "tests/fuzz" / name),
        *(f"-max_total_time={seconds}", "-max_len=8192", "-len_control=10", "-timeout=60"),
        *("-print_final_stats=1", f"-artifact_prefix={directory}/{name}-", corpus, *seeds),
        TIMEFORMAT="CPU seconds: %U %S",
        UBSAN_OPTIONS="halt_on_error=1:print_stacktrace=1",
        G_DEBUG="fatal-warnings,gc-friendly",
    )


def fuzz(tree, directory, name, seconds):
    """libFuzzer goes by the clock, so on a busy machine it is run until it has had the CPU time."""
    inputs, spent = 0, 0.0
    while spent < seconds:
        result = fuzz_once(tree, directory, name, math.ceil(seconds - spent) + 1)
        count = re.search(r"number_of_executed_units: (\d+)", result.stdout)
        if result.returncode != 0 or not count:
            return "failed", f"fuzz {name}", result.stdout[-6000:]
        inputs += int(count[1])
        spent += sum(map(float, re.search(r"CPU seconds: (\S+) (\S+)", result.stdout).groups()))
    return "passed", f"fuzz {name}: {inputs} inputs in {spent:.0f} CPU seconds"


def run(tree, report, names=(), seconds=DEFAULT_SECONDS):
    directory = build.compile_all(tree, "fuzz")
    names = names or sorted(path.stem for path in (CHECKOUT / "tests/fuzz").glob("*.c"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for outcome in pool.map(lambda name: fuzz(tree, directory, name, seconds), names):
            report.add(*outcome)
