# SPDX-License-Identifier: GPL-2.0-or-later
"""tlshd --check, against the real kernel. The native tests cover each of its findings."""

import shutil
from pathlib import Path

from support import daemon, net, softhsm
from support.system import replace_file, run


def test_check_agrees_with_the_daemon(tlshd, pki, nfs_client):
    good = run(daemon.OURS, "--check").stdout
    assert good.endswith("0 errors, 0 warnings\n"), good
    assert "1 client x509, 1 server unauth, 1 server psk, 1 server x509" in good
    nfs_client.works()

    tlshd.configure(server=pki.ca.issue_server(days=(-9, -2)))
    bad = run(daemon.OURS, "--check", check=False)
    assert bad.returncode == 1
    assert f"error: {daemon.CONFIG}: [authenticate.server] x509.certificate" in bad.stdout
    assert "expired on" in bad.stdout
    nfs_client.refused()


def test_check_needs_no_daemon_and_sees_a_kernel_without_ktls(pki, workdir):
    config = replace_file(workdir / "config", daemon.config_text(pki))
    # A new namespace has no daemon.
    run("unshare", "--net", daemon.OURS, "--check", "-c", config)

    # With /proc hidden, the check asks for kTLS on a socket, which strace answers as such a kernel.
    hidden = 'mount -t tmpfs none /proc && exec "$@"'
    inject = ["strace", "-o", "/dev/null", "-e", "inject=setsockopt:error=ENOENT"]
    argv = ["unshare", "--mount", "sh", "-c", hidden, "sh", *inject]
    result = run(*argv, daemon.OURS, "--check", "-c", config, check=False)
    assert result.returncode == 1
    assert "error: this kernel has no kTLS: it needs CONFIG_TLS" in result.stdout
    assert "[no-ktls]" in result.stdout


def test_the_trials_need_no_privilege():
    config = replace_file(Path("/srv/empty.conf"), "[authenticate]\n")
    nobody = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
    assert "1 client psk, 1 server psk" in run(*nobody, daemon.OURS, "--check", "-c", config).stdout


def test_tools_follow_the_units_file_and_environment(tlshd, pki, nfsd):
    """SoftHSM finds this token only by a variable, as tpm2-pkcs11 finds its store."""
    token, identity = softhsm.Token(), pki.ca.issue_client("on the token")
    token.write("privkey", "client", identity.key_file)
    token.pull()
    store = softhsm.TOKENS.parent
    settings = replace_file(Path("/srv/softhsm2.conf"), f"directories.tokendir = {store}\n")
    keys = daemon.pair(identity.cert_file, token.key("client"))
    config = replace_file(Path("/srv/unit.conf"), daemon.config_text(pki, client=keys))
    unit = ("ExecStart=", f"ExecStart={daemon.OURS} -c {config}", "SupplementaryGroups=softhsm")
    assert run("tlshdctl", "probe", "-c", config, net.NAME, check=False).returncode == 1

    tlshd.override(*unit, f"ReadWritePaths={store}", f"Environment=SOFTHSM2_CONF={settings}")
    shown = run("tlshdctl", "probe", net.NAME).stdout
    assert str(config) in shown and identity.subject in shown
    assert f"read {config}, as the running tlshd does" in run(daemon.OURS, "--check").stdout
    shutil.rmtree(token.pocket)


def test_a_masked_proc_keys_is_named(tlshd, psk, nvme_target):
    nvme_target.listen()
    assert "keyrings-hidden" not in run("tlshdctl", "status").stdout
    tlshd.override("BindReadOnlyPaths=/dev/null:/proc/keys")
    assert "[keyrings-hidden]" in run("tlshdctl", "status").stdout
