// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * These types say what a handshake is asked to do, and what came of it. They are plain data, so
 * they can pass between processes.
 */
#pragma once

#include "base/address.h"
#include "base/cache.h"
#include "base/cause.h"

#define PEER_NAME_SIZE 256
#define ALPN_SIZE 32

/* The supervisor makes the key of session tickets, and the workers use it. */
#define TICKET_KEY_SIZE 64
#define TICKET_LIFETIME_S (6 * 3600)

/* An NVMe identity holds two names of up to 223 bytes and a digest. */
#define PSK_IDENTITY_SIZE 600
#define PSK_MAX 512

/* These limit a certificate chain, whether it is ours or a peer's. */
#define CHAIN_MAX_CERTIFICATES 16
#define CHAIN_MAX_BYTES ((size_t)64 * 1024)

/*
 * A packed chain is each certificate after its length, the leaf first. The registry stores these.
 */
#define PACKED_LENGTH_SIZE 3
#define PACKED_CHAIN_MAX_BYTES                                                                     \
    (CHAIN_MAX_BYTES + (size_t)PACKED_LENGTH_SIZE * CHAIN_MAX_CERTIFICATES)

/*
 * An IssuerSet has a bit for each issuer, chosen by the hash of its name. Several names share a
 * bit, so this can show only that a CRL has nothing to do with a peer.
 */
typedef uint64_t IssuerSet;
#define ISSUER_BIT(hash) ((IssuerSet)1 << (hash) % 64)
#define ALL_ISSUERS UINT64_MAX

/* This says which verdicts a change of the files could overturn. */
typedef struct {
    uint64_t is_total; /* If this is not 0, it could be any. */
    IssuerSet issuers; /* Otherwise only those that rest on the CRLs of these. */
} Impact;

/* This is the size of the key under which a token's PIN is hashed. */
#define PIN_KEY_SIZE 32

/* This is the limit on all messages of a handshake together. */
#define HANDSHAKE_MAX_BYTES ((size_t)128 * 1024)

typedef enum {
    ROLE_CLIENT,
    ROLE_SERVER,
    N_ROLES
} Role;

typedef enum {
    MODE_UNAUTH,
    MODE_PSK,
    MODE_X509,
    N_MODES
} Mode;

#define EXPORT_MAX 128

/* This is what a program has asked for through kdtls. It is all zero for any other request. */
typedef struct {
    bool requires_certificate;
    char alpn[ALPN_SIZE];
    uint8_t export_size; /* This is how much keying material it wants (RFC 5705). */
    uint8_t export_context_size;
    char export_label[96];
    uint8_t export_context[64];
} ProgramOptions;

/* This says how a request belongs to a kdtls listener. */
typedef enum {
    LISTENER_NONE,
    LISTENER_GREET,   /* The request is to answer waiting ClientHellos with cookies. */
    LISTENER_ADMITTED /* The peer has returned a cookie, which only its maker can check. */
} ListenerStage;

/* These are the facts of a handshake that are known before the peer has sent anything. */
typedef struct {
    Role role;
    Mode mode;
    bool datagram;
    Address peer;
    Address local;
    /* This is the name or address that a client expects; may be empty. */
    char peer_name[PEER_NAME_SIZE];
    char netns[128]; /* This is the further network namespace that it is in, or empty. */
    uint64_t deadline_us;
    ListenerStage listener;
    ProgramOptions program;
} HandshakeParams;

/* These are the things that tlshd-fetch can look up for a handshake. */
typedef enum {
    LOOKUP_OCSP,
    LOOKUP_TLSA,
    N_LOOKUP_KINDS
} LookupKind;

/* This bounds an OCSP response, and a set of TLSA records. */
#define LOOKUP_MAX_BYTES ((size_t)32 * 1024)

/* This is the certificate that an OCSP query is about. It is all zero if there is nobody to ask. */
typedef struct {
    CacheKey id;          /* This is a hash of its issuer and serial number. */
    uint32_t issuer_hash; /* The queries for one CA wait in one line. */
    uint32_t has_responder;
} OcspSubject;

/*
 * These tell a peer's certificate from all others, as rules name it. They are empty if it showed
 * none.
 */
typedef struct {
    char issuer[600];
    char serial[132];     /* This is in hexadecimal, as openssl x509 -serial prints it. */
    char fingerprint[65]; /* This is the SHA-256 of the certificate, in hexadecimal. */
} CertificateId;

/*
 * An Outcome says how a handshake ended. Fields that do not apply, or were not reached, are empty.
 */
typedef struct {
    uint32_t cause;
    uint32_t certified; /* The peer proved that it holds a certificate that we accept. */
    uint32_t resumed;
    uint32_t by_dane; /* A TLSA record vouched for the server, in place of the trust store. */
    char ocsp[8];     /* This is "stapled" or "fetched" if a response says that the peer is good. */
    char protocol[8];
    char suite[48];
    char group[32];
    char alpn[ALPN_SIZE];
    char identity[PSK_IDENTITY_SIZE]; /* This is the peer's subject, or the PSK identity. */
    char local_identity[256];         /* This is the subject of the certificate that we sent. */
    char server_name[PEER_NAME_SIZE]; /* This is the SNI that a client sent us. */
    char section[128];                /* This is the heading of the section that applied. */
    char tags[512];                   /* These are the peer's tags, with commas between them. */
    char detail[768]; /* This describes a failure in full. After a success it may hold a warning. */
    /* This is the peer's certificate. After a failure, it is only what the peer claimed. */
    CertificateId certificate;
} Outcome;

/*
 * These are the texts of an Outcome that stay with its session. To add one, give it a member there,
 * a name at the end of this list and a row in handshake.c. The log, the registry and "tlshdctl
 * sessions" then have it. The order is part of the registry's format.
 */
typedef enum {
    SESSION_PROTOCOL,
    SESSION_SUITE,
    SESSION_GROUP,
    SESSION_ALPN,
    SESSION_IDENTITY,
    SESSION_LOCAL_IDENTITY,
    SESSION_TAGS,
    SESSION_ISSUER,
    SESSION_SERIAL,
    SESSION_SERVER_NAME,
    N_SESSION_FIELDS
} SessionField;

typedef struct {
    const char *name; /* The registry and JSON use this. */
    const char *journal_name;
    bool is_listed;      /* "tlshdctl sessions" has it as plain text. */
    size_t offset, size; /* These locate it in an Outcome. */
} SessionFieldInfo;

extern const SessionFieldInfo session_fields[N_SESSION_FIELDS];

const char *outcome_field(const Outcome *outcome, SessionField field);

const char *role_name(Role role);
const char *mode_name(Mode mode);

void outcome_set_error(Outcome *outcome, const GError *error);

/* Ends the texts of an @id that came from another process. */
void certificate_id_terminate(CertificateId *id);

/* Makes an outcome from a less trusted process safe to use. Returns false if it is nonsense. */
MUST_CHECK bool outcome_sanitize(Outcome *outcome);
