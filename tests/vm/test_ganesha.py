# SPDX-License-Identifier: GPL-2.0-or-later
"""NFS-Ganesha as the server. It runs in user space, and speaks TLS with OpenSSL."""

import subprocess
from pathlib import Path

import pytest
from support import nfs
from support.pki import Pki
from support.system import replace_file, run, wait_for

pytestmark = [
    pytest.mark.long,
    pytest.mark.needs("sid"),
    pytest.mark.machine("sid"),
    pytest.mark.timeout(600),
]

PORT = 2050
SETTINGS = """
NFS_CORE_PARAM {{ NFS_Port = {port}; Protocols = 4; Enable_UDP = false; Enable_RQUOTA = false; }}
NFSV4 {{ Graceless = true; RecoveryRoot = /srv/ganesha; }}
TLS_CONFIG {{
    Enable_TLS = true;
    TLS_CA_File = {pki.ca.cert_file};
    TLS_Cert_File = {pki.server.cert_file};
    TLS_Key_File = {pki.server.key_file};
}}
"""
EXPORT = """
EXPORT {{
    Export_Id = {number}; Path = /srv/ganesha/{name}; Pseudo = /{name}; XprtSec = {name};
    Access_Type = RW; Squash = None; SecType = sys; Attr_Expiration_Time = 0;
    FSAL {{ Name = VFS; }}
}}
"""
DIRECTORY = Path("/srv/ganesha")


@pytest.fixture(scope="module")
def ganesha(sid, network, pki):
    text = SETTINGS.format(port=PORT, pki=pki)
    for number, name in enumerate(("tls", "mtls"), 1):
        (DIRECTORY / name).mkdir(parents=True)
        text += EXPORT.format(number=number, name=name)
    config, log = replace_file(DIRECTORY / "config", text), replace_file(DIRECTORY / "log", "")
    flags = ["-F", "-f", config, "-L", log, "-p", DIRECTORY / "pid"]
    server = subprocess.Popen(["chroot", sid, "ganesha.nfsd", *flags])
    try:
        wait_for(lambda: "NFS SERVER INITIALIZED" in log.read_text(), "Ganesha to start", 240)
        # It sends STARTTLS before it expects TLS. On a shared CPU, the client must not get between.
        run("chrt", "--all-tasks", "--fifo", "--pid", "1", server.pid)
        yield
    finally:
        print(log.read_text())
        server.kill()
        server.wait()


@pytest.fixture
def client(ganesha):
    made = nfs.Client()
    yield made
    made.close()


@pytest.mark.parametrize("xprtsec", ["tls", "mtls"])
def test_mount_and_reconnect(tlshd, pki, client, ktls, xprtsec):
    with client.mount(xprtsec, path=f"/{xprtsec}", port=PORT) as mount:
        mount.exported = DIRECTORY / xprtsec
        mount.compare_data(1 << 20)
        run("ss", "-K", "-t", "dport", "=", f":{PORT}")
        mount.compare_data()
    tlshd.handshakes(2, role="client", result="ok", identity=pki.server.subject)
    assert ktls["TlsDecryptError"] == 0


def test_it_asks_for_a_certificate_from_its_own_ca(tlshd, client):
    client.refused("tls", path="/mtls", port=PORT)
    tlshd.configure(client=Pki("Other CA").client)
    client.refused("mtls", path="/mtls", port=PORT)
    tlshd.configure()
    client.mount("mtls", path="/mtls", port=PORT)
