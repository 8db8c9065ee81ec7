// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A peer's chain, judged in both roles against a trust store, CRLs, tags and rules of every kind.
 * The input is a series of DER objects, each after a byte that gives its Place. An object may be
 * only the signed part. It is then signed here, so that a mutation gets past the signature.
 */
#include "config/parse.h"
#include "creds/credential_load.h"
#include "fuzz.h"
#include "verify/judge.h"

#include <sys/mman.h>
#include <unistd.h>

typedef enum {
    PLACE_STORE,
    PLACE_CRLS,
    PLACE_CHAIN,
    N_PLACES
} Place;

#define NOW 1893456000 /* This is the start of 2030, which the seeds are made for. */
#define DIGEST "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"
#define FILES "x509.truststore = /proc/self/fd/%d\nx509.crl = /proc/self/fd/%d\n"
#define RULES                                                                                      \
    "allow.dns = *.test\nallow.uri = spiffe://lab.test/*\nallow.ip_san = 10.0.0.0/8\n"             \
    "allow.subject = O=Site\nallow.issuer = CN=Sub*\ndeny.subject = CN=denied\n"                   \
    "deny.dns = denied.test\ndeny.serial = 7F CN=Root CA\ndeny.address = 192.0.2.0/24\n"           \
    "deny.key = " DIGEST "\ndeny.fingerprint = " DIGEST "\n"
#define CONFIG                                                                                     \
    "[authenticate.client]\n" FILES RULES "x509.revocation = strict\nrfc9289.strict = yes\n"       \
    "[authenticate.server]\n" FILES RULES                                                          \
    "x509.bind_address = yes\nx509.accept_server_auth = yes\n"
#define TAGS                                                                                       \
    "filters:\n  site:\n    type: x509.tbs.subject\n    pattern: \"*O=Site*\"\n"                   \
    "tags:\n  ours:\n    filter: [site]\n"

static EVP_PKEY *key;
static int files[PLACE_CHAIN];
static Snapshot *snapshot;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    static const uint8_t zeroes[32];
    g_autoptr(GPtrArray) problems = problems_new();
    GVariant *tags =
        g_variant_new("(^ay@ay)", "fuzz.yaml",
                      g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, TAGS, strlen(TAGS), 1));
    g_autofree char *text = NULL;

    key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, zeroes, sizeof(zeroes));
    files[PLACE_STORE] = memfd_create("store", 0);
    files[PLACE_CRLS] = memfd_create("crls", 0);
    text = g_strdup_printf(CONFIG, files[PLACE_STORE], files[PLACE_CRLS], files[PLACE_STORE],
                           files[PLACE_CRLS]);
    snapshot = snapshot_new();
    snapshot->config = config_parse(&(ConfigFile){ "fuzz.conf", text, strlen(text) }, 1, problems);
    snapshot->tags = tags_new(g_variant_new_array(NULL, &tags, 1), problems);
    snapshot->security_bits = 80;
    g_assert(key && problems->len == 0);
    g_ptr_array_set_size(snapshot->slots, N_ROLES * N_SLOTS);
    return 0;
}

static GBytes *sign(Cursor part)
{
    /* These are the AlgorithmIdentifier of Ed25519, and the start of a BIT STRING of 64 bytes. */
    static const uint8_t between[] = { 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 3, 65, 0 };
    g_autoptr(EVP_MD_CTX) context = EVP_MD_CTX_new();
    GByteArray *out = g_byte_array_new();
    uint8_t signature[64];
    size_t size = sizeof(signature);

    g_assert(EVP_DigestSignInit(context, NULL, NULL, NULL, key) == 1 &&
             EVP_DigestSign(context, signature, &size, part.data, part.size) == 1);
    der_append_header(out, DER_TAG_SEQUENCE, part.size + sizeof(between) + size);
    g_byte_array_append(out, part.data, (unsigned)part.size);
    g_byte_array_append(out, between, sizeof(between));
    g_byte_array_append(out, signature, (unsigned)size);
    return g_byte_array_free_to_bytes(out);
}

/* Writes the files, and returns the peer or NULL. */
static Peer *distribute(Cursor input)
{
    g_autoptr(GPtrArray) sent = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    gnutls_datum_t chain[CHAIN_MAX_CERTIFICATES];
    Cursor first, object, fields;

    for (Place place = 0; place < PLACE_CHAIN; place++)
        g_assert(ftruncate(files[place], 0) == 0 && lseek(files[place], 0, SEEK_SET) == 0);
    while (cursor_take(&input, 1, &first) && der_take(&input, DER_TAG_SEQUENCE, &object, &fields)) {
        bool is_signed = der_take(&fields, DER_TAG_SEQUENCE, NULL, NULL);
        g_autoptr(GBytes) der = is_signed ? g_bytes_new(object.data, object.size) : sign(object);
        gnutls_datum_t bytes = datum_of_bytes(der);
        Place place = *first.data % N_PLACES;

        if (place != PLACE_CHAIN) {
            g_assert(write(files[place], bytes.data, bytes.size) == (ssize_t)bytes.size);
        } else if (sent->len < G_N_ELEMENTS(chain)) {
            chain[sent->len] = bytes;
            g_ptr_array_add(sent, g_steal_pointer(&der));
        }
    }
    return peer_parse(chain, sent->len, NULL);
}

static void judge(const Peer *peer, Role role)
{
    const Evidence evidence = { .peer = peer, .alpn = "sunrpc", .time = NOW };
    HandshakeParams params = { .role = role, .mode = MODE_X509, .peer_name = "nfs.lab.test" };
    g_autoptr(Verdict) first = NULL;
    g_autoptr(Verdict) again = NULL;

    g_assert(address_parse(&params.peer, "10.1.0.1"));
    first = judge_peer(snapshot, &params, &evidence);
    /* This time, a good path and the signatures of the CRLs are remembered. */
    again = judge_peer(snapshot, &params, &evidence);
    for (Check check = 0; check < N_CHECKS; check++)
        g_assert(cause_of(first->failure[check]) == cause_of(again->failure[check]));
    g_assert(g_strcmp0(first->caveat, again->caveat) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Peer) peer = distribute((Cursor){ data, size });

    if (!peer)
        return 0;
    for (Slot slot = SLOT_ANCHORS; slot <= SLOT_CRL; slot++) {
        Credential *credential =
            credential_load(snapshot->config->profiles->pdata[0], slot, NULL, NULL);

        g_ptr_array_add(snapshot->credentials, credential);
        for (Role role = 0; role < N_ROLES; role++)
            snapshot->slots->pdata[role * N_SLOTS + slot] = credential;
    }
    for (Role role = 0; role < N_ROLES; role++)
        judge(peer, role);
    g_ptr_array_set_size(snapshot->credentials, 0);
    return 0;
}
