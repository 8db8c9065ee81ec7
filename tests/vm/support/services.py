# SPDX-License-Identifier: GPL-2.0-or-later
"""The servers that tlshd-fetch talks to, on loopback: HTTP, an OCSP responder and a name server."""

import contextlib
import hashlib
import http.server
import socket
import subprocess
import threading

from cryptography.hazmat.primitives.serialization import PublicFormat

from .pki import DER
from .system import PATIENCE_S, replace_file, run, wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    """Goes by the kernel's table, since a trial connection would stall openssl ocsp."""
    with open("/proc/net/tcp") as ipv4, open("/proc/net/tcp6") as ipv6:
        rows = [line.split() for line in (*ipv4, *ipv6)]
    return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)


class Web(contextlib.AbstractContextManager):
    """Maps each path in `pages` to bytes, or to a function of the request and its body."""

    def __init__(self):
        self.pages, self.requests = {}, []
        self.released = threading.Event()
        web = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                page = web.pages.get(self.path)
                web.requests.append(self.path)
                with contextlib.suppress(OSError):
                    content = page(self, body) if callable(page) else page
                    if page is None:
                        self.send_error(404)
                    elif content is not None:
                        self.reply(content)

            do_POST = do_GET

            def reply(self, content, status=200, **headers):
                self.send_response(status)
                for name, value in ({"Content_Length": len(content)} | headers).items():
                    if value is not None:
                        self.send_header(name.replace("_", "-"), str(value))
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_):
                pass

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()

    def url(self, path):
        return f"http://127.0.0.1:{self.server.server_port}{path}"

    def stalled(self, then):
        """A page that is answered only once `released` is set."""

        def page(request, body):
            self.released.wait(PATIENCE_S)
            return then(request, body) if callable(then) else then

        return page

    def __exit__(self, *_):
        self.released.set()
        self.server.shutdown()
        self.server.server_close()


class Program(contextlib.AbstractContextManager):
    """A server that listens on `port`."""

    def __init__(self, directory):
        self.directory, self.port, self.process = directory, free_port(), None

    def launch(self, *argv):
        self.stop()
        self.process = subprocess.Popen([*map(str, argv)], cwd=self.directory)
        wait_for(lambda: is_listening(self.port), f"{argv[0]} to listen")

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait(PATIENCE_S)
            self.process = None
            wait_for(lambda: not is_listening(self.port), "the server to end")

    def __exit__(self, *_):
        self.stop()


class Responder(Program):
    """openssl ocsp, for `ca`."""

    def __init__(self, directory, ca):
        super().__init__(directory)
        self.ca, self.url = ca, f"http://127.0.0.1:{self.port}/"

    def _arguments(self, good, revoked, signer):
        def line(status, identity, when):
            digits = identity.serial.to_bytes((identity.serial.bit_length() + 7) // 8).hex().upper()
            return f"{status}\t491231000000Z\t{when}\t{digits}\tunknown\t/CN={digits}\n"

        lines = [line("V", each, "") for each in good]
        lines += [line("R", each, "260101000000Z,keyCompromise") for each in revoked]
        index = replace_file(self.directory / "index.txt", "".join(lines))
        signer = signer or self.ca
        return [
            "-index",
            index,
            "-CA",
            self.ca.cert_file,
            "-rsigner",
            signer.cert_file,
            "-rkey",
            signer.key_file,
        ]

    def serve(self, good=(), revoked=(), signer=None, flags=("-ndays", 1)):
        """Starts it anew. It does not know any other certificate."""
        self.launch(
            "openssl", "ocsp", "-port", self.port, *self._arguments(good, revoked, signer), *flags
        )

    def response(self, about, is_revoked=False, flags=()):
        """A file for a server to staple."""
        path = self.directory / f"{about.serial}-{is_revoked}.der"
        known = ((), [about]) if is_revoked else ([about], ())
        query = ["-issuer", self.ca.cert_file, *flags, "-cert", about.cert_file, "-no_nonce"]
        run(
            "openssl", "ocsp", *self._arguments(*known, None), *query, "-ndays", 1, "-respout", path
        )
        return path


def tlsa(identity, usage=3, selector=1, matching=1):
    """The data of a TLSA record."""
    key = identity.key.public_key().public_bytes(DER, PublicFormat.SubjectPublicKeyInfo)
    data = key if selector else identity.certificate.public_bytes(DER)
    if matching:
        data = hashlib.new("sha256" if matching == 1 else "sha512", data).digest()
    return f"TLSA {usage} {selector} {matching} {data.hex()}"


class NameServer(Program):
    """NSD, with the zone `origin` signed by ldns, and an unsigned zone `open.origin` below it."""

    def __init__(self, directory, origin):
        super().__init__(directory)
        self.origin = origin
        self.key = run(
            "ldns-keygen", "-a", "ECDSAP256SHA256", "-k", origin, cwd=directory
        ).stdout.strip()
        self.anchor = directory / f"{self.key}.ds"
        self.settings = {
            "dane.resolver": f"127.0.0.1@{self.port}",
            "dane.trust_anchor": self.anchor,
        }

    def _write(self, name, records):
        head = [
            f"$ORIGIN {name}.",
            "$TTL 600",
            "@ SOA ns admin 1 600 600 600 600",
            "@ NS ns",
            "ns A 127.0.0.1",
        ]
        return replace_file(self.directory / f"{name}.zone", "\n".join([*head, *records, ""]))

    def serve(self, *records, unsigned=(), forge=lambda text: text):
        """Starts it anew. `forge` may change the zone after it has been signed."""
        zone = self._write(self.origin, [*records, "open NS ns.open", "ns.open A 127.0.0.1"])
        signed = zone.with_suffix(".signed")
        run("ldns-signzone", "-i", "20200101", "-f", signed, zone, self.key, cwd=self.directory)
        signed.write_text(forge(signed.read_text()))
        below = self._write(f"open.{self.origin}", unsigned)
        files = ("pidfile", "xfrdfile", "zonelistfile")
        config = [
            f"server:\n ip-address: 127.0.0.1@{self.port}",
            f' username: ""\n xfrdir: {self.directory}',
            *(f" {name}: {self.directory / name}" for name in files),
            " rrl-ratelimit: 0\nremote-control:\n control-enable: no",
            f"zone:\n name: {self.origin}\n zonefile: {signed}",
            f"zone:\n name: open.{self.origin}\n zonefile: {below}\n",
        ]
        self.launch("nsd", "-d", "-c", replace_file(self.directory / "nsd.conf", "\n".join(config)))
