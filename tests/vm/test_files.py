# SPDX-License-Identifier: GPL-2.0-or-later
"""Certificates and keys as people and their tools save them, and replace them."""

import os
from pathlib import Path

import pytest
from support import openssl, peers
from support.daemon import pair, pair_of
from support.pki import DER, PEM, TRADITIONAL, Pki, Prebuilt
from support.system import product, replace_file

pytestmark = pytest.mark.needs("certificates")

KEY_TYPES = ["rsa2048", "rsa4096", "rsa-pss", "p256", "p384", "p521", "ed25519", "ed448"]
P256_PARAMETERS = b"-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n"


def use_pair(tlshd, directory, certificate, key):
    files = (
        replace_file(directory / "cert", certificate),
        replace_file(directory / "key", key, 0o600),
    )
    tlshd.configure(server=pair(*files))
    return files


@pytest.mark.parametrize("kind", KEY_TYPES)
def test_key_type(tlshd, nfs_client, kind):
    ca, identity = Prebuilt("ca"), Prebuilt(kind)
    keys = pair_of(identity) | {"x509.truststore": ca.cert_file}
    tlshd.configure(client=keys, server=keys)
    with peers.rpc_client(openssl.client(ca, identity)) as stream:
        assert peers.subject(stream) == identity.subject
    tlshd.handshake("server", result="ok", identity=identity.subject)
    with peers.rpc_server(openssl.server(identity, ca)) as server:
        nfs_client.mount("mtls", port=server.port).close()
    assert server.sessions[0]["client"] == identity.subject


def both(change):
    return lambda it: (change(it.chain()), change(it.key_bytes()))


ENCODINGS = {
    "sec1": lambda it: (it.chain(), it.key_bytes(PEM, TRADITIONAL)),
    "ecparam": lambda it: (it.chain(), P256_PARAMETERS + it.key_bytes(PEM, TRADITIONAL)),
    "der": lambda it: (it.certificate.public_bytes(DER), it.key_bytes(DER)),
    "der-sec1": lambda it: (it.chain(), it.key_bytes(DER, TRADITIONAL)),
    "one-file-key-first": lambda it: (it.key_bytes() + it.chain(),) * 2,
    "one-file-key-last": lambda it: (it.chain() + it.key_bytes(),) * 2,
    "root-last": lambda it: (it.chain() + it.issuer.chain(), it.key_bytes()),
    "root-first": lambda it: (it.issuer.chain() + it.chain(), it.key_bytes()),
    "crlf": both(lambda pem: pem.replace(b"\n", b"\r\n")),
    "byte-order-mark": both(lambda pem: b"\xef\xbb\xbf" + pem),
    "no-final-newline": both(bytes.rstrip),
    "text-around": both(lambda pem: b"Bag Attributes\n    localKeyID: 01\n" + pem + b"\nEnd.\n"),
    "indented": both(lambda pem: b"  " + pem.replace(b"\n", b" \n  ")),
}


@pytest.mark.parametrize("form", ENCODINGS)
def test_encoding(tlshd, pki, nfsd, workdir, form):
    identity = pki.ca.issue_server(form)
    use_pair(tlshd, workdir, *ENCODINGS[form](identity))
    assert peers.served_subject(pki.ca) == identity.subject


@pytest.mark.parametrize("form", ["pem", "der"])
def test_pkcs1_key(tlshd, nfsd, form):
    identity = Prebuilt("rsa2048")
    tlshd.configure(
        server=pair(identity.cert_file, identity.key_file.with_suffix(f".pkcs1.{form}"))
    )
    assert peers.served_subject(Prebuilt("ca")) == identity.subject


@pytest.mark.parametrize("form", ["der", "bundle"])
def test_truststore_encoding(tlshd, pki, nfsd, workdir, form):
    other = Pki("Other CA")
    content = {
        "der": other.ca.certificate.public_bytes(DER),
        "bundle": (b"# ours\n" + pki.ca.chain() + b"\n" + other.ca.chain()).replace(b"\n", b"\r\n"),
    }
    peers.refusal(peers.rpc_client, openssl.client(pki.ca, other.client))
    tlshd.configure(server={"x509.truststore": replace_file(workdir / "ca", content[form])})
    peers.rpc_client(openssl.client(pki.ca, other.client)).close()


@pytest.mark.parametrize(
    ("key", "name", "cause"),
    [
        ("x509.private_key", "p256.encrypted.pem", "passphrase"),
        ("x509.private_key", "p256.encrypted-traditional.pem", "passphrase"),
        ("x509.private_key", "p256.pem", "private key"),
        ("x509.private_key", "p384.key", "match"),
        ("x509.private_key", "absent", "No such file"),
        ("x509.certificate", "p256.key", "certificate"),
        ("x509.certificate", "p256.p12", "PKCS#12"),
        ("x509.certificate", "finished", "empty"),  # the build hook's stamp
        ("x509.certificate", ".", "directory"),
        ("x509.truststore", "p256.key", "certificate"),
        ("x509.crl", "p256.pem", "CRL"),
    ],
)
def test_unusable_replacement_is_named_once(tlshd, pki, nfsd, workdir, key, name, cause):
    ca, identity, link = Prebuilt("ca"), Prebuilt("p256"), workdir / "link"
    keys = pair_of(identity)
    keys |= {"x509.truststore": pki.ca.cert_file, "x509.crl": pki.ca.crl_file()}
    link.symlink_to(keys[key])
    tlshd.configure(server=keys | {key: link})
    assert peers.served_subject(ca) == identity.subject

    tlshd.forget()
    (workdir / "new").symlink_to(product("certificates") / name)
    (workdir / "new").replace(link)
    for _ in range(2):
        assert peers.served_subject(ca) == identity.subject
    [message] = [text for text in tlshd.warnings() if str(link) in text]
    assert key in message
    assert cause.lower() in message.replace(key, "").lower()


@pytest.mark.parametrize(
    ("directory", "owner", "mode"),
    [("/srv", 0, 0o400), ("/root", 0, 0o600), ("/home", 1000, 0o600), ("/srv", 0, 0o644)],
    ids=["read-only", "under-root", "another-users", "world-readable"],
)
def test_key_permissions(tlshd, pki, nfsd, directory, owner, mode):
    identity = pki.ca.issue_server("guarded")
    home = Path(directory) / f"keys{identity.serial}"
    home.mkdir(0o755 if mode & 0o004 else 0o700)
    key = replace_file(home / "key", identity.key_bytes(), mode)
    for path in (home, key):
        os.chown(path, owner, owner)
    tlshd.configure(server=pair(identity.cert_file, key))
    assert peers.served_subject(pki.ca) == identity.subject
    assert len([text for text in tlshd.warnings() if str(key) in text]) == bool(mode & 0o004)


def test_symlinks_swapped(tlshd, pki, nfsd, workdir):
    """As Kubernetes does it: the files' links stay, and a directory's link is renamed over."""
    for name in ("cert", "key"):
        (workdir / name).symlink_to(f"..data/{name}")
    for generation in ("first", "second"):
        identity = pki.ca.issue_server(generation)
        replace_file(workdir / generation / "cert", identity.chain())
        replace_file(workdir / generation / "key", identity.key_bytes(), 0o600)
        (workdir / "..new").symlink_to(generation)
        (workdir / "..new").replace(workdir / "..data")
        if generation == "first":
            tlshd.configure(server=pair(workdir / "cert", workdir / "key"))
        assert peers.served_subject(pki.ca) == identity.subject


def test_files_rewritten_in_place(tlshd, pki, nfsd, workdir):
    certificate, key = use_pair(tlshd, workdir, pki.server.chain(), pki.server.key_bytes())
    assert peers.served_subject(pki.ca) == pki.server.subject
    renewed = pki.ca.issue_server("renewed")
    certificate.write_bytes(renewed.chain())
    key.write_bytes(renewed.key_bytes())
    assert peers.served_subject(pki.ca) == renewed.subject


def test_old_pair_serves_until_both_are_replaced(tlshd, pki, nfsd, workdir):
    old, new = pki.ca.issue_server("old"), pki.ca.issue_server("new")
    certificate, key = use_pair(tlshd, workdir, old.chain(), old.key_bytes())
    assert peers.served_subject(pki.ca) == old.subject
    replace_file(certificate, new.chain())
    assert peers.served_subject(pki.ca) == old.subject
    tlshd.message(certificate, "match")
    replace_file(key, new.key_bytes(), 0o600)
    assert peers.served_subject(pki.ca) == new.subject
