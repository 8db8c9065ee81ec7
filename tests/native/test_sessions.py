# SPDX-License-Identifier: GPL-2.0-or-later
"""tlshdctl sessions and reconnect: what they show of a peer's certificate, and what they choose."""

import contextlib
import fcntl
import os
import shutil
import struct
import subprocess

import fake_worker
import pytest
from daemon import TLSHDCTL
from kernel import PATIENCE_S
from support import openssl
from support.nvme import Psk
from support.system import wait_for


def connect(tlshd, identity, **terms):
    return tlshd.serve(openssl.client(tlshd.pki.ca, identity), **terms)


def chosen(tlshd, *options):
    return {session["id"] for session in tlshd.ask("sessions", *options)["sessions"]}


def printed(identity, *options):
    """What openssl x509 prints, as an administrator would paste it."""
    argv = ["openssl", "x509", "-noout", "-in", identity.cert_file, *options]
    return subprocess.check_output(argv, encoding="utf-8").strip()


def facts_of(identity):
    digits = printed(identity, "-fingerprint", "-sha256").partition("=")[2]
    return {
        "issuer": identity.issuer.subject,
        "serial": printed(identity, "-serial").removeprefix("serial="),
        "fingerprint": digits.replace(":", "").lower(),
    }


def facts_in(record):
    names = ("issuer", "serial", "fingerprint")
    return {name: record.get(name, record.get(f"TLSHD_{name.upper()}")) for name in names}


def test_sessions_and_the_journal_name_the_certificate(tlshd, pki):
    served = connect(tlshd, pki.client).succeeded()
    mount = tlshd.connect(openssl.server(pki.server), "unauth").succeeded()
    client, server = facts_of(pki.client), facts_of(pki.server)
    assert (facts_in(served.record), facts_in(mount.record)) == (client, server)
    tlshd.restart()
    assert (facts_in(tlshd.session(served)), facts_in(tlshd.session(mount))) == (client, server)
    shown = tlshd.ctl("sessions", "--long", served.id).stdout
    assert "issued by {issuer}\n".format(**client) in shown and client["fingerprint"] in shown
    assert f"serial {client['serial']}\n" in shown

    tlshd.configure(server={"x509.crl": pki.ca.crl_file(pki.client)})
    tlshd.reload(status=None)
    assert facts_in(tlshd.records(session=str(served.id))[-1]) == client
    assert facts_in(connect(tlshd, pki.client).failed("cert-revoked").record) == client


def test_sessions_are_chosen_by_issuer_and_serial(tlshd, pki):
    lower = pki.ca.issue("Caf\xe9, \x1b\\x CA", ca=True).issue_client()
    first, second = (connect(tlshd, each).succeeded() for each in (pki.client, lower))
    psk = Psk()
    tlshd.keys.add("psk", psk.identity, psk.secret)
    without = tlshd.serve(openssl.psk_client(psk), "psk").succeeded()
    assert set(facts_in(tlshd.session(without)).values()) == {None}
    assert "\x1b" not in tlshd.ctl("sessions", "--long").stdout

    assert chosen(tlshd, "--issuer", pki.ca.subject) == {first.id}
    assert chosen(tlshd, "--issuer", tlshd.session(second)["issuer"]) == {second.id}
    assert chosen(tlshd, "--serial", printed(lower, "-serial")) == {second.id}
    serial = f"00:{pki.client.serial:x}"
    assert chosen(tlshd, "--serial", f"{serial} {pki.ca.subject}") == {first.id}
    assert chosen(tlshd, "--serial", f"{serial} CN=Another CA") == set()
    assert chosen(tlshd, "--serial", serial, "--serial", hex(lower.serial)) == {first.id, second.id}
    for option in ("--serial", "--issuer"):
        assert option in tlshd.ctl("kill", option, "nonsense", status=2).stderr
    tlshd.ctl("kill", "--serial", serial)
    assert (first.was_reset, second.was_reset, without.was_reset) == (True, False, False)


def checksum(body):
    """It is format_checksum() of registry_format.c."""
    state = 2**64 - 1 - len(body)
    for (word,) in struct.iter_unpack("<Q", body + bytes(16 - len(body) % 8)):
        state = (state ^ word) * 0x9E3779B97F4A7C15 % 2**64
        state ^= state >> 29
    return state >> 32


def drop_from_registry(path, ending):
    """Cut each record short where `ending` begins."""
    header, _, rest = path.read_bytes().partition(b"\n")
    kept = header + b"\n"
    while rest:
        end = 8 + int.from_bytes(rest[4:8])
        body, rest = rest[8:end].partition(ending)[0], rest[end:]
        kept += struct.pack(">II", checksum(body), len(body)) + body
    assert ending not in kept
    path.write_bytes(kept)


def test_a_recheck_finds_the_issuer_and_serial_that_2_1_0_did_not_record(tlshd, pki):
    """The unit tests hold a record without them to the bytes that 2.1.0 wrote."""
    live, facts = connect(tlshd, pki.client).succeeded(), facts_of(pki.client)
    tlshd.stop()
    texts = (facts[name].encode() + b"\0" for name in ("issuer", "serial"))
    (registry,) = tlshd.runtime.glob("connections-*")
    drop_from_registry(registry, b"".join(len(text).to_bytes(2) + text for text in texts))
    tlshd.children_may_die = True
    with contextlib.ExitStack() as cleanup:
        fake_worker.take_over(tlshd, "recheck", cleanup)
        tlshd.start()
        assert facts_in(tlshd.session(live)) == facts | {"issuer": None, "serial": None}
        answer = tlshd.ask("sessions", "--serial", facts["serial"], status=1)
        assert "older sessions" in answer["incomplete"]
    wait_for(lambda: facts_in(tlshd.session(live)) == facts, "the recheck", PATIENCE_S)
    assert chosen(tlshd, "--serial", facts["serial"]) == {live.id}


def inherit(tlshd, count):
    """Connections from 127.0.0.11 on, which only the kernel holds and this daemon did not make."""
    addresses = (f"127.0.0.{11 + number}" for number in range(count))
    old = [connect(tlshd, tlshd.pki.client, address=each).succeeded() for each in addresses]
    tlshd.stop()
    shutil.rmtree(tlshd.runtime)
    tlshd.start()
    for each in old:
        each.release()
    return sorted(old, key=lambda each: each.id)


@contextlib.contextmanager
def reconnecting(tlshd, *options, stdout=subprocess.PIPE):
    argv = [TLSHDCTL, "reconnect", "--unjudged", *options]
    with subprocess.Popen(argv, env=tlshd.environment, stdout=stdout) as process:
        try:
            yield process
        finally:
            process.kill()


def test_reconnect_resets_only_what_the_kernel_holds_unjudged(tlshd, pki):
    of_a_program = connect(tlshd, pki.client).succeeded()
    old = inherit(tlshd, 2)
    judged = connect(tlshd, pki.client).succeeded()
    judged.release()
    assert chosen(tlshd, "--unjudged") == {each.id for each in (of_a_program, *old)}
    for wrong in ([], ["--unjudged", "--interval", "-1"], ["--unjudged", "--interval", "nan"]):
        tlshd.ctl("reconnect", *wrong, status=2)
    assert "none was closed" in tlshd.ctl("reconnect", old[0].id, 1 << 60, status=1).stderr
    assert not old[0].was_reset

    results = tlshd.ask("reconnect", "--unjudged", "--interval", "0")["results"]
    expected = {of_a_program.id: "skipped"} | {each.id: "closed" for each in old}
    assert {result["id"]: result["result"] for result in results} == expected
    assert [each.was_reset for each in (of_a_program, *old, judged)] == [False, True, True, False]
    of_a_program.close()
    assert tlshd.ctl("reconnect", "--unjudged").stdout == "No session matches.\n"
    tlshd.ctl("status", "--strict")


def test_reconnect_waits_after_each(tlshd):
    first, second = inherit(tlshd, 2)
    with reconnecting(tlshd, "--interval", "3600") as process:
        assert str(first.id).encode() in process.stdout.readline()
        assert chosen(tlshd) == {second.id}
    assert not second.was_reset


@pytest.mark.parametrize(
    ("same_peer", "options", "left"), [(True, [], 1), (True, ["--keep-going"], 0), (False, [], 0)]
)
def test_reconnect_stops_if_a_peer_cannot_come_back(tlshd, pki, same_peer, options, left):
    """A full pipe holds the command between its first reset and its look at the failures."""
    first, second = inherit(tlshd, 2)
    address = tlshd.session(first)["peer"] if same_peer else "127.0.0.99"
    reader, writer = os.pipe()
    os.write(writer, b" " * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
    with reconnecting(tlshd, "--interval=0", *options, stdout=writer) as process:
        os.close(writer)
        first.await_reset()
        connect(tlshd, pki.ca.issue_client(days=(-9, -1)), address=address).failed("cert-expired")
        with open(reader) as output:
            assert ("has failed [cert-expired]" in output.read()) == same_peer
        assert process.wait() == same_peer
    assert len(chosen(tlshd)) == left and second.was_reset == (left == 0)
