# SPDX-License-Identifier: GPL-2.0-or-later
"""Fixtures. What is slow to set up lasts as long as the VM; the rest is undone after each test."""

import contextlib
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import ctl, daemon, keyring, net, nfs, nvme  # noqa: E402
from support.journal import Journal  # noqa: E402
from support.pki import Pki  # noqa: E402
from support.system import product, run  # noqa: E402
from support.upcalls import Upcalls  # noqa: E402

pytest_plugins = ["support.plugin", "support.dtls_fixture", "support.fetch_fixture"]


@pytest.fixture(scope="session")
def network():
    net.set_up()


@pytest.fixture(scope="session")
def pki():
    return Pki()


@pytest.fixture(scope="session")
def journal():
    return Journal()


@pytest.fixture
def shown_journal(journal):
    """The journal; a test that fails shows what the daemons wrote to it."""
    start = journal.cursor()
    yield journal
    end = journal.cursor()
    for record in journal.records[start:end][-40:]:
        print(f"tlshd[{record.get('_PID')}]: {record['MESSAGE']}")


@pytest.fixture
def tlshd(network, shown_journal, pki):
    """tlshd.service, running with pki's certificates in both roles."""
    service = daemon.Service(shown_journal, pki)
    service.reset()
    return service


@pytest.fixture
def other_daemon(network, shown_journal, pki):
    """Makes a daemon.Process, to be started by the test. In the first namespace it has no rival."""

    def make(program=daemon.OURS, netns=net.FAR):
        if netns is None:
            daemon.Service(shown_journal, pki).systemctl("stop")
        process = daemon.Process(shown_journal, pki, program, netns)
        cleanup.callback(process.stop)
        return process

    with contextlib.ExitStack() as cleanup:
        yield make


@pytest.fixture(scope="session")
def sid():
    """The root in which to run the programs that the build hook "sid" has unpacked."""
    root = product("sid") / "root"
    for name in ("dev", "proc", "run", "srv", "tmp"):
        run("mount", "--rbind", "--make-rslave", f"/{name}", root / name)
    return root


@pytest.fixture
def ktls():
    return net.Ktls()


@pytest.fixture
def upcalls():
    with contextlib.closing(Upcalls()) as traced:
        yield traced


@pytest.fixture
def swap_file():
    """swap_file(path, content) writes a file, such as a module parameter, until the test ends."""

    def swap(path, content):
        path = Path(path)
        if path.exists():
            cleanup.callback(path.write_bytes, path.read_bytes())
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            cleanup.callback(path.unlink)
        path.write_text(str(content))

    with contextlib.ExitStack() as cleanup:
        yield swap


@pytest.fixture
def workdir():
    """A new directory that the unit can see, whatever it makes of /tmp."""
    return Path(tempfile.mkdtemp(dir="/srv"))


@pytest.fixture
def keys():
    added = keyring.Keys()
    yield added
    added.remove_all()


@pytest.fixture(scope="session")
def nfsd(network):
    nfs.start_server()


@pytest.fixture
def nfs_client(nfsd):
    with contextlib.closing(nfs.Client()) as client:
        yield client


@pytest.fixture
def connect(tlshd, pki, nfsd):
    """connect(identity) opens an idle connection to nfsd, for tlshdctl to look at."""
    with ctl.clients(tlshd, pki) as made:
        yield made


@pytest.fixture(scope="session")
def nvme_modules(network):
    nvme.load_modules()


@pytest.fixture
def nvme_target(nvme_modules):
    with contextlib.closing(nvme.Target()) as target:
        yield target


@pytest.fixture
def nvme_host(nvme_target):
    with contextlib.closing(nvme.Host()) as host:
        yield host


@pytest.fixture
def psk(nvme_modules, keys):
    """A SHA-256 PSK that is stored in .nvme."""
    made = nvme.Psk()
    made.store(keys)
    return made


@pytest.fixture
def figure(capfd):
    """figure(text) puts a measurement in the job's console.log."""

    def show(text):
        with capfd.disabled():
            print(f"\nfigure: {text}")

    return show
