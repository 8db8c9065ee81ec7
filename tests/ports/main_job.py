# SPDX-License-Identifier: GPL-2.0-or-later
"""The main job, in a guest that has no systemd. Any failure ends it before its last line."""

import json
import os
import subprocess
from pathlib import Path

from support import crypto_policies, daemon, keyring, net, nfs, nvme, process
from support.pki import Pki
from support.system import replace_file, run, wait_for

PRODUCT = ("chroot", "/product")
LOG = Path("/run/log")


def ask(*arguments):
    return json.loads(run(*PRODUCT, "/usr/sbin/tlshdctl", "--json", *arguments).stdout)


def configure(**changes):
    replace_file(daemon.CONFIG, daemon.config_text(pki, **changes))


def has_logged(text):
    assert tlshd.poll() is None, "tlshd has exited"
    return text in LOG.read_text()


print(*os.uname()[2:])
print(run(*PRODUCT, "/usr/sbin/sandbox_filter", timeout_s=600).stdout)

if (form := os.environ["POLICY"]) != "none":
    replace_file(Path("/etc/gnutls/config"), crypto_policies.FORMS[form])
run("modprobe", "-a", "tls", "tcp_diag", "sunrpc")
run("ip", "link", "set", "lo", "up")
run("ip", "address", "add", net.ADDRESS, "dev", "lo")
replace_file(Path("/etc/hosts"), f"{net.ADDRESS} {net.NAME}\n")
run("mount", "-t", "rpc_pipefs", "pipes", "/var/lib/nfs/rpc_pipefs")
nfs.start_server(start_tracker=["nfsdcld"])
nvme.load_modules()
nvme.Psk().store(keyring.Keys())

pki = Pki()
configure()
print(run(*PRODUCT, daemon.OURS, "--check", "--strict").stdout)
tlshd = subprocess.Popen([*PRODUCT, daemon.OURS, "--stderr"], stderr=LOG.open("w"))
try:
    wait_for(lambda: has_logged("is ready"), "tlshd to start")
    children = [process.status(pid) for pid in process.children(tlshd.pid)]
    assert children and all(each["Seccomp"] == "2" for each in children)

    target, client = nvme.Target(), nfs.Client()
    target.listen()
    nvme.Host().works()
    with client.mount("mtls", path="/mtls") as mount:
        mount.compare_data()
        assert "CN=client" in [session["identity"] for session in ask("sessions")["sessions"]]
    assert ask("status")["healthy"]

    configure(server={"x509.crl": pki.ca.crl_file(pki.client)})
    ask("reload")
    client.refused("mtls", path="/mtls")
    wait_for(lambda: has_logged("[cert-revoked]"), "the refusal to be logged")

    configure(client={"tls.suites": "TLS_CHACHA20_POLY1305_SHA256"})
    ask("reload")
    if form == "none":
        client.works("mtls", path="/mtls")
    else:
        client.refused("mtls", path="/mtls")
        wait_for(lambda: has_logged("[no-common-algorithm]"), "the policy to refuse the suite")
finally:
    print(LOG.read_text())
print("ports: the main job is done")
