# SPDX-License-Identifier: GPL-2.0-or-later
"""The daemon and kdtls against DTLS implementations that are not ours, in both roles."""

import errno
import socket
from types import SimpleNamespace

import pytest
from support import dtls as kernel
from support import net
from support.dtls import AES_128_GCM, AES_256_GCM, CHACHA20, LOOPBACK
from support.dtls_fixture import IDENTITY, PSK, SHA384_IDENTITY, SHA384_PSK, free_port
from support.system import wait_for

pytestmark = pytest.mark.needs("kdtls", "pion")

OPENSSL_CASES = [
    ("x509", "ECDHE-ECDSA-AES128-GCM-SHA256", AES_128_GCM),
    ("anon", "ECDHE-ECDSA-AES256-GCM-SHA384", AES_256_GCM),
    ("psk", "ECDHE-PSK-CHACHA20-POLY1305", CHACHA20),
]
GNUTLS_CASES = [
    ("x509", "CHACHA20-POLY1305", CHACHA20),
    ("anon", "AES-128-GCM", AES_128_GCM),
    ("psk", "AES-256-GCM", AES_256_GCM),
]
PION_CASES = [("x509", AES_256_GCM), ("anon", CHACHA20), ("psk", AES_128_GCM)]


def server_mode(mode):
    return "psk" if mode == "psk" else "x509"


def openssl_flags(dtls, mode, identity):
    if mode == "psk":
        return ("-dtls1_2", "-psk", PSK.hex(), "-psk_identity", IDENTITY)
    files = dtls.certificate_flags(identity, "-CAfile", "-cert", "-key")
    return ("-dtls1_2", "-verify_return_error", *files)


def openssl_server(dtls, mode, *flags):
    port = free_port()
    own = {"x509": ("-Verify", 1), "anon": (), "psk": ("-nocert",)}[mode]
    flags = (*openssl_flags(dtls, mode, dtls.pki.server), *own, *flags)
    return dtls.program("openssl", "s_server", "-accept", f"{LOOPBACK}:{port}", *flags), port


def openssl_client(dtls, mode, *flags):
    end = dtls.end().start("server", server_mode(mode))
    flags = (*openssl_flags(dtls, mode, dtls.pki.client if mode == "x509" else None), *flags)
    return dtls.program(
        "openssl", "s_client", "-connect", f"{LOOPBACK}:{end.address[1]}", *flags
    ), end


def gnutls_flags(dtls, identity, priority):
    files = dtls.certificate_flags(identity, "--x509cafile", "--x509certfile", "--x509keyfile")
    return ("--udp", "--priority", f"NORMAL:+DHE-PSK:{priority}", *files)


def gnutls_client(dtls, mode, priority):
    end = dtls.end().start("server", server_mode(mode))
    flags = gnutls_flags(dtls, dtls.pki.client if mode == "x509" else None, priority)
    own = ("--pskusername", IDENTITY, "--pskkey", PSK.hex()) if mode == "psk" else ()
    where = ("--verify-hostname", net.NAME, "-p", end.address[1], LOOPBACK)
    return dtls.program("gnutls-cli", *flags, *own, *where), end


def pion_flags(dtls, role, mode):
    """For pion, when our end has `role`."""
    if mode == "psk":
        return ("-identity", IDENTITY, "-psk", PSK.hex())
    if role == "client":
        return dtls.certificate_flags(dtls.pki.server, mode == "x509" and "-ca", "-cert", "-key")
    return dtls.certificate_flags(mode == "x509" and dtls.pki.client, "-ca", "-cert", "-key")


def check_record(dtls, end, role, mode, version):
    peer = "CN=server" if role == "client" else "CN=client" if mode == "x509" else None
    identity = IDENTITY if mode == "psk" else peer
    dtls.tlshd.handshake(role, result="ok", protocol=f"DTLS{version}", identity=identity)
    assert bool(end.peer_id) == bool(identity)


@pytest.mark.parametrize(("mode", "suite", "cipher"), OPENSSL_CASES)
def test_openssl_server(dtls, mode, suite, cipher):
    dtls.configure("1.2")
    peer, port = openssl_server(dtls, mode, "-cipher", suite, "-mtu", 300)
    end = dtls.client_of(port, mode, psk=dtls.add_psk() if mode == "psk" else 0)
    peer.talks_to(end.keyed("1.2", cipher))
    check_record(dtls, end, "client", mode, "1.2")


@pytest.mark.parametrize(("mode", "suite", "cipher"), OPENSSL_CASES)
def test_openssl_client(dtls, mode, suite, cipher):
    dtls.add_psk()
    # The protocol names make the ClientHello too long for one datagram.
    peer, end = openssl_client(
        dtls, mode, "-cipher", suite, "-mtu", 256, "-alpn", "a" * 200 + ",sunrpc"
    )
    peer.talks_to(end.keyed("1.2", cipher))
    check_record(dtls, end, "server", mode, "1.2")


@pytest.mark.parametrize(("mode", "name", "cipher"), GNUTLS_CASES)
def test_gnutls_server(dtls, workdir, mode, name, cipher):
    dtls.configure("1.2")
    port = free_port()
    (workdir / "psks").write_text(f"{IDENTITY}:{PSK.hex()}\n")
    own = {
        "x509": ("--require-client-cert", "--verify-client-cert"),
        "anon": (),
        "psk": ("--pskpasswd", workdir / "psks"),
    }[mode]
    flags = gnutls_flags(dtls, dtls.pki.server, f"-CIPHER-ALL:+{name}")
    dtls.program("gnutls-serv", "--echo", "-p", port, *flags, *own)
    end = dtls.client_of(port, mode, psk=dtls.add_psk() if mode == "psk" else 0)
    end.keyed("1.2", cipher).echoed()
    check_record(dtls, end, "client", mode, "1.2")


@pytest.mark.parametrize(("mode", "name", "cipher"), GNUTLS_CASES)
def test_gnutls_client(dtls, mode, name, cipher):
    dtls.add_psk()
    peer, end = gnutls_client(dtls, mode, f"-CIPHER-ALL:+{name}")
    peer.talks_to(end.keyed("1.2", cipher))
    check_record(dtls, end, "server", mode, "1.2")


@pytest.mark.parametrize(
    ("priority", "words"),
    [
        ("%NO_SESSION_HASH", "extended master secret"),
        ("-CIPHER-ALL:+AES-128-CBC:+AES-128-CCM", "no cipher suite"),
    ],
)
def test_weak_dtls12_is_refused(dtls, priority, words):
    """test_gnutls_client is the control."""
    _, end = gnutls_client(dtls, "x509", priority)
    assert end.status() == errno.EACCES
    assert words in dtls.tlshd.handshake("server", cause="no-common-algorithm")["MESSAGE"]


def test_record_size_limit(dtls):
    peer, end = openssl_client(dtls, "x509", "-maxfraglen", 512)
    peer.talks_to(end.keyed("1.2"))
    assert end.sock.getsockopt(kernel.SOL_KDTLS, kernel.MAX_PAYLOAD) == 512


def test_client_does_not_fall_back(dtls):
    """test_openssl_server is the control."""
    _, port = openssl_server(dtls, "x509")
    assert dtls.client_of(port).status() == errno.EACCES
    assert "dtls.version=1.2" in dtls.tlshd.handshake("client", result="failed")["MESSAGE"]


def update_keys_both_ways(end):
    def reaches(tx, rx):
        wait_for(lambda: (end.info()["tx_epoch"], end.info()["rx_epoch"]) == (tx, rx), "new keys")
        end.echoed()

    end.echoed()
    end.update_keys()
    reaches(4, 3)
    end.echoed(b"update")
    reaches(5, 4)


@pytest.mark.parametrize("role", ["client", "server"])
@pytest.mark.parametrize(("mode", "cipher"), PION_CASES)
def test_pion(dtls, role, mode, cipher):
    serial = dtls.add_psk()
    flags = (*pion_flags(dtls, role, mode), "-suite", cipher, "-mtu", 150)
    ours = mode if role == "client" else server_mode(mode)
    end, _ = dtls.facing_pion(
        role, ours, *flags, psk=serial if (role, mode) == ("client", "psk") else 0
    )
    update_keys_both_ways(end.keyed("1.3", cipher))
    check_record(dtls, end, role, mode, "1.3")


@pytest.mark.parametrize("role", ["client", "server"])
def test_pion_with_sha384_psk(dtls, role):
    serial = dtls.add_psk(SHA384_IDENTITY, SHA384_PSK)
    flags = ("-identity", SHA384_IDENTITY, "-psk", SHA384_PSK.hex(), "-suite", AES_256_GCM)
    end, _ = dtls.facing_pion(role, "psk", *flags, psk=serial if role == "client" else 0)
    end.keyed("1.3", AES_256_GCM).echoed()
    assert end.peer_id == serial


@pytest.mark.parametrize("version", ["1.3", "1.2"])
def test_client_that_offers_both_versions(dtls, version):
    dtls.configure(server={"dtls.version": version})
    end, _ = dtls.facing_pion("server", "x509", *pion_flags(dtls, "server", "x509"), "-both")
    end.keyed(version).echoed()


def test_pion_hears_that_it_is_refused(dtls):
    expired = dtls.pki.ca.issue_client(days=(-9, -2))
    end, peer = dtls.facing_pion(
        "server", "x509", *dtls.certificate_flags(expired, "-ca", "-cert", "-key")
    )
    assert end.status() == errno.EACCES
    dtls.tlshd.handshake("server", cause="cert-expired")
    assert peer.finish() == 1, "without an alert, pion would wait"


def test_psk_client_refuses_a_certificate(dtls):
    end, _ = dtls.facing_pion(
        "client", "psk", *pion_flags(dtls, "client", "anon"), psk=dtls.add_psk()
    )
    assert end.status() == errno.EACCES
    dtls.tlshd.handshake("client", cause="psk-unknown")


@pytest.mark.parametrize(("role", "messages"), [("client", 3), ("server", 6)])
def test_connection_id(dtls, role, messages):
    end = dtls.end()
    hand_over(dtls, end, end, role, messages)
    update_keys_both_ways(end)


def test_peer_that_moves_keeps_its_session(dtls):
    """pion is behind a relay, which changes its port as a NAT would."""
    end, theirs = dtls.end(), dtls.own(kernel.udp_socket())
    far = SimpleNamespace(address=theirs.getsockname())
    path = dtls.own(kernel.LossyPath(far, SimpleNamespace(address=end.address)))
    relay = {name: sock.getsockname() for name, sock in path.facing.items()}
    hand_over(
        dtls,
        end,
        SimpleNamespace(address=relay["client"]),
        "server",
        6,
        "-rrc",
        sock=theirs,
        via=relay["server"],
    )
    unconnected = dtls.own(socket.socket(type=socket.SOCK_DGRAM))
    for sock in (end.sock, unconnected):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    unconnected.bind(end.address)
    end.sock.setsockopt(kernel.SOL_KDTLS, kernel.MIGRATE, unconnected.fileno())
    end.echoed()

    # The old mapping still lets datagrams in, but pion's leave from a new port.
    moved = dtls.own(kernel.udp_socket())
    moved.connect(end.address)
    path.lose = lambda sender, _, data: sender == "client" and moved.send(data)
    end.echoed(b"from the new port")
    path.facing["client"].send(moved.recv(2000))
    wait_for(lambda: end.sock.getpeername() == moved.getsockname(), "the session to move")
    end.send(b"to the new port")
    path.facing["client"].send(moved.recv(2000))
    assert end.recv() == b"to the new port"


def hand_over(dtls, end, target, role, messages, *more, sock=None, via=None):
    """One pion shakes hands on our socket and hands its secrets to kdtls; another is the peer."""
    other = "server" if role == "client" else "client"
    common = ("-suite", AES_128_GCM, *more)
    flags = (*pion_flags(dtls, role, "anon"), *common, "-cid", "theirs")
    _, address = dtls.pion(other, target.address, *flags, sock=sock)
    address = via or address
    flags = (*pion_flags(dtls, other, "anon"), *common, "-cid", "ours", "-hand-over")
    library, _ = dtls.pion(role, address, *flags, sock=end.sock)
    assert library.finish() == 0
    lines = (line.split() for line in library.output.decode().splitlines())
    secrets = {words[0]: bytes.fromhex(words[2]) for words in lines if len(words) == 3}

    end.connect(address)
    end.sock.setsockopt(kernel.SOL_KDTLS, kernel.ATTACH, b"")
    ours, theirs = (secrets[f"{side.upper()}_TRAFFIC_SECRET_0"] for side in (role, other))
    end.set_secret(kernel.TX, AES_128_GCM, ours, b"theirs", seq=50, message_seq=messages)
    end.set_secret(kernel.RX, AES_128_GCM, theirs, b"ours")


def test_pion_at_a_listener(dtls):
    listener = dtls.listener(export=("EXPORTER-test", b"context"))
    flags = (*pion_flags(dtls, "server", "x509"), "-mtu", 150, "-export", "EXPORTER-test")
    peer, _ = dtls.pion("client", listener.address, *flags)
    end = dtls.own(listener.accept())
    end.echoed()
    peer.says(b"connected")
    assert f"exported {end.peer()['exported'].hex()}\n".encode() in peer.output


def test_openssl_at_a_listener(dtls):
    listener = dtls.listener(alpn="second", export=("EXPORTER-test", b""))
    flags = (
        "-mtu",
        256,
        "-alpn",
        "a" * 200 + ",second",
        "-connect",
        f"{LOOPBACK}:{listener.address[1]}",
    )
    export = ("-keymatexport", "EXPORTER-test", "-keymatexportlen", 32)
    peer = dtls.program(
        "openssl", "s_client", *openssl_flags(dtls, "x509", dtls.pki.client), *flags, *export
    )
    end = dtls.own(listener.accept())
    peer.talks_to(end)
    assert end.peer()["alpn"] == "second"
    assert f"Keying material: {end.peer()['exported'].hex().upper()}\n".encode() in peer.output
