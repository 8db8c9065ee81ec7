# SPDX-License-Identifier: GPL-2.0-or-later
"""Sandboxed processes obey the system's crypto policy, in each form that distributions give it."""

import socket
import ssl
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from daemon import has_dtls13
from kernel import PATIENCE_S
from support import crypto_policies, net, openssl, peers
from support.nvme import Psk
from support.system import replace_file

AES_128, AES_256 = "TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384"
CHACHA = "TLS_CHACHA20_POLY1305_SHA256"


def use(tlshd, text):
    path = replace_file(tlshd.directory / "policy", text)
    tlshd.environment["GNUTLS_SYSTEM_PRIORITY_FILE"] = str(path)
    return tlshd


@pytest.fixture(params=crypto_policies.FORMS)
def bound(stopped_tlshd, request):
    return use(stopped_tlshd, crypto_policies.FORMS[request.param])


def test_what_it_allows_works_and_the_rest_does_not(bound, pki):
    tlshd = bound.start()
    # A refusal comes first and last, since a policy that is dropped may be so only after one use.
    tlshd.serve(openssl.client(pki.ca, suites=CHACHA)).failed("no-common-algorithm")
    tlshd.serve(openssl.client(pki.ca, pki.client)).succeeded()
    tlshd.connect(openssl.server(pki.server, pki.ca)).succeeded()
    psk = Psk()
    serial = tlshd.keys.add("psk", psk.identity, psk.secret)
    tlshd.serve(openssl.psk_client(psk), "psk").succeeded()
    tlshd.connect(openssl.psk_server(psk), "psk", psks=[serial], peer_name="").succeeded()

    tlshd.serve(openssl.client(pki.ca, groups="X25519")).failed("no-common-algorithm")
    tlshd.connect(openssl.server(pki.server, suites=CHACHA)).failed("peer-refused")
    weak = pki.ca.issue_client(key=rsa.generate_private_key(65537, 1024))
    client = openssl.client(pki.ca)
    client.set_ciphers("DEFAULT:@SECLEVEL=0")
    client.load_cert_chain(weak.cert_file, weak.key_file)
    tlshd.serve(client).failed("cert-invalid", "too weak")
    tlshd.serve(openssl.client(pki.ca, suites=CHACHA)).failed("no-common-algorithm")
    tlshd.check("--strict")


def test_a_probe_obeys_it(bound, pki):
    identity = pki.ca.issue_server(names=["127.0.0.1"])

    def probe(**settings):
        context = openssl.server(identity, alpn=["sunrpc"], **settings)
        with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
            listener.settimeout(PATIENCE_S)
            arguments = ("probe", "-c", bound.config, *listener.getsockname())
            pool.submit(bound.ctl, *arguments, status=None)
            with listener.accept()[0] as sock:
                peers.rpc_answer_probe(sock)
                context.wrap_socket(sock, server_side=True).close()

    probe()
    with pytest.raises(ssl.SSLError, match="NO_SHARED_CIPHER"):
        probe(suites=CHACHA)


def test_a_reload_reads_it_again(stopped_tlshd, pki):
    tlshd = use(stopped_tlshd, crypto_policies.NAMED.replace("-CHACHA20-POLY1305:", "")).start()
    tlshd.serve(openssl.client(pki.ca, suites=CHACHA)).succeeded()
    use(tlshd, crypto_policies.NAMED).reload()
    tlshd.serve(openssl.client(pki.ca, suites=CHACHA)).failed("no-common-algorithm")


def test_a_policy_that_would_cut_off_our_own_limits(stopped_tlshd, pki):
    padded = crypto_policies.NAMED.replace("NORMAL", "NORMAL" + ":+AES-128-GCM" * 110)
    tlshd = use(stopped_tlshd, padded).start()
    tlshd.serve(openssl.client(pki.ca)).failed("no-common-algorithm", "policy is too long")


def offers(hello):
    """The suites, groups and signatures in the datagram of a DTLS ClientHello."""

    def vector(data, width):
        end = width + int.from_bytes(data[:width])
        return data[width:end], data[end:]

    def codes(data):
        return {code for (code,) in struct.iter_unpack(">H", vector(data, 2)[0])}

    rest = vector(vector(hello[13 + 12 + 2 + 32 :], 1)[1], 1)[1]  # past the session and cookie
    found = {"suites": codes(rest)}
    rest = vector(vector(vector(rest, 2)[1], 1)[1], 2)[0]
    while rest:
        kind, (body, rest) = int.from_bytes(rest[:2]), vector(rest[2:], 2)
        if name := {10: "groups", 13: "signatures"}.get(kind):
            found[name] = codes(body)
    return found


@pytest.mark.skipif(not has_dtls13(), reason="this build has no DTLS 1.3")
@pytest.mark.parametrize("form", [None, *crypto_policies.FORMS])
def test_dtls13_obeys_it(stopped_tlshd, form):
    tlshd = use(stopped_tlshd, crypto_policies.FORMS.get(form, ""))
    tlshd.configure(client={"dtls.version": "1.3"})
    request = tlshd.start().request("client", peer_name=net.NAME, datagram=True)
    offered = offers(request.peer.recv(65536))
    request.peer.send(b"\x15\xfe\xfd" + bytes(7) + b"\1\0\2\2\x28")  # a fatal alert
    request.failed("peer-refused")
    # ChaCha20, X25519 and RSA-PSS with SHA-512; then AES-128, P-256 and ECDSA with P-256.
    banned = {"suites": 0x1303, "groups": 0x1D, "signatures": 0x0806}
    allowed = {"suites": 0x1301, "groups": 0x17, "signatures": 0x0403}
    for kind, codes in offered.items():
        assert allowed[kind] in codes and (banned[kind] in codes) == (form is None), kind
    assert len(offered) == 3


@pytest.mark.parametrize(
    ("priorities", "settings", "certificates", "psk"),
    [
        ("NORMAL", {}, AES_256, AES_128),
        ("NORMAL:-CIPHER-ALL:+CHACHA20-POLY1305:+AES-256-GCM:+AES-128-GCM", {}, CHACHA, AES_128),
        ("NORMAL", {"tls.suite_order": f"{CHACHA}:{AES_128}"}, CHACHA, CHACHA),
        ("NORMAL", {"tls.suite_order": CHACHA, "tls.suites": f"-{CHACHA}"}, AES_256, AES_128),
        ("NORMAL:-CHACHA20-POLY1305", {"tls.suite_order": f"{CHACHA} {AES_128}"}, AES_128, AES_128),
        ("NORMAL", {"tls.suites": f"{AES_128} {AES_256}"}, AES_256, AES_128),
    ],
)
def test_order_of_suites(stopped_tlshd, pki, priorities, settings, certificates, psk):
    tlshd = use(stopped_tlshd, f"[overrides]\ndefault-priority-string = {priorities}\n")
    tlshd.configure(client=settings, server=settings)
    tlshd.start()
    offered = f"{AES_128}:{CHACHA}:{AES_256}"
    assert tlshd.serve(openssl.client(pki.ca, suites=offered)).peer.cipher()[0] == certificates

    server = openssl.server(pki.server, suites=offered)
    server.options &= ~ssl.OP_CIPHER_SERVER_PREFERENCE
    assert tlshd.connect(server).succeeded().peer.cipher()[0] == certificates

    key = Psk()
    tlshd.keys.add("psk", key.identity, key.secret)
    request = tlshd.serve(openssl.psk_client(key, suites=offered), "psk").succeeded()
    assert request.peer.cipher()[0] == psk


@pytest.mark.parametrize("order", ["AES-128", f"-{CHACHA}", ":"])
def test_a_wrong_order_is_refused(stopped_tlshd, order):
    stopped_tlshd.configure(server={"tls.suite_order": order})
    assert "tls.suite_order" in stopped_tlshd.check(status=1).stdout
