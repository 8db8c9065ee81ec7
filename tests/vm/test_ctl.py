# SPDX-License-Identifier: GPL-2.0-or-later
"""tlshdctl, against the running daemon and real consumers."""

import contextlib
import os
import re
import signal
import socket
import ssl
import struct
from pathlib import Path

import pytest
from support import ctl, daemon, net, nfs, nvme, openssl, peers
from support.ctl import has, series
from support.policy import fingerprint
from support.system import PATIENCE_S, replace_file, run, wait_for

RUNTIME = Path("/run/tlshd")
HOSTILE = 'x"}\n9 x\\n\x1b[2J\r\x9b\u202e\u2028,"a":"'


def as_user(uid):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


def expiry(identity):
    return int(identity.certificate.not_valid_after_utc.timestamp())


def test_status_and_metrics_explain_a_failed_mount(tlshd, pki, nfs_client):
    tlshd.restart()
    nfs_client.refused(host=net.OTHER_NAMES[0])
    tlshd.handshakes(2)
    with nfs_client.mount():
        status, shown, metrics = ctl.ask("status"), ctl.text("status"), ctl.metrics()
        as_json = ctl.ask("metrics")["metrics"]
    has(status, healthy=True, config=str(daemon.CONFIG), pid=int(tlshd.property("MainPID")))
    has(status["kernel"], ktls=True, sock_diag=True, sock_destroy=True)
    has(status["sessions"], live=2, foreign=0, flagged=0)
    (failure,) = (f for f in status["failures"] if f["cause"] == "cert-name")
    has(failure, role="client", peer=net.ADDRESS, peer_name=net.OTHER_NAMES[0], refused_by="local")
    assert all(t in shown for t in (failure["detail"], failure["remedy"], pki.server.subject))

    mount = {"role": "client", "mode": "x509"}
    assert metrics[series("tlshd_handshakes_total", **mount, result="ok", cause="none")] == 1
    failed = series("tlshd_handshakes_total", **mount, result="failed", cause="cert-name")
    assert metrics[failed] == failure["count"]
    took = int(tlshd.handshakes(role="client", result="ok")[0]["TLSHD_DURATION_USEC"]) / 1e6
    assert metrics[series("tlshd_handshake_duration_seconds_sum", role="client")] == took
    for bound in ("0.001", "0.1", "1", "10", "+Inf"):
        bucket = series("tlshd_handshake_duration_seconds_bucket", role="client", le=bound)
        assert metrics[bucket] == (took <= float(bound))
    labels = {"section": "authenticate.server", "role": "server", "kind": "certificate"}
    ends = series("tlshd_credential_expiry_timestamp_seconds", **labels, subject="CN=server")
    assert metrics[ends] == min(expiry(pki.server), expiry(pki.ca))
    for sample in as_json:
        labels = {name: value or "" for name, value in sample["labels"].items()}
        earlier = metrics.pop(series(sample["name"], **labels))
        if sample["name"] in ("tlshd_key_max_age_seconds", "tlshd_key_max_bytes"):
            assert sample["value"] >= earlier
        else:
            assert sample["value"] == pytest.approx(earlier)
    assert metrics == {}


def test_health_and_reload(tlshd, pki, connect):
    has(ctl.ask("reload"), ok=True, problems=[], closed=0)
    tlshd.configure(server=pki.ca.issue_server(days=(-9, -2)))
    assert re.search("NOT healthy.*error: .*expired", ctl.text("status", status=1), re.S)

    tlshd.configure(server={"x509.crl": "/srv/no-such.crl"})
    assert "/srv/no-such.crl" in ctl.text("reload", status=1)
    assert tlshd.systemctl("reload", check=False).returncode != 0
    status = ctl.ask("status", status=1)
    assert [c["state"] for c in status["credentials"] if c["kind"] == "crl"] == ["missing"]
    assert ctl.metrics()[series("tlshd_healthy")] == 0

    replace_file(tlshd.config, "[limits]\nhandshakes = many\n")
    has(ctl.ask("reload", status=1), ok=False, config_is_stale=True)

    renewed = pki.ca.issue_server("renewed")
    tlshd.configure(server=renewed)
    tlshd.systemctl("reload")
    assert peers.subject(connect(pki.client)) == renewed.subject
    ctl.call("status")
    tlshd.systemctl("stop")
    assert "not running" in ctl.ask("status", status=3)["error"]


def test_sessions_survive_a_crash_and_a_torn_registry(tlshd, pki, nfs_client, connect):
    mount = nfs_client.mount()
    anonymous = connect(None, net.ADDRESS6)
    before = ctl.sessions()
    (client,) = (s for s in before if s["role"] == "client")
    has(client, peer=net.ADDRESS, peer_port=nfs.PORT, peer_name=net.NAME, protocol="TLS1.3")
    has(client, identity="CN=server", local_identity="CN=client", expires=expiry(pki.server))
    has(client, fingerprint=fingerprint(pki.server), send="software", receive="software")
    assert client["suite"] == tlshd.handshakes(role="client", result="ok")[0]["TLSHD_SUITE"]
    assert client["cipher"].replace("-", "_") in client["suite"]
    assert f"sk:{client['id']:x} " in run("ss", "-Hte", "dport", f":{nfs.PORT}").stdout
    has(ctl.session_of(anonymous), role="server", peer=net.ADDRESS6, identity=None)
    row = rf"^{client['id']} +client .* software +\d+[sm].* CN=server$"
    assert re.search(row, ctl.text("sessions"), re.M)

    (registry,) = RUNTIME.glob("connections-*[0-9]")
    os.kill(tlshd.main_pid(), signal.SIGSTOP)  # or it would repair the file
    with registry.open("ab") as file:
        file.write(registry.read_bytes()[-77:-30])
    tlshd.forget()
    tlshd.systemctl("kill", "--signal=KILL")
    tlshd.message("is ready")
    tlshd.message(registry, "last 47 bytes are damaged")
    assert ctl.sessions() == before
    mount.compare_data()
    mount.close()
    wait_for(lambda: len(ctl.sessions()) == 1, "the mount's sessions to go")


def test_sessions_of_another_daemon(tlshd, other_daemon, pki, connect):
    theirs = other_daemon(daemon.KTLS_UTILS, None).start()
    stream = connect(pki.client)
    theirs.stop()
    tlshd.systemctl("start")
    session = ctl.session_of(stream)
    has(session, role=None, identity=None, since=None, protocol="TLS1.3", receive="software")
    assert session["cipher"].replace("-", "_") in stream.cipher()[0]
    peers.rpc_ping(stream)
    ctl.call("kill", session["id"])
    ctl.await_reset(stream)


def test_kill(tlshd, pki, connect, nfs_client):
    one, two = pki.ca.issue_client("one"), pki.ca.issue_client("two")
    first, second, spared = connect(one), connect(two, net.ADDRESS6), connect(two)
    number = ctl.session_of(first)["id"]
    assert "needs the id" in ctl.call("kill", status=2).stderr
    assert "not an IP address" in ctl.call("kill", "--peer", net.NAME, status=2).stderr
    assert "none was closed" in ctl.call("kill", number, 1 << 40, status=1).stderr
    peers.rpc_ping(first)

    as_openssl = "sha256 Fingerprint=" + bytes.fromhex(fingerprint(one)).hex(":").upper()
    results = ctl.ask("kill", "--fingerprint", as_openssl)["results"]
    assert results == [{"id": number, "result": "closed", "detail": None}]
    ctl.await_reset(first)
    record = tlshd.message(f"Session {number} ", "was closed")
    daemon.expect(record, cause="killed", identity="CN=one", session=str(number))
    ctl.call("kill", "--identity", "CN=two", "--peer", "FD00:0::30")
    ctl.await_reset(second)
    peers.rpc_ping(spared)

    with nfs_client.mount() as mount:
        (old,) = ctl.sessions(role="client")
        ctl.call("kill", old["id"])
        mount.compare_data()
        assert [s["id"] > old["id"] for s in ctl.sessions(role="client")] == [True]


def test_hostile_names_stay_text(tlshd, pki, connect, keys, nvme_target):
    nvme_target.listen()
    known, unknown = nvme.Psk(subsystem=HOSTILE), nvme.Psk(subsystem="other" + HOSTILE)
    known.store(keys)
    evil = pki.ca.issue_client(HOSTILE)
    tlshd.configure(client=evil)
    stream = connect(evil)
    with peers.nvme_client(openssl.psk_client(known)):
        peers.refusal(peers.nvme_client, openssl.psk_client(unknown))
        with pytest.raises((ssl.SSLError, ConnectionError)):
            connect(pki.ca.issue_client(HOSTILE, days=(-9, -2)))
        tlshd.handshakes(2, result="failed")
        listed, table = ctl.sessions(), ctl.text("sessions")
    status = ctl.ask("status")
    assert len(listed) == 2
    assert table.count("\n") == 3
    names = [entry["identity"] for entry in listed + status["failures"][:2]]
    ours = {("role", "client"), ("kind", "certificate")}
    names += [dict(labels)["subject"] for _, labels in ctl.metrics() if ours <= labels]
    assert len(names) == 5
    for name in names:
        assert name.isprintable() and "\\x1b[2J" in name, name

    ctl.call("kill", "--identity", ctl.session_of(stream)["identity"])
    tlshd.message("was closed", "\\x1b[2J")
    lines = (table + ctl.text("status") + ctl.text("status", "--json")).split("\n")
    lines += [v for r in tlshd.messages() for k, v in r.items() if not k.startswith("_")]
    for line in lines:
        assert line.isprintable() and not line.startswith("9 x"), line


def test_control_socket_is_guarded(tlshd, pki, connect):
    def dial(request=b""):
        sock = held.enter_context(socket.socket(socket.AF_UNIX))
        sock.connect(str(RUNTIME / "control"))
        sock.settimeout(PATIENCE_S)
        if request:
            sock.sendall(request)
        return sock

    assert "as root" in ctl.call("status", prefix=as_user(65534), status=3).stderr
    (RUNTIME / "control").chmod(0o666)
    assert "answers only root" in ctl.call("reload", prefix=as_user(65534), status=3).stderr
    (RUNTIME / "control").chmod(0o600)
    with contextlib.ExitStack() as held:
        assert b"too large" in dial(struct.pack("I", 1 << 30)).recv(999)
        assert b"malformed" in dial(struct.pack("I3s", 3, b"abc")).recv(999)
        silent = [dial() for _ in range(20)]
        peers.rpc_ping(connect(pki.client))
        answers = [sock.recv(999) for sock in silent]
        assert sum(b"did not arrive in time" in answer for answer in answers) == 16
        assert sum(b"busy" in answer for answer in answers) == 4
    ctl.call("status")


def test_second_daemon_shares_the_directory(tlshd, other_daemon, pki, connect, nfs_client, workdir):
    stream = connect(pki.client)
    run("mount", "--bind", RUNTIME, workdir)
    second = other_daemon().start(RUNTIME_DIRECTORY=str(workdir))
    run("umount", workdir)
    second.message("tlshdctl cannot reach this daemon", "another tlshd")
    nfs_client.works(netns=net.FAR)
    tlshd.restart()
    second.stop()
    has(ctl.ask("status"), pid=int(tlshd.property("MainPID")))
    has(ctl.session_of(stream), identity="CN=client")
    for left in RUNTIME.glob("connections-*"):
        left.unlink()
    wait_for(lambda: list(RUNTIME.glob("connections-*[0-9]")), "the registry to be written anew")


def test_unprivileged_daemon(tlshd, other_daemon, nfs_client, workdir):
    run("chown", "1234", workdir)
    caps = "--inh-caps=+net_admin --ambient-caps=+net_admin"
    script = f'#!/bin/sh\nexec {" ".join(as_user(1234))} {caps} {daemon.OURS} "$@"\n'
    own = other_daemon(replace_file(workdir / "start", script, 0o755))
    own.configure(client=daemon.pair(None, None), server=daemon.pair(None, None))
    own.spawn(RUNTIME_DIRECTORY=str(workdir))
    own.message("is ready")
    there = ("--runtime-dir", workdir)
    with nfs_client.mount("tls", netns=net.FAR) as mount:
        (session,) = ctl.sessions(*there)
        has(session, role="client", local=net.FAR_ADDRESS, identity="CN=server")
        ctl.call(*there, "kill", session["id"], prefix=as_user(4321), status=3)
        assert "was closed" in ctl.text(*there, "kill", session["id"], prefix=as_user(1234))
        mount.compare_data()


def test_completion_offers_what_help_lists(tlshd, pki, connect):
    def complete(*words):
        script = """
            . /usr/share/bash-completion/completions/tlshdctl
            COMP_WORDS=(tlshdctl "$@") COMP_CWORD=$#
            _tlshdctl && echo "${COMPREPLY[*]}"
        """
        return run("bash", "-c", script, "bash", *words).stdout.split()

    assert {"status", "sessions", "reload", "kill", "metrics"} <= set(complete("--json", ""))
    assert complete("kill", "--f") == ["--fingerprint", "--flagged"]
    number = ctl.session_of(connect(pki.client))["id"]
    assert complete("kill", "") == complete("reconnect", "") == [str(number)]
    assert complete("rec") + complete("reconnect", "--un") == ["reconnect", "--unjudged"]
