# SPDX-License-Identifier: GPL-2.0-or-later
"""Workers that do as the test says. stand_ins/fake_worker.c is the other end of this file."""

import base64
import socket
import struct

from kernel import PATIENCE_S

SIGN, PSK, RESULT, RECHECK_RESULT, READY = range(5)
CLIENT_PROFILE, SERVER_PROFILE = 0, 1
KILLED = "killed"


class FakeWorker:
    """A call returns the bytes that it was granted, the reason for a refusal, or KILLED."""

    def __init__(self, listener):
        self.listener = listener
        self.link = None

    def _receive(self):
        if not self.link:
            self.link, _ = self.listener.accept()
            self.link.settimeout(PATIENCE_S)
        try:
            return self.link.recv(1 << 16).decode().partition(" ")[::2]
        except ConnectionResetError:
            return "", ""

    def _send(self, verb, subject, first=0, second=0, cause="", text=""):
        fields = (subject, verb, first, second, cause.encode(), text.encode())
        self.link.send(struct.pack("Q3I20s600s", *fields))

    def _answer(self):
        kind, text = self._receive()
        return {"granted": base64.b64decode, "refused": str, "": lambda _: KILLED}[kind](text)

    def job(self):
        """Waits for a request or a recheck, and returns the number by which the daemon knows it."""
        kind, number = self._receive()
        assert kind == "job"
        return int(number)

    def sign(self, job, profile=SERVER_PROFILE, kind=0):
        self._send(SIGN, job, profile, kind)
        return self._answer()

    def psk(self, job, identity):
        self._send(PSK, job, text=identity)
        return self._answer()

    def result(self, job, cause="none", certified=False, chain_size=0, identity=""):
        self._send(RESULT, job, certified, chain_size, cause, identity)

    def recheck_result(self, cookie, cause="none", banned=False):
        self._send(RECHECK_RESULT, cookie, banned, cause=cause)

    def ready(self):
        self._send(READY, 0)

    def is_alive(self):
        """Whether it has survived all that it has sent. No request has the number 0."""
        try:
            return self.sign(0) != KILLED
        except (BrokenPipeError, ConnectionResetError):
            return False


def take_over(tlshd, lane, cleanup):
    """Makes fakes of the lane's workers that start from now on, and returns the first."""
    listener = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
    listener.bind(str(tlshd.kernel.directory / f"fake-{lane}"))
    listener.listen()
    listener.settimeout(PATIENCE_S)
    worker = FakeWorker(listener)
    cleanup.callback(lambda: worker.link and worker.link.close())
    return worker
