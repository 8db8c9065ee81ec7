# SPDX-License-Identifier: GPL-2.0-or-later
"""Other ways to run the daemon, each with the least that the manual says it needs."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest
from support import ctl, daemon, net, process
from support.process import children
from support.system import PATIENCE_S, replace_file, run, wait_for

CREDENTIAL = "/run/credentials/tlshd.service/host.key"
AS_ROOT = ("net_admin", "setuid", "setgid", "kill")
CAP_NET_ADMIN = 12


def test_a_key_from_an_encrypted_credential(tlshd, pki, nfs_client):
    server = pki.ca.issue_server("sealed")
    tlshd.configure(server=daemon.pair(server.cert_file, CREDENTIAL))
    tlshd.message(CREDENTIAL, "LoadCredential=")

    sealed = Path("/etc/credstore.encrypted/host.key")
    sealed.parent.mkdir(0o700, exist_ok=True)
    run("systemd-creds", "encrypt", "--with-key=host", server.key_file, sealed)
    server.key_file.unlink()
    tlshd.forget()
    tlshd.override("LoadCredentialEncrypted=host.key")
    nfs_client.works("mtls", path="/mtls")
    tlshd.handshakes(role="client", result="ok", identity="CN=sealed")
    assert tlshd.complaints() == []


def test_without_root(tlshd, pki, nfs_client, nvme_target, nvme_host, psk):
    both = pki.ca.issue("both", names=[net.NAME])
    keys = daemon.pair(both.cert_file, CREDENTIAL)
    nvme_target.listen()
    nvme_host.works()
    tlshd.configure(client=keys, server=keys)
    tlshd.override(*daemon.drop_in("non-root.conf"), f"LoadCredential=host.key:{both.key_file}")
    tlshd.forget()
    nfs_client.works("mtls", path="/mtls")
    tlshd.handshakes(role="server", result="ok", identity="CN=both")
    assert tlshd.complaints() == []

    supervisor = int(tlshd.property("MainPID"))
    for pid in tlshd.processes():
        status = process.status(pid)
        assert status["Uid"].split()[0] != "0"
        assert int(status["CapPrm"], 16) == (1 << CAP_NET_ADMIN if pid == supervisor else 0)

    assert ctl.ask("status")["healthy"]
    nvme_host.refused()
    tlshd.message("NVMe needs tlshd to run as root")


class Container(contextlib.AbstractContextManager):
    """The daemon as the first process of a PID namespace, with an empty /run and so no journal."""

    def __init__(self, pki, directory, capabilities, user=None, run_mode="rw"):
        client = pki.ca.issue_client("contained")
        os.chown(client.key_file, user or 0, 0)
        directory.chmod(0o755)
        config = replace_file(directory / "config", daemon.config_text(pki, client, None))
        granted = ",".join(["-all", *(f"+{name}" for name in capabilities)])
        limits = [f"--bounding-set={granted}", "--no-new-privs"]
        if user:
            limits += [f"--reuid={user}", f"--regid={user}", "--clear-groups"]
            limits += [f"--inh-caps={granted}", f"--ambient-caps={granted}"]
        self.output = directory / "stderr"
        with self.output.open("w") as stderr:
            self.runtime = subprocess.Popen(
                [*net.prefix(net.FAR), "unshare", "--pid", "--kill-child", "--mount-proc"]
                + [
                    "sh",
                    "-c",
                    f'mount -t tmpfs -o {run_mode} run /run && exec setpriv "$@"',
                    "sh",
                    *limits,
                ]
                + [daemon.OURS, "--stderr", "--config", config],
                env={"PATH": os.environ["PATH"]},
                stderr=stderr,
            )

    def line(self, text):
        def found():
            return [line for line in self.output.read_text().splitlines() if text in line]

        return wait_for(found, f"{text!r} in {self.output}")[0]

    def __exit__(self, *_):
        self.runtime.kill()
        self.runtime.wait()
        print(self.output.read_text())


@pytest.mark.parametrize(
    ("user", "capabilities"), [(None, AS_ROOT), (4242, ["net_admin"])], ids=["root", "user"]
)
def test_as_the_first_process_of_a_container(
    tlshd, pki, workdir, nfs_client, nvme_target, nvme_host, psk, user, capabilities
):
    with Container(pki, workdir, capabilities, user) as container:
        container.line("is ready")
        (pid,) = children(container.runtime.pid)
        assert process.status(pid)["NSpid"].split() == [str(pid), "1"]
        nfs_client.works("mtls", path="/mtls", netns=net.FAR)
        assert container.line("succeeded").startswith("tlshd: Handshake with server")
        tlshd.handshakes(role="server", result="ok", identity="CN=contained")
        if not user:
            for name in ("SYS_CHROOT", "DAC_READ_SEARCH", "LEASE"):
                container.line(f"Without CAP_{name}")
            nvme_target.listen()
            nvme_host.works(netns=net.FAR)

        own = set(children(pid))
        run("nsenter", "--pid", f"--target={pid}", "sh", "-c", "sleep inf >&- 2>&- &")
        (orphan,) = set(children(pid)) - own
        os.kill(orphan, signal.SIGKILL)
        wait_for(lambda: orphan not in children(pid), "the orphan to be reaped")

        os.kill(pid, signal.SIGHUP)
        wait_for(lambda: len(own & set(children(pid))) == 1, "the workers to be replaced")
        os.kill(pid, signal.SIGTERM)
        assert container.runtime.wait(PATIENCE_S) == 0


def test_with_nowhere_to_write(tlshd, pki, workdir, nfs_client):
    with Container(pki, workdir, [*AS_ROOT, "sys_chroot"], run_mode="ro") as container:
        container.line("is ready")
        for loss in ("Workers have no empty root", "tlshdctl cannot reach", "after a restart"):
            assert "Read-only file system" in container.line(loss)
        nfs_client.works("mtls", path="/mtls", netns=net.FAR)


@pytest.mark.parametrize("lacking", [*[[name] for name in AS_ROOT], AS_ROOT], ids="-".join)
def test_a_missing_capability_is_named(network, pki, workdir, lacking):
    with Container(pki, workdir, set(AS_ROOT) - set(lacking)) as container:
        assert container.runtime.wait(PATIENCE_S) == 1
        line = container.line("Cannot start")
        assert [name for name in AS_ROOT if f"CAP_{name.upper()}" in line] == list(lacking)
