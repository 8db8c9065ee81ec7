# SPDX-License-Identifier: GPL-2.0-or-later
#
# Prometheus' alert rules for tlshd. monitoring.md in the manual says how to use them.
groups:
  - name: tlshd
    rules:
      - alert: TlshdDown
        expr: tlshd_up == 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: tlshd does not answer on {{ $labels.instance }}
          description: NFS and NVMe cannot reconnect over TLS. Run systemctl status tlshd.

      - alert: TlshdError
        expr: tlshd_problems{severity="error"} > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: tlshd has the error {{ $labels.name }} on {{ $labels.instance }}
          description: Run tlshdctl status for the particulars and the remedy.

      # The daemon's warning takes a certificate's lifetime into account, so one that is issued
      # for a day does not raise this all the time.
      - alert: TlshdCertificateEnding
        expr: >
          tlshd_credential_expiry_timestamp_seconds{kind!="crl"} - time() < 7 * 86400
          and ignoring (section, role, kind, subject, name, severity)
          tlshd_problems{name=~"certificate-expiring|ca-expiring"} > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: >-
            The {{ $labels.kind }} of [{{ $labels.section }}] on {{ $labels.instance }} ends in
            {{ $value | humanizeDuration }}
          description: Run tlshdctl status to see which certificate to renew.

      - alert: TlshdWarning
        expr: tlshd_problems{severity="warning"} > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: tlshd has the warning {{ $labels.name }} on {{ $labels.instance }}
          description: Run tlshdctl status for the particulars and the remedy.

      # A port scan or a load balancer's check gives a server the causes that are left out.
      - alert: TlshdHandshakesFailing
        expr: >
          rate(tlshd_handshakes_total{result="failed"}[5m]) > 0
          unless tlshd_handshakes_total{role="server", cause=~"peer-closed|protocol-error|timeout"}
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            Handshakes of {{ $labels.instance }} as a {{ $labels.role }} keep failing with
            {{ $labels.cause }}
          description: Run tlshdctl status to see the peers and the remedy.

      - alert: TlshdSessionsClosed
        expr: increase(tlshd_sessions_closed_total{cause!="killed"}[30m]) > 0
        labels:
          severity: warning
        annotations:
          summary: tlshd has closed connections for {{ $labels.cause }} on {{ $labels.instance }}
          description: Run journalctl -t tlshd -g 'was closed' to see whose they were.

      - alert: TlshdRestarting
        expr: changes(tlshd_start_time_seconds[30m]) >= 3
        labels:
          severity: warning
        annotations:
          summary: tlshd keeps restarting on {{ $labels.instance }}
          description: Run journalctl -u tlshd to see why.

      - alert: TlshdLogLinesLost
        expr: increase(tlshd_log_lines_lost_total[30m]) > 0
        labels:
          severity: warning
        annotations:
          summary: The log of {{ $labels.instance }} has lost lines from tlshd
          description: Handshakes went on without a record. Check journald or syslog.

      # The second half finds a host whose file has gone, as after a reboot with the timer off.
      - alert: TlshdMetricsStale
        expr: >
          time() - tlshd_metrics_timestamp_seconds > 300
          or (max_over_time(tlshd_up[1d]) unless tlshd_up)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The metrics of tlshd on {{ $labels.instance }} are old or gone
          description: The other alerts are blind. Run systemctl status tlshd-metrics.timer.
