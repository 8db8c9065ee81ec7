# SPDX-License-Identifier: GPL-2.0-or-later
"""tlshdctl probe, against the kernel's servers and OpenSSL's."""

import json
import subprocess
import threading

from support import net, nvme, openssl, peers, process
from support.pki import Pki
from support.policy import fingerprint
from support.system import PATIENCE_S, run

PROBE = ("tlshdctl", "probe", f"--timeout={PATIENCE_S}")


def probe(*arguments, **expected):
    """Asserts these members of the JSON report, and returns it."""
    done = run(*PROBE, "--json", *arguments, check=False)
    report = json.loads(done.stdout)
    assert {name: report[name] for name in expected} == expected, done.stdout
    assert done.returncode == (report["result"] != "ok")
    return report


def checks(report):
    return {check["name"]: check["cause"] for check in report["checks"]}


def test_nfsd_accepts_and_refuses_us(tlshd, pki, nfsd):
    report = probe(net.NAME, result="ok", mode="x509", alpn="sunrpc", local_identity="CN=client")
    tlshd.handshake("server", result="ok", identity="CN=client", suite=report["suite"])
    (leaf,) = report["chain"]
    assert leaf["fingerprint"] == fingerprint(pki.server)
    assert {"chain": None, "dates": None, "name": None}.items() <= checks(report).items()
    probe(f"[{net.ADDRESS6}]:/export", "--xprtsec=tls", result="ok", local_identity=None)

    tlshd.configure(client=Pki("Other CA").client)
    probe(net.NAME, stage="request", cause="peer-refused", refused_by="peer")
    text = run(*PROBE, net.NAME, check=False).stdout
    assert "refused by the server" in text
    assert "issued by CN=Test CA" in text


def test_every_failed_check_is_shown(tlshd, pki, nfsd):
    bad = pki.ca.issue_server("line\nbreak", names=["other.test"], days=(-9, -2))
    tlshd.configure(server=bad, client={"x509.crl": pki.ca.crl_file(bad)})
    report = probe(net.NAME, stage="handshake", refused_by="local", local_identity=None)
    failed = {"revocation": "cert-revoked", "dates": "cert-expired", "name": "cert-name"}
    assert {name: cause for name, cause in checks(report).items() if cause} == failed
    assert report["chain"][0]["names"] == ["DNS:other.test"]
    text = run(*PROBE, net.NAME, check=False).stdout
    assert text.count("FAILED") == len(failed)
    assert "\nbreak" not in text


def test_no_daemon_is_needed_and_the_servers_lack_is_named(tlshd, pki, nfsd):
    tlshd.systemctl("stop")
    with peers.rpc_server(openssl.server(pki.server, pki.ca)) as server:
        probe(net.NAME, server.port, result="ok")
        assert (server.sessions[0]["client"], server.sessions[0]["sni"]) == ("CN=client", net.NAME)
    assert "its tlshd runs" in probe(net.NAME, cause="peer-closed")["remedy"]


def test_servers_that_are_not_what_was_meant(tlshd):
    def answer(reply):
        def serve(sock):
            xid = peers.rpc_read(sock)[:4]
            sock.sendall(reply(xid))
            sock.recv(1)

        return peers.Server(serve)

    denied = bytes.fromhex("00000001 00000001 00000001 00000002")
    with answer(lambda xid: peers.rpc_frame(xid + denied)) as server:
        assert "does not offer TLS" in probe(net.NAME, server.port, stage="starttls")["detail"]
    with answer(lambda _: b"SSH-2.0-OpenSSH\r\n") as server:
        assert "not RPC" in probe(net.NAME, server.port, stage="starttls")["detail"]
    with answer(lambda _: b"") as server:
        probe(net.NAME, server.port, "--timeout=1", cause="timeout")
    assert "refused" in probe(net.NAME, server.port, stage="connect")["detail"]
    assert run(*PROBE, f"{net.NAME}:2049", check=False).returncode == 2


def test_it_reads_the_server_without_root_or_keys(tlshd, pki):
    asked, seen = threading.Event(), threading.Event()

    def serve(sock):
        peers.rpc_read(sock)
        asked.set()
        seen.wait()

    secret = pki.client.key.private_numbers().private_value.to_bytes(32)
    with (
        peers.Server(serve) as server,
        subprocess.Popen([*PROBE, net.NAME, str(server.port)], stdout=subprocess.DEVNULL) as parser,
    ):
        try:
            assert asked.wait(PATIENCE_S)
            status = process.status(parser.pid)
            assert status["Uid"].split()[:3] == ["65534"] * 3
            assert (int(status["CapPrm"], 16), status["Seccomp"]) == (0, "2")
            (signer,) = process.children(parser.pid)
            assert secret in process.memory(signer)
            assert secret not in process.memory(parser.pid)
        finally:
            seen.set()


def test_nvme(tlshd, nvme_target, psk, keys):
    nvme_target.listen()
    probe("--nvme", net.ADDRESS, result="ok", psk_identity=psk.identity, peer_port=nvme.PORT)
    tlshd.handshake("server", result="ok", identity=psk.identity)

    other = nvme.Psk(subsystem="nqn.2024-01.test:other")
    serial = other.store(keys)
    assert (
        f'{serial} is "{other.identity}"' in probe("--nvme", net.ADDRESS, result="failed")["detail"]
    )
    with peers.nvme_server(openssl.psk_server(psk)) as server:
        nvme_target.listen(port=nvme.PLAIN_PORT, tls=False)
        probe("--nvme", "--psk", nvme.SUBSYSTEM_NQN, net.ADDRESS, server.port, result="ok")
        probe("--nvme", "--psk", serial, net.ADDRESS, server.port, stage="handshake")
