# SPDX-License-Identifier: GPL-2.0-or-later
"""Whatever users can type or read by name must be in its man page."""

import re

from .host import CHECKOUT

FLAG = r'\{\s*"([a-z-]+)",\s*(?:\'.\'|0),\s*\w+,\s*(?:\\\s*)?G_OPTION_ARG'

# What it is, where the source has it, and where the manual must.
NAMES = (
    ("key", "config/keys.c", r'\{ SCOPE_\w+, "([\w.]*\w)",', "tlshd.conf.5"),
    ("rule", "config/keys.c", r'RULES\("(\w+)"\)', "tlshd.conf.5"),
    ("cause", "base/cause.c", r'\[CAUSE_(?!NONE)\w+\] =\s*\{\s*"([\w-]+)"', "tlshd.8"),
    ("journal field", "supervisor/**/*.c", r'"(TLSHD_\w+)"', "tlshd.8"),
    ("flag", "main.c", FLAG, "tlshd.8"),
    ("flag", "ctl/**/*.[ch]", FLAG, "tlshdctl.8"),
    ("metric", "ctl/metrics.c", r'(?:family|gauge)\(out, "(\w+)"', "tlshdctl.8"),
)


def undocumented():
    missing = []
    for kind, files, pattern, page in NAMES:
        source = "".join(path.read_text() for path in (CHECKOUT / "src").glob(files))
        text = (CHECKOUT / "man" / page).read_text().replace("\\-", "-")
        names = sorted(set(re.findall(pattern, source)))
        if not names:
            missing.append(f"src/{files}: no {kind} found; the pattern is out of date\n")
        missing += [
            f"man/{page}: lacks the {kind} {name}\n"
            for name in names
            if not re.search(rf"\b(tlshd_)?{re.escape(name)}\b", text)
        ]
    return "".join(missing)
