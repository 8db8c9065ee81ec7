# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's NVMe/TCP host and target, and where their PSKs come from."""

import socket

import pytest
from support import keyring, net, nvme, openssl, peers
from support.system import gnutls_at_least, run, wait_for


@pytest.mark.parametrize("bits", [256, 384])
@pytest.mark.parametrize("version", [0, 1])
def test_connect(tlshd, nvme_target, nvme_host, ktls, keys, version, bits):
    psk = nvme.Psk(version, bits)
    serial = psk.store(keys)
    nvme_target.listen()
    with nvme_host.connect() as controller:
        controller.compare_data()
        assert int(controller.attribute("tls_key"), 16) == serial
    ktls.assert_keyed(4)
    # An older GnuTLS treats every PSK as one for SHA-256.
    suite = openssl.PSK_SUITES[bits // 8 if gnutls_at_least(nvme.SHA384_GNUTLS) else 32]
    for role in ("client", "server"):
        fields = {"mode": "psk", "identity": psk.identity, "suite": suite, "alpn": None}
        tlshd.handshake(role, result="ok", peer=net.ADDRESS, **fields)


def test_key_made_by_nvme_cli(tlshd, nvme_target, nvme_host):
    names = (f"--hostnqn={nvme.HOST_NQN}", f"--subsysnqn={nvme.SUBSYSTEM_NQN}")
    nvme_target.listen()
    run("nvme", "gen-tls-key", *names, "--identity=1", "--insert")
    try:
        nvme_host.works()
    finally:
        run("keyctl", "clear", "%:.nvme")
    assert tlshd.handshake("server", result="ok")["TLSHD_IDENTITY"].startswith("NVMe1R01 ")


def test_ipv6_while_the_name_server_drops_queries(tlshd, psk, nvme_target, nvme_host, swap_file):
    swap_file("/etc/resolv.conf", "nameserver 127.0.0.1\noptions timeout:1 attempts:1\n")
    nvme_target.listen(net.ADDRESS6)
    with socket.socket(type=socket.SOCK_DGRAM) as name_server:
        name_server.bind(("127.0.0.1", 53))
        nvme_host.works(address=net.ADDRESS6)
        tlshd.handshake("client", result="ok", peer=net.ADDRESS6)
        tlshd.handshake("server", result="ok", peer=net.ADDRESS6)
        with pytest.raises(BlockingIOError):
            name_server.recv(512, socket.MSG_DONTWAIT)
        run("getent", "hosts", net.ADDRESS6, check=False)
        assert name_server.recv(512, socket.MSG_DONTWAIT)


def test_host_keyring_serves_only_the_host(tlshd, nvme_target, nvme_host, keys):
    psk = nvme.Psk()
    # With the default permissions, as `keyctl newring host-only @u` makes it.
    ring = keys.add("keyring", "host-only", None, keyring.USER_KEYRING)
    psk.store(keys, ring)
    nvme_target.listen()
    with pytest.raises(PermissionError):
        nvme_host.connect_with_keyring(ring)
    tlshd.handshake("server", result="failed", cause="psk-unknown")
    psk.store(keys)
    nvme_host.connect_with_keyring(ring).compare_data()


@pytest.mark.parametrize("by", ["name", "serial"])
def test_configured_keyring(tlshd, nvme_target, keys, by):
    psk = nvme.Psk()
    ring = keys.add_keyring("targets")
    psk.store(keys, ring)
    nvme_target.listen()
    peers.refusal(peers.nvme_client, openssl.psk_client(psk))
    listed = "targets" if by == "name" else ring
    tlshd.configure(sections={"authenticate": {"keyrings": f"absent; {listed};"}})
    peers.nvme_client(openssl.psk_client(psk)).close()


def test_configured_keyring_appears_later(tlshd, nvme_target, keys):
    psk = nvme.Psk()
    tlshd.configure(sections={"authenticate": {"keyrings": "later"}})
    nvme_target.listen()
    peers.refusal(peers.nvme_client, openssl.psk_client(psk))
    psk.store(keys, keys.add_keyring("later"))
    peers.nvme_client(openssl.psk_client(psk)).close()


def test_identity_must_match_whole(tlshd, psk, nvme_target):
    shorter = nvme.Psk(subsystem=nvme.SUBSYSTEM_NQN.removesuffix("sys1"), secret=psk.secret)
    nvme_target.listen()
    assert peers.refusal(peers.nvme_client, openssl.psk_client(shorter)) == "DECRYPT_ERROR"
    record = tlshd.handshake("server", cause="psk-unknown", status="EACCES", refused_by="local")
    assert shorter.identity in record["MESSAGE"]
    peers.nvme_client(openssl.psk_client(psk)).close()


def test_replaced_psk_is_not_remembered(tlshd, psk, nvme_target, keys):
    nvme_target.listen()
    peers.nvme_client(openssl.psk_client(psk)).close()
    tlshd.handshake("server", result="ok")
    tlshd.forget()
    replacement = nvme.Psk()
    replacement.store(keys)
    peers.refusal(peers.nvme_client, openssl.psk_client(psk))
    tlshd.handshake("server", cause="psk-mismatch", status="EACCES")
    peers.nvme_client(openssl.psk_client(replacement)).close()


def test_overlapping_handshakes_end_one_by_one(tlshd, psk, nvme_target, upcalls):
    nvme_target.listen()
    waiting = [peers.connect(nvme.PORT) for _ in range(3)]
    upcalls.wait("cmd_accept", 3)
    for sock in waiting:
        with openssl.psk_client(psk).wrap_socket(sock) as stream:
            peers.nvme_initialize(stream)
    assert upcalls.statuses(3) == [0, 0, 0]


def test_target_restarts_and_loads_its_psk_late(tlshd, nvme_target, nvme_host, keys):
    psk, ring = nvme.Psk(), keys.add_keyring("host")
    psk.store(keys, ring)
    targets_copy = psk.store(keys)
    nvme_target.listen()
    controller = nvme_host.connect_with_keyring(ring)
    controller.compare_data()

    keyring.call("keyctl_unlink", targets_copy, keyring.find(".nvme"))
    nvme_target.stop_listening()
    nvme_target.listen()
    tlshd.handshakes(2, role="server", cause="psk-unknown")
    tlshd.handshakes(2, role="client", status="EACCES", refused_by="peer")
    psk.store(keys)
    wait_for(lambda: controller.attribute("state") == "live", "the host to reconnect")
    controller.compare_data()


@pytest.mark.kernel("7.3", "NVMe secure concatenation")
def test_secure_concatenation(tlshd, nvme_target, nvme_host, ktls):
    secret = run("nvme", "gen-dhchap-key", "--hmac=1", f"--nqn={nvme.HOST_NQN}").stdout.strip()
    nvme.set_attributes(nvme_target.host, dhchap_key=secret, dhchap_dhgroup="ffdhe2048")
    nvme_target.listen(addr_treq="not required")
    try:
        nvme_host.works("--concat", f"--dhchap-secret={secret}")
    finally:
        run("keyctl", "clear", "%:.nvme")
    ktls.assert_keyed(4)
    for role in ("client", "server"):
        assert tlshd.handshake(role, result="ok")["TLSHD_IDENTITY"].startswith("NVMe1G01 ")
