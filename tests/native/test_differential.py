# SPDX-License-Identifier: GPL-2.0-or-later
"""tlshdctl verify against openssl verify, on random chains and CRLs.

SEED picks another run and COUNT its length. A failure gives the settings that repeat one case:

    tests/run chroot SEED=7 COUNT=1 tests/native/run build-tests/trixie/sanitized -k of_openssl

Where tlshd differs by choice, a function in CHOICES rewrites the case so that OpenSSL has to make
the same choice. The verdicts must then be equal, so a choice cannot hide a fault.
"""

import collections
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

from certs.scenario import Scenario
from certs.site import EXPIRED, FUTURE, run_verify
from certs.x509 import HOST, Certificate, Entry, bundle, unknown_extension

SEED = int(os.environ.get("SEED", 0))
USUAL_COUNT, LONG_COUNT = 60, 1500

# The verdicts, from the best to the worst.
VERDICTS = OK, WARNING, CRL_MISSING, REVOKED, INVALID = range(5)
NAMES = "accepted", "accepted with a warning", "crl-missing", "cert-revoked", "invalid"
X509_V_ERR_CERT_REVOKED = 23
X509_V_ERRORS_OF_CRLS = {3, 8, 11, 12, 33, 35, 36, 44, 54}


def change(item, /, **fields):
    """Changes a certificate or CRL, and drops its encoding. Returns True."""
    vars(item).update(fields)
    vars(item).pop("der", None)
    return True


def rpc_and_any_are_good_purposes(case):
    usual, rpc = f"{case.peer}Auth", f"rpcTLS{case.peer.title()}"
    return [change(c, purposes=[usual]) for c in case.sent if {rpc, "any"} & set(c.purposes)]


def anchors_purposes_and_unknown_extensions_are_not_checked(case):
    return (case.anchor.purposes or case.anchor.extra) and change(
        case.anchor, purposes=[], extra=[]
    )


def make_version_3(certificate, **fields):
    """It gets key identifiers and these fields, but no other extension."""
    kept = "serial subject issuer issuer_name key days digest forged".split()
    fields |= {name: getattr(certificate, name) for name in kept}
    return change(certificate, **vars(Certificate(**fields)))


def anchor_needs_no_basic_constraints(case):
    anchor = case.anchor
    if anchor.version == 1:
        return make_version_3(anchor, ca=True)
    return anchor.ca is None and not anchor.issuer and change(anchor, ca=True, path_length=None)


def cas_of_one_name_need_no_key_identifiers(case):
    if len({each.subject for each in case.path}) == len(case.path):
        return False
    return [
        make_version_3(each) if each.version == 1 else change(each, key_ids=True)
        for each in (*case.sent, case.anchor)
        if each.version == 1 or not each.key_ids
    ]


def leaf_needs_digital_signature(case):
    return case.leaf.usage == ["keyAgreement"] and change(case.leaf, usage=["dataEncipherment"])


def delta_needs_no_freshest_crl(case):
    issuers = [crl.issuer for crl in case.crls if crl.base]
    return [change(c, has_deltas=True) for c in case.crls if c.issuer in issuers and not c.base]


def names_its_issuer(crl):
    return not crl.issuer_name or crl.issuer_name.text.lower() == crl.issuer.subject.text.lower()


def is_sound(crl):
    is_current = crl.days not in (EXPIRED, FUTURE)
    is_understood = unknown_extension(critical=True) not in crl.extra
    return is_current and is_understood and names_its_issuer(crl) and not crl.forged


def is_released(case, certificate, base):
    """Whether a delta lifts the hold that `base` has on it."""
    release = Entry(certificate.serial, "removeFromCRL")
    return any(release in c.entries and c.scope == base.scope and is_sound(c) for c in case.crls)


def is_listed(case, certificate):
    for crl in filter(names_its_issuer, case.crls):
        for entry in crl.entries:
            issuer = entry.issuer or crl.issuer.subject
            if (
                (entry.serial, issuer) == (certificate.serial, certificate.issuer.subject)
                and not crl.forged
                and entry.reason != "removeFromCRL"
                and not (entry.reason == "certificateHold" and is_released(case, certificate, crl))
            ):
                return True
    return False


def any_crl_that_lists_a_certificate_revokes_it(case):
    """OpenSSL looks only at the CRLs that cover it."""
    case.listed = [each for each in case.path[:-1] if is_listed(case, each)]
    return case.listed


def unsound_crl_does_not_hide_a_good_one(case):
    unsound = [crl for crl in case.crls if crl.forged or (crl.base and not is_sound(crl))]
    case.crls = [crl for crl in case.crls if crl not in unsound] or case.crls
    return unsound


def paths_are_tried_in_turn_until_one_is_valid(case):
    if case.twin:
        others = [case.twin if each.key is case.twin.key else each for each in case.path]
        first = next(each for each in case.sent if each.key is case.twin.key)
        case.alternatives = [others, case.path] if first is case.twin else [case.path, others]
    return case.twin


CHOICES = [
    rpc_and_any_are_good_purposes,
    anchors_purposes_and_unknown_extensions_are_not_checked,
    anchor_needs_no_basic_constraints,
    cas_of_one_name_need_no_key_identifiers,
    leaf_needs_digital_signature,
    delta_needs_no_freshest_crl,
    any_crl_that_lists_a_certificate_revokes_it,
    unsound_crl_does_not_hide_a_good_one,
    paths_are_tried_in_turn_until_one_is_valid,
]


class Case(Scenario):
    def __init__(self, seed, directory):
        super().__init__(seed)
        self.seed, self.directory = seed, directory / str(seed)
        self.directory.mkdir()
        self.listed, self.alternatives = [], []
        self.said = []

    def write(self, name, items):
        (self.directory / name).write_bytes(bundle(items))
        return self.directory / name

    def ask_tlshdctl(self):
        role = "server" if self.peer == "client" else "client"
        lines = [f"[authenticate.{role}]", f"x509.truststore = {self.write('ca', [self.anchor])}"]
        if self.revocation:
            lines.append(f"x509.crl = {self.write('crls', self.crls)}")
            lines.append(f"x509.revocation = {self.revocation}")
        config = self.directory / "config"
        config.write_text("\n".join([*lines, ""]))
        flags = ["--server", "--name", HOST] if self.peer == "server" else []
        result = run_verify("--json", "-c", config, *flags, self.write("chain", self.sent))
        assert result.returncode in (0, 1), f"SEED={self.seed} COUNT=1: {result.stderr}"
        report = json.loads(result.stdout)
        self.said.append(f"tlshdctl: {report.get('detail') or report.get('warning')}")
        if result.returncode == 0:
            return WARNING if report.get("warning") else OK
        return {"crl-missing": CRL_MISSING, "cert-revoked": REVOKED}.get(report["cause"], INVALID)

    def run_openssl(self, sent, certificates, *flags):
        """Returns the error codes of each of `certificates` that fails."""
        argv = ["openssl", "verify", "-no-CApath", "-no-CAstore", "-partial_chain", *flags]
        argv += ["-CAfile", self.write("openssl-ca", [self.anchor])]
        argv += ["-untrusted", self.write("openssl-chain", sent)]
        argv += [self.write(f"openssl-{n}", [each]) for n, each in enumerate(certificates)]
        result = subprocess.run(argv, capture_output=True, encoding="utf-8")
        *failures, _ = result.stderr.split("verification failed")
        assert result.stdout.count(": OK") + len(failures) == len(certificates), result.stderr
        self.said += [f"openssl: {line}" for line in re.findall("error .* lookup.*", result.stderr)]
        return [set(map(int, re.findall(r"error (\d+) at", text))) for text in failures]

    def ask_openssl_about(self, path, sent):
        # Level 1 refuses SHA-1, as GnuTLS's default policy does.
        flags = ["-auth_level", "1", "-purpose", f"ssl{self.peer}", "-policy", "anyPolicy"]
        flags += ["-verify_hostname", HOST] * (self.peer == "server")
        if self.run_openssl(sent, [self.leaf], "-policy_check", *flags):
            return INVALID
        if not self.revocation:
            return OK
        # One certificate at a time, since -crl_check_all stops at the first without a CRL.
        flags = ["-crl_check", "-extended_crl", "-use_deltas"]
        flags += ["-CRLfile", self.write("openssl-crls", self.crls)]
        errors = set().union(*self.run_openssl(sent, path[:-1], *flags))
        if X509_V_ERR_CERT_REVOKED in errors or set(path) & set(self.listed):
            return REVOKED
        if errors & X509_V_ERRORS_OF_CRLS:
            return CRL_MISSING if self.revocation == "strict" else WARNING
        return OK

    def ask_openssl(self):
        """Returns the verdict on the first path that is valid apart from its CRLs."""
        verdicts = (
            self.ask_openssl_about(path, [c for c in self.sent if c in path or c in self.extras])
            for path in self.alternatives or [self.path]
        )
        return next((verdict for verdict in verdicts if verdict != INVALID), INVALID)

    def run(self):
        self.ours = self.ask_tlshdctl()
        self.choices = [choice.__name__ for choice in CHOICES if choice(self)]
        self.theirs = self.ask_openssl()
        # An invalid path may be revoked or lack a CRL as well, and tlshd may give that first.
        self.agrees = self.ours == self.theirs or (self.theirs == INVALID and self.ours > WARNING)
        return self

    def __str__(self):
        head = (
            f"SEED={self.seed} COUNT=1: tlshdctl: {NAMES[self.ours]}; openssl: {NAMES[self.theirs]}"
        )
        setup = f"a {self.peer} sends {self.sent} to {self.anchor}; revocation: {self.revocation}"
        return "\n    ".join([head, setup, *self.changes, *self.choices, *self.said])


def test_verdicts_are_those_of_openssl(tmp_path, pytestconfig):
    count = int(os.environ.get("COUNT", LONG_COUNT if pytestconfig.option.long else USUAL_COUNT))
    seeds = range(SEED, SEED + count)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        cases = list(pool.map(Case.run, [Case(seed, tmp_path) for seed in seeds]))
    verdicts = collections.Counter(NAMES[case.theirs] for case in cases)
    print(verdicts, collections.Counter(choice for case in cases for choice in case.choices))
    differences = [str(case) for case in cases if not case.agrees]
    assert not differences, "\n".join([f"{len(differences)} differ:", *differences])
    assert count < USUAL_COUNT or len(verdicts) == len(VERDICTS), "the cases are too much alike"
