# SPDX-License-Identifier: GPL-2.0-or-later
#
# tlshd on every node. docs/containers.md says what to set up first.
apiVersion: v1
kind: ConfigMap
metadata:
  name: tlshd
data:
  config: |
    [authenticate.client]
    x509.truststore = /etc/tls/ca.crt
    x509.certificate = /etc/tls/tls.crt
    x509.private_key = /etc/tls/tls.key

    [authenticate.server]
    x509.truststore = /etc/tls/ca.crt
    x509.certificate = /etc/tls/tls.crt
    x509.private_key = /etc/tls/tls.key
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: tlshd
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: tlshd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tlshd
      annotations:
        # podman reads this, and not seccompProfile.
        container.seccomp.security.alpha.kubernetes.io/tlshd: localhost/tlshd.json
    spec:
      # The kernel announces a handshake only in the network namespace of the mount.
      hostNetwork: true
      automountServiceAccountToken: false
      # Volumes cannot reconnect without it, so it runs on tainted nodes and is evicted last.
      priorityClassName: system-node-critical
      tolerations:
        - operator: Exists
      containers:
        - name: tlshd
          image: localhost/tlshd:2.3.0
          imagePullPolicy: IfNotPresent
          env:
            - name: TLSHD_PROC_KEYS
              value: /host/keys
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [NET_ADMIN, SETUID, SETGID, KILL, SYS_CHROOT]
            seccompProfile:
              type: Localhost
              localhostProfile: tlshd.json
            # An ordinary container's label may not use the kernel's sockets.
            seLinuxOptions:
              type: spc_t
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
          # This fails only if the daemon does not answer, and writes the metrics as it asks.
          livenessProbe:
            exec:
              command: [tlshdctl, metrics, --output=/run/tlshd-metrics/tlshd.prom]
            periodSeconds: 30
            timeoutSeconds: 20
          # This fails on any error in the list of problems, which stops a bad rollout.
          readinessProbe:
            exec:
              command: [tlshdctl, status]
            periodSeconds: 30
            timeoutSeconds: 20
          volumeMounts:
            - {name: config, mountPath: /etc/tlshd, readOnly: true}
            - {name: identity, mountPath: /etc/tls, readOnly: true}
            - {name: keys, mountPath: /host/keys, readOnly: true}
            - {name: state, mountPath: /run/tlshd}
            - {name: metrics, mountPath: /run/tlshd-metrics}
      volumes:
        - name: config
          configMap: {name: tlshd}
        - name: identity
          secret: {secretName: tlshd-identity, defaultMode: 0400}
        # Engines mask the container's own /proc/keys, in which tlshd finds NVMe's keyring.
        - name: keys
          hostPath: {path: /proc/keys}
        # The next pod learns from this who is connected, so that revocation still reaches them.
        - name: state
          hostPath: {path: /run/tlshd, type: DirectoryOrCreate}
        - name: metrics
          hostPath: {path: /run/tlshd-metrics, type: DirectoryOrCreate}
