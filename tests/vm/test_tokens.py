# SPDX-License-Identifier: GPL-2.0-or-later
"""Keys and certificates on a PKCS #11 token."""

import concurrent.futures
import os
import signal
from pathlib import Path

import pytest
from support import ctl, daemon, net, openssl, peers, process, softhsm
from support.daemon import pair, pair_of
from support.pki import Prebuilt
from support.system import product, run, wait_for

READY = "The token is ready"


@pytest.fixture(scope="module", autouse=True)
def unit():
    with daemon.drop_in_installed("token.conf"):
        yield


@pytest.fixture(scope="module")
def issued(pki):
    """The identities on the token. The server's comes from an intermediate CA."""
    intermediate = pki.ca.issue("Token CA", ca=True)
    return intermediate.issue_server("token-server"), pki.ca.issue_client("token-client")


@pytest.fixture(scope="module")
def token(issued):
    made = softhsm.Token()
    made.store("server", issued[0])
    made.write("certificate", "issuer", issued[0].issuer.cert_file)
    made.write("privkey", "client", issued[1].key_file)
    return made


@pytest.fixture(autouse=True)
def right_pin(token):
    token.set_pin_file(token.PIN + "\n")


@pytest.fixture
def server(token):
    return pair(token.object("server"), token.key("server"))


def start(tlshd, **roles):
    """A new daemon has no last good key from a file to fall back on."""
    tlshd.systemctl("stop")
    tlshd.configure(**roles)
    tlshd.forget()
    tlshd.systemctl("start")


def await_token(tlshd, *texts, identities=1):
    """A certificate that the token has handed over is used once the next load has ended."""
    wait_for(lambda: len(tlshd.messages(READY, *texts)) >= identities, "the token")
    tlshd.settle()


def token_signers(tlshd):
    return tlshd.processes("--signer", "token")


def test_both_roles_sign_on_the_token_and_the_pin_stays_there(tlshd, token, issued, nfs_client):
    query = f"?pin-value={token.PIN}&module-path={softhsm.MODULE}"
    start(
        tlshd,
        server=pair(token.object("server") + query, token.object("server") + query),
        client=pair(issued[1].cert_file, token.object("client") + query),
    )
    await_token(tlshd, identities=2)
    nfs_client.works("mtls", path="/mtls")
    tlshd.handshakes(role="client", result="ok", identity="CN=token-server")
    tlshd.handshakes(role="server", result="ok", identity="CN=token-client")
    assert tlshd.complaints() == []
    assert "token-client" in run("tlshdctl", "probe", net.NAME).stdout

    (signer,) = token_signers(tlshd)
    for pid in tlshd.processes():
        assert ("softhsm" in Path(f"/proc/{pid}/maps").read_text()) == (pid == signer)
        assert token.PIN not in Path(f"/proc/{pid}/cmdline").read_text()
    assert token.PIN.encode() in process.memory(signer)
    assert not any(token.PIN.encode() in process.memory(pid) for pid in tlshd.processes("--worker"))
    status = process.status(signer)
    assert status["Uid"].split()[0] != "0"
    assert (int(status["CapPrm"], 16), status["NoNewPrivs"]) == (0, "1")

    mistakes = {
        f"{token.object('absent')}{query}": "the token has no such key",
        f"{token.object('client')}{query}": "the key does not match",
        f"{token.object('server')};pin={token.PIN}": "unknown attribute",
        f"pkcs11:object=server{query}": "needs token= or serial=",
    }
    for url, complaint in mistakes.items():
        tlshd.configure(server=pair(issued[0].cert_file, url))
        tlshd.message(complaint, "PIN withheld", "the last good version stays in use")
    assert token.PIN not in str(tlshd.records())
    for shown in (
        ctl.text("--json", "status", status=1),
        run("tlshd", "--check", check=False).stdout,
    ):
        assert "PIN withheld" in shown
        assert token.PIN not in shown


@pytest.mark.long
def test_a_frozen_token_delays_only_its_own_handshakes(
    tlshd, token, server, pki, nfs_client, nvme_target, nvme_host, psk
):
    by_address = {"authenticate.server fd00::/64": pair_of(pki.server)}
    start(tlshd, server=server, sections=by_address)
    await_token(tlshd)
    assert peers.served_subject(pki.ca) == "CN=token-server"
    nvme_target.listen()
    (signer,) = token_signers(tlshd)

    with (
        concurrent.futures.ThreadPoolExecutor() as threads,
        peers.rpc_server(openssl.server(pki.server, pki.ca)) as other,
    ):
        os.kill(signer, signal.SIGSTOP)
        stalled = threads.submit(peers.served_subject, pki.ca)
        wait_for(lambda: process.has_unread_message(signer), "a call to the frozen signer")
        # Its worker now waits. Frozen too, it does so for as long as the others take.
        (worker,) = tlshd.processes("--worker", "server-token1")
        os.kill(worker, signal.SIGSTOP)
        nvme_host.works()
        peers.rpc_client(openssl.client(pki.ca), address=net.ADDRESS6).close()
        nfs_client.works("mtls", port=other.port)
        assert other.sessions[0]["client"] == "CN=client"
        assert not tlshd.records(result="failed", mode="psk")
        assert not tlshd.records(result="failed", role="client")
        assert stalled.exception()
    tlshd.handshakes(role="server", mode="x509", status="ETIMEDOUT")

    tlshd.message("Replacing token signer", "does not answer")
    wait_for(lambda: len(tlshd.messages(READY)) == 2, "a new signer")
    assert peers.served_subject(pki.ca) == "CN=token-server"


def test_a_token_may_come_late_and_be_put_back(tlshd, token, server, pki, nfs_client):
    def mount_across_insertion(host):
        with concurrent.futures.ThreadPoolExecutor() as threads:
            try:
                mount = threads.submit(nfs_client.works, "mtls", host)
                tlshd.handshakes(role="server", cause="token-unavailable", status="ETIMEDOUT")
            finally:
                token.insert()
            mount.result()

    token.pull()
    start(tlshd, server=server)
    supervisor = tlshd.property("MainPID")
    tlshd.message("no such token is present")
    mount_across_insertion(net.NAME)

    tlshd.forget()
    token.pull()
    # By another name, since a resumed handshake would need no signature.
    mount_across_insertion(net.ADDRESS)
    assert tlshd.property("MainPID") == supervisor


@pytest.mark.needs("token")
@pytest.mark.long
def test_a_wrong_pin_is_tried_once_and_a_last_try_never(tlshd, token, issued, nfs_client):
    def watched(name, identity):
        module = product("token") / "watcher.so"
        return pair(identity.cert_file, f"{token.key(name)}&module-path={module}")

    logins, last_try = softhsm.TOKENS / "logins", softhsm.TOKENS / "last-try"
    last_try.touch()
    token.set_pin_file("wrong-5521\n")
    start(tlshd, server=watched("server", issued[0]), client=watched("client", issued[1]))
    tlshd.message("one more wrong PIN would lock the token")
    assert not logins.exists()

    last_try.unlink()
    tlshd.message("[authenticate.server]", "the token refused the PIN")
    tlshd.message("[authenticate.client]", "the token refused the PIN")
    assert tlshd.systemctl("reload", check=False).returncode != 0
    nfs_client.refused("tls")
    tlshd.handshakes(role="server", cause="no-credentials", status="EACCES")
    assert token_signers(tlshd) == []
    assert "wrong-5521" not in str(tlshd.records())

    token.set_pin_file(f"\ufeff{token.PIN}\r\n")
    await_token(tlshd, identities=2)
    nfs_client.works("mtls", path="/mtls")
    assert logins.read_text().split().count("refused") == 1


@pytest.mark.needs("certificates")
@pytest.mark.long
def test_rsa_keys_and_a_certificate_renewed_on_the_token(tlshd, token, pki, nfs_client):
    rsa, first, second = (
        Prebuilt("rsa2048"),
        pki.client,
        pki.ca.issue_client("renewed", key=pki.client.key),
    )
    token.store("rsa", rsa)
    token.write("certificate", "public", first.cert_file)
    start(
        tlshd,
        server=pair(token.object("rsa"), token.key("rsa")),
        client=pair(token.object("public"), first.key_file)
        | {"x509.truststore": Prebuilt("ca").cert_file},
    )
    await_token(tlshd, identities=2)
    nfs_client.works("mtls", path="/mtls")
    tlshd.handshakes(role="client", result="ok", identity=rsa.subject, local_identity=first.subject)

    tlshd.forget()
    token.p11tool("--batch", "--delete", name="public")
    token.write("certificate", "public", second.cert_file)
    tlshd.systemctl("reload")
    await_token(tlshd, "object=public")
    nfs_client.works("mtls", path="/mtls")
    tlshd.handshakes(role="server", result="ok", identity=second.subject)


@pytest.mark.needs("kdtls")
@pytest.mark.long
def test_dtls_with_a_token(tlshd, server, dtls):
    start(tlshd, server=server)
    await_token(tlshd)
    client, listener = dtls.pair()
    client.keyed("1.3").talks_to(listener.keyed("1.3"))
    dtls.configure("1.2", server=server)
    client, listener = dtls.pair()
    client.keyed("1.2").talks_to(listener.keyed("1.2"))
