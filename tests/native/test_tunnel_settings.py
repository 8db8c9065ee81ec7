# SPDX-License-Identifier: GPL-2.0-or-later
"""How kdtls-tunnel reads its file and its flags."""

import subprocess

import pytest
from daemon import BUILD

FILE = """\
[tunnel]
address = 10.9.0.1/24, fd09::1/64

[accept CN=a.example.com,O=Example\\, Inc.]
allow = 10.9.0.2
allow = fd09::2 10.20.0.0/16

[connect fd00::1]
port = 500
name = hub.example.com
allow = 10.8.0.0/24
"""
MEANING = """\
listen 4433
accept CN=a.example.com,O=Example\\, Inc.
  allow 10.9.0.2/32
  allow fd09::2/128
  allow 10.20.0.0/16
connect fd00::1, port 500, name hub.example.com
  allow 10.8.0.0/24
"""


def check(*flags, status=0):
    argv = [BUILD / "src/tunnel/kdtls-tunnel", "up", "dtls0", "--check", *flags]
    result = subprocess.run(argv, capture_output=True, text=True, timeout=60)
    assert result.returncode == status, result.stderr
    return result.stderr if status else result.stdout


@pytest.mark.parametrize(
    "text",
    [
        FILE,
        "\ufeff" + FILE.replace("\n", "\r\n"),
        FILE.rstrip().replace(" = ", "="),
        FILE.replace("10.9.0.2", '"10.9.0.2"  # the first peer'),
        FILE.replace("CN=a.example.com,O=", "subject=CN = a.example.com, O = "),
    ],
)
def test_file_as_people_save_it(tmp_path, text):
    (tmp_path / "file").write_bytes(text.encode())
    assert check("--file", tmp_path / "file") == MEANING


def test_flags_mean_the_same():
    accepted = ["--accept", "CN=a.example.com,O=Example\\, Inc.", "--allow", "10.9.0.2,fd09::2"]
    called = ["--connect", "[fd00::1]:500", "--name", "hub.example.com", "--allow", "10.8.0.0/24"]
    assert check(*accepted, "--allow", "10.20.0.0/16", *called) == MEANING


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "= 10.9.0.2",
            "= 10.9.0.2/24",
            ":5: allow: write 10.9.0.2 for that one address, or 10.9.0.0/24",
        ),
        ("= 10.9.0.2", "= 10.9.0.256", ':5: allow: "10.9.0.256" is not an address'),
        ("= 10.9.0.2", "=\u00a010.9.0.2", "no-break space"),
        ("10.8.0.0/24", "10.20.0.0/16", "10.20.0.0/16 is allowed to both"),
        ("allow = 10.8.0.0/24", "", 'hub.example.com needs "allow"'),
        ("port = 500", "port = 70000", "not a number from 1 to 65535"),
        ("port = 500", "mtu = 1400", "a peer's keys are"),
        ("address =", "adress =", ":2: adress: there is no such key"),
        ("[tunnel]", "[tunnel]\nport = 1", 'the port to listen on is "listen"'),
        ("[tunnel]", "[tunnel]\nrenew = 0", "from 1 second to 7 days"),
        ("[tunnel]", "[Interface]", "a section is [tunnel]"),
        ("accept CN=a.example.com,O=Example\\, Inc.", "accept a.example.com", "not the subject"),
        (FILE, "", "no address and no peer"),
    ],
)
def test_mistakes(tmp_path, old, new, message):
    (tmp_path / "file").write_text(FILE.replace(old, new))
    assert message in check("--file", tmp_path / "file", status=1)


def test_wrong_command_lines():
    assert "must follow" in check("--allow", "10.0.0.1", status=2)
    assert "either as flags or in a file" in check("--listen", "1", "--file", "x", status=2)
    assert "/kdtls/dtls0.conf" in check(status=1)
