// SPDX-License-Identifier: GPL-2.0-or-later
#include "worker/recheck.h"

#include "base/cursor.h"
#include "base/text.h"
#include "tls/judge.h"

static bool pack(const Peer *peer, GByteArray *packed, int64_t *expires, GError **error)
{
    *expires = INT64_MAX;
    for (unsigned i = 0; i < peer->chain->len; i++) {
        gnutls_x509_crt_t certificate = peer->chain->pdata[i];
        int64_t until = gnutls_x509_crt_get_expiration_time(certificate);
        g_auto(gnutls_datum_t) der = { 0 };
        uint32_t size;

        if (!x509_check(gnutls_x509_crt_export2(certificate, GNUTLS_X509_FMT_DER, &der),
                        CAUSE_INTERNAL, "cannot keep the peer's chain", error))
            return false;
        size = htonl(der.size);
        g_byte_array_append(packed, (const uint8_t *)&size + 1, 3);
        g_byte_array_append(packed, der.data, der.size);
        *expires = MIN(*expires, until);
    }
    return true;
}

GByteArray *recheck_pack(const Peer *peer, VerdictBody *verdict)
{
    GByteArray *packed = g_byte_array_new();
    g_autoptr(GError) error = NULL;

    if (verdict->outcome.certified && !pack(peer, packed, &verdict->expires, &error)) {
        outcome_set_error(&verdict->outcome, error);
        g_byte_array_set_size(packed, 0);
    }
    return packed;
}

static Peer *unpack(Cursor packed, GError **error)
{
    gnutls_datum_t chain[CHAIN_MAX_CERTIFICATES];
    unsigned length = 0;
    Cursor der;

    while (length < G_N_ELEMENTS(chain) && cursor_vector(&packed, 3, &der))
        chain[length++] = datum_view(der.data, der.size);
    if (packed.size == 0)
        return peer_parse(chain, length, error);
    g_set_error(error, CAUSE_ERROR, CAUSE_CERT_INVALID, "the stored chain is damaged");
    return NULL;
}

static void set_cause(JudgementBody *judgement, const GError *error)
{
    judgement->cause = cause_of(error);
    TEXT_SET(judgement->detail, error ? error->message : NULL);
}

void recheck_judge(const Snapshot *snapshot, const Message *message, JudgementBody *judgement)
{
    const RecheckBody *body = message->body;
    Evidence evidence = { .psk_identity = body->psk_identity, .alpn = body->alpn };
    g_autoptr(Verdict) verdict = NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(Peer) peer = NULL;

    *judgement = (JudgementBody){ .cookie = body->cookie };
    if (message->tail_size > 0)
        peer = unpack((Cursor){ message->tail, message->tail_size }, &error);
    evidence.peer = peer;
    if (error) {
        set_cause(judgement, error);
        return;
    }
    verdict = judge_peer(snapshot, &body->terms, &evidence);
    judgement->banned = verdict_ban(verdict) != NULL;
    set_cause(judgement, judgement->banned ? verdict_ban(verdict) : verdict_error(verdict));
}
