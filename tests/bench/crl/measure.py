# SPDX-License-Identifier: GPL-2.0-or-later
"""The CPU time and peak memory of loading a CRL: tlshdctl verify against openssl crl -noout."""

import argparse
import contextlib
import os
import random
import subprocess
import tempfile
from pathlib import Path

ROUNDS = 5
TARGET = 3
GOOD_SERIAL, REVOKED_SERIAL = 1, 2
REASONS = ("keyCompromise", "affiliationChanged", "superseded", "cessationOfOperation")
NEW_KEY = "-newkey ec -pkeyopt group:P-256 -noenc -keyout"

CA_CONFIG = """
[ca]
default_ca = bench
[bench]
database = index
crlnumber = number
default_md = sha256
default_crl_days = 30
unique_subject = no
"""


def openssl(arguments):
    subprocess.run(["openssl", *arguments.split()], check=True, capture_output=True)


def make_site():
    openssl(f"req -x509 {NEW_KEY} ca.key -subj /CN=CA -out ca.pem")
    for name, serial in (("good", GOOD_SERIAL), ("revoked", REVOKED_SERIAL)):
        openssl(
            f"req -x509 {NEW_KEY} {name}.key -subj /CN={name} -out {name}.pem -set_serial {serial}"
            " -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
        )
    Path("ca.cnf").write_text(CA_CONFIG)
    Path("number").write_text("01\n")
    here = Path.cwd()
    Path("config").write_text(
        f"[authenticate.server]\nx509.truststore = {here}/ca.pem\nx509.crl = {here}/crl.pem\n"
    )


def make_crl(entries):
    """As `openssl ca` writes it, with 16-byte serials, and a reason code in each entry."""
    chance = random.Random(entries)
    with open("index", "w") as index:
        for n in range(entries):
            serial = f"{1 << 126 | chance.getrandbits(126):X}" if n else f"{REVOKED_SERIAL:02X}"
            revocation = f"250101000000Z,{chance.choice(REASONS)}"
            print(
                "R", "450101000000Z", revocation, serial, "unknown", "/CN=x", sep="\t", file=index
            )
    openssl("ca -gencrl -config ca.cnf -cert ca.pem -keyfile ca.key -out crl.pem")


def cost(argv):
    """Seconds of CPU, in user and kernel mode, and peak MiB. Both cover its children too."""
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, argv
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(tlshdctl, entries):
    """The two programs take turns, and the cheapest turn of each counts."""
    make_crl(entries)
    verify = [tlshdctl, "verify", "-c", "config"]
    refusal = subprocess.run([*verify, "revoked.pem"], capture_output=True, text=True)
    assert refusal.returncode == 1 and "cert-revoked" in refusal.stdout, refusal
    programs = ([*verify, "good.pem"], ["openssl", "crl", "-noout", "-in", "crl.pem"])
    turns = [[cost(argv) for argv in programs] for _ in range(ROUNDS)]
    (ours_s, ours_mib), (theirs_s, theirs_mib) = map(min, zip(*turns, strict=True))
    print(
        f"{entries:9,} {Path('crl.pem').stat().st_size / (1 << 20):8.1f}"
        f" {ours_s:7.3f} {theirs_s:7.3f} {ours_s / theirs_s:6.2f} {ours_s / entries * 1e6:8.2f}"
        f" {ours_mib:7.0f} {theirs_mib:7.0f}"
        f"  {TARGET} {'met' if ours_s <= TARGET * theirs_s else 'MISSED'}"
    )


def main():
    parser = argparse.ArgumentParser(prog="tests/bench/run crl", description=__doc__)
    parser.add_argument("tlshdctl", help=argparse.SUPPRESS)
    parser.add_argument("entries", nargs="*", type=int, default=[100_000, 1_000_000])
    args = parser.parse_args()
    print(f"{'':18} {'seconds':^15} {'':6} {'µs for':>8} {'peak MiB':^15}")
    print("  entries file MiB   tlshd OpenSSL  ratio an entry   tlshd OpenSSL  target")
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        make_site()
        for entries in args.entries:
            measure(args.tlshdctl, entries)


if __name__ == "__main__":
    main()
