# SPDX-License-Identifier: GPL-2.0-or-later
"""Checks that includes in src/ point one way, and that no two structs have the same name."""

import collections
import graphlib
import re

from .host import CHECKOUT

SOURCE = CHECKOUT / "src"
DEFINITION = re.compile(r"^\} ([A-Z]\w+);|^struct ([A-Z]\w+) \{", re.M)


def read_source():
    """Maps each name to the text of its .c file and its header. The module is left to its own."""
    texts = collections.defaultdict(str)
    for path in SOURCE.rglob("*.[ch]"):
        if not path.is_relative_to(SOURCE / "kdtls"):
            texts[str(path.relative_to(SOURCE).with_suffix(""))] += path.read_text()
    return texts


def circles(texts):
    includes = {
        name: set(re.findall(r'#include "(.*)\.h"', text)) - {name} for name, text in texts.items()
    }
    try:
        graphlib.TopologicalSorter(includes).prepare()
    except graphlib.CycleError as error:
        yield f"these include each other in a circle: {', '.join(error.args[1])}"


def namesakes(texts):
    owners = collections.defaultdict(list)
    for name, text in texts.items():
        for match in DEFINITION.finditer(text):
            owners[match[1] or match[2]].append(name)
    for struct, names in sorted(owners.items()):
        if len(names) > 1:
            yield f"{struct} is defined in {' and '.join(sorted(names))}"


def findings():
    texts = read_source()
    return "".join(f"src: {line}\n" for line in (*circles(texts), *namesakes(texts)))
