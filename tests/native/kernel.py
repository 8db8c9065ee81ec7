# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's side of a native test. stand_ins/stand_in.h is the other end of this file."""

import base64
import itertools
import mmap
import socket
import struct
import threading

from support.system import replace_file

PATIENCE_S = 30
SO_COOKIE = 57
ROLES = ("client", "server", "unknown")
MODES = ("unauth", "psk", "x509", "unknown")


def cookie_of(sock):
    return struct.unpack("Q", sock.getsockopt(socket.SOL_SOCKET, SO_COOKIE, 8))[0]


def connected_pair(address="127.0.0.1", datagram=False):
    """Two ends of a loopback connection. The second has `address`, such as 127.0.0.9 or ::1."""
    family, home = (socket.AF_INET6, "::1") if ":" in address else (socket.AF_INET, "127.0.0.1")
    far = socket.socket(family, socket.SOCK_DGRAM if datagram else socket.SOCK_STREAM)
    far.bind((address, 0))
    if datagram:
        near = socket.socket(family, socket.SOCK_DGRAM)
        near.bind((home, 0))
        near.connect(far.getsockname())
        far.connect(near.getsockname())
    else:
        with socket.create_server((home, 0), family=family) as listener:
            far.connect(listener.getsockname())
            near, _ = listener.accept()
        for end in (near, far):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    far.settimeout(PATIENCE_S)
    return near, far


class Request:
    """One request for a handshake, and then the connection. Its properties wait for the daemon."""

    def __init__(self, kernel, sock, peer):
        self.kernel = kernel
        self.socket = sock  # the consumer's end
        self.peer = peer  # the far end
        self.peer_error = None  # why the far end's handshake failed
        self.id = cookie_of(sock)  # as tlshdctl shows it
        self.ends = tuple("{} {}".format(*end) for end in (sock.getsockname(), sock.getpeername()))
        self.dones = []  # (status, peer id) of each DONE so far
        self.options = {}  # the kTLS options that were set, by number; the keys are among them
        self.outcome = None
        self.was_reset = False  # by the daemon, through sock_diag

    def _outcome(self):
        return self.kernel.wait(lambda: self.outcome, "the handshake to end")

    def _done(self):
        return self.kernel.wait(lambda: self.dones, "DONE")[0]

    @property
    def cause(self):
        """Such as "cert-revoked", or None after a success."""
        return self._outcome().get("cause")

    @property
    def detail(self):
        return self._outcome()["detail"]

    @property
    def record(self):
        """The handshake's journal fields, or None if the log held the record back."""
        return self._outcome()["record"]

    @property
    def status(self):
        """The errno in DONE. The daemon holds some failures back for a second."""
        return self._done()[0]

    @property
    def peer_id(self):
        return self._done()[1]

    def succeeded(self):
        assert self.cause is None, f"{self.cause}: {self.detail}"
        assert self.status == 0
        return self

    def failed(self, cause, *texts):
        """Asserts the cause, and that the detail holds all of `texts`."""
        assert self.cause == cause, f"{self.cause}: {self.detail}"
        assert all(str(text) in self.detail for text in texts), self.detail
        return self

    def await_reset(self):
        self.kernel.wait(lambda: self.was_reset, "the daemon to reset the connection")

    def _set_counts(self, read, unread, sent):
        link = self.kernel.directory / "sockets" / str(self.id)
        new = self.kernel.directory / "new-link"
        new.symlink_to(
            " ".join([*str(link.readlink()).split()[:-3], *map(str, (read, unread, sent))])
        )
        new.replace(link)

    def set_queue(self, read, unread):
        """How many bytes the consumer has read from the connection, and how many wait."""
        self._set_counts(read, unread, 0)

    def set_bytes(self, sent, received):
        self._set_counts(received, 0, sent)

    def release(self):
        """Frees the descriptors. To the daemon, the connection stays live."""
        self.socket.close()
        if self.peer:
            self.peer.close()

    def close(self):
        (self.kernel.directory / "sockets" / str(self.id)).unlink(missing_ok=True)
        self.release()


class Clock:
    """The time in all of the daemon's processes. It goes on ticking after a move."""

    def __init__(self, path):
        with open(replace_file(path, bytes(16)), "r+b") as file:
            self.offsets = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")

    def jump(self, seconds=0, days=0):
        """Sets the date forward or back, as `date --set` does."""
        self.offsets[0] += seconds + days * 86400

    def advance(self, seconds):
        """Lets time pass. A process runs its overdue timers when it next wakes."""
        self.offsets[0] += seconds
        self.offsets[1] += seconds


class Keys:
    """The kernel's keys. A keyring is made when it gets its first key."""

    def __init__(self, directory):
        self.directory = directory
        self.serials = itertools.count(1000)
        self.keyrings = {}

    def _write(self, kind, keyring, name, content):
        serial = next(self.serials)
        fields = (kind, str(keyring), name, base64.b64encode(content).decode())
        replace_file(self.directory / str(serial), "\n".join(fields))
        return serial

    def keyring(self, name):
        if name not in self.keyrings:
            self.keyrings[name] = self._write("keyring", 0, name, b"")
        return self.keyrings[name]

    def add(self, kind, name, content, keyring=".nvme"):
        """Returns the serial of a new key, whose `kind` is "psk" or "user"."""
        return self._write(kind, self.keyring(keyring), name, content)

    def update(self, serial, content):
        path = self.directory / str(serial)
        replace_file(
            path, path.read_text().rpartition("\n")[0] + "\n" + base64.b64encode(content).decode()
        )

    def remove(self, serial):
        (self.directory / str(serial)).unlink()


class Kernel:
    """It outlives a restart of the daemon, and queues requests meanwhile."""

    def __init__(self, directory):
        self.directory = directory
        for name in ("keys", "sockets"):
            (directory / name).mkdir(parents=True)
        self.clock = Clock(directory / "clock")
        self.keys = Keys(directory / "keys")
        self.requests = {}  # by id
        self.records = []  # the journal fields of each record that has any
        self.scans = 0  # how often the daemon has listed the sockets
        self.resets_by_scan = []  # how many connections it reset after each of those
        self.parsed = []  # the file of each CRL that the daemon has begun to parse
        self.turns = []  # Three times for each of the supervisor's turns; see stand_ins/turns.c
        self.faults = []  # ASan's reports
        self._by_ends = {}
        self._record = None
        self._changed = threading.Condition()
        self._syncs = 0
        self._queue, self.daemon_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._events = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._events.bind(str(directory / "events"))
        self._reader = threading.Thread(target=self._read_events, daemon=True)
        self._reader.start()

    def environment(self):
        return {
            "STAND_IN_DIRECTORY": str(self.directory),
            "STAND_IN_REQUESTS": str(self.daemon_end.fileno()),
        }

    def request(
        self,
        role,
        mode="x509",
        *,
        sock=None,
        address="127.0.0.1",
        datagram=False,
        peer_name="",
        timeout_ms=0,
        psks=(),
        certificate=0,
        private_key=0,
        keyring=0,
    ):
        """Asks for a handshake on `sock`, or else on a new connection with a peer at `address`."""
        request = Request(self, *((sock, None) if sock else connected_pair(address, datagram)))
        self.requests[request.id] = self._by_ends[request.ends] = request
        terms = (ROLES.index(role), MODES.index(mode), timeout_ms)
        serials = (certificate, private_key, keyring, *psks, *[0] * (5 - len(psks)))
        wire = struct.pack("3I8i256s", *terms, *serials, peer_name.encode())
        socket.send_fds(self._queue, [wire], [request.socket.fileno()])
        return request

    def set_key_updates(self, count):
        """How many KeyUpdates kTLS has received."""
        replace_file(self.directory / "counts", str(count))

    def hang(self, *calls):
        """From now on just these calls hang, such as "stat /mnt/"; see stand_ins/hangs.c."""
        replace_file(self.directory / "hung", "\n".join(calls))

    def wait(self, condition, what):
        """Returns the first true value of condition(), which is tried after each event."""
        with self._changed:
            value = self._changed.wait_for(condition, PATIENCE_S)
        assert value, f"waited {PATIENCE_S} s for {what}"
        return value

    def sync(self):
        """Waits until every event that has been sent has been taken in."""
        before = self._syncs
        self._events.sendto(b"sync\0", self._events.getsockname())
        self.wait(lambda: self._syncs > before, "the events so far")

    def close(self):
        self._events.sendto(b"", self._events.getsockname())
        self._reader.join()
        for request in self.requests.values():
            request.release()
        for sock in (self._events, self._queue, self.daemon_end):
            sock.close()

    def _read_events(self):
        while True:
            data, fds, _, _ = socket.recv_fds(self._events, 1 << 16, 1)
            if not data:
                return
            kind, *pairs = data.decode(errors="replace").split("\0")[:-1]
            fields = dict(pair.split("=", 1) for pair in pairs)
            for fd in fds:
                with socket.socket(fileno=fd) as sock:
                    fields["cookie"] = cookie_of(sock)
            with self._changed:
                getattr(self, f"_on_{kind}")(fields)
                self._changed.notify_all()

    def _on_sync(self, _):
        self._syncs += 1

    def _on_scan(self, _):
        self.scans += 1
        self.resets_by_scan.append(0)

    def _on_parse(self, fields):
        self.parsed.append(fields["path"])

    def _on_turn(self, fields):
        self.turns.append([float(fields[f"{name}_ms"]) for name in ("elapsed", "unqueued", "cpu")])

    def _on_fault(self, fields):
        self.faults.append(fields["text"])

    def _on_record(self, fields):
        self.records.append(fields)
        if "TLSHD_RESULT" in fields:
            self._record = fields

    def _on_outcome(self, fields):
        fields["record"], self._record = self._record, None
        if request := self._by_ends.get((fields["local"], fields["peer"])):
            request.outcome = fields

    def _on_option(self, fields):
        if request := self.requests.get(fields["cookie"]):
            request.options[int(fields["option"])] = base64.b64decode(fields["value"])

    def _on_done(self, fields):
        self.requests[fields["cookie"]].dones.append(
            (int(fields["status"]), int(fields["peer_id"]))
        )

    def _on_destroy(self, fields):
        if request := self.requests.get(int(fields["cookie"])):
            request.was_reset = True
            self.resets_by_scan[-1] += 1
