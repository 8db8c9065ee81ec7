# SPDX-License-Identifier: GPL-2.0-or-later
"""One crypto policy, in the forms in which distributions write GnuTLS's configuration file.

It bans ChaCha20, X25519, RSA-PSS with SHA-512 for plain RSA keys, and RSA keys below 2048 bits.
"""

PRIORITIES = "NORMAL:-CHACHA20-POLY1305:-GROUP-X25519:-SIGN-RSA-PSS-RSAE-SHA512:%PROFILE_MEDIUM"

# As on Ubuntu.
PLAIN = f"[overrides]\ndefault-priority-string = {PRIORITIES}\n"

# As on RHEL 8. Fedora and RHEL build GnuTLS with @SYSTEM as its default.
NAMED = f"[priorities]\nSYSTEM = {PRIORITIES}\n[overrides]\ndefault-priority-string = @SYSTEM\n"

SIGNATURES = (
    "ECDSA-SHA256 ECDSA-SECP256R1-SHA256 ECDSA-SHA384 ECDSA-SECP384R1-SHA384 EdDSA-Ed25519"
    " RSA-SHA256 RSA-SHA384 RSA-PSS-SHA256 RSA-PSS-RSAE-SHA256 RSA-PSS-RSAE-SHA384"
)
ALLOWED = {
    "secure-hash": "SHA256 SHA384 SHA512",
    "tls-enabled-mac": "AEAD SHA512",
    "tls-enabled-group": "GROUP-SECP256R1 GROUP-SECP384R1 GROUP-FFDHE3072",
    "secure-sig": SIGNATURES,
    "secure-sig-for-cert": SIGNATURES,
    "enabled-curve": "SECP256R1 SECP384R1 Ed25519",
    "tls-enabled-cipher": "AES-256-GCM AES-128-GCM AES-128-CCM",
    "tls-enabled-kx": "ECDHE-RSA ECDHE-ECDSA DHE-RSA",
    "enabled-version": "TLS1.3 TLS1.2 DTLS1.2",
    "min-verification-profile": "medium",
}
ALLOW_LIST = (
    "[global]\noverride-mode = allowlist\n[priorities]\nSYSTEM = NONE\n[overrides]\n"
    + "".join(f"{key} = {value}\n" for key, values in ALLOWED.items() for value in values.split())
)

# As on Fedora and RHEL 9.
NAMED_ALLOW_LIST = ALLOW_LIST + "default-priority-string = @SYSTEM\n"

FORMS = {
    "plain": PLAIN,
    "named": NAMED,
    "allow-list": ALLOW_LIST,
    "named-allow-list": NAMED_ALLOW_LIST,
}
