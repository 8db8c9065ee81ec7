// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A policy sets the least key size by a verification profile, such as %PROFILE_MEDIUM. That can be
 * in GnuTLS's configuration file, or be compiled into it as on Ubuntu, and GnuTLS has no call that
 * returns it. It applies it only to the peer of a session. So we make a session with ourselves, and
 * ask it about CAs with longer and longer keys until it stops calling them too weak.
 */
#include "creds/crypto_policy.h"

#include "base/direct.h"
#include "base/fd.h"
#include "base/problems.h"
#include "creds/x509.h"

#include <gnutls/crypto.h>
#include <string.h>
#include <sys/socket.h>

G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_session_t, gnutls_deinit, NULL)

typedef struct {
    gnutls_ecc_curve_t curve;
    gnutls_digest_algorithm_t hash;
    const char *priorities;
    gnutls_sec_param_t strength;
} KeyKind;

/* The first is the cheaper. The second is for policies that refuse the first. */
static const KeyKind key_kinds[] = {
    { GNUTLS_ECC_CURVE_SECP256R1, GNUTLS_DIG_SHA256,
      "+VERS-TLS1.3:+CTYPE-X509:+GROUP-SECP256R1:+SIGN-ECDSA-SECP256R1-SHA256",
      GNUTLS_SEC_PARAM_HIGH },
    { GNUTLS_ECC_CURVE_SECP384R1, GNUTLS_DIG_SHA384,
      "+VERS-TLS1.3:+CTYPE-X509:+GROUP-SECP384R1:+SIGN-ECDSA-SECP384R1-SHA384",
      GNUTLS_SEC_PARAM_ULTRA },
};

#define ISSUER "CN=issuer"
#define MAX_MODULUS_BYTES 512

/* This is a session with ourselves, in which the server showed a certificate from ISSUER. */
typedef struct {
    const KeyKind *kind;
    gnutls_x509_privkey_t key;
    gnutls_pubkey_t public;
    gnutls_certificate_credentials_t credentials;
    gnutls_session_t client;
} PolicyTrial;

static void trial_clear(PolicyTrial *trial)
{
    g_clear_pointer(&trial->client, gnutls_deinit);
    g_clear_pointer(&trial->credentials, gnutls_certificate_free_credentials);
    g_clear_pointer(&trial->public, gnutls_pubkey_deinit);
    g_clear_pointer(&trial->key, gnutls_x509_privkey_deinit);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PolicyTrial, trial_clear)

static gnutls_x509_crt_t issue(const PolicyTrial *trial, const char *subject, gnutls_pubkey_t key)
{
    g_auto(gnutls_x509_crt_t) certificate = NULL;
    g_auto(gnutls_x509_crt_t) issuer = NULL;
    g_auto(gnutls_datum_t) der = { 0 };

    if (gnutls_x509_crt_init(&issuer) < 0 || gnutls_x509_crt_set_dn(issuer, ISSUER, NULL) < 0 ||
        gnutls_x509_crt_set_pubkey(issuer, trial->public) < 0 ||
        gnutls_x509_crt_init(&certificate) < 0 || gnutls_x509_crt_set_version(certificate, 3) < 0 ||
        gnutls_x509_crt_set_serial(certificate, "\1", 1) < 0 ||
        gnutls_x509_crt_set_dn(certificate, subject, NULL) < 0 ||
        gnutls_x509_crt_set_pubkey(certificate, key) < 0 ||
        gnutls_x509_crt_set_activation_time(certificate, 0) < 0 ||
        gnutls_x509_crt_set_expiration_time(certificate, (time_t)-1) < 0 ||
        gnutls_x509_crt_set_basic_constraints(certificate, true, -1) < 0 ||
        gnutls_x509_crt_sign2(certificate, issuer, trial->key, trial->kind->hash, 0) < 0)
        return NULL;
    /* GnuTLS can match the names only of a certificate that it has parsed. */
    if (gnutls_x509_crt_export2(certificate, GNUTLS_X509_FMT_DER, &der) < 0 ||
        gnutls_x509_crt_import(certificate, &der, GNUTLS_X509_FMT_DER) < 0)
        return NULL;
    return g_steal_pointer(&certificate);
}

static bool make_credentials(PolicyTrial *trial)
{
    g_auto(gnutls_privkey_t) key = NULL;
    g_auto(gnutls_x509_crt_t) leaf = NULL;

    if (gnutls_x509_privkey_init(&trial->key) < 0 ||
        gnutls_x509_privkey_generate(trial->key, GNUTLS_PK_ECDSA,
                                     GNUTLS_CURVE_TO_BITS(trial->kind->curve), 0) < 0 ||
        gnutls_privkey_init(&key) < 0 || gnutls_privkey_import_x509(key, trial->key, 0) < 0 ||
        gnutls_pubkey_init(&trial->public) < 0 ||
        gnutls_pubkey_import_privkey(trial->public, key, 0, 0) < 0 ||
        gnutls_certificate_allocate_credentials(&trial->credentials) < 0)
        return false;
    leaf = issue(trial, "CN=leaf", trial->public);
    gnutls_certificate_set_flags(trial->credentials, GNUTLS_CERTIFICATE_SKIP_KEY_CERT_MATCH);
    return leaf && gnutls_certificate_set_x509_key(trial->credentials, &leaf, 1, trial->key) >= 0;
}

/* GnuTLS would otherwise create the file that SSLKEYLOGFILE names, readable by all. */
static int log_no_key(gnutls_session_t session, const char *label, const gnutls_datum_t *secret)
{
    return 0;
}

static bool start_side(const PolicyTrial *trial, gnutls_session_t *side, unsigned role, int fd)
{
    if (gnutls_init(side, role | GNUTLS_NONBLOCK | GNUTLS_NO_TICKETS) < 0)
        return false;
    gnutls_transport_set_int(*side, fd);
    gnutls_session_set_keylog_function(*side, log_no_key);
    return gnutls_set_default_priority_append(*side, trial->kind->priorities, NULL, 0) >= 0 &&
           gnutls_credentials_set(*side, GNUTLS_CRD_CERTIFICATE, trial->credentials) >= 0;
}

static bool shake_hands(PolicyTrial *trial)
{
    g_auto(gnutls_session_t) server = NULL;
    AUTO_FD int client_fd = -1;
    AUTO_FD int server_fd = -1;
    int pair[2];

    if (direct_socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, pair) < 0)
        return false;
    client_fd = pair[0];
    server_fd = pair[1];
    if (!start_side(trial, &trial->client, GNUTLS_CLIENT | GNUTLS_KEY_SHARE_TOP, client_fd) ||
        !start_side(trial, &server, GNUTLS_SERVER, server_fd))
        return false;
    /* A client is done in its second turn, or its third if it is asked for another key share. */
    for (int turn = 0; turn < 3; turn++) {
        if (gnutls_handshake(trial->client) == GNUTLS_E_SUCCESS)
            return true;
        gnutls_handshake(server);
    }
    return false;
}

/* The key need not have signed anything, since GnuTLS reports a weak key whatever else is wrong. */
static bool takes_issuer_key(const PolicyTrial *trial, gnutls_pubkey_t key)
{
    g_auto(gnutls_x509_crt_t) ca = issue(trial, ISSUER, key);
    gnutls_x509_trust_list_t list;
    unsigned status;

    if (!ca || gnutls_x509_trust_list_init(&list, 0) < 0)
        return false;
    gnutls_certificate_set_trust_list(trial->credentials, list, 0);
    if (gnutls_x509_trust_list_add_cas(list, &ca, 1, 0) != 1)
        return false;
    ca = NULL;
    return gnutls_certificate_verify_peers2(trial->client, &status) >= 0 &&
           !(status & (GNUTLS_CERT_INSECURE_ALGORITHM | GNUTLS_CERT_SIGNER_NOT_FOUND));
}

static bool takes_rsa_issuer(const PolicyTrial *trial, unsigned bits)
{
    static const uint8_t exponent[] = { 1, 0, 1 };
    uint8_t modulus[MAX_MODULUS_BYTES] = { 0 };
    gnutls_datum_t n = datum_view(modulus, MIN(bits / 8, sizeof(modulus)));
    gnutls_datum_t e = datum_view(exponent, sizeof(exponent));
    g_auto(gnutls_pubkey_t) key = NULL;

    memset(modulus, 0xff, sizeof(modulus));
    return gnutls_pubkey_init(&key) >= 0 && gnutls_pubkey_import_rsa_raw(key, &n, &e) >= 0 &&
           takes_issuer_key(trial, key);
}

/* Returns GNUTLS_SEC_PARAM_UNKNOWN if a key of @kind cannot show the level. */
static gnutls_sec_param_t find_level(const KeyKind *kind, bool *shook_hands)
{
    /* Nothing weaker than the first is taken, whatever the policy says. */
    static const gnutls_sec_param_t levels[] = { GNUTLS_SEC_PARAM_LOW, GNUTLS_SEC_PARAM_LEGACY,
                                                 GNUTLS_SEC_PARAM_MEDIUM, GNUTLS_SEC_PARAM_HIGH };
    g_auto(PolicyTrial) trial = { .kind = kind };

    *shook_hands = make_credentials(&trial) && shake_hands(&trial);
    if (!*shook_hands)
        return GNUTLS_SEC_PARAM_UNKNOWN;
    for (size_t i = 0; i < G_N_ELEMENTS(levels); i++) {
        if (takes_rsa_issuer(&trial, gnutls_sec_param_to_pk_bits(GNUTLS_PK_RSA, levels[i])))
            return levels[i];
    }
    return takes_issuer_key(&trial, trial.public) ? kind->strength : GNUTLS_SEC_PARAM_UNKNOWN;
}

unsigned crypto_policy_security_bits(GPtrArray *problems)
{
    bool shook_hands = false;

    for (size_t i = 0; i < G_N_ELEMENTS(key_kinds); i++) {
        gnutls_sec_param_t level = find_level(&key_kinds[i], &shook_hands);

        if (level != GNUTLS_SEC_PARAM_UNKNOWN)
            return gnutls_sec_param_to_symmetric_bits(level);
    }
    if (shook_hands)
        return gnutls_sec_param_to_symmetric_bits(GNUTLS_SEC_PARAM_FUTURE);
    problems_add(
        problems, PROBLEM_CRYPTO_POLICY_UNKNOWN,
        "tlshd cannot find out the minimum key size of the system's crypto policy, because that allows no TLS 1.3 handshake with a P-256 or P-384 key; certificates must be as strong as RSA-3072");
    return gnutls_sec_param_to_symmetric_bits(GNUTLS_SEC_PARAM_HIGH);
}

static OidText oid_of(int nid)
{
    return oid_text(OBJ_nid2obj(nid));
}

/*
 * gnutls.h declares these functions const, so a compiler may take it that they do not read their
 * string, and never write it. Through these pointers it cannot know what it calls.
 */
static gnutls_sign_algorithm_t (*const volatile oid_to_sign)(const char *) = gnutls_oid_to_sign;
static gnutls_digest_algorithm_t (*const volatile oid_to_digest)(const char *) =
    gnutls_oid_to_digest;
static gnutls_ecc_curve_t (*const volatile oid_to_curve)(const char *) = gnutls_oid_to_ecc_curve;

gnutls_sign_algorithm_t crypto_policy_signature_algorithm(X509 *certificate)
{
    int type = X509_get_signature_nid(certificate), hash = NID_undef;

    if (type != NID_rsassaPss)
        return oid_to_sign(oid_of(type).text);
    X509_get_signature_info(certificate, &hash, NULL, NULL, NULL);
    return gnutls_pk_to_sign(GNUTLS_PK_RSA_PSS, oid_to_digest(oid_of(hash).text));
}

bool crypto_policy_check_key(X509 *certificate, unsigned security_bits, GError **error)
{
    const EVP_PKEY *key = X509_get0_pubkey(certificate);
    char curve[64] = "without a name";

    if (!key)
        return fail(error, CAUSE_CERT_INVALID, "has a key that libcrypto cannot read");
    if (EVP_PKEY_get_security_bits(key) < (int)security_bits)
        return fail(error, CAUSE_CERT_INVALID,
                    "has a %d-bit %s key, which is too weak for the system's crypto policy",
                    EVP_PKEY_get_bits(key), EVP_PKEY_get0_type_name(key));
    if (EVP_PKEY_get_base_id(key) != EVP_PKEY_EC)
        return true;
    /* GnuTLS does not find a curve that the policy has disabled. */
    if (EVP_PKEY_get_group_name(key, curve, sizeof(curve), NULL) &&
        oid_to_curve(oid_of(OBJ_sn2nid(curve)).text) != GNUTLS_ECC_CURVE_INVALID)
        return true;
    return fail(error, CAUSE_CERT_INVALID,
                "has a key on the curve %s, which the system's crypto policy does not allow",
                curve);
}

bool crypto_policy_check_signature(X509 *certificate, unsigned security_bits, GError **error)
{
    gnutls_sign_algorithm_t algorithm = crypto_policy_signature_algorithm(certificate);
    unsigned hash_bytes =
        gnutls_hmac_get_len((gnutls_mac_algorithm_t)gnutls_sign_get_hash_algorithm(algorithm));
    const char *name = gnutls_sign_get_name(algorithm);

    /* A hash resists collisions with half its bits. Some algorithms have no hash of their own. */
    if (gnutls_sign_is_secure2(algorithm, GNUTLS_SIGN_FLAG_SECURE_FOR_CERTS) &&
        (hash_bytes == 0 || hash_bytes * 8 / 2 >= security_bits))
        return true;
    return fail(error, CAUSE_CERT_INVALID,
                "is signed with %s, which is too weak for the system's crypto policy",
                name ? name : OBJ_nid2ln(X509_get_signature_nid(certificate)));
}
