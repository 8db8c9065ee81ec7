# SPDX-License-Identifier: GPL-2.0-or-later
"""What a saved file does by itself, what waits for a reload, and the dry run that shows it."""

import re

import pytest
from support import openssl
from support.daemon import config_text
from support.policy import pin
from support.system import replace_file, wait_for

SERVER = "authenticate.server"
MANUAL = {"authenticate": {"auto_reload": "no"}}


def serve(tlshd, identity):
    return tlshd.serve(openssl.client(tlshd.pki.ca, identity))


def await_flag(tlshd, request, cause):
    wait_for(lambda: tlshd.session(request)["flag"] == cause, f"the flag to be {cause}")


def problem_names(tlshd):
    return {problem["name"] for problem in tlshd.ask("status", status=None)["problems"]}


@pytest.fixture
def other(pki):
    return pki.ca.issue_client("other")


@pytest.mark.parametrize("close_flagged", ["no", "yes"])
def test_a_first_allow_rule_only_flags_until_a_reload(tlshd, pki, other, close_flagged):
    listed, left_out = serve(tlshd, pki.client).succeeded(), serve(tlshd, other).succeeded()
    tlshd.configure(
        server={"allow.subject": "CN=client"},
        sections={"authenticate": {"close_flagged": close_flagged}},
    )
    await_flag(tlshd, left_out, "policy-denied")
    assert "it stays open until a reload" in tlshd.session(left_out)["flag_detail"]
    assert "sessions-flagged" in problem_names(tlshd)
    serve(tlshd, other).failed("policy-denied")
    assert not left_out.was_reset
    assert tlshd.reload()["closed"] == 1
    assert (left_out.was_reset, listed.was_reset) == (True, False)


def test_a_typo_in_a_first_allow_rule_can_be_mended(tlshd, pki):
    live = serve(tlshd, pki.client).succeeded()
    for key, typo, claim in (
        ("allow.subject", "CN=clinet", "subject"),
        ("allow.issuer", "CN=nobody", "issuer"),
    ):
        tlshd.configure(server={key: typo})
        wait_for(lambda c=claim: f"has the {c}" in (tlshd.session(live)["flag_detail"] or ""), key)
    tlshd.configure(server={"allow.subject": "CN=client"})
    await_flag(tlshd, live, None)
    assert tlshd.reload()["closed"] == 0


def test_a_reload_that_fails_does_not_close_what_a_first_rule_left_out(tlshd, pki):
    live = serve(tlshd, pki.client).succeeded()
    tlshd.configure(server={"allow.subject": "CN=clinet"})
    await_flag(tlshd, live, "policy-denied")
    tlshd.configure(server={"alow.subject": "CN=client"})
    assert tlshd.reload(status=1)["config_is_stale"]
    assert not live.was_reset


def test_a_first_allow_rule_of_a_new_peer_section_only_flags(tlshd, pki):
    roles = {"allow.subject": "CN=client"}
    tlshd.configure(server=roles)
    tlshd.reload()
    live = serve(tlshd, pki.client).succeeded()
    tlshd.configure(server=roles, sections={f"{SERVER} 127.0.0.1": {"allow.subject": "CN=typo"}})
    await_flag(tlshd, live, "policy-denied")
    assert tlshd.reload()["closed"] == 1


@pytest.mark.parametrize("history", ["reloaded", "restarted", "let it in", "kept it in"])
def test_a_change_to_an_existing_list_closes_with_no_signal(tlshd, pki, other, history):
    if history == "kept it in":
        live, witness = serve(tlshd, pki.client).succeeded(), serve(tlshd, other).succeeded()
    tlshd.configure(server={"allow.subject": "CN=client"})
    if history == "kept it in":
        await_flag(tlshd, witness, "policy-denied")
        wait_for(lambda: tlshd.ask("status")["sessions"]["unchecked"] == 0, "the recheck")
    else:
        live = serve(tlshd, pki.client).succeeded()
    if history == "reloaded":
        tlshd.reload()
    if history == "restarted":
        tlshd.restart()
    tlshd.configure(server={"allow.subject": "CN=somebody else"})
    live.await_reset()


@pytest.mark.parametrize("ban", ["deny.subject", "x509.crl"])
def test_a_ban_closes_what_a_first_allow_rule_would_spare(tlshd, pki, other, ban):
    banned, spared = serve(tlshd, pki.client).succeeded(), serve(tlshd, other).succeeded()
    value = "CN=client" if ban == "deny.subject" else pki.ca.crl_file(pki.client)
    tlshd.configure(server={"allow.subject": "CN=typo", ban: value})
    banned.await_reset()
    await_flag(tlshd, spared, "policy-denied")


def test_a_lost_line_waits_only_if_it_kept_peers_out(tlshd, pki):
    strict = {"x509.require_certificate": "yes"}
    tlshd.configure(server=strict | {"tls.resumption": "yes"})
    tlshd.reload()
    tlshd.configure(server=strict)
    assert problem_names(tlshd) == set()
    tlshd.configure()
    assert "config-held-back" in problem_names(tlshd)
    serve(tlshd, None).failed("cert-required")
    tlshd.reload()
    serve(tlshd, None).succeeded()


def test_a_lost_tuning_line_does_not_hold_back_a_deny_rule(tlshd, pki, other):
    tlshd.configure(server={"tls.expect_no_padding": "no"})
    tlshd.reload()
    denied, kept = serve(tlshd, pki.client).succeeded(), serve(tlshd, other).succeeded()
    tlshd.configure(server={"deny.subject": "CN=client"})
    serve(tlshd, pki.client).failed("policy-denied")
    denied.await_reset()
    assert not kept.was_reset


def test_without_auto_reload_settings_wait(tlshd, pki):
    tlshd.configure(sections=MANUAL)
    tlshd.reload()
    live = serve(tlshd, pki.client).succeeded()
    tlshd.configure(server={"deny.subject": "CN=client"})
    assert problem_names(tlshd) == {"config-awaits-reload"}
    tlshd.message("with auto_reload = no the change waits for a reload")
    tlshd.ctl("status", "--strict", status=1)
    serve(tlshd, pki.client).succeeded()
    assert not live.was_reset
    assert tlshd.reload()["closed"] == 2
    assert problem_names(tlshd) == set()


def test_without_auto_reload_a_comment_or_an_undone_change_is_no_problem(tlshd):
    tlshd.configure(sections=MANUAL)
    tlshd.reload()
    text = tlshd.config.read_text()
    tlshd.configure(server={"deny.subject": "CN=client"}, sections=MANUAL)
    assert problem_names(tlshd) == {"config-awaits-reload"}
    replace_file(tlshd.config, "# Reviewed.\n\n" + text)
    assert problem_names(tlshd) == set()


def test_without_auto_reload_crls_and_certificates_are_followed(tlshd, pki, tmp_path):
    def install(identity):
        replace_file(tmp_path / "cert", identity.chain())
        replace_file(tmp_path / "key", identity.key_bytes(), mode=0o600)

    install(pki.server)
    crl = replace_file(tmp_path / "crl", pki.ca.crl_file().read_text())
    server = {
        "x509.crl": crl,
        "x509.certificate": tmp_path / "cert",
        "x509.private_key": tmp_path / "key",
    }
    tlshd.configure(server=server, sections=MANUAL)
    tlshd.reload()
    tlshd.configure(server=server | {"deny.subject": "CN=client"}, sections=MANUAL)
    install(pki.ca.issue_server("renewed"))
    live = serve(tlshd, pki.client).succeeded()
    assert tlshd.session(live)["local_identity"] == "CN=renewed"
    replace_file(crl, pki.ca.crl_file(pki.client).read_text())
    live.await_reset()
    tlshd.message(f"Session {live.id}", "[cert-revoked]")


TAGS = """\
filters:
  named:
    type: x509.tbs.subject
    pattern: CN={}
tags:
  banned:
    filter: [named]
"""


def test_without_auto_reload_tag_files_wait(tlshd, pki, tmp_path):
    tags = replace_file(tmp_path / "site.yaml", TAGS.format("nobody"))
    settings = {"auto_reload": "no", "tags_directory": tmp_path}
    tlshd.configure(server={"deny.tag": "banned"}, sections={"authenticate": settings})
    tlshd.reload()
    replace_file(tags, TAGS.format("client"))
    assert problem_names(tlshd) == {"config-awaits-reload"}
    serve(tlshd, pki.client).succeeded()
    assert tlshd.reload()["closed"] == 1


def test_the_log_names_what_has_changed(tlshd, pki, tmp_path):
    def logged(path, content, mode=0o644):
        tlshd.forget()
        replace_file(path, content, mode)
        assert problem_names(tlshd) == set()
        (line,) = tlshd.messages("Loaded")
        return line

    (tmp_path / "tags").mkdir()
    tags = replace_file(tmp_path / "tags/site.yaml", TAGS.format("nobody"))
    store = replace_file(tmp_path / "store", pki.ca.chain())
    crl = replace_file(tmp_path / "crl", pki.ca.crl_file().read_text())
    own = replace_file(tmp_path / "own", pki.server.chain())
    server = {"x509.truststore": store, "x509.crl": crl, "x509.certificate": own}
    tlshd.configure(server=server, sections={"authenticate": {"tags_directory": tags.parent}})
    tlshd.reload()

    renewed = pki.ca.issue_server(key=pki.server.key, days=(-1, 200))
    line = logged(own, renewed.chain())
    assert str(own) in line and int(re.search(r"serial (\w+)", line)[1], 16) == renewed.serial
    assert f"valid until {renewed.certificate.not_valid_after_utc:%Y-%m-%d}" in line
    newer = pki.ca.crl_file(pki.ca.issue_client()).read_text()
    assert logged(crl, newer).endswith(f"Loaded x509.crl {crl}")
    assert logged(store, pki.ca.chain() * 2).endswith(f"Loaded x509.truststore {store}")
    assert logged(tags, TAGS.format("anybody")).endswith(f"as {tags} has changed")
    text = tlshd.config.read_text() + "[limits]\nhandshakes = 99\n"
    assert logged(tlshd.config, text).endswith(f"Loaded the configuration from {tlshd.config}")


def draft(tlshd, tmp_path, **keys):
    return replace_file(tmp_path / "draft.conf", config_text(tlshd.pki, **keys))


@pytest.mark.parametrize("close_flagged", ["no", "yes"])
def test_a_dry_run_says_what_the_reload_then_does(tlshd, pki, tmp_path, other, close_flagged):
    revoked, unlisted = pki.ca.issue_client("revoked"), pki.ca.issue_client("unlisted")
    live = [serve(tlshd, who).succeeded() for who in (revoked, unlisted, other, pki.client)]
    file = draft(
        tlshd,
        tmp_path,
        server={
            "x509.crl": pki.ca.crl_file(revoked),
            "allow.subject": "CN=revoked\nallow.subject=CN=other\nallow.subject=CN=client",
            "x509.pin": pin(pki.client),
        },
        sections={"authenticate": {"close_flagged": close_flagged}},
    )
    report = tlshd.ask("reload", "--dry-run", "-c", file)
    assert {row["id"]: (row["action"], row["cause"]) for row in report["sessions"]} == {
        live[0].id: ("close", "cert-revoked"),
        live[1].id: ("close", "policy-denied"),
        live[2].id: ("close" if close_flagged == "yes" else "flag", "cert-pin"),
    }
    assert (report["config"], report["checked"]) == (str(file), 4)
    assert [tlshd.session(request)["flag"] for request in live] == [None] * 4
    serve(tlshd, revoked).succeeded().close()

    replace_file(tlshd.config, file.read_text())
    tlshd.reload()
    closed = {row["id"] for row in report["sessions"] if row["action"] == "close"}
    assert {request.id for request in live if request.was_reset} == closed
    assert (report["would_close"], report["would_flag"]) == (len(closed), 3 - len(closed))


def test_a_dry_run_of_the_daemons_own_file(tlshd, pki):
    live = [serve(tlshd, pki.client).succeeded() for _ in range(20)]
    assert "would close 0 and flag 0" in tlshd.ctl("reload", "--dry-run").stdout
    tlshd.configure(server={"allow.subject": "CN=typo"})
    lines = tlshd.ctl("reload", "--dry-run").stdout.splitlines()
    assert {line.split()[0] for line in lines[1:-1]} == {str(request.id) for request in live}
    assert f"Of 20 sessions, {tlshd.config} would close 20 and flag 0" in lines[-1]
    assert not any(request.was_reset for request in live)


def test_a_dry_run_of_a_broken_file_names_the_line_and_leaves_no_problem(tlshd, tmp_path):
    file = draft(tlshd, tmp_path, server={"alow.dns": "a.test"})
    printed = tlshd.ctl("reload", "--dry-run", "-c", file, status=1).stdout
    assert f"{file}:" in printed and "did you mean allow.dns?" in printed
    assert "A reload would fail" in printed
    assert problem_names(tlshd) == set() and not tlshd.messages("alow.dns")
    tlshd.ctl("reload", "--dry-run", "-c", draft(tlshd, tmp_path))


def test_a_dry_run_refuses_what_it_cannot_try(tlshd, tmp_path):
    missing = tlshd.ctl("reload", "--dry-run", "-c", tmp_path / "missing", status=1)
    assert "missing: No such file" in missing.stderr
    assert "needs --dry-run" in tlshd.ctl("reload", "-c", tlshd.config, status=2).stderr
