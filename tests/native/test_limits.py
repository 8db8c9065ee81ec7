# SPDX-License-Identifier: GPL-2.0-or-later
"""Which connections are reset for their keys, and when. tests/vm has NFS and NVMe under it."""

import pytest
from kernel import connected_pair
from support import openssl
from support.daemon import pair
from support.nvme import Psk
from support.system import replace_file, wait_for

HOUR, GIGABYTE = 3600, 10**9


def pass_time(tlshd, seconds):
    """Returns when the daemon has had a tick at the new time, and has acted on its scan."""
    tlshd.clock.advance(seconds)
    tlshd.request("server", "unknown").failed("unsupported")
    tlshd.ask("sessions")
    tlshd.ask("sessions")


def serve(tlshd, pki, **terms):
    return tlshd.serve(openssl.client(pki.ca), **terms).succeeded()


def serve_psk(tlshd, psk, **settings):
    return tlshd.serve(openssl.psk_client(psk, **settings), "psk", server_name=None)


def add_psk(tlshd, **properties):
    psk = Psk(**properties)
    psk.serial = tlshd.keys.add("psk", psk.identity, psk.secret)
    return psk


def metric(tlshd, name, **labels):
    samples = tlshd.ask("metrics")["metrics"]
    (value,) = (
        s["value"] for s in samples if s["name"] == name and labels.items() <= s["labels"].items()
    )
    return value


def test_age_with_jitter(stopped_tlshd, pki):
    tlshd = stopped_tlshd
    tlshd.configure(
        server={"tls.max_age": "10h"},
        sections={"authenticate.server 127.0.0.9": {"tls.max_age": "off"}},
    )
    tlshd.start()
    limited = [serve(tlshd, pki) for _ in range(18)]
    exempt = [
        serve(tlshd, pki, address="127.0.0.9"),
        tlshd.connect(openssl.server(pki.server)).succeeded(),
    ]
    pass_time(tlshd, 9 * HOUR - 600)
    assert not any(each.was_reset for each in limited)
    tlshd.restart()
    pass_time(tlshd, 2400)
    assert 0 < sum(each.was_reset for each in limited) < len(limited)
    pass_time(tlshd, 1800)
    assert all(each.was_reset for each in limited) and not any(each.was_reset for each in exempt)
    tlshd.message(
        f"Session {limited[0].id}", "was reset to renew its keys [age]", "tls.max_age is 36000 s"
    )
    assert metric(tlshd, "tlshd_key_max_age_seconds") >= 10 * HOUR


def test_a_new_limit_is_paced(tlshd, pki):
    old = [serve(tlshd, pki) for _ in range(70)]
    pass_time(tlshd, 2 * HOUR)
    before = tlshd.kernel.scans
    tlshd.configure(server={"tls.max_age": "1h"})
    old[0].kernel.wait(lambda: any(each.was_reset for each in old), "the first reset")
    for each in old:
        each.await_reset()
    assert max(tlshd.kernel.resets_by_scan[before:]) == 20
    assert metric(tlshd, "tlshd_sessions_renewed_total", limit="age") == len(old)


def test_setting_the_date_back_makes_no_key_younger(stopped_tlshd, pki):
    stopped_tlshd.configure(server={"tls.max_age": "1h"})
    live = serve(stopped_tlshd.start(), pki)
    stopped_tlshd.clock.jump(seconds=-2 * HOUR)
    pass_time(stopped_tlshd, HOUR)
    assert live.was_reset


def test_bytes(stopped_tlshd, pki):
    tlshd = stopped_tlshd
    tlshd.configure(server={"tls.max_bytes": "300GB"})
    tlshd.start()
    sender, receiver, both, fast = (serve(tlshd, pki) for _ in range(4))
    sender.set_bytes(sent=300 * GIGABYTE, received=1)
    receiver.set_bytes(sent=1, received=300 * GIGABYTE)
    both.set_bytes(sent=260 * GIGABYTE, received=260 * GIGABYTE)
    pass_time(tlshd, HOUR)
    assert [each.was_reset for each in (sender, receiver, both, fast)] == [True, True, False, False]

    # At this rate, the next look would come too late.
    fast.set_bytes(sent=260 * GIGABYTE, received=1)
    pass_time(tlshd, 1)
    fast.await_reset()
    assert not both.was_reset


def test_use_is_shown_with_no_limit_set(tlshd, pki):
    busy, idle = serve(tlshd, pki), serve(tlshd, pki)
    busy.set_bytes(sent=400 * GIGABYTE, received=5)
    pass_time(tlshd, 1000 * HOUR // 10)
    (shown,) = tlshd.ask("sessions", "--over-limit")["sessions"]
    assert (shown["id"], shown["bytes_sent"], shown["bytes_received"]) == (
        busy.id,
        400 * GIGABYTE,
        5,
    )
    assert shown["over_limit"] == "cipher" and tlshd.session(idle)["over_limit"] is None
    assert " 400.0GB,over-cipher-limit " in tlshd.ctl("sessions").stdout
    assert "1 past a limit" in tlshd.ctl("status", "--strict").stdout
    assert metric(tlshd, "tlshd_key_max_bytes") == 400 * GIGABYTE
    assert metric(tlshd, "tlshd_sessions_over_limit", limit="cipher") == 1
    assert metric(tlshd, "tlshd_session_over_limit_bytes", id=str(busy.id), peer="127.0.0.1")
    assert not busy.was_reset


def test_a_limit_that_cannot_be_kept_is_a_problem(stopped_tlshd, pki):
    tlshd = stopped_tlshd
    tlshd.configure(server={"tls.max_age": "1h"})
    live = serve(tlshd.start(), pki)
    blocker = replace_file(tlshd.kernel.directory / "no-destroy", "")
    pass_time(tlshd, 2 * HOUR)
    tlshd.message(f"Session {live.id}", "cannot be closed [age]")
    assert "[sessions-over-limit]" in tlshd.ctl("status", "--strict", status=1).stdout
    blocker.unlink()
    pass_time(tlshd, 60)
    assert live.was_reset


def test_one_path_of_a_subsystem_at_a_time(stopped_tlshd):
    tlshd = stopped_tlshd
    tlshd.configure(server={"tls.max_age": "1h"})
    psk, other = add_psk(tlshd), add_psk(tlshd, subsystem="nqn.other")
    tlshd.start()
    paths = [serve_psk(tlshd, psk).succeeded() for _ in range(3)]
    elsewhere = serve_psk(tlshd, other).succeeded()
    pass_time(tlshd, HOUR)
    pass_time(tlshd, 5)
    assert elsewhere.was_reset and sum(path.was_reset for path in paths) == 1
    serve_psk(tlshd, psk).succeeded()
    pass_time(tlshd, 3)
    assert sum(path.was_reset for path in paths) == 2, "the first path is back"
    pass_time(tlshd, 31)
    assert all(path.was_reset for path in paths), "the second has stayed away"


def test_a_limit_asks_for_a_key_exchange(stopped_tlshd):
    def without_exchange(server):
        """The daemon is at both ends, since OpenSSL always offers an exchange."""
        tlshd.configure({"tls.groups": "none"}, server)
        tlshd.reload()
        near, far = connected_pair()
        tlshd.request("client", "psk", sock=near, psks=[psk.serial])
        return tlshd.request("server", "psk", sock=far)

    tlshd = stopped_tlshd.start()
    psk = add_psk(tlshd)
    live = without_exchange({}).succeeded()
    assert "TLSHD_GROUP" not in live.record
    assert without_exchange({"tls.max_age": "24h"}).cause
    assert "no key exchange" in tlshd.session(live)["flag_detail"]
    assert serve_psk(tlshd, psk).succeeded().record["TLSHD_GROUP"] == "X25519"
    without_exchange({"tls.max_age": "24h", "tls.psk_only_exchange": "yes"}).succeeded()


@pytest.mark.parametrize("where", ["file", "keyring"])
def test_a_certificate_near_its_end(stopped_tlshd, pki, where):
    tlshd = stopped_tlshd
    old = pki.ca.issue_client(days=(-1, 1))
    new = pki.ca.issue_client(key=old.key)
    serials = {}
    if where == "keyring":
        serials["certificate"] = tlshd.keys.add("user", "cert", old.chain(), ".nfs")
        serials["private_key"] = tlshd.keys.add("user", "key", old.key_bytes(), ".nfs")

    def install(identity):
        if serials:
            tlshd.keys.update(serials["certificate"], identity.chain())
        return replace_file(tlshd.directory / "host.pem", (old if serials else identity).chain())

    tlshd.configure(
        client=pair(install(old), old.key_file) | {"x509.reconnect_before_expiry": "2h"}
    )
    live = tlshd.start().connect(openssl.server(pki.server, pki.ca), **serials).succeeded()
    install(new)
    pass_time(tlshd, 21 * HOUR)
    assert not live.was_reset, "the end is not near"
    install(old)
    tlshd.restart()
    pass_time(tlshd, 2 * HOUR)
    assert not live.was_reset, "there is no successor"
    install(new)
    tlshd.ask("status", status=None)
    pass_time(tlshd, 10)
    assert live.was_reset
    again = tlshd.connect(openssl.server(pki.server, pki.ca), **serials).succeeded()
    pass_time(tlshd, 600)
    assert not again.was_reset


@pytest.mark.parametrize("role", ["client", "server"])
def test_removing_a_psk(stopped_tlshd, role):
    def connect(psk):
        if role == "server":
            return serve_psk(tlshd, psk).succeeded()
        return tlshd.connect(
            openssl.psk_server(psk), "psk", peer_name="", psks=[psk.serial]
        ).succeeded()

    tlshd = stopped_tlshd
    removed, replaced, kept = (add_psk(tlshd, subsystem=f"nqn.{n}") for n in range(3))
    generated = Psk()
    generated.identity = generated.identity.replace("0R", "1G")
    generated.serial = tlshd.keys.add("psk", generated.identity, generated.secret)
    tlshd.start()
    live = [connect(psk) for psk in (removed, replaced, kept, generated)]
    for psk in (removed, replaced, generated):
        tlshd.keys.remove(psk.serial)
    add_psk(tlshd, subsystem="nqn.1")
    pass_time(tlshd, 10)
    assert not any(each.was_reset for each in live)
    tlshd.configure(sections={"authenticate": {"close_removed_psk": "yes"}})
    tlshd.restart()
    wait_for(lambda: live[0].was_reset, "the reset")
    pass_time(tlshd, 10)
    assert [each.was_reset for each in live] == [True, True, False, False]
    tlshd.message(f"Session {live[0].id}", "was closed [psk-unknown]")
