# SPDX-License-Identifier: GPL-2.0-or-later
"""Trust stores, CRLs and our own certificates, in the forms that other tools write them."""

import shutil
import ssl
import subprocess

import pytest
from certs import der
from certs.keys import shared_key
from certs.site import EXPIRED, FUTURE, STRICT, Site, table
from certs.x509 import HOST, bundle, root
from daemon import Daemon
from support.daemon import pair
from support.system import replace_file

pytest_plugins = ["certs.site"]

HTML = b"<html><head><title>503 Service Unavailable</title></head><body>Later.</body></html>\n"


@pytest.fixture
def ca():
    return root()


@pytest.fixture
def shell(tmp_path):
    """shell(command, name=content...) runs a command beside these files, and returns its output."""

    def run(command, **files):
        if not shutil.which(program := command.split()[0]):
            pytest.skip(f"{program} is not installed")
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
        result = subprocess.run(["sh", "-ec", command], cwd=tmp_path, capture_output=True)
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout

    return run


@pytest.fixture
def file(tmp_path):
    """file(content) gives the path of a new file."""

    def write(content, name=None):
        return replace_file(
            tmp_path / (name or f"{len(list(tmp_path.iterdir()))}.in"), content, 0o600
        )

    return write


# Trust stores

PKCS7 = "openssl crl2pkcs7 -nocrl -certfile other -certfile ca"
CERTIFICATE_FORMS = {
    "DER": "openssl x509 -in ca -outform der",
    "with text": "openssl x509 -in ca -text",
    "trusted": "openssl x509 -in ca -trustout",
    "trusted for clients": "openssl x509 -in ca -addtrust clientAuth -setalias Site",
    "trusted, DER": "openssl x509 -in ca -addtrust clientAuth -outform der",
    "trusted, after another": "cat other; openssl x509 -in ca -trustout",
    "old label": "sed 's/ CERTIFICATE/ X509 CERTIFICATE/' ca",
    "old label, after another": "cat other; sed 's/ CERTIFICATE/ X509 CERTIFICATE/' ca",
    "PKCS7": PKCS7,
    "PKCS7, DER": f"{PKCS7} -outform der",
    "PKCS7 as AD CS labels it": f"{PKCS7} | sed 's/PKCS7/CERTIFICATE/; s/$/\\r/'",
    "PKCS7, after another": f"cat other; {PKCS7}",
    "PKCS7, printed": f"{PKCS7} | openssl pkcs7 -print_certs",
    "CMS": f"{PKCS7} | openssl cms -cmsout -inform pem -outform pem",
    "unpacked PKCS12": "openssl pkcs12 -export -nokeys -in ca -passout pass:"
    " | openssl pkcs12 -passin pass:",
    "certtool": "certtool --certificate-info --infile ca",
    "certtool, PKCS7": "certtool --p7-generate --load-certificate ca",
    "beside a CRL": "cat crl ca",
}


@table("command", CERTIFICATE_FORMS)
def test_form_of_the_trust_store(trusting, shell, file, ca, command):
    content = shell(command, ca=ca.pem, other=root("Other CA").pem, crl=ca.crl().pem)
    site = trusting(own={"x509.truststore": file(content)})
    site.accepts(ca.leaf())
    site.refuses(root(ca.subject).leaf(), "cert-untrusted")


@pytest.mark.parametrize("flags", ["-addreject clientAuth", "-addtrust emailProtection"])
def test_anchor_that_is_marked_as_not_for_clients(trusting, shell, file, ca, flags):
    other = root("Other CA")
    content = other.pem + shell(f"openssl x509 -in ca {flags}", ca=ca.pem)
    site = trusting(own={"x509.truststore": file(content)})
    site.accepts(other.leaf())
    assert site.handshake(ca.leaf()).cause in ("cert-untrusted", "cert-purpose")


@pytest.mark.parametrize("rehash", [False, True], ids=["plain", "hashed"])
def test_directories(trusting, shell, file, tmp_path, rehash):
    first, twin, second, later = root("First CA"), root("First CA"), root("Second CA"), root("New")
    stolen = [ca.leaf("stolen") for ca in (first, twin, second)]
    for name, ca, leaf in zip("abc", (first, twin, second), stolen, strict=True):
        file(ca.pem, f"store/{name}.pem")
        file(ca.crl(leaf).pem, f"crls/{name}.crl")
    if rehash:
        shell("openssl rehash store crls")
        assert len(list(tmp_path.glob("store/*.[01]")) + list(tmp_path.glob("crls/*.r[01]"))) == 6
    own = {"x509.truststore": tmp_path / "store", "x509.crl": tmp_path / "crls"}
    site = trusting(own=own, settings=[STRICT])
    for leaf in stolen:
        site.accepts(leaf.issuer.leaf())
        site.refuses(leaf, "cert-revoked")
    assert not site.check().about(str(tmp_path))

    # Files that come, change and go are followed with no signal.
    site.refuses(later.leaf(), "cert-untrusted")
    file(later.pem, "store/d.pem")
    site.refuses(later.leaf(), "crl-missing")
    file(later.crl().pem, "crls/d.crl")
    site.accepts(leaf := later.leaf())
    (tmp_path / "crls/d.crl").write_bytes(later.crl(leaf, number=2).pem)
    site.refuses(leaf, "cert-revoked")
    (tmp_path / "store/d.pem").unlink()
    site.refuses(later.leaf(), "cert-untrusted")


def test_one_hashed_directory_for_certificates_and_crls(trusting, shell, file, tmp_path, ca):
    """This is how OpenSSL's -CApath is laid out."""
    stolen = ca.leaf("stolen")
    file(ca.pem, "both/ca.pem")
    file(ca.crl(stolen).pem, "both/crl.pem")
    shell("openssl rehash both")
    site = trusting(own=dict.fromkeys(["x509.truststore", "x509.crl"], tmp_path / "both"))
    site.accepts(ca.leaf())
    site.refuses(stolen, "cert-revoked")


@pytest.mark.parametrize("key", ["x509.truststore", "x509.crl"])
def test_empty_directory_lets_nobody_in(trusting, file, tmp_path, ca, key):
    (tmp_path / "empty").mkdir()
    site = trusting(ca, own={key: tmp_path / "empty"})
    site.refuses(ca.leaf(), "no-credentials", str(tmp_path / "empty"), blame=None)
    file(ca.crl().pem if key == "x509.crl" else ca.pem, "empty/first.pem")
    site.accepts(ca.leaf())


# CRLs

CRL_FORMS = {
    "DER": "openssl crl -in crl -outform der",
    "with text": "openssl crl -in crl -text",
    "after another": "cat other crl",
    "beside a certificate": "cat ca crl",
    "two in DER": "openssl crl -in other -outform der; openssl crl -in crl -outform der",
    "PKCS7": "openssl crl2pkcs7 -in crl -certfile ca",
    "PKCS7, DER": "openssl crl2pkcs7 -in crl -outform der",
    "PKCS7, after another": "cat other; openssl crl2pkcs7 -in crl",
    "certtool": "certtool --crl-info --infile crl",
}


@table("command", CRL_FORMS)
def test_form_of_the_crl(trusting, shell, file, ca, command):
    stolen, other = ca.leaf("stolen"), root("Other CA")
    content = shell(command, ca=ca.pem, other=other.crl().pem, crl=ca.crl(stolen).pem)
    site = trusting(ca, other, own={"x509.crl": file(content)}, settings=[STRICT])
    site.accepts(ca.leaf())
    site.refuses(stolen, "cert-revoked")


CA_CONFIG = b"""
[ca]
default_ca = site
[site]
database = index
certificate = ca
private_key = key
default_md = sha256
default_crl_days = 7
"""
OPENSSL_CA = "openssl ca -config config"
CRL_WRITERS = {
    "openssl ca": f"{OPENSSL_CA} -revoke stolen >&2; {OPENSSL_CA} -gencrl",
    "openssl ca, with a number and a reason": "echo crlnumber = number >>config; echo 1F >number;"
    f" {OPENSSL_CA} -revoke stolen -crl_compromise 20200101000000Z >&2; {OPENSSL_CA} -gencrl",
    "openssl ca, on hold": f"{OPENSSL_CA} -revoke stolen -crl_hold holdInstructionReject >&2;"
    f" {OPENSSL_CA} -gencrl",
    "certtool": "certtool --generate-crl --load-ca-privkey key --load-ca-certificate ca"
    " --load-certificate stolen --template template",
}


@table("command", CRL_WRITERS)
def test_crl_from_a_ca_program(trusting, shell, file, ca, command):
    stolen = ca.leaf("stolen")
    files = {"config": CA_CONFIG, "index": b"", "template": b"crl_next_update = 7\n"}
    crl = shell(command, ca=ca.pem, key=ca.key.pem, stolen=stolen.pem, **files)
    site = trusting(ca, own={"x509.crl": file(crl)}, settings=[STRICT])
    site.accepts(ca.leaf())
    site.refuses(stolen, "cert-revoked")


@table(
    "spoil",
    {
        "error page after": lambda first, second: first.pem + HTML,
        "error page before": lambda first, second: HTML + first.pem,
        "error page after DER": lambda first, second: first.der + HTML,
        "DER after PEM": lambda first, second: first.pem + second.der,
        "PEM after DER": lambda first, second: first.der + second.pem,
        "cut short": lambda first, second: first.pem + second.pem[:-60],
        "cut in its first line": lambda first, second: first.pem + second.pem[:14],
        "first line lost": lambda first, second: first.pem + second.pem.partition(b"\n")[2],
        "another label": lambda first, second: first.pem + der.pem("CRL", second.der),
        "two in a block": lambda first, second: der.pem("X509 CRL", first.der + second.der),
        "no line between": lambda first, second: first.pem.rstrip() + second.pem,
    },
)
def test_no_part_of_a_crl_file_is_skipped_silently(trusting, file, ca, spoil):
    """The second list either applies, or the file is reported."""
    stolen = ca.leaf("stolen")
    first, second = ca.crl(), ca.crl(stolen, number=2)
    whole = file(b"# Fetched from the CA.\n" + first.pem + b"\n" + second.pem)
    site = trusting(ca, own={"x509.crl": whole})
    site.refuses(stolen, "cert-revoked")
    assert not site.check().about(str(whole))

    spoilt = file(spoil(first, second))
    site = trusting(ca, own={"x509.crl": spoilt})
    if site.handshake(stolen).cause != "cert-revoked":
        assert site.check().about(str(spoilt)) and site.logged(spoilt)


def test_two_crl_lines(trusting, file):
    old, new = root("Old CA"), root("New CA")
    stolen = [old.leaf("stolen"), new.leaf("stolen")]
    paths = [file(leaf.issuer.crl(leaf).pem) for leaf in stolen]
    site = trusting(old, new, settings=[STRICT, *(f"x509.crl = {path}" for path in paths)])
    for leaf, path in zip(stolen, paths, strict=True):
        site.accepts(later := leaf.issuer.leaf())
        site.refuses(leaf, "cert-revoked")
        replace_file(path, leaf.issuer.crl(leaf, later, number=2).pem)
        site.refuses(later, "cert-revoked")


@pytest.mark.parametrize("order", [1, -1], ids=["second", "first"])
def test_one_of_two_crls_is_absent(trusting, file, tmp_path, ca, order):
    paths = [file(ca.crl().pem), tmp_path / "absent"][::order]
    site = trusting(ca, settings=[f"x509.crl = {path}" for path in paths])
    site.refuses(ca.leaf(), "no-credentials", "absent", blame=None)
    file(ca.crl(number=2).pem, "absent")
    site.accepts(ca.leaf())


# Misspelt keys


@pytest.mark.parametrize("peer", ["client", "server"])
@pytest.mark.parametrize(
    ("wrong", "right"), [("x509.clr", "x509.crl"), ("x509.trustore", "x509.truststore")]
)
def test_misspelt_key_fails_closed(stopped_tlshd, file, ca, peer, wrong, right):
    path = file(ca.crl().pem if right == "x509.crl" else ca.pem)
    site = Site(stopped_tlshd, [ca], peer=peer, own={right: None, wrong: path}).start()
    if peer == "client":
        site.refuses(ca.leaf(), "no-credentials", wrong, blame=None)
    else:
        # Our client does not even send its hello.
        stopped_tlshd.request("client", "unauth", peer_name=HOST).failed("no-credentials", wrong)
    findings = site.check()
    assert findings.status == 1 and wrong in findings.errors and right in findings.errors
    Site(stopped_tlshd, [ca], peer=peer, own={right: path}).accepts(ca.leaf())


def test_unknown_debug_key_does_not_stop_the_daemon(stopped_tlshd, ca):
    site = Site(stopped_tlshd, [ca])
    site.text += "[debug]\nlog_level = 1\ntsl = 1\nx509.clr = 1\ndeny = 1\n"
    site.start().accepts(ca.leaf())
    assert site.logged("tsl")


# The system's crypto policy


@pytest.mark.parametrize("place", ["leaf", "intermediate", "anchor"])
def test_system_policy_sets_the_least_key_size(pki, file, place):
    def chain(kind):
        keys = {place: {"key": shared_key(kind, place)}}
        sub = root(kind, **keys.get("anchor", {})).sub_ca(**keys.get("intermediate", {}))
        return sub.leaf(**keys.get("leaf", {}))

    weak, strong = chain("rsa1024"), chain("rsa2048")
    culprit = weak.path[["leaf", "intermediate", "anchor"].index(place)]
    for priority in ("NORMAL", "NORMAL:%PROFILE_MEDIUM"):
        policy = file(f"[overrides]\ndefault-priority-string = {priority}\n")
        policy.chmod(0o644)
        with Daemon(pki) as tlshd:
            tlshd.environment["GNUTLS_SYSTEM_PRIORITY_FILE"] = str(policy)
            site = Site(tlshd, [weak.path[-1], strong.path[-1]]).start()
            site.accepts(strong)
            if priority == "NORMAL":
                site.accepts(weak)
            else:
                site.refuses(weak, "cert-invalid", "weak", blame=culprit)


# Our own certificate


@pytest.fixture
def serving(trusting, file, ca):
    """serving(certificates, key) gives a Site whose server has files with these contents."""

    def make(certificates, key):
        return trusting(ca, own=pair(file(certificates), file(key)))

    return make


def connect(site, ca):
    """A handshake with a client that verifies the server against `ca`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=ca.der)
    site.activate()
    return site.tlshd.serve(context, server_name=HOST)


def served(site, ca):
    """The DER of the certificate that the server shows."""
    request = connect(site, ca)
    assert request.peer_error is None
    shown = request.succeeded().peer.getpeercert(binary_form=True)
    request.close()
    return shown


@table(
    "command",
    {
        "PKCS7 as AD CS labels it": "openssl crl2pkcs7 -nocrl -certfile sub -certfile leaf"
        " | sed s/PKCS7/CERTIFICATE/",
        "old label": "sed 's/ CERTIFICATE/ X509 CERTIFICATE/' leaf sub",
        "trusted": "openssl x509 -in leaf -addtrust serverAuth; openssl x509 -in sub -trustout",
    },
)
def test_form_of_our_certificate(serving, shell, ca, command):
    leaf = ca.sub_ca().leaf()
    site = serving(shell(command, leaf=leaf.pem, sub=leaf.issuer.pem), leaf.key.pem)
    assert served(site, ca) == leaf.der
    assert not site.check().about("x509.certificate")


@pytest.mark.parametrize("days", [EXPIRED, FUTURE], ids=["expired", "future"])
@pytest.mark.parametrize("order", [1, -1], ids=["valid last", "valid first"])
def test_valid_one_of_two_certificates_is_used(serving, ca, days, order):
    valid = ca.sub_ca().leaf()
    other = valid.but(days=days)
    site = serving(bundle([other, valid.issuer, valid][::order]), valid.key.pem)
    assert served(site, ca) == valid.der
    assert not site.check().errors
    assert serving(bundle(other.chain), valid.key.pem).check().errors


def test_our_certificate_lacks_digital_signature(stopped_tlshd, file, ca):
    good = ca.leaf(key=shared_key("rsa2048"))
    certificate = file(good.but(usage=["keyEncipherment"]).pem)
    site = Site(stopped_tlshd, [ca], own=pair(certificate, file(good.key.pem))).start()
    errors = site.check().errors
    assert "key usage" in errors and "digitalSignature" in errors
    connect(site, ca).failed("no-credentials", "key usage", "digitalSignature")
    replace_file(certificate, good.pem)
    assert served(site, ca) == good.der


def test_our_ca_lacks_key_cert_sign(serving, ca):
    good = ca.sub_ca().leaf()
    assert not serving(bundle(good.chain), good.key.pem).check().errors
    errors = (
        serving(bundle([good, good.issuer.but(usage=["cRLSign"])]), good.key.pem).check().errors
    )
    assert '"CN=Sub CA"' in errors and "key usage" in errors


@pytest.mark.parametrize("convert", ["cat", "openssl pkey"], ids=["SEC 1", "PKCS8"])
def test_our_key_has_explicit_curve_parameters(serving, shell, ca, convert):
    leaf = ca.leaf()
    key = shell(f"openssl ec -in key -param_enc explicit | {convert}", key=leaf.key.pem)
    assert len(key) > 2 * len(leaf.key.pem)
    site = serving(leaf.pem, key)
    assert not site.check().errors
    assert served(site, ca) == leaf.der


def test_our_chain_holds_an_expired_cross_certificate(serving, ca):
    leaf = ca.sub_ca().leaf()
    cross = ca.but(issuer=root("Old Root"), days=EXPIRED)
    site = serving(bundle([*leaf.chain, cross]), leaf.key.pem)
    assert served(site, ca) == leaf.der
    assert not site.check().errors and not site.logged("will refuse")
    needed = leaf.issuer.but(days=EXPIRED)
    assert '"CN=Sub CA"' in serving(bundle([leaf, needed]), leaf.key.pem).check().errors
