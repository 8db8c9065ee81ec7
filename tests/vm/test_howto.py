# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands of docs/nfs.md and nvme.md, and troubleshooting.md on the usual mistakes."""

import re
import subprocess
from pathlib import Path

import pytest
from support import daemon, keyring, manual, net, nvme
from support.pki import Pki
from support.system import run

pytestmark = [pytest.mark.machine("howto"), pytest.mark.timeout(400)]

ETC = Path("/etc/tlshd")
HOST, SUBSYSTEM = "nqn.2024-01.com.example:host1", "nqn.2024-01.com.example:disk1"
TROUBLE = manual.page("troubleshooting.md")


def assert_explained(figure, mistake, text, *words):
    """The message has these words, and whoever looks it up finds it."""
    figure(f"{mistake}:\n{text}")
    assert all(word in text for word in words), text
    assert TROUBLE.found(text), f"troubleshooting.md has no row for: {text}"


def assert_all_said(heading, outputs):
    """Lint cannot look for other programs' messages in our source."""
    section, text = TROUBLE[heading], "\n".join(outputs)
    assert section.found(text) == set(section.quotes()), text


@pytest.fixture
def log(network, shown_journal, pki):
    return daemon.Service(shown_journal, pki)


def look_closer(log, workdir):
    """troubleshooting.md's own commands, on a host that works."""
    overview = TROUBLE.opening().follow(workdir)
    for sign in ("succeeded in", "is healthy", "0 errors, 0 warnings", "ok: the server answered"):
        assert sign in overview

    section, keylog = TROUBLE["Looking closer"], Path("/run/tlshd/keylog")
    assert not keylog.exists() and not log.messages("CLIENT HELLO")
    settings = log.config.read_text()
    log.config.write_text(settings + section.block("ini"))
    section.follow(workdir)
    run("sh", "-ec", "mount.nfs4 nfs.example.com:/ /mnt -o xprtsec=mtls; umount /mnt")
    log.message("CLIENT HELLO")
    assert "CLIENT_TRAFFIC_SECRET_0" in keylog.read_text()
    log.config.write_text(settings)


def mount_hangs(client):
    """Returns a line of the client's daemon, once the kernel has tried several times."""
    argv = [*net.prefix(net.FAR), "mount.nfs4", f"{net.NAME}:/", "/mnt", "-o", "xprtsec=tls"]
    with subprocess.Popen(argv) as mount:
        try:
            message = client.handshakes(3, status="ETIMEDOUT")[0]["MESSAGE"]
            assert mount.poll() is None
        finally:
            mount.kill()
    return message


def test_nfs(log, other_daemon, workdir, figure):
    with open("/etc/hosts", "a") as hosts:
        print(net.ADDRESS, "nfs.example.com", "nfs", file=hosts)
    assert "CN=client1.example.com" in manual.page("nfs.md").follow(workdir)
    Path("/srv/export/file").write_text("through mTLS")
    assert Path("/mnt/file").read_text() == "through mTLS"
    run("umount", "/mnt")
    look_closer(log, workdir)
    said = []

    def mount(server="nfs.example.com", xprtsec="mtls"):
        log.forget()
        result = run(
            "mount.nfs4", f"{server}:/", "/mnt", "-o", f"xprtsec={xprtsec},retry=0", check=False
        )
        assert result.returncode, "the mount succeeded"
        said.append(result.stdout)
        return result.stdout

    def line(role):
        return log.handshake(role)["MESSAGE"]

    assert "incorrect mount option" in mount(xprtsec="mTSL")

    assert "access denied" in mount("nfs")
    assert_explained(
        figure, "short name", line("client"), "wanted the name nfs,", "DNS:nfs.example.com"
    )

    assert "not permitted" in mount(xprtsec="tls")
    assert_explained(figure, "tls for mtls", line("server"), "no client certificate")

    good = {path: path.read_bytes() for path in ETC.iterdir() if path.is_file()}

    def only(changes):
        for path, content in (good | {ETC / name: new for name, new in changes.items()}).items():
            path.write_bytes(content)
        log.systemctl("reload", check=False)

    only({"client.pem": good[ETC / "server.pem"], "client.key": good[ETC / "server.key"]})
    mount()
    assert_explained(figure, "server's pair on the client", line("server"), "clientAuth")
    assert_explained(
        figure, "as the client sees it", line("client"), "refused by the peer", "CN=nfs.example.com"
    )

    only({"ca.pem": Pki().ca.chain()})
    mount()
    assert_explained(figure, "another CA", line("client"), "CN=Storage CA", "/etc/tlshd/ca.pem")

    only(
        {
            "config": good[ETC / "config"].replace(
                b"\nx509.truststore = /etc/tlshd/ca.pem", b"\nx509.truststore = /etc/tlshd/ca.crt"
            )
        }
    )
    mount()
    status = run("tlshdctl", "status", check=False).stdout
    assert_explained(figure, "mistyped path", status, "ca.crt: No such file", "no-credentials")

    only({})
    log.systemctl("stop")
    assert_explained(figure, "no daemon", mount(), "No such process")
    probe = run("tlshdctl", "probe", "nfs.example.com", "--timeout=8", check=False).stdout
    assert_explained(figure, "no daemon on the server", probe, "tlshd")
    hang = mount_hangs(other_daemon().start())
    assert_explained(figure, "as a client's daemon sees that", hang, "did not answer")
    assert_all_said("mount", said)


def test_nvme(log, workdir, figure, keys):
    assert f"NVMe1R01 {HOST} {SUBSYSTEM}" in manual.page("nvme.md").follow(workdir)
    run("tlshd", "--check", "--strict")
    run("tlshdctl", "status", "--strict")
    run("nvme", "disconnect", "-n", SUBSYSTEM)
    said = []

    def connect(*flags, host=HOST, port=4420):
        log.forget()
        where = ("-t", "tcp", "-a", net.ADDRESS, "-s", port, "-n", SUBSYSTEM, "--hostnqn", host)
        result = run("nvme", "connect", *where, *flags, check=False)
        assert result.returncode, "it connected"
        said.append(result.stdout)
        return result.stdout

    def connect_with(identity):
        """The host's key is in a keyring of its own, since this one kernel is both ends."""
        ring = keys.add_keyring(f"host{len(keys.added)}")
        key = keys.add("psk", identity, bytes(32), ring)
        log.forget()
        options = (
            f"transport=tcp,traddr={net.ADDRESS},trsvcid=4420,nqn={SUBSYSTEM},hostnqn={HOST},tls"
        )
        with pytest.raises(PermissionError), open("/dev/nvme-fabrics", "r+b", 0) as fabrics:
            fabrics.write(f"{options},hostid={nvme.HOST_ID},keyring={ring},tls_key={key}".encode())

    def line(role):
        return log.handshake(role)["MESSAGE"]

    assert_explained(
        figure, "mistyped NQN", connect("--tls", host=HOST + "x"), "pre-shared TLS key is missing"
    )

    connect()
    assert_explained(figure, "no --tls", line("server"), "NVMe/TCP without TLS", "--tls")
    assert len(log.messages()) == 1

    listing = run("keyctl", "list", keyring.find(".nvme")).stdout
    identity = re.search(r"NVMe1R01 .*", listing)[0]
    connect_with(identity)
    assert_explained(figure, "another secret", line("server"), "another secret")
    assert_explained(figure, "as the host sees it", line("client"), "refused by the peer", "secret")

    connect_with(f"NVMe0R01 {HOST} {SUBSYSTEM}")
    assert_explained(
        figure, "other identity version", line("server"), "no keyring holds", "NVMe0R01"
    )

    log.systemctl("stop")
    connect("--tls")
    log.systemctl("start")

    port = Path("/sys/kernel/config/nvmet/ports/1")
    (port / "subsystems" / SUBSYSTEM).unlink()
    (port / "addr_tsas").write_text("none\n")
    (port / "addr_treq").write_text("not specified\n")
    (port / "subsystems" / SUBSYSTEM).symlink_to(port.parents[1] / "subsystems" / SUBSYSTEM)
    connect("--tls")
    assert_explained(figure, "target without TLS", line("client"), "addr_tsas")
    assert_all_said("nvme, and dmesg", [*said, run("dmesg").stdout])
