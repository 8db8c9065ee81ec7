# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's ocserv in the first namespace, and a client of its DTLS channel on GnuTLS and kdtls."""

import contextlib
import ctypes
import re
import socket
import subprocess
from ctypes import byref, c_int, c_uint, c_void_p

from . import dtls, net, system
from .dtls_fixture import wait_until_bound

PORT, ADDRESS = 4443, "10.7.0.1"
CLIENT, DATAGRAM, CERTIFICATE, PSK, RAW_KEY = 2, 4, 1, 4, 0
LABEL = b"EXPORTER-openconnect-psk"

CONFIG = """
auth = "certificate"
tcp-port = {port}
udp-port = {port}
run-as-user = ocserv
run-as-group = ocserv
socket-file = /run/ocserv-socket
server-cert = {pki.server.cert_file}
server-key = {pki.server.key_file}
ca-cert = {pki.ca.cert_file}
cert-user-oid = 2.5.4.3
device = vpns
ipv4-network = 10.7.0.0/24
dpd = 90
"""


@contextlib.contextmanager
def server(pki, directory):
    config = system.replace_file(directory / "ocserv.conf", CONFIG.format(port=PORT, pki=pki))
    system.run("modprobe", "tun")
    process = subprocess.Popen(["ocserv", "--foreground", "--config", config])
    try:
        wait_until_bound(PORT)
        system.wait_for(lambda: "ocserv-socket" in system.run("ss", "-xl").stdout, "its sec-mod")
        yield
    finally:
        process.terminate()
        process.wait(system.PATIENCE_S)


def openconnect_argv(pki):
    files = ("--cafile", pki.ca.cert_file, "-c", pki.client.cert_file, "-k", pki.client.key_file)
    return ["openconnect", *files, f"{net.NAME}:{PORT}"]


class Datum(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("size", c_uint))

    def __bytes__(self):
        return ctypes.string_at(self.data, self.size)


def datum(data):
    return Datum(ctypes.cast(data, c_void_p), len(data))


def gnutls(function, *arguments):
    result = getattr(system.library("libgnutls.so.30"), f"gnutls_{function}")(*arguments)
    assert result >= 0, f"gnutls_{function}: {result}"
    return result


def new_session(sock, flags, priority, kind, credentials):
    session = c_void_p()
    gnutls("init", byref(session), flags)
    gnutls("priority_set_direct", session, priority, None)
    gnutls("credentials_set", session, kind, credentials)
    system.library("libgnutls.so.30").gnutls_transport_set_int2(session, *[sock.fileno()] * 2)
    return session


def open_control_channel(pki, stream):
    """openconnect logs in, and we ask for the tunnel. Returns the reply's headers and the PSK."""
    login = system.run(*net.prefix(net.FAR), *openconnect_argv(pki), "--authenticate").stdout
    cookie = re.search(r"COOKIE='(?:.*webvpn=)?([^;']*)", login)[1]
    credentials = c_void_p()
    gnutls("certificate_allocate_credentials", byref(credentials))
    files = (bytes(pki.client.cert_file), bytes(pki.client.key_file))
    gnutls("certificate_set_x509_key_file", credentials, *files, 1)
    session = new_session(stream, CLIENT, b"NORMAL", CERTIFICATE, credentials)
    gnutls("handshake", session)
    lines = (
        "CONNECT /CSCOSSLC/tunnel HTTP/1.1",
        f"Cookie: webvpn={cookie}",
        "X-CSTP-Version: 1",
        "X-CSTP-Address-Type: IPv4",
        "X-DTLS-CipherSuite: PSK-NEGOTIATE",
    )
    request = "\r\n".join([*lines, "", ""]).encode()
    gnutls("record_send", session, request, len(request))
    reply, psk = ctypes.create_string_buffer(16384), ctypes.create_string_buffer(32)
    gnutls("record_recv", session, reply, len(reply))
    gnutls("prf_rfc5705", session, len(LABEL), LABEL, 0, None, 32, psk)
    return dict(re.findall(r"(\S+): (.*)\r", reply.value.decode())), psk.raw


def key_socket(sock, psk, app_id):
    """Does the DTLS 1.2 handshake with GnuTLS, and gives its keys to kdtls."""
    credentials = c_void_p()
    gnutls("psk_allocate_client_credentials", byref(credentials))
    gnutls("psk_set_client_credentials", credentials, b"psk", byref(datum(psk)), RAW_KEY)
    priority = b"NORMAL:-VERS-ALL:+VERS-DTLS1.2:-KX-ALL:+PSK:-CIPHER-ALL:+AES-256-GCM"
    session = new_session(sock, CLIENT | DATAGRAM, priority, PSK, credentials)
    gnutls("session_set_id", session, byref(datum(app_id)))
    gnutls("handshake", session)
    sock.setsockopt(dtls.SOL_KDTLS, dtls.ATTACH, b"")
    for is_read, direction in enumerate((dtls.TX, dtls.RX)):
        iv, key, number = Datum(), Datum(), ctypes.create_string_buffer(8)
        gnutls("record_get_state", session, c_int(is_read), None, byref(iv), byref(key), number)
        epoch, seq = int.from_bytes(number[:2]), int.from_bytes(number[2:])
        head = (dtls.VERSIONS["1.2"], dtls.AES_256_GCM, 0, epoch, seq, 0, 0, 32, 4, 0)
        value = dtls.KEY_LAYOUT.pack(*head, bytes(key), bytes(iv)[:4], b"")
        sock.setsockopt(dtls.SOL_KDTLS, direction, value)


@contextlib.contextmanager
def client(pki):
    """Gives a keyed socket in the far namespace, and the headers that ocserv sent."""
    with net.inside(net.FAR):
        stream = socket.create_connection((net.ADDRESS, PORT))
        sock = socket.socket(type=socket.SOCK_DGRAM)
    with stream, sock:
        headers, psk = open_control_channel(pki, stream)
        sock.connect((net.ADDRESS, int(headers["X-DTLS-Port"])))
        key_socket(sock, psk, bytes.fromhex(headers["X-DTLS-App-ID"]))
        yield sock, headers
