# SPDX-License-Identifier: GPL-2.0-or-later
"""The config file, the command line and signals: what a user of ktls-utils relies on."""

import os
import re
import signal

import pytest
from support import daemon, net, openssl, peers
from support.daemon import CONFIG, OLD_CONFIG, config_text
from support.system import product, replace_file, run, wait_for

FORMS = {
    "trailing-blanks": lambda text: text.replace("\n", " \t\n"),
    "blanks-round-equals": lambda text: text.replace("=", " = "),
    "indented": lambda text: text.replace("\nx509", "\n\tx509"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order-mark": lambda text: "\ufeff" + text,
    "no-final-newline": str.rstrip,
    "comments": lambda text: text.replace("[", "\n# réglé à la main\n["),
}


@pytest.mark.parametrize("form", FORMS)
def test_config_as_editors_save_it(tlshd, pki, nfsd, form):
    identity = pki.ca.issue_server(form)
    replace_file(CONFIG, FORMS[form](config_text(pki, server=identity)))
    assert peers.served_subject(pki.ca) == identity.subject
    assert not [text for text in tlshd.warnings() if str(CONFIG) in text]


def test_misspellings_get_the_likely_spelling(tlshd, pki, nfsd):
    identity = pki.ca.issue_server("despite")
    sections = {"authentication": {"keyrings": ".nvme"}}
    tlshd.configure(client={"x509.trustore": "/srv"}, server=identity, sections=sections)
    assert peers.served_subject(pki.ca) == identity.subject
    assert tlshd.message("[authentication]", "[authenticate]")["PRIORITY"] == "4"
    assert tlshd.message("x509.trustore", "x509.truststore")["PRIORITY"] == "4"


def test_broken_config_leaves_the_last_good_one(tlshd, pki, nfsd):
    assert peers.served_subject(pki.ca) == pki.server.subject
    replace_file(CONFIG, "# one\n[authenticate.server\n")
    assert peers.served_subject(pki.ca) == pki.server.subject
    tlshd.message(f"{CONFIG}:2")


def test_old_path_wins(tlshd, pki, nfsd):
    identity = pki.ca.issue_server("from the old path")
    debug = {"debug": {"loglevel": 0, "tls": 0, "nl": 0}, "authenticate": {}}
    replace_file(OLD_CONFIG, config_text(pki, server=identity, sections=debug))
    tlshd.restart()
    tlshd.message(f"{CONFIG}: is not read, because {OLD_CONFIG} exists", "[config-shadowed]")
    assert peers.served_subject(pki.ca) == identity.subject
    assert not [text for text in tlshd.warnings() if f"{OLD_CONFIG}:" in text]

    OLD_CONFIG.unlink()
    tlshd.forget()
    tlshd.restart()
    tlshd.message(CONFIG)
    assert peers.served_subject(pki.ca) == pki.server.subject


@pytest.mark.needs("installs")
def test_default_config_serves_psks_and_has_no_certificate(
    tlshd, pki, psk, nfs_client, nvme_target, swap_file
):
    swap_file("/etc/ssl/certs/ca-certificates.crt", pki.ca.cert_file.read_text())
    replace_file(CONFIG, (product("installs") / "fresh/etc/tlshd/config").read_text())
    tlshd.restart()
    assert not [text for text in tlshd.warnings() if str(CONFIG) in text]
    assert not tlshd.messages("unknown")
    nvme_target.listen()
    peers.nvme_client(openssl.psk_client(psk)).close()

    tlshd.handshake("server", result="ok")
    tlshd.forget()
    assert "access denied" in nfs_client.refused("tls")
    tlshd.handshake("server", cause="no-credentials", status="EACCES")
    tlshd.handshake("client", cause="peer-refused", status="EACCES")


@pytest.mark.parametrize("way", ["SIGHUP", "SIGUSR1", "systemctl"])
def test_reload(tlshd, pki, nfsd, way):
    """No file changes, so only the signal can make the daemon load them."""
    assert peers.served_subject(pki.ca) == pki.server.subject
    pid = str(tlshd.main_pid())
    tlshd.forget()
    if way == "systemctl":
        tlshd.systemctl("reload")
    else:
        os.kill(int(pid), getattr(signal, way))
    tlshd.message(CONFIG)
    assert peers.served_subject(pki.ca) == pki.server.subject
    assert tlshd.handshake("server", result="ok")["_PID"] == pid


def test_help_and_version():
    for flag in ("-h", "--help"):
        text = run(daemon.OURS, flag).stdout
        assert all(option in text for option in ("--config", "--stderr", "--version"))
    for flag in ("-v", "--version"):
        assert re.match(r"tlshd \d+\.\d+", run(daemon.OURS, flag).stdout)


@pytest.mark.parametrize("flags", [["--nonsense"], ["-s", "-c", "/srv/absent.conf"]], ids=" ".join)
def test_bad_command_line(flags):
    result = run(daemon.OURS, *flags, check=False, timeout_s=60)
    assert result.returncode > 0 and flags[-1] in result.stdout


def key_log(path):
    return {line for line in path.read_text().splitlines() if not line.startswith("#")}


def test_long_flags_and_key_log(other_daemon, pki, nfsd, workdir):
    process = other_daemon(daemon.OURS, netns=None)
    process.start("--stderr", "--config", process.config, SSLKEYLOGFILE=workdir / "ours")
    context = openssl.client(pki.ca, pki.client)
    context.keylog_filename = workdir / "theirs"
    peers.rpc_client(context).close()

    def lines():
        return [line for line in process.stderr.read_text().splitlines() if net.ADDRESS in line]

    [line] = wait_for(lines, "the handshake's line on standard error")
    assert pki.client.subject in line
    assert len(key_log(workdir / "theirs")) == 5
    wait_for(lambda: key_log(workdir / "ours") == key_log(workdir / "theirs"), "equal key logs")
    assert (workdir / "ours").stat().st_mode & 0o077 == 0


def test_debug_output_holds_no_secret(tlshd, psk, nvme_target, workdir):
    tlshd.configure(sections={"debug": {"loglevel": 9, "tls": 99, "nl": 9}})
    nvme_target.listen()
    context = openssl.psk_client(psk)
    context.keylog_filename = workdir / "keys"
    peers.nvme_client(context).close()
    tlshd.handshake("server", result="ok")

    assert tlshd.messages("CLIENT HELLO")
    log = run("journalctl", "-o", "cat", "-u", "tlshd", "-n", "3000").stdout.lower()
    assert "client hello" in log, "the search must cover the handshake from its start"
    secrets = [psk.secret.hex(), *(line.split()[2] for line in key_log(workdir / "keys"))]
    assert len(secrets) == 6
    assert not [secret for secret in secrets if secret in log]
