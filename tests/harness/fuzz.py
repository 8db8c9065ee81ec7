# SPDX-License-Identifier: GPL-2.0-or-later
"""libFuzzer on each target in tests/fuzz. What it finds interesting is kept between runs."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

from . import build
from .host import CHECKOUT

DEFAULT_SECONDS = 5


def fuzz(tree, directory, name, seconds):
    corpus = directory / "corpus" / name
    (CHECKOUT / corpus).mkdir(parents=True, exist_ok=True)
    seeds = [f"tests/fuzz/seeds/{name}"] if (CHECKOUT / "tests/fuzz/seeds" / name).is_dir() else []
    return tree.run(
        directory / "tests/fuzz" / name,
        *(f"-max_total_time={seconds}", "-max_len=8192", "-len_control=10", "-timeout=60"),
        *("-print_final_stats=1", f"-artifact_prefix={directory}/{name}-", corpus, *seeds),
        UBSAN_OPTIONS="halt_on_error=1:print_stacktrace=1",
        G_DEBUG="fatal-warnings,gc-friendly",
    )


def run(tree, report, names=(), seconds=DEFAULT_SECONDS):
    directory = build.compile_all(tree, "fuzz")
    names = names or sorted(path.stem for path in (CHECKOUT / "tests/fuzz").glob("*.c"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(lambda name: fuzz(tree, directory, name, seconds), names)
        for name, result in zip(names, results, strict=True):
            inputs = re.search(r"number_of_executed_units: (\d+)", result.stdout)
            if result.returncode == 0 and inputs:
                report.add("passed", f"fuzz {name}: {inputs[1]} inputs")
            else:
                report.add("failed", f"fuzz {name}", result.stdout[-6000:])
