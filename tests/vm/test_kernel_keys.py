# SPDX-License-Identifier: GPL-2.0-or-later
"""docs/kernel-keys.md: NVMe PSKs at boot, their rotation, and nfstlskey."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import ctl, daemon, keyring, manual, net, nvme
from support.system import kernel_at_least, replace_file, run, wait_for

PAGE = manual.page("kernel-keys.md")
PSKS = Path("/etc/tlshd/psks")


def loaded():
    """Maps each identity in .nvme to its serial."""
    listing = run("keyctl", "list", keyring.find(".nvme")).stdout
    return {name: int(serial) for serial, name in re.findall(r"(\d+): .* psk: (.*)", listing)}


def forget_all():
    """As a reboot does."""
    run("keyctl", "clear", "%:.nvme")
    shutil.rmtree("/run/tlshd-psks", ignore_errors=True)


@pytest.fixture
def saved(tlshd, nvme_target, monkeypatch, workdir):
    """One key is in the file and in the keyring. This gives its identity."""
    for name in ("key", "new_key"):
        monkeypatch.setenv(name, run("nvme", "gen-tls-key", "--hmac=1").stdout.strip())
    monkeypatch.setenv("host", nvme.HOST_NQN)
    monkeypatch.setenv("subsystem", nvme.SUBSYSTEM_NQN)
    PAGE["Load NVMe PSKs at boot"].follow(workdir)
    nvme_target.listen()
    (identity,) = loaded()
    monkeypatch.setenv("old_digest", identity.split()[-1])
    yield identity
    print(run("journalctl", "-n", "20", "-u", "tlshd-psks").stdout)
    run("systemctl", "disable", "--now", "tlshd-psks")
    PSKS.unlink(missing_ok=True)
    forget_all()


def identities():
    return {session["identity"] for session in ctl.sessions()}


def test_rotation(tlshd, pki, saved, nvme_host, workdir):
    forget_all()
    run("systemctl", "restart", "tlshd-psks")
    with nvme_host.connect("--tls", "--reconnect-delay=1") as controller:
        PAGE["Rotate a PSK"].follow(workdir)
        (new,) = loaded()
        controller.compare_data()
        assert identities() == {saved} != {new}

        option = PAGE["Close the sessions of a removed PSK"].block("ini")
        replace_file(tlshd.config, daemon.config_text(pki) + option)
        daemon.expect(tlshd.message("was closed"), cause="psk-unknown", identity=saved)
        controller.compare_data()
        wait_for(lambda: identities() == {new}, "the new key to be in use")


@pytest.mark.long
def test_the_file(saved):
    def load(**options):
        return ctl.ask("load-psks", **options)

    line, before = PSKS.read_text(), loaded()
    spaced = line.strip().replace(" ", "\t ")
    PSKS.write_text(f"\ufeff# Für host1\r\n\r\n  {spaced} \r\n")
    assert load() == {"added": 0, "replaced": 0, "unchanged": 1, "removed": 0}

    key = line.split()[-1]
    damaged = key[:20] + ("B" if key[20] == "A" else "A") + key[21:]
    for text, words in {
        f"\n{saved} {damaged}": "psks:2: the key's checksum is wrong",
        key: "psks:1: the key has no identity",
        f"{line}{saved} {os.environ['new_key']}": "psks:2: an earlier line has another key",
    }.items():
        PSKS.write_text(text)
        error = load(status=1)["error"]
        assert words in error and key[21:-2] not in error
    PSKS.write_text("")
    PSKS.chmod(0o640)
    assert "chmod 600" in load(status=1)["error"]
    assert loaded() == before

    PSKS.chmod(0o600)
    PSKS.write_text(line)
    run("nvme", "tls-key", "--import", "--keyfile", PSKS)
    assert loaded() != before, "nvme-cli's import now keeps a key, so it may serve instead"
    PSKS.write_text("")
    assert load()["removed"] == 1 and loaded() == {}


@pytest.mark.long
def test_credential(saved, nvme_host, workdir):
    forget_all()
    nvme_host.refused()
    try:
        PAGE["Keep them encrypted"].follow(workdir)
    finally:
        shutil.rmtree("/etc/systemd/system/tlshd-psks.service.d")
        Path("/etc/credstore.encrypted/tlshd-psks").unlink()
        run("systemctl", "daemon-reload")
    assert not PSKS.exists()
    nvme_host.works()


@pytest.mark.long
def test_keys_are_there_when_the_target_starts(saved, swap_file):
    """Debian does not package nvmetcli, so a unit of that name stands in."""
    unit = "[Unit]\nDefaultDependencies=no\n[Service]\nType=oneshot\n"
    unit += "ExecStart=cp /proc/keys /run/keys-at-start\n"
    swap_file("/run/systemd/system/nvmet.service", unit)
    run("systemctl", "daemon-reload")
    run("systemctl", "stop", "tlshd-psks")
    forget_all()
    run("systemctl", "start", "nvmet")
    assert f"{loaded()[saved]:08x} " in Path("/run/keys-at-start").read_text()


def nfstlskey(*arguments, status=0):
    result = run("nfstlskey", *arguments, check=False)
    assert result.returncode == status, result.stdout
    return result.stdout


def files_of(identity):
    return "--cert", identity.cert_file, "--key", identity.key_file


def test_nfstlskey(tlshd, pki, nfsd, swap_file, workdir):
    if not kernel_at_least("6.17"):
        assert "came with Linux 6.17" in nfstlskey("list", status=1)
        return
    issuer = pki.ca.issue("Intermediate CA", ca=True)
    first, second = issuer.issue_client("first"), pki.ca.issue_client("second")
    (workdir / "backup.pem").write_bytes(first.chain())
    (workdir / "backup.key").write_bytes(first.key_bytes())
    swap_file("/etc/hosts", f"{Path('/etc/hosts').read_text()}{net.ADDRESS} nfs.example.com\n")
    tlshd.configure(client={"x509.name": net.NAME})
    added = PAGE["A certificate for one mount"].follow(workdir)
    try:
        serials = re.match(r"backup: (cert_serial=\d+) (privkey_serial=\d+)\n", added)
        tlshd.handshakes(role="server", result="ok", identity="CN=first")
        assert nfstlskey("show", "backup") == f"{serials[1]},{serials[2]}\n"
        assert "exists" in nfstlskey("add", "backup", *files_of(second), status=1)
        mixed = ("-c", second.cert_file, "-k", first.key_file)
        assert "does not match" in nfstlskey("update", "backup", *mixed, status=1)

        assert nfstlskey("update", "backup", *files_of(second)) == serials[0]
        run("ss", "-K", "-t", "dport", "=", ":2049")
        Path("/mnt/after-the-update").touch()
        tlshd.handshakes(role="server", result="ok", identity="CN=second")
    finally:
        run("umount", "/mnt")
    assert nfstlskey("list") == "backup\n"
    assert nfstlskey("remove", "backup") == nfstlskey("list") == ""
    assert "no identity" in nfstlskey("show", "backup", status=1)
