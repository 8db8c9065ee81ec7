# SPDX-License-Identifier: GPL-2.0-or-later
"""tlshdctl metrics, and the alert rules, which promtool runs on what the daemon has reported."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import openssl
from support.system import replace_file

ALERTS = Path(__file__).parents[2] / "config/alerts.yml"
NOW = "tlshd_metrics_timestamp_seconds"

needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is missing")


def parse(text):
    pairs = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    assert len(dict(pairs)) == len(pairs)
    return {series: float(value) for series, value in pairs}


def scrape(tlshd, status=0):
    path = tlshd.directory / "tlshd.prom"
    assert tlshd.ctl("metrics", "--output", path, status=status).stdout == ""
    return parse(path.read_text())


def connect(tlshd, identity):
    return tlshd.serve(openssl.client(tlshd.pki.ca, identity))


def promtool(*arguments, **options):
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_series_is_there_from_the_start(tlshd, pki):
    first = scrape(tlshd)
    connect(tlshd, pki.client).succeeded()
    connect(tlshd, pki.ca.issue_client(days=(-9, -1))).failed("cert-expired")
    tlshd.ctl("kill", connect(tlshd, pki.ca.issue_client()).succeeded().id)
    connect(tlshd, pki.ca.issue_client("stays")).succeeded()
    tlshd.configure(server={"deny.subject": pki.client.subject}, sections={"debug": {"odd": 1}})
    tlshd.reload()
    later = scrape(tlshd)
    assert later.keys() == first.keys()
    changed = {series.partition("{")[0] for series in first if first[series] != later[series]}
    for name in ("problems", "handshakes_total", "sessions_closed_total"):
        assert f"tlshd_{name}" in changed
    peers = "tlshd_peer_expiry_timestamp_seconds"
    assert later[peers] < first[peers] == float("inf")
    # A KeyUpdate closes a connection with this cause.
    assert first['tlshd_sessions_closed_total{cause="unsupported"}'] == 0


def test_the_file_is_replaced_whole_and_says_when_the_daemon_is_down(tlshd):
    path = tlshd.directory / "tlshd.prom"
    assert scrape(tlshd).keys() == parse(tlshd.ctl("metrics").stdout).keys()
    with path.open() as being_read:
        tlshd.stop()
        down = scrape(tlshd, status=3)
        assert parse(being_read.read())["tlshd_up"] == 1
    assert down == {"tlshd_up": 0, NOW: down[NOW]}
    assert tlshd.ctl("metrics", status=3).stdout == ""

    link = tlshd.directory / "link"
    link.symlink_to(path)
    assert "not a regular file" in tlshd.ctl("metrics", "-o", link, status=1).stderr
    assert "absent" in tlshd.ctl("metrics", "-o", tlshd.directory / "absent/x", status=1).stderr
    assert "--json" in tlshd.ctl("metrics", "--json", "-o", path, status=2).stderr


@needs_promtool
def test_promtool_accepts_the_metrics_and_the_rules(tlshd, pki):
    tlshd.configure(server=pki.ca.issue_server('a "\\\n\x1b} 1'))
    tlshd.reload()
    text = tlshd.ctl("metrics").stdout
    assert "x1b" in text
    promtool("check", "metrics", input=text)
    promtool("check", "rules", "--lint=all", "--lint-fatal", ALERTS)


MINUTES = 20


def case(name, scrapes, *alerts, timer_runs=True):
    """A test for promtool, whose clock starts at 0. It gets a scrape a minute, then the last."""
    scrapes = scrapes + scrapes[-1:] * (MINUTES + 1 - len(scrapes))

    def value(series, minute):
        if series not in scrapes[minute]:
            return "_"
        if series == NOW:
            return str(60 * minute * timer_runs)
        shift = scrapes[0][NOW] if "timestamp" in series else 0
        return str(scrapes[minute][series] - shift).replace("inf", "+Inf")

    return {
        "name": name,
        "interval": "1m",
        "input_series": [
            {"series": series, "values": " ".join(value(series, m) for m in range(MINUTES + 1))}
            for series in {series for each in scrapes for series in each}
        ],
        "promql_expr_test": [
            {
                "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": f"{MINUTES}m",
                "exp_samples": [{"labels": f'{{alertname="{a}"}}', "value": 1} for a in alerts],
            }
        ],
    }


def rising(start, name, *labels):
    """Scrapes in which one series goes up each minute."""
    series = next(s for s in start if s.startswith(name) and all(f'"{x}"' in s for x in labels))
    return [start | {series: start[series] + minute} for minute in range(MINUTES + 1)]


@needs_promtool
def test_each_alert_fires_when_it_should_and_no_other(tlshd, pki):
    def with_certificate(days):
        tlshd.configure(server=pki.ca.issue_server(days=days))
        tlshd.reload()
        return [scrape(tlshd)]

    def failing(*labels):
        return rising(good, "tlshd_handshakes_total", *labels)

    good = scrape(tlshd)
    connect(tlshd, pki.client).succeeded()
    tlshd.configure(server={"deny.subject": pki.client.subject})
    tlshd.reload()
    connect(tlshd, pki.client).failed("policy-denied")
    cases = [
        case("good", [good]),
        case("one peer is put out", [good, scrape(tlshd)], "TlshdSessionsClosed"),
        case("short-lived", with_certificate((-1, 2))),
        case("20 days left", with_certificate((-300, 20)), "TlshdWarning"),
        case("2 days left", with_certificate((-300, 2)), "TlshdWarning", "TlshdCertificateEnding"),
        case("expired", with_certificate((-9, -1)), "TlshdError"),
        case("refusals", failing("server", "cert-revoked"), "TlshdHandshakesFailing"),
        case("no answer", failing("client", "timeout"), "TlshdHandshakesFailing"),
        case("port scans", failing("server", "peer-closed")),
        case("successes", failing("server", "none")),
        case("kills", rising(good, "tlshd_sessions_closed_total", "killed")),
        case("restarts", rising(good, "tlshd_start_time_seconds"), "TlshdRestarting"),
        case("lost lines", rising(good, "tlshd_log_lines_lost_total"), "TlshdLogLinesLost"),
        case("old file", [good], "TlshdMetricsStale", timer_runs=False),
        case("no file", [good, {}], "TlshdMetricsStale"),
    ]
    tlshd.stop()
    down = scrape(tlshd, status=3)
    cases += [case("down", [good, down], "TlshdDown"), case("back", [good, down, good])]
    text = json.dumps({"rule_files": [str(ALERTS)], "tests": cases})
    promtool("test", "rules", replace_file(tlshd.directory / "cases.yml", text))

    manual = (ALERTS.parents[1] / "docs/monitoring.md").read_text()
    defined = set(re.findall(r"alert: (\w+)", ALERTS.read_text()))
    assert defined == set(re.findall(r"Tlshd\w+", text)) == set(re.findall(r"Tlshd\w+", manual))
