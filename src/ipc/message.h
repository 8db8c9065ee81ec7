// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * These are all the messages that the processes send to each other, over SOCK_SEQPACKET. A message
 * is a type, a fixed body, and for some types a tail of bytes or a descriptor. All processes are
 * one executable, so the layout is no interface. message_parse() checks the shape; the receiver
 * checks the sense.
 */
#pragma once

#include "base/cache.h"
#include "base/fd.h"
#include "base/file_guard.h"
#include "base/handshake.h"
#include "base/secret.h"

#include <sys/types.h>

/* These are the descriptors that a child starts with. */
enum {
    FD_CHANNEL = 3,
    /* This has the answers to a worker's calls, apart from the jobs that arrive meanwhile. */
    FD_REPLIES,
    FD_EMPTY_ROOT,
    FD_KEYLOG,
};

typedef enum {
    /* The supervisor sends these. */
    MESSAGE_SETUP,    /* Every child gets this first. */
    MESSAGE_SNAPSHOT, /* Its descriptor is a sealed snapshot_export(), for the jobs that follow. */
    /* Its descriptor is the socket. Its tail is the request's PSK or CHAIN_TYPE, if any. */
    MESSAGE_JOB,
    MESSAGE_CANCEL,  /* The job ends without a result. */
    MESSAGE_RECHECK, /* Its tail is a live connection's packed chain and OCSP response, if any. */
    MESSAGE_SIGN,    /* Its tail is what to sign, and then the key unless the signer has that. */
    MESSAGE_FORGET,  /* The signer drops all its keys. */
    /* Its tail is a TokenSpec, and then any CHAIN_TYPE. The reply is a CHAIN_TYPE. */
    MESSAGE_TOKEN_OPEN,
    MESSAGE_TOKEN_CLOSE,
    MESSAGE_OBSTACLE, /* It names a path that the loader must not touch. */
    /* Its descriptor has a configuration to load in place of the real one; see control.h. */
    MESSAGE_CANDIDATE,
    /*
     * Its descriptor is the loader's FileProgress. Its tail is the configuration's path, if one was
     * given.
     */
    MESSAGE_LOAD,

    /* Children send these. */
    MESSAGE_READY,
    MESSAGE_LOG, /* Its tail is the text. */
    /* A handshake is over. The tail is the peer's packed chain, if we accepted that. */
    MESSAGE_RESULT,
    MESSAGE_RECHECK_RESULT, /* One comes for each MESSAGE_RECHECK, in order. */
    MESSAGE_SIGN_CALL,      /* Its tail is what to sign. */
    MESSAGE_PSK_CALL,       /* It asks for the PSK that a client names. */
    MESSAGE_LOOKUP_CALL,    /* For OCSP, its tail is the peer's packed chain. */
    MESSAGE_PIN_REFUSED,    /* A token's signer sends this before the reply that says the same. */
    MESSAGE_LOADED, /* It follows any new MESSAGE_SNAPSHOT, and the parts that carry the rest. */

    /*
     * This goes to and from the loader. Its tail is a piece of a snapshot's private part, or of its
     * problems.
     */
    MESSAGE_PART,

    /*
     * This goes from the signer to the supervisor, and from there to a worker. Its tail is the
     * result.
     */
    MESSAGE_REPLY,

    /*
     * These go to tlshd-fetch, which also takes MESSAGE_SNAPSHOT. It is another program, of the
     * same version.
     */
    MESSAGE_HELLO,
    MESSAGE_KEEP_CRLS, /* It is to download the snapshot's CRLs now, and then keep them fresh. */
    MESSAGE_LOOKUP,    /* Its tail is as in MESSAGE_LOOKUP_CALL. */
    /* tlshd-fetch sends this. Its tail has a line for each CRL whose latest download has failed. */
    MESSAGE_CRL_FAILURES,
    /*
     * This goes from tlshd-fetch to the supervisor, and on to a worker. Its tail is an OCSP
     * response or a Tlsa, if any.
     */
    MESSAGE_ANSWER,

    N_MESSAGE_TYPES
} MessageType;

/* This user and group are used where there is no better choice. */
#define NOBODY 65534

typedef struct {
    bool change_user;
    uid_t uid;
    gid_t gid;
    bool keeps_groups;   /* The child keeps the service's supplementary groups. */
    bool has_empty_root; /* The directory is at FD_EMPTY_ROOT. */
    bool has_keylog;     /* The file is at FD_KEYLOG. */
} SetupBody;

typedef struct {
    uint64_t request;
    HandshakeParams params;
    char psk_identity[PSK_IDENTITY_SIZE];
    bool has_ticket_key;
    uint8_t ticket_key[TICKET_KEY_SIZE];
} JobBody;

typedef struct {
    uint64_t request;
} CancelBody;

typedef struct {
    uint64_t cookie;
    HandshakeParams params;
    char alpn[32];
    char suite[48];
    char group[32];
    char psk_identity[PSK_IDENTITY_SIZE];
    /*
     * If this is set, a peer that matches no allow rule is flagged, and its connection stays open.
     */
    uint32_t spares_unlisted;
    uint32_t by_dane;

    int64_t stapled_until;  /* The response in its handshake was good until this time. */
    uint32_t ocsp_is_known; /* If this is 0, the responder has yet to be asked. */
    uint32_t ocsp_size;     /* This many bytes at the end of the tail are its response. */
    char ocsp_failure[768]; /* This says why the latest query failed, if it did. */
} RecheckBody;

typedef struct {
    uint32_t algorithm; /* This is a gnutls_sign_algorithm_t. */
    uint32_t is_hash;
} SignHow;

typedef struct {
    uint64_t call;
    uint64_t key; /* The signer keeps the key under this number. With 0, it uses the key once. */
    SignHow how;
    uint32_t data_size; /* This many bytes of the tail are to be signed. */
} SignBody;

typedef struct {
    uint64_t call;
    uint64_t key; /* MESSAGE_SIGN names the identity by this number. */
} TokenBody;

typedef struct {
    uint32_t reason; /* This is a LoadReason. */
    uint8_t pin_key[PIN_KEY_SIZE];
} LoadBody;

typedef struct {
    uint64_t has_snapshot;
    Impact impact;
} LoadedBody;

typedef struct {
    uint64_t whole_size;
} PartBody;

typedef struct {
    int32_t priority;
} LogBody;

typedef struct {
    uint64_t request;
    Outcome outcome;
    int64_t expires;   /* This is when the chain expires. */
    int64_t notice;    /* From this time on, that end is near. */
    IssuerSet issuers; /* The CRLs of these issuers could revoke the peer. */
    OcspSubject ocsp;
    int64_t stapled_until; /* The peer's own OCSP response is good until then; 0 without one. */
    int64_t local_expires; /* This is when the certificate that we showed ends; 0 without one. */
    uint32_t local_kind;   /* This is its IdentityKind. */
    Address sender; /* After a greeting, this is whom the outcome is about, if it is a failure. */
} ResultBody;

typedef struct {
    uint64_t cookie;
    uint32_t cause;     /* A new handshake with that peer would end with this cause. */
    uint32_t banned;    /* The peer is revoked or denied. */
    uint32_t is_listed; /* It matches an allow rule, or needs none. */
    int64_t expires;    /* These are as in a ResultBody, for the path that the peer has now. */
    int64_t notice;
    IssuerSet issuers;
    char detail[768];
    CertificateId certificate;
    OcspSubject ocsp;
} RecheckResultBody;

typedef struct {
    uint64_t call;
    uint64_t request;
    uint32_t profile;
    uint32_t identity_kind;
    SignHow how;
} SignCallBody;

typedef struct {
    uint64_t call;
    uint64_t request;
    char identity[PSK_IDENTITY_SIZE];
} PskCallBody;

typedef struct {
    uint64_t call;
    uint32_t cause;
    char detail[768];
} ReplyBody;

typedef struct {
    uint64_t request;
    uint32_t kind;       /* This is a LookupKind. */
    uint32_t has_staple; /* Only a revocation that is known already would change the verdict. */
    OcspSubject ocsp;
} LookupCallBody;

typedef struct {
    char version[32];
} HelloBody;

typedef struct {
    uint64_t id;
    uint32_t kind;
    uint32_t is_urgent;     /* A handshake waits for it. */
    HandshakeParams params; /* These choose the section, and give the server's name and port. */
    OcspSubject ocsp;
} LookupBody;

/* This is what an OCSP response says. TLSA records count as good. */
typedef enum {
    ANSWER_NONE,
    ANSWER_GOOD,
    ANSWER_REVOKED,
    ANSWER_UNKNOWN,
} AnswerStatus;

typedef struct {
    uint64_t id;     /* This is the lookup's, or for a worker the request's. */
    uint32_t status; /* This is an AnswerStatus. There is a tail unless it is ANSWER_NONE. */
    uint32_t cause;  /* Unless this is CAUSE_NONE, the detail says why the lookup gave nothing. */
    int64_t reuse_s; /* It need not be looked up again for this long. */
    Validity validity;
    char detail[768];
} AnswerBody;

/* These limit what a tail holds. DTLS 1.2 with EdDSA signs the whole transcript. */
#define MESSAGE_MAX_LOG 2048
#define MESSAGE_MAX_CHAIN (CHAIN_MAX_BYTES + 1024) /* This is room for a CHAIN_TYPE. */
#define MESSAGE_MAX_RESULT MESSAGE_MAX_CHAIN       /* Nothing else in a reply is as large. */
#define MESSAGE_MAX_TO_SIGN HANDSHAKE_MAX_BYTES
#define MESSAGE_MAX_PART 65536
#define MESSAGE_MAX_KEY 16384
#define MESSAGE_MAX_TOKEN_SPEC 7168

/* MESSAGE_SIGN is the largest. */
#define MESSAGE_MAX_BYTES (MESSAGE_MAX_TO_SIGN + MESSAGE_MAX_KEY + 8192)

/* A Message is a view. It owns neither the bytes nor the descriptor. */
typedef struct {
    MessageType type;
    void *body;
    const void *tail;
    size_t tail_size;
    int fd; /* This is set only for the types that carry one. */
} Message;

/* An Inbox has room for one received message. */
typedef struct {
    size_t size;
    int fd; /* Take it with fd_steal(). Otherwise inbox_clear() closes it. */
    _Alignas(8) uint8_t bytes[MESSAGE_MAX_BYTES];
} Inbox;

bool message_carries_fd(MessageType type);

/* Returns the bytes of @message as they travel. */
Secret *message_flatten(const Message *message);

/* These return 0 or a negative errno. @fd is -1 for none. */
MUST_CHECK int message_send(int socket, const Message *message, int flags);
MUST_CHECK int message_send_flat(int socket, const Secret *bytes, int fd, int flags);

/*
 * Fills @inbox and points @message into it. -EPIPE if the other end is gone, -EBADMSG if it sent
 * something malformed. If there was no room for its descriptor, a message arrives with -1.
 */
MUST_CHECK int message_receive(int socket, Inbox *inbox, Message *message, int flags);

/* Checks the inbox->size bytes of @inbox, which came with a descriptor if @with_fd. */
MUST_CHECK bool message_parse(Inbox *inbox, bool with_fd, Message *message);

/* Wipes the message. Call it after each message_receive(). */
void inbox_clear(Inbox *inbox);

/* Returns a MESSAGE_REPLY that uses @body. It carries @result or, if that is NULL, @error. */
Message message_reply(ReplyBody *body, uint64_t call, const Secret *result, const GError *error);

/* Returns the error in a MESSAGE_ANSWER, for the caller to free; or NULL. */
GError *message_answer_error(const AnswerBody *body);

/* Returns the result of a MESSAGE_REPLY, or NULL and its error. */
MUST_CHECK Secret *message_reply_result(const Message *reply, GError **error);
