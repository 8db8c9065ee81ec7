# SPDX-License-Identifier: GPL-2.0-or-later
"""Drop-in files, and tlshdctl config. tests/vm/test_fleet.py has those under /etc."""

import pytest
from support import openssl
from support.system import replace_file, wait_for

SERVER = "[authenticate.server]\n"


def drop_in(tlshd, name, text):
    return replace_file(tlshd.directory / "config.d" / name, text)


def settings(tlshd, *flags):
    """Maps each section's name to its (key, value, file, line)."""
    return {
        section["name"]: [(s["key"], s["value"], s["file"], s["line"]) for s in section["settings"]]
        for section in tlshd.ask("config", *flags)["sections"]
    }


def problems(tlshd):
    return {p["name"]: p["text"] for p in tlshd.ask("status", status=None)["problems"]}


def test_later_files_override_and_rules_add_up(tlshd, pki):
    def serve(client=pki.client):
        return tlshd.serve(openssl.client(pki.ca, client))

    first = drop_in(
        tlshd,
        "10-a.conf",
        f"{SERVER}tls.suites = TLS_CHACHA20_POLY1305_SHA256\ndeny.subject = CN=a\n",
    )
    assert serve().succeeded().record["TLSHD_SUITE"] == "TLS_CHACHA20_POLY1305_SHA256"
    drop_in(
        tlshd,
        "20-b.conf",
        f"\ufeff{SERVER}tls.suites = TLS_AES_128_GCM_SHA256\ndeny.subject = CN=b\n".replace(
            "\n", "\r\n"
        ),
    )
    assert serve().succeeded().record["TLSHD_SUITE"] == "TLS_AES_128_GCM_SHA256"
    serve(pki.ca.issue_client("a")).failed("policy-denied", f"{first}:3: ")
    serve(pki.ca.issue_client("b")).failed("policy-denied", "20-b.conf:3: ")
    tlshd.check("--strict")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("tls.max_age = 24h\n", ":1: this key comes before any [section]"),
        (f"{SERVER}\ntls.max_age = 24\n", ":3: [authenticate.server] tls.max_age: "),
        (
            f"{SERVER}tls.max_age = 1h\ntls.max_age = 2h\n",
            ":3: [authenticate.server] tls.max_age: contradicts line 2",
        ),
        (
            f"{SERVER}x509.truststore = /nowhere\n",
            ":2: [authenticate.server] x509.truststore /nowhere",
        ),
        (
            f"{SERVER}x509.crl = CRL\nx509.crl = /nowhere\nx509.crl = CRL\n",
            ":3: [authenticate.server] x509.crl /nowhere",
        ),
        (
            f"{SERVER}x509.private_key = /nowhere\n",
            ":2: [authenticate.server] x509.private_key /nowhere",
        ),
        (f"{SERVER}allow.tag = nosuch\n", ":2: [authenticate.server] allow.tag"),
        ("[debug]\n".encode("utf-16"), ": holds NUL bytes"),
    ],
)
def test_messages_name_the_file_and_line(stopped_tlshd, pki, text, said):
    if isinstance(text, str):
        text = text.replace("CRL", str(pki.ca.crl_file()))
    path = drop_in(stopped_tlshd, "50-site.conf", text)
    assert f"error: {path}{said}" in stopped_tlshd.check(status=1).stdout


def test_files_that_are_not_read(tlshd, pki):
    names = ("50-site", "50-site.conf.rpmnew", "50-site.CONF", "sub/50-site.conf")
    for name in (*names, ".50-site.conf.swp"):
        drop_in(tlshd, name, f"{SERVER}deny.address = 127.0.0.1\n")
    tlshd.serve(openssl.client(pki.ca)).succeeded()
    warned = [line for line in tlshd.check().stdout.splitlines() if "[config-ignored]" in line]
    assert len(warned) == len(names) and all("does not end in .conf" in line for line in warned)
    assert "config-ignored" in problems(tlshd)


def test_a_file_that_cannot_be_read_is_never_passed_over(tlshd, pki):
    path = drop_in(tlshd, "50-site.conf", f"{SERVER}deny.address = 127.0.0.1\n")
    tlshd.serve(openssl.client(pki.ca)).failed("policy-denied")
    path.unlink()
    path.symlink_to("gone")
    assert tlshd.reload(status=1)["config_is_stale"]
    tlshd.serve(openssl.client(pki.ca)).failed("policy-denied")
    path.unlink()
    tlshd.reload()
    tlshd.serve(openssl.client(pki.ca)).succeeded()


@pytest.mark.parametrize("rest", [None, "", SERVER])
def test_losing_an_override_waits_for_a_reload(stopped_tlshd, pki, rest):
    tlshd = stopped_tlshd
    tlshd.configure(server={"x509.require_certificate": "no"})
    path = drop_in(tlshd, "50-site.conf", f"{SERVER}x509.require_certificate = yes\n")
    tlshd.start()
    if rest is None:
        path.unlink()
    else:
        path.write_text(rest)
    assert str(path) in wait_for(lambda: problems(tlshd).get("config-held-back"), "the problem")
    tlshd.serve(openssl.client(pki.ca)).failed("cert-required")
    assert tlshd.ask("config")["origin"] == "daemon-stale"
    assert ("x509.require_certificate", "yes", str(path), 2) in settings(tlshd)[
        "authenticate.server"
    ]
    tlshd.reload()
    tlshd.serve(openssl.client(pki.ca)).succeeded()


def test_a_dry_run_reads_them_too(tlshd, pki):
    tlshd.serve(openssl.client(pki.ca)).succeeded()
    tlshd.configure(sections={"authenticate": {"auto_reload": "no"}})
    tlshd.reload()
    drop_in(tlshd, "50-site.conf", f"{SERVER}deny.address = 127.0.0.1\n")
    draft = replace_file(tlshd.directory / "draft", tlshd.config.read_text())
    assert tlshd.ask("reload", "--dry-run", "-c", draft)["would_close"] == 1


def test_the_limit(stopped_tlshd):
    for number in range(256):
        drop_in(stopped_tlshd, f"{number}.conf", "")
    stopped_tlshd.check()
    drop_in(stopped_tlshd, "more.conf", "")
    assert "over the limit of 256 files" in stopped_tlshd.check(status=1).stdout


def test_effective_settings(tlshd, pki):
    lines = [
        *(
            "[authenticate.server]",
            "tls.max_age = 24h  # daily",
            "allow.dns = *.test",
            "deny.dns = a.test",
        ),
        *("[authenticate.server 10.0.0.0/8]", "deny.dns = b.test", "tls.max_bytes = 1G"),
        *(
            "[authenticate.server 10.1.0.0/16]",
            "allow.dns = c.test",
            "[authenticate.client nas.test]",
        ),
        *(
            "x509.certificate = pkcs11:object=a",
            "x509.private_key = pkcs11:object=a?pin-value=314159",
        ),
    ]
    path = str(drop_in(tlshd, "50-site.conf", "\n".join([*lines, ""])))
    tlshd.children_may_die = True
    everything = settings(tlshd)
    assert ("auto_reload", "yes", None, None) in everything["authenticate"]
    assert ("tls.max_age", "24h", path, 2) in everything["authenticate.server 10.0.0.0/8"]
    assert ("x509.truststore", str(pki.ca.cert_file), str(tlshd.config), 6) in everything[
        "authenticate.server"
    ]

    one = settings(tlshd, "--address", "10.1.2.3")
    assert [name for name in one if "authenticate." in name] == ["authenticate.server 10.1.0.0/16"]
    shown = [each[:2] for each in one["authenticate.server 10.1.0.0/16"]]
    assert ("tls.max_bytes", "off") in shown
    rules = [value for key, value in shown if key.endswith(".dns")]
    assert rules == ["c.test", "b.test", "a.test"]

    text = tlshd.ctl("config", "--server", "--name", "NAS.test").stdout
    assert "[authenticate.client nas.test]" in text and f"# {path}:12\n" in text
    assert "PIN withheld" in text and "314159" not in text
    from_files = settings(tlshd, "-c", tlshd.config)
    assert from_files["authenticate.server"] == everything["authenticate.server"]
