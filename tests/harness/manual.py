# SPDX-License-Identifier: GPL-2.0-or-later
"""Holds the manual against the source.

Whatever users can type or read by name must have an entry in its man page, and the troubleshooting
page may quote only what the programs say.
"""

import re
from typing import NamedTuple

from .host import CHECKOUT

STRING = r'"(?:[^"\\\n]|\\.)*"'
FLAG = r'"([\w-]+)",\s*(?:\'.\'|0),\s*\w+,[\s\\]*G_OPTION_ARG_'
LETTER = r"'(.)',\s*\w+,[\s\\]*G_OPTION_ARG_"
CAUSE = r'\[CAUSE_(?!NONE\b)\w+\] =\s*\{\s*"([\w-]+)"'
PROBLEM = r'\[PROBLEM_\w+\] =\s*\{\s*"([\w-]+)"'
COMMAND = r'const Command \w+ = \{\s*\.name = "([\w-]+)"'
FOREIGN = "## What other programs say"  # tests/vm/test_howto.py makes them say it
SEVERITIES = {
    "These are errors, and fail a reload:": "ERROR_ALWAYS",
    "These are errors, but do not fail a reload:": "ERROR_IN_STATUS",
    "These are errors for": "ERROR_IN_CHECK",
    "These are warnings:": "ERROR_NEVER",
}


class Kind(NamedTuple):
    name: str
    pattern: str  # finds its names in the source
    page: str
    entry: str  # what documents one; NAME stands for it
    row: str = ""  # counts them in another way, to show that `pattern` misses none


ITEM = r"^\.It .*(?<!\S)NAME(?!\S)"
CONF, DAEMON, CTL = "man/tlshd.conf.5", "man/tlshd.8", "man/tlshdctl.8"
PAGE_OF_FOLDER = {
    "ctl": CTL,
    "fetch": "man/tlshd-fetch.8",
    "nfstlskey": "man/nfstlskey.8",
    "tunnel": "man/kdtls-tunnel.8",
}
TROUBLE = "docs/troubleshooting.md"
KINDS = (
    Kind("section", r'\{ "([\w.]+)", SCOPE_', CONF, r"^\.Ss .*\[NAME\]"),
    Kind("key", r'\{\s*SCOPE_\w+,\s*"([\w.-]+)",', CONF, ITEM, r'(?<!\()SCOPE_\w+,\s*"[^"]*[^."]"'),
    Kind("rule", r'RULES\("(\w+)"\)', CONF, ITEM, r'\bRULES\(\s*"'),
    Kind("filter", r'\{ "(x509\.\w+\.[\w.]+)", \w+, matches_', "man/tlshd-tags.5", ITEM),
    Kind("cause", CAUSE, DAEMON, ITEM, r"(?m)^ +CAUSE_(?!NONE\b|ERROR\b)\w+,(?: */\*.*)?$"),
    Kind("cause", CAUSE, TROUBLE, r"^\| `\[NAME\]"),
    Kind("problem", PROBLEM, DAEMON, ITEM, r"(?m)^ +PROBLEM_\w+,$"),
    Kind("journal field", r'(?<!getenv\()"(TLSHD_\w+)"', DAEMON, r"^\.(It )?Li .*\bNAME\b"),
    Kind("variable", r'getenv\("(TLSHD_\w+)"', DAEMON, ITEM),
    Kind("message id", r'"([0-9a-f]{32})"', DAEMON, r"\bNAME\b"),
    Kind("command", COMMAND, CTL, r"^\.Ss NAME( |$)", r"(?m)^const Command \w+ ="),
    Kind("metric", r'(?:family|gauge)\(\s*out,\s*"(\w+)"', CTL, r"^\.It .* tlshd_NAME\b"),
    Kind("socket option", r"#define (KDTLS_\w+) 0x6b64", "man/kdtls.7", ITEM),
    Kind("drop", r'\[KDTLS_DROP_\w+\] = "(\w+)"', "man/kdtls-tunnel.8", ITEM),
    Kind("counter", r'"(Dtls[A-Z]\w+)"', "man/kdtls.7", ITEM),
)


def read_tree():
    """The source and the manual, by path."""
    paths = (*CHECKOUT.glob("src/**/*.[ch]"), *CHECKOUT.glob("man/*.[1-9]"), CHECKOUT / TROUBLE)
    return {str(path.relative_to(CHECKOUT)): path.read_text() for path in paths}


def lacking(kind, source, text):
    names = re.findall(kind.pattern, source)
    if not names or (kind.row and len(names) != len(re.findall(kind.row, source))):
        yield f"src: the pattern that finds each {kind.name} is out of date"
    for name in sorted(set(names)):
        if not re.search(kind.entry.replace("NAME", re.escape(name)), text, re.M):
            yield f"{kind.page}: lacks the {kind.name} {name}"


def lacking_flags(path, source, tree):
    """For one source file. The flags of a command must be in that command's part of the page."""
    page = PAGE_OF_FOLDER.get(path.split("/")[1], DAEMON)
    text = tree[page].replace("\\-", "-")
    if command := re.search(COMMAND, source):
        text = "".join(re.findall(rf"^\.Ss {command[1]}\b.*?(?=^\.S[sh] )", text, re.M | re.S))
    long = Kind("flag", FLAG, page, ITEM.replace("NAME", "Fl -NAME"), "G_OPTION_ARG_")
    short = Kind("flag", LETTER, page, ITEM.replace("NAME", "Fl NAME"))
    for kind in (long, short) if re.search(LETTER, source) else (long,):
        yield from lacking(kind, source, text)


def misquoted(source, page):
    """A quote is in a table's first column. An ellipsis in it stands for what varies."""
    literals = re.findall(rf"(?:{STRING}\s*)+", source)
    said = "\n".join(re.sub(r'(?<!\\)"\s+"', "", run).replace('\\"', '"') for run in literals)
    ours = re.sub(rf"^{FOREIGN}\n.*?(?=^## )", "", page, flags=re.M | re.S)
    causes = re.findall(CAUSE, source)
    for cell in re.findall(r"^\| (.*?) \|", ours, re.M):
        for quote in re.findall("`(.*?)`", cell):
            cause, text = re.fullmatch(r"(?:\[([a-z-]+)\](?:: |$))?(.*)", quote).groups()
            parts = (part.strip() for part in text.split("…"))
            if (cause and cause not in causes) or not all(part in said for part in parts):
                yield f"{TROUBLE}: nothing in src says: {quote}"


def misgraded(source, page):
    """The page's lists of problems hold the table's rows, each under its severity, and no more."""
    in_source = set(re.findall(rf"{PROBLEM},\s*(\w+)", source))
    on_page = set()
    for heading, scope in SEVERITIES.items():
        block = re.search(rf"^{re.escape(heading)}\n.*?^\.El$", page, re.M | re.S)
        for names in re.findall(r"^\.It Li (.*)", block[0] if block else "", re.M):
            on_page |= {(name, scope) for name in names.split(" , ")}
    for name, scope in sorted(in_source - on_page):
        yield f"{DAEMON}: does not list the problem {name} as {scope}"
    for name, scope in sorted(on_page - in_source):
        yield f"{DAEMON}: lists {name} as {scope}, and the source does not"


def findings(tree):
    files = {path: text for path, text in tree.items() if path.startswith("src/")}
    source = "".join(files.values())
    for kind in KINDS:
        yield from lacking(kind, source, tree[kind.page])
    with_flags = {path: text for path, text in files.items() if "G_OPTION_ARG_" in text}
    for path, text in (with_flags or {"src/": source}).items():
        yield from lacking_flags(path, text, tree)
    yield from misgraded(source, tree[DAEMON])
    yield from misquoted(source, tree[TROUBLE])


def undocumented():
    return "".join(f"{line}\n" for line in findings(read_tree()))
