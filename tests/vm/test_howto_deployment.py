# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands and examples of docs/deployment.md."""

import shutil
from pathlib import Path

import pytest
from support import daemon, manual, net, peers, softhsm
from support.policy import Policy
from support.system import run

PAGE = manual.page("deployment.md")
DROP_INS = Path("/etc/systemd/system/tlshd.service.d")
MADE = ("/etc/tlshd/host.pem", "/etc/tlshd/pin", "/etc/credstore.encrypted/host.key")


@pytest.fixture(scope="module", autouse=True)
def undone(nfsd):
    tokens = set(softhsm.TOKENS.iterdir())
    yield
    run("systemctl", "stop", "tlshd.service")
    for directory in (DROP_INS, *set(softhsm.TOKENS.iterdir()) - tokens):
        shutil.rmtree(directory, ignore_errors=True)
    for path in MADE:
        Path(path).unlink(missing_ok=True)
    run("systemctl", "daemon-reload")


@pytest.fixture(autouse=True)
def no_other_drop_in():
    """Each section's own commands make systemd notice."""
    shutil.rmtree(DROP_INS, ignore_errors=True)


@pytest.fixture
def host(pki, workdir):
    """A new server identity, as host.pem and host.key in workdir."""
    identity = pki.ca.issue_server("host")
    (workdir / "host.pem").write_bytes(identity.chain())
    (workdir / "host.key").write_bytes(identity.key_bytes())
    return identity


def replace_identity(tlshd, section):
    assert peers.served_subject(tlshd.pki.ca) == tlshd.pki.server.subject
    Policy(tlshd).write(section.block("ini"), server=daemon.pair(None, None))
    run("tlshd", "--check", "--strict")


def test_token(tlshd, pki, host, workdir):
    section = PAGE["Keys on a PKCS #11 token"]
    section.follow_with_pin(workdir, softhsm.Token.PIN)
    assert not (workdir / "host.key").exists()
    replace_identity(tlshd, section)
    tlshd.message("The token is ready with", "object=host")
    assert peers.served_subject(pki.ca) == host.subject


def test_credential(tlshd, pki, host, workdir):
    section = PAGE["Keys from systemd credentials"]
    section.follow(workdir)
    assert not (workdir / "host.key").exists()
    replace_identity(tlshd, section)
    assert peers.served_subject(pki.ca) == host.subject


def test_namespaces(tlshd, nfs_client, workdir):
    section, storage = PAGE["Further network namespaces"], Path("/run/netns/storage")
    section.follow(workdir)
    Policy(tlshd).write(section.block("ini"))
    run("tlshd", "--check", "--strict")
    assert "No such process" in nfs_client.refused(netns=net.FAR)
    run(*net.prefix(net.FAR), "sh", "-c", f"ip netns attach {storage.name} $$")
    try:
        tlshd.message("Serving the network namespace", storage.name)
        nfs_client.works(netns=net.FAR)
    finally:
        run("ip", "netns", "delete", storage.name)
    tlshd.message("No longer serving the network namespace", storage.name)


def test_without_root(tlshd, pki, nfs_client, workdir):
    both = pki.ca.issue("both", names=[net.NAME])
    shutil.chown(both.key_file, "tlshd")
    tlshd.configure(client=both, server=both)
    assert Path(f"/proc/{tlshd.main_pid()}").owner() == "root"
    PAGE["Without root"].follow(workdir)
    assert Path(f"/proc/{tlshd.main_pid()}").owner() == "tlshd"
    nfs_client.works("mtls", path="/mtls")
