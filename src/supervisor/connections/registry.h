// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The registry lists the connections that we have keyed, and who is at their other end. The kernel
 * does not say when one closes, so an entry stays until a scan has missed it. Each is appended to a
 * file before the kernel may use the connection, and so outlives a crash. Chains are kept as bytes
 * and never parsed here.
 */
#pragma once

#include "kernel/diag.h"
#include "supervisor/connections/registry_format.h"

typedef struct Registry Registry;

/* Connections whose HandshakeInfo is equal share one of these. */
typedef struct {
    HandshakeInfo info; /* This points into the bytes. */
    Cursor bytes;
    uint64_t id;
    unsigned hash;
    unsigned users;
    char *fingerprint;
} StoredHandshake;

/* Only the ends and the handshake are saved in the file. */
typedef struct {
    ConnectionEnds ends;
    StoredHandshake *handshake;

    /* The scanner keeps these. */
    SocketId socket;               /* This is all zero until a scan has seen the socket. */
    unsigned misses;               /* This counts the scans in a row that did not find it. */
    bool is_current;               /* It has been seen or added since the current scan began. */
    uint64_t unreachable_since_us; /* If this is not 0, its namespace could not be listed. */

    /* The rechecker keeps these. */
    /* It was last checked under this generation of the loader, or never if this is 0. */
    uint64_t judged_generation;
    uint64_t judged_us; /* This is when that check was asked for. */
    IssuerSet issuers;  /* No other issuer's CRL had a say in it. */
    int64_t recheck_at; /* At this Unix time its chain expires, or a retry is due. */
    /* This is when its certificate path expires, as of that check. It is 0 if there is no path. */
    int64_t expires;
    int64_t notice; /* From this time on, we warn that the path expires soon. */
    /* This is the interned name of the section whose allow rules last let it in, or NULL. */
    const char *listed_by;
    unsigned crashes; /* This counts the workers in a row that died while rechecking it. */
    Cause flag; /* A new handshake would be refused for this cause, unless it is CAUSE_NONE. */
    char *flag_detail;
    bool close_failed; /* An attempt to close it has failed. */
    bool is_stuck;     /* That attempt failed although the connection was still open. */

    /* These belong to the OCSP checks on its peer. */
    OcspSubject ocsp;
    int64_t stapled_until; /* The response in its handshake was good until this time. */
    uint32_t ocsp_status;  /* This is the AnswerStatus that its verdict is to rest on. */
    /* A verdict that was asked for before this time rests on an older OCSP status. */
    uint64_t ocsp_changed_us;

    /* These are the renewer's. */
    int64_t keyed_us;        /* This is when it was made, on the monotonic clock. */
    uint64_t bytes;          /* It had carried this many bytes in its busier direction. */
    int64_t measured_us;     /* This is when those bytes were counted. */
    uint64_t renew_after_us; /* An attempt to renew it has failed, and the next waits for this. */
    /* No newer certificate of ours was loaded, so we do not look again until this time. */
    uint64_t successor_after_us;
    bool renewal_failed;
    unsigned profile;            /* This is the index of its section in config->profiles. */
    uint64_t profile_generation; /* That index is valid under this generation of the loader. */

    bool psk_was_found; /* Its PSK has been seen in a keyring that we search. */
} Connection;

/* Reads what an earlier daemon left at @path. With no @path, nothing is saved. */
Registry *registry_new(const char *path);

/* Writes the file afresh from memory, which repairs any damage before the next daemon reads it. */
void registry_free(Registry *registry);

/* Never fails: what cannot be saved now is kept in memory, for registry_tidy() to try again. */
Connection *registry_add(Registry *registry, const ConnectionEnds *ends, const HandshakeInfo *info);
void registry_remove(Registry *registry, Connection *connection);
Connection *registry_find(const Registry *registry, uint64_t cookie);

/* Gives a connection from release 2.1.0 the issuer and serial that it lacks. */
void registry_complete(Registry *registry, Connection *connection, const CertificateId *id);

/* Returns all connections, in an array that does not own them. */
GPtrArray *registry_list(const Registry *registry);

/* Returns what the entries take in the file. It is 0 if there are none. */
size_t registry_bytes(const Registry *registry);

/* Rewrites the file if it is behind, gone, of the wrong size, or mostly holds removed entries. */
void registry_tidy(Registry *registry);

/* Returns why the file is behind, or NULL. */
const char *registry_problem(const Registry *registry);

/* Returns the parameters that choose the section of @connection. */
HandshakeParams connection_params(const Connection *connection);

/* Returns the SHA-256 of the peer's certificate, in hex; or NULL. */
const char *handshake_fingerprint(StoredHandshake *handshake);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Registry, registry_free)
