# SPDX-License-Identifier: GPL-2.0-or-later
"""tlshd --check, against the real kernel. The unit tests cover each of its findings."""

from support import daemon
from support.system import replace_file, run


def test_check_agrees_with_the_daemon(tlshd, pki, nfs_client):
    good = run(daemon.OURS, "--check").stdout
    assert good.endswith("0 errors, 0 warnings\n"), good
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
