# SPDX-License-Identifier: GPL-2.0-or-later
"""The one list of problems, as tlshd --check, tlshdctl status, the log and the metrics show it."""

import contextlib
import json
import os
import shutil
import socket
import subprocess

import fake_worker
import pytest
from certs import x509
from daemon import TLSHD, Daemon
from support import net, openssl
from support.daemon import pair, pair_of
from support.nvme import Psk
from support.pki import SERVER_AUTH, Identity
from support.system import replace_file, wait_for

AES_128, AES_256 = "TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384"
YEAR = (-1, 364)
ENDS_IN_20_DAYS = (-3000, 20)


def listed(tlshd):
    """The problems that status lists."""
    return tlshd.ask("status", status=None)["problems"]


def checked(tlshd):
    """Those that --check lists."""
    return json.loads(tlshd.check("--json", status=None).stdout)["problems"]


def names(problems):
    return sorted(problem["name"] for problem in problems)


def metrics(tlshd, name):
    return [sample for sample in tlshd.ask("metrics")["metrics"] if sample["name"] == name]


def assert_shown(tlshd, name, *texts, severity="warning", beside=None):
    """It is the daemon's only kind of problem, but for the warning `beside`, in status, the metrics
    and the log alike."""
    problems = wait_for(lambda: listed(tlshd), f"the problem {name}")
    assert set(names(problems)) == {name, beside or name}
    problem = next(each for each in problems if each["name"] == name)
    assert problem["severity"] == severity and problem["remedy"]
    assert all(str(text) in problem["text"] for text in texts), problem["text"]
    shown = tlshd.ctl("status", status=int(severity == "error")).stdout
    assert f"{severity}: {problem['text']} [{name}]\n" in shown and "is healthy" not in shown
    tlshd.ctl("status", "--strict", status=1)
    raised = [sample["labels"] for sample in metrics(tlshd, "tlshd_problems") if sample["value"]]
    assert [labels for labels in raised if labels["name"] != beside] == [
        {"name": name, "severity": severity}
    ]
    tlshd.message(f"[{name}]")
    assert tlshd.records(problem=name)[0]["TLSHD_REMEDY"] == problem["remedy"]


def assert_agreed(tlshd, name, *texts, severity="warning", in_check=None, beside=None):
    """The same, and --check finds it in the same words."""
    assert_shown(tlshd, name, *texts, severity=severity, beside=beside)
    assert [p for p in checked(tlshd) if p["name"] != beside] == [
        p | {"severity": in_check or severity} for p in listed(tlshd) if p["name"] != beside
    ]
    tlshd.check("--strict", status=1)


def assert_none(tlshd):
    assert listed(tlshd) == []
    assert "is healthy" in tlshd.ctl("status", "--strict").stdout


def end_of(identity):
    return identity.certificate.not_valid_after_utc.timestamp()


def expiry(tlshd, role, kind):
    samples = metrics(tlshd, "tlshd_credential_expiry_timestamp_seconds")
    (value,) = (
        s["value"] for s in samples if (s["labels"]["role"], s["labels"]["kind"]) == (role, kind)
    )
    return value


def store_of(tlshd, *cas):
    return replace_file(tlshd.directory / "store", b"".join(ca.chain() for ca in cas))


def server_only(tlshd, store, identity):
    keys = f"x509.certificate={identity.cert_file}\nx509.private_key={identity.key_file}\n"
    replace_file(tlshd.config, f"[authenticate.server]\nx509.truststore={store}\n{keys}")
    tlshd.reload()


def bundle():
    """More CAs than are checked one by one, and one of them near its end."""
    return [Identity("Unused", ca=True, days=ENDS_IN_20_DAYS)] + [
        Identity(f"Public {number}", ca=True) for number in range(32)
    ]


def test_a_good_host_has_none_with_any_roles(tlshd, pki):
    both = tlshd.config.read_text()
    client, _, server = both.partition("[authenticate.server]")
    for text in (both, client, "[authenticate.server]" + server, "[authenticate]\n"):
        replace_file(tlshd.config, text)
        assert tlshd.reload()["problems"] == checked(tlshd) == []
        assert_none(tlshd)
    # The daemon may see a file that has lost a role just before the reload, and hold it back.
    logged = {record.get("TLSHD_PROBLEM") for record in tlshd.records()}
    assert logged <= {None, "config-held-back", "config-stale"}
    samples = metrics(tlshd, "tlshd_problems")
    assert len(samples) > 40 and not any(sample["value"] for sample in samples)
    assert len({sample["labels"]["name"] for sample in samples} - {""}) == len(samples)


def test_exit_statuses_of_check(stopped_tlshd):
    tlshd = stopped_tlshd
    assert json.loads(tlshd.check("--strict", "--json").stdout)["ok"]
    tlshd.configure(sections={"limits": {'odd"\\\x1b': 1}})
    assert tlshd.check().stdout.endswith("0 errors, 1 warning\n")
    report = json.loads(tlshd.check("--strict", "--json", status=1).stdout)
    assert (report["ok"], report["config"]) == (False, str(tlshd.config))
    assert 'odd"\\\\x1b' in report["problems"][0]["text"]
    tlshd.config.unlink()
    report = json.loads(tlshd.check("--json", status=1).stdout)
    assert (report["config"], names(report["problems"])) == (None, ["config-unreadable"])


def test_a_role_on_the_systems_trust_store(tlshd):
    for role in ("client", "server"):
        tlshd.configure(**{role: {"x509.truststore": None}})
        tlshd.reload()
        found = [p for p in listed(tlshd) if p["name"] == "system-trust"]
        assert len(found) == 1 and f"[authenticate.{role}] has no" in found[0]["text"]
        assert found[0] in checked(tlshd)


def test_a_mount_shows_that_an_unconfigured_client_is_in_use(tlshd, pki):
    mount = tlshd.connect(openssl.server(pki.server), "unauth").succeeded()
    replace_file(tlshd.config, "[authenticate]\n")
    tlshd.reload()
    assert "system-trust" in names(listed(tlshd))
    mount.close()
    assert_none(tlshd)


def test_a_ca_that_ends_in_20_days(tlshd):
    ca = Identity("Old CA", ca=True, days=ENDS_IN_20_DAYS)
    own = ca.issue_server(days=YEAR)
    server_only(tlshd, store_of(tlshd, ca), own)
    assert_agreed(tlshd, "ca-expiring", "CN=Old CA")
    assert expiry(tlshd, "server", "certificate") == expiry(tlshd, "server", "truststore")
    assert expiry(tlshd, "server", "certificate") == end_of(ca)

    store_of(tlshd, ca, Identity("Old CA", ca=True, days=(-1, 3000), key=ca.key))
    assert_none(tlshd)
    assert expiry(tlshd, "server", "certificate") == end_of(own)


def test_in_a_large_store_only_the_anchors_in_use_count(tlshd, pki):
    old, others = Identity("Old CA", ca=True, days=ENDS_IN_20_DAYS), bundle()
    server_only(tlshd, store_of(tlshd, pki.ca, old, *others), pki.server)
    assert_none(tlshd)
    assert metrics(tlshd, "tlshd_peer_expiry_timestamp_seconds")[0]["value"] is None

    live = tlshd.serve(openssl.client(pki.ca, old.issue_client(days=(-300, 64)))).succeeded()
    assert_shown(tlshd, "peer-expiring", live.id)
    (sample,) = metrics(tlshd, "tlshd_peer_expiry_timestamp_seconds")
    assert sample["value"] == tlshd.ask("status")["sessions"]["first_expiry"] == end_of(old)
    tlshd.restart()
    assert_shown(tlshd, "peer-expiring", live.id)
    live.close()
    assert_none(tlshd)

    server_only(tlshd, tlshd.directory / "store", old.issue_server(days=YEAR))
    assert_agreed(tlshd, "ca-expiring", "CN=Old CA")
    assert expiry(tlshd, "server", "certificate") == end_of(old)


def test_dates_pass_while_the_files_stay(tlshd):
    ca = Identity("CA", ca=True, days=(-1, 3000))
    server_only(tlshd, ca.cert_file, ca.issue_server(days=YEAR))
    assert_none(tlshd)
    tlshd.clock.jump(days=340)
    tlshd.message("[certificate-expiring]")
    assert_agreed(tlshd, "certificate-expiring")
    tlshd.clock.jump(days=30)
    assert_agreed(tlshd, "certificate-expired", severity="error")
    assert tlshd.reload()["ok"]
    tlshd.clock.jump(days=-370)
    assert_none(tlshd)


def test_a_crl_passes_its_next_update_while_loaded(tlshd):
    ca = Identity("CA", ca=True, days=(-1, 3000))
    server_only(tlshd, ca.cert_file, ca.issue_server(days=YEAR))
    replace_file(tlshd.config, f"{tlshd.config.read_text()}x509.crl={ca.crl_file()}\n")
    assert_none(tlshd)
    tlshd.clock.jump(days=29, seconds=3600)
    assert_agreed(tlshd, "crl-expiring")
    tlshd.clock.jump(days=1)
    tlshd.message("[crl-expired]")
    assert_agreed(tlshd, "crl-expired", in_check="error")


def test_connections_that_this_daemon_did_not_judge(tlshd, pki):
    live = tlshd.serve(openssl.client(pki.ca, pki.client)).succeeded()
    tlshd.restart()
    assert_none(tlshd)
    tlshd.stop()
    shutil.rmtree(tlshd.runtime)
    tlshd.start().message("[sessions-unjudged]")
    assert_shown(tlshd, "sessions-unjudged", " 1 live session,")
    assert metrics(tlshd, "tlshd_sessions_unjudged")[0]["value"] == 1
    assert len(tlshd.messages("[sessions-unjudged]")) == 1
    live.close()
    assert_none(tlshd)


def test_a_renewal_that_drops_client_auth(tlshd, pki):
    tlshd.configure(client=pki.ca.issue_client(purposes=[SERVER_AUTH]))
    tlshd.message("[certificate-purpose]")
    assert_agreed(tlshd, "certificate-purpose", "clientAuth", severity="error")
    assert tlshd.reload()["ok"]
    tlshd.configure(client=pki.ca.issue_client())
    assert_none(tlshd)


def test_suites_that_leave_a_loaded_psk_unusable(tlshd):
    only_sha384 = {"tls.suites": AES_256}
    tlshd.configure(client=only_sha384, server=only_sha384)
    assert_none(tlshd)
    psk = Psk()
    serial = tlshd.keys.add("psk", psk.identity, psk.secret)
    assert_agreed(tlshd, "psk-unusable", psk.identity, f"add {AES_128}")
    advice = ("no-common-algorithm", "tls.suites has no suite with SHA-256", f"add {AES_128}")
    tlshd.request("client", "psk", psks=[serial]).failed(*advice)
    tlshd.serve(openssl.psk_client(psk, suites=f"{AES_128}:{AES_256}"), "psk").failed(*advice)
    tlshd.serve(openssl.psk_client(psk), "psk").failed(*advice)

    nvme = {f"authenticate.{r} 127.0.0.1": {"tls.suites": AES_128} for r in ("client", "server")}
    tlshd.configure(client=only_sha384, server=only_sha384, sections=nvme)
    assert_none(tlshd)
    tlshd.connect(openssl.psk_server(psk), "psk", psks=[serial]).succeeded()
    tlshd.serve(openssl.psk_client(psk), "psk").succeeded()


@pytest.mark.parametrize(
    ("key", "option", "old", "new"),
    [("tls.suites", "suites", AES_128, AES_256), ("tls.groups", "groups", "secp384r1", "X25519")],
)
def test_live_sessions_with_an_algorithm_that_is_now_forbidden(tlshd, pki, key, option, old, new):
    stale, fine = (
        tlshd.serve(openssl.client(pki.ca, pki.client, **{option: value})).succeeded()
        for value in (old, new)
    )
    tlshd.configure(server={key: new})
    tlshd.reload()
    assert_shown(tlshd, "sessions-flagged", " 1 live session")
    assert f"{key} forbids" in tlshd.session(stale)["flag_detail"]
    assert tlshd.session(fine)["flag"] is None and not stale.was_reset
    tlshd.configure()
    tlshd.reload()
    assert_none(tlshd)


@pytest.mark.parametrize("role", ["client", "server"])
def test_our_own_certificate_in_our_crl(tlshd, pki, role):
    tlshd.configure(**{role: {"x509.crl": pki.ca.crl_file(pki.ca.issue_client())}})
    assert_none(tlshd)
    tlshd.configure(**{role: {"x509.crl": pki.ca.crl_file(pki.client)}})
    assert_agreed(tlshd, "certificate-revoked", "[authenticate.client]", severity="error")


def test_a_revoked_client_counts_failures_if_the_server_resumes(tlshd, pki):
    """Only then does a client learn the server's verdict. The manual names the other case."""

    def mount():
        """A client offers a ticket only to the port that it came from."""
        sock = socket.create_connection(listener.getsockname())
        served = server.request("server", sock=listener.accept()[0])
        return tlshd.request("client", sock=sock, peer_name=net.NAME), served

    with Daemon(pki) as server, socket.create_server(("127.0.0.1", 0)) as listener:
        server.start()
        for resumed in (None, "yes"):
            assert {end.succeeded().record.get("TLSHD_RESUMED") for end in mount()} == {resumed}
        crl = {"x509.crl": pki.ca.crl_file(pki.client)}
        server.configure(server=crl)
        for resumed in ("yes", None):
            ours, theirs = mount()
            assert theirs.failed("cert-revoked").record.get("TLSHD_RESUMED") == resumed
            ours.failed("peer-refused", "revoked")
            assert ours.record["TLSHD_LOCAL_IDENTITY"] == pki.client.subject
        outcomes = tlshd.ask("status")["handshakes"]["outcomes"]
        assert {o["cause"]: o["count"] for o in outcomes if o["count"]} == {
            "none": 2,
            "peer-refused": 2,
        }
        server.configure(server=crl | {"tls.resumption": "no"})
        server.reload(status=None)
        ours, theirs = mount()
        theirs.failed("cert-revoked")
        ours.succeeded()


def test_a_masked_proc_keys_is_named(tlshd):
    psk = Psk()
    tlshd.keys.add("psk", psk.identity, psk.secret)
    tlshd.serve(openssl.psk_client(psk), "psk").succeeded()
    replace_file(tlshd.kernel.directory / "keyrings-hidden", "")
    refused = tlshd.serve(openssl.psk_client(psk), "psk")
    assert "Load a PSK" not in refused.failed("no-credentials", "/proc/keys").record["TLSHD_REMEDY"]
    tlshd.configure(sections={"authenticate": {"keyrings": ".nvme"}})
    assert_agreed(tlshd, "keyrings-hidden")

    tlshd.configure(sections={"authenticate": {"keyrings": tlshd.keys.keyring(".nvme")}})
    tlshd.reload()
    assert_none(tlshd)
    tlshd.serve(openssl.psk_client(psk), "psk").succeeded()
    tlshd.serve(openssl.psk_client(Psk(subsystem="other")), "psk").failed("psk-unknown")


def test_a_recheck_worker_that_does_not_run(tlshd, pki):
    live = tlshd.serve(openssl.client(pki.ca, pki.client)).succeeded()
    tlshd.children_may_die = True
    with contextlib.ExitStack() as cleanup:
        listener = fake_worker.take_over(tlshd, "recheck", cleanup).listener
        tlshd.configure(server={"deny.subject": pki.client.subject})
        for _ in range(2):
            listener.accept()[0].close()
        assert_shown(tlshd, "recheck-failing", severity="error")
        assert not live.was_reset
    # If a third worker has ended meanwhile, the connection is put off for a minute.
    wait_for(lambda: tlshd.clock.advance(60) or tlshd.ask("sessions") and live.was_reset, "a reset")
    assert_none(tlshd)


def test_expect_no_padding(stopped_tlshd):
    """setarch makes the kernel claim to be 2.6. The unit tests say which releases are safe."""
    tlshd, old_kernel = stopped_tlshd, ("setarch", "--uname-2.6")
    assert_none(tlshd.start(prefix=old_kernel))
    tlshd.configure(server={"tls.expect_no_padding": "yes"})
    tlshd.reload()
    assert_shown(tlshd, "no-padding-ignored", "Linux 2.6.")
    argv = [*old_kernel, TLSHD, "--check", "--json", "-c", tlshd.config]
    assert json.loads(subprocess.check_output(argv, env=tlshd.environment))["problems"] == listed(
        tlshd
    )
    assert "no-padding-on-client" not in names(checked(tlshd))

    tlshd.configure(client={"tls.expect_no_padding": "yes"})
    tlshd.reload()
    assert names(listed(tlshd)) == ["no-padding-ignored", "no-padding-on-client"]
    assert "no-padding-on-client" in names(checked(tlshd))


def mistakes(tlshd, pki):
    """For each kind of problem with the files: its severity, and server keys that cause it."""

    def write(name, content, mode=0o644):
        return replace_file(tlshd.directory / name, content, mode)

    def trusting(name, *cas, crls=()):
        """Our own CA stays in the client's section, so that our chain is known."""
        keys = {"x509.truststore": write(f"{name}.pem", x509.bundle(cas))}
        return keys | {"x509.crl": write(f"{name}.crl", x509.bundle(crls)) if crls else None}

    ca, other, ended = x509.root("A"), x509.root("B"), x509.root("C", days=(-9, -1))
    good, own = ca.crl(), pki.server
    write("cas/ca.pem", pki.ca.chain())
    broken = pki.ca.issue("No CA").issue_server()
    return {
        "config-doubtful": ("warning", {"colour": "blue"}),
        "file-unusable": ("error", {"x509.crl": tlshd.directory / "absent"}),
        "file-skipped": ("warning", {"x509.truststore": write("cas/ca.pem~", ca.pem).parent}),
        "file-damaged": (
            "warning",
            trusting("a", ca) | {"x509.crl": write("page.crl", good.pem + b"<html>404</html>\n")},
        ),
        "key-exposed": ("warning", pair(own.cert_file, write("open.key", own.key_bytes()))),
        "alpn-conflict": ("error", {"rfc9289.strict": "yes", "tls.alpn": "none"}),
        "no-server-certificate": ("warning", pair(None, None)),
        "chain-invalid": ("error", pair_of(broken)),
        "chain-untrusted": ("warning", pair_of(Identity("Elsewhere", ca=True).issue_server())),
        "ca-missing": ("warning", trusting("gap", ca, other.sub_ca())),
        "ca-expired": ("warning", trusting("two", ca, ended)),
        "truststore-expired": ("error", trusting("ended", ended)),
        "crl-required": ("warning", {"x509.revocation": "strict"}),
        "crl-missing": ("warning", trusting("both", ca, other, crls=[good])),
        "crl-unknown-issuer": ("warning", trusting("strange", ca, crls=[good, other.crl()])),
        "crl-bad-signature": (
            "warning",
            trusting("forged", ca, other, crls=[good, other.crl(forged=True)]),
        ),
        "crl-partial": (
            "warning",
            trusting("delta", other, ca, crls=[good, other.crl(number=2, base=1)]),
        ),
    }


@pytest.mark.parametrize("step", [8, pytest.param(1, marks=pytest.mark.long)], ids=["some", "all"])
def test_all_four_views_agree_on_mistakes_in_the_files(tlshd, pki, step):
    errors_in_check = ("file-damaged", "crl-required", "crl-bad-signature")
    for name, (severity, keys) in list(mistakes(tlshd, pki).items())[::-step]:
        tlshd.forget()
        tlshd.configure(server=keys)
        tlshd.reload(status=int(name == "file-unusable"))
        in_check = "error" if name in errors_in_check else None
        beside = "crl-missing" if name in ("crl-bad-signature", "crl-partial") else None
        assert_agreed(tlshd, name, severity=severity, in_check=in_check, beside=beside)


def test_a_configuration_that_is_refused(tlshd):
    tlshd.configure(sections={"limits": {"handshakes": "many"}})
    tlshd.reload(status=1)
    assert_agreed(tlshd, "config-invalid", severity="error", beside="config-stale")


def test_our_chain_is_not_blamed_for_a_trust_store_that_does_not_load(tlshd):
    absent = {"x509.truststore": tlshd.directory / "absent"}
    tlshd.configure(client=absent, server=absent)
    tlshd.reload(status=1)
    assert_agreed(tlshd, "file-unusable", severity="error")


@pytest.mark.long
def test_nor_for_one_on_a_file_system_that_hangs(stopped_tlshd, pki):
    stopped_tlshd.kernel.hang(f"stat {pki.ca.cert_file}")
    assert_shown(stopped_tlshd.start(), "file-unusable", "does not answer", severity="error")
    stopped_tlshd.kernel.hang()


def test_a_crl_that_is_rolled_back(tlshd):
    ca = x509.root("A")
    store = replace_file(tlshd.directory / "store", ca.pem)
    crl = replace_file(tlshd.directory / "crl", ca.crl(number=2).pem)
    tlshd.configure(server={"x509.truststore": store, "x509.crl": crl})
    assert_none(tlshd)
    replace_file(crl, ca.crl(number=1).pem)
    assert_shown(tlshd, "crl-rolled-back", crl)
    tlshd.reload()
    assert_none(tlshd)


@pytest.mark.long
def test_a_section_that_the_systems_policy_leaves_no_suite(stopped_tlshd):
    tlshd = stopped_tlshd
    policy = "[overrides]\ndefault-priority-string = NORMAL:-AES-128-GCM\n"
    tlshd.environment["GNUTLS_SYSTEM_PRIORITY_FILE"] = replace_file(tlshd.directory / "p", policy)
    assert_none(tlshd.start())
    tlshd.configure(server={"tls.suites": AES_128})
    assert_agreed(tlshd, "no-algorithms", "[authenticate.server]", severity="error")


@pytest.mark.long
def test_a_system_policy_whose_least_key_size_cannot_be_learnt(stopped_tlshd):
    tlshd = stopped_tlshd
    policy = "[overrides]\ntls-disabled-group = SECP256R1\ntls-disabled-group = SECP384R1\n"
    policy += "disabled-curve = SECP256R1\ndisabled-curve = SECP384R1\n"
    tlshd.environment["GNUTLS_SYSTEM_PRIORITY_FILE"] = replace_file(tlshd.directory / "p", policy)
    replace_file(tlshd.config, "[authenticate]\n")
    assert_shown(tlshd.start(), "crypto-policy-unknown")
    assert "crypto-policy-unknown" in names(checked(tlshd))
    replace_file(tlshd.config, "[limits]\nhandshakes = 99\n")
    assert names(listed(tlshd)) == ["crypto-policy-unknown"]
    assert len(tlshd.messages("Loaded the configuration")) == 2


@pytest.mark.long
def test_a_second_daemon_cannot_save_its_connections(tlshd, pki):
    """Only its log can say so, since tlshdctl reaches the first."""
    with Daemon(pki) as second:
        second.environment["RUNTIME_DIRECTORY"] = str(tlshd.runtime)
        second.start().message("[registry-unsaved]")
    assert_none(tlshd)


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "severity", "text"),
    [
        ("tags-invalid", "error", "filters: [\n"),
        (
            "tags-doubtful",
            "warning",
            "filters: {f: {type: x509.tbs.validity.notAfter, pattern: 30-01-31 12:00:00}}",
        ),
    ],
)
def test_a_mistake_in_a_tag_file(tlshd, name, severity, text):
    tags = replace_file(tlshd.directory / "tags/a.yaml", text).parent
    tlshd.configure(sections={"authenticate": {"tags_directory": tags}})
    assert_agreed(tlshd, name, severity=severity)


def test_a_kernel_that_cannot_close_connections(stopped_tlshd, pki):
    tlshd = stopped_tlshd
    switch = replace_file(tlshd.kernel.directory / "no-destroy", "")
    assert_shown(tlshd.start(), "cannot-close", "CONFIG_INET_DIAG_DESTROY")
    assert names(checked(tlshd)) == ["cannot-close"] * (os.geteuid() == 0)
    switch.unlink()
    tlshd.restart()
    live = tlshd.serve(openssl.client(pki.ca, pki.client)).succeeded()
    switch.touch()
    tlshd.configure(server={"deny.subject": pki.client.subject})
    assert names(tlshd.reload(status=1)["problems"]) == ["sessions-stuck"]
    assert_shown(tlshd, "sessions-stuck", severity="error", beside="sessions-flagged")
    switch.unlink()
    tlshd.clock.advance(60)
    tlshd.reload()
    assert live.was_reset
    assert_none(tlshd)


def test_a_registry_that_cannot_be_written(tlshd, pki):
    tlshd.serve(openssl.client(pki.ca, pki.client)).succeeded()
    (registry,) = tlshd.runtime.glob("connections-*")
    obstacle = registry.with_suffix(".new")
    obstacle.mkdir()
    registry.unlink()
    assert_shown(tlshd, "registry-failed", registry, severity="error")
    tlshd.reload()
    obstacle.rmdir()
    wait_for(lambda: not listed(tlshd), "the registry to be written again")


@pytest.mark.long
def test_a_peer_whose_recheck_ends_every_worker(tlshd, pki):
    live = tlshd.serve(openssl.client(pki.ca, pki.client)).succeeded()
    tlshd.children_may_die = True
    with contextlib.ExitStack() as cleanup:
        listener = fake_worker.take_over(tlshd, "recheck", cleanup).listener
        tlshd.configure(server={"deny.subject": pki.client.subject})
        for _ in range(3):
            listener.accept()[0].close()
        tlshd.message(f"Session {live.id}", "is flagged")
        assert names(listed(tlshd)) == ["recheck-failing", "sessions-unchecked"]
        tlshd.message("[sessions-unchecked]")
    tlshd.clock.advance(60)
    live.await_reset()
    assert_none(tlshd)
