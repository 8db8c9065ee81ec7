// SPDX-License-Identifier: GPL-2.0-or-later
/* A directory with certificates and a configuration, for tests of what loads and judges them. */
#pragma once

#include "creds/snapshot.h"
#include "fail.h"
#include "scratch.h"

#include <arpa/inet.h>
#include <glib/gstdio.h>
#include <string.h>
#include <time.h>

G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_x509_crl_t, gnutls_x509_crl_deinit, NULL)

#define DAY ((time_t)24 * 60 * 60)
#define SUCCEEDS(call) g_assert_cmpint(call, >=, 0)

typedef struct {
    gnutls_x509_crt_t certificate;
    gnutls_x509_privkey_t key;
} Issued;

typedef struct {
    const char *subject;
    const Issued *issuer; /* NULL to sign it with its own key */
    bool ca;
    const char *dns, *uri, *ip, *purpose;
    int from_day, until_day;         /* from now; by default -1 and 365 */
    gnutls_pk_algorithm_t algorithm; /* of its key; by default ECDSA */
    gnutls_ecc_curve_t curve;        /* by default P-256, or else 2048 bits */
} Wish;

static GPtrArray *site_issued;

static inline void site_issued_free(void *data)
{
    Issued *issued = data;

    gnutls_x509_crt_deinit(issued->certificate);
    gnutls_x509_privkey_deinit(issued->key);
    g_free(issued);
}

/* Makes a new directory the current one, so that a configuration can name files in short. */
static inline void site_enter(void)
{
    scratch_enter();
    site_issued = g_ptr_array_new_with_free_func(site_issued_free);
}

static inline void site_leave(void)
{
    scratch_leave();
    g_ptr_array_unref(site_issued);
}

static inline void site_write(const char *name, const char *text)
{
    g_assert_true(
        g_file_set_contents_full(name, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL));
}

static inline void site_add_name(gnutls_x509_crt_t certificate, gnutls_x509_subject_alt_name_t type,
                                 const void *name, size_t size)
{
    SUCCEEDS(gnutls_x509_crt_set_subject_alt_name(certificate, type, name, (unsigned)size,
                                                  GNUTLS_FSAN_APPEND));
}

static inline void site_add_extensions(gnutls_x509_crt_t certificate, const Wish *wish)
{
    in_addr_t ip = wish->ip ? inet_addr(wish->ip) : 0;

    SUCCEEDS(gnutls_x509_crt_set_basic_constraints(certificate, wish->ca, -1));
    SUCCEEDS(gnutls_x509_crt_set_key_usage(certificate,
                                           wish->ca ? GNUTLS_KEY_KEY_CERT_SIGN | GNUTLS_KEY_CRL_SIGN
                                                    : GNUTLS_KEY_DIGITAL_SIGNATURE));
    if (wish->dns)
        site_add_name(certificate, GNUTLS_SAN_DNSNAME, wish->dns, strlen(wish->dns));
    if (wish->uri)
        site_add_name(certificate, GNUTLS_SAN_URI, wish->uri, strlen(wish->uri));
    if (wish->ip)
        site_add_name(certificate, GNUTLS_SAN_IPADDRESS, &ip, sizeof(ip));
    if (wish->purpose)
        SUCCEEDS(gnutls_x509_crt_set_key_purpose_oid(certificate, wish->purpose, 0));
}

static inline gnutls_x509_privkey_t site_make_key(const Wish *wish)
{
    gnutls_pk_algorithm_t algorithm = wish->algorithm ? wish->algorithm : GNUTLS_PK_ECDSA;
    unsigned usual_bits = algorithm == GNUTLS_PK_ECDSA ? 256 : 2048;
    unsigned bits = wish->curve ? GNUTLS_CURVE_TO_BITS(wish->curve) : usual_bits;
    gnutls_x509_privkey_t key;

    SUCCEEDS(gnutls_x509_privkey_init(&key));
    SUCCEEDS(gnutls_x509_privkey_generate(key, algorithm, bits, 0));
    return key;
}

/* The result lasts until site_leave(). */
static inline Issued *site_issue(Wish wish)
{
    Issued *made = g_new0(Issued, 1);
    const Issued *issuer = wish.issuer ? wish.issuer : made;
    uint8_t serial[] = { 1, (uint8_t)site_issued->len };
    time_t now = time(NULL);

    g_ptr_array_add(site_issued, made);
    made->key = site_make_key(&wish);
    SUCCEEDS(gnutls_x509_crt_init(&made->certificate));
    SUCCEEDS(gnutls_x509_crt_set_version(made->certificate, 3));
    SUCCEEDS(gnutls_x509_crt_set_serial(made->certificate, serial, sizeof(serial)));
    SUCCEEDS(gnutls_x509_crt_set_dn(made->certificate, wish.subject, NULL));
    SUCCEEDS(gnutls_x509_crt_set_key(made->certificate, made->key));
    SUCCEEDS(gnutls_x509_crt_set_activation_time(made->certificate,
                                                 now + (wish.from_day ? wish.from_day : -1) * DAY));
    SUCCEEDS(gnutls_x509_crt_set_expiration_time(
        made->certificate, now + (wish.until_day ? wish.until_day : 365) * DAY));
    site_add_extensions(made->certificate, &wish);
    SUCCEEDS(gnutls_x509_crt_sign2(made->certificate, issuer->certificate, issuer->key,
                                   GNUTLS_DIG_UNKNOWN, 0));
    return made;
}

/* Writes the key, then the certificate, then that of @next if given. */
static inline void site_save(const char *name, const Issued *issued, const Issued *next)
{
    g_auto(gnutls_datum_t) key = { 0 };
    g_auto(gnutls_datum_t) first = { 0 };
    g_auto(gnutls_datum_t) second = { 0 };
    g_autofree char *text = NULL;

    SUCCEEDS(gnutls_x509_privkey_export2(issued->key, GNUTLS_X509_FMT_PEM, &key));
    SUCCEEDS(gnutls_x509_crt_export2(issued->certificate, GNUTLS_X509_FMT_PEM, &first));
    if (next)
        SUCCEEDS(gnutls_x509_crt_export2(next->certificate, GNUTLS_X509_FMT_PEM, &second));
    text = g_strconcat((char *)key.data, first.data, second.data, NULL);
    site_write(name, text);
}

static inline void site_save_crl(const char *name, const Issued *ca, const Issued *revoked,
                                 time_t due_in)
{
    g_auto(gnutls_x509_crl_t) crl = NULL;
    g_auto(gnutls_datum_t) pem = { 0 };
    time_t now = time(NULL);

    SUCCEEDS(gnutls_x509_crl_init(&crl));
    SUCCEEDS(gnutls_x509_crl_set_version(crl, 2));
    SUCCEEDS(gnutls_x509_crl_set_this_update(crl, now - 9 * DAY));
    SUCCEEDS(gnutls_x509_crl_set_next_update(crl, now + due_in));
    SUCCEEDS(gnutls_x509_crl_set_crt(crl, revoked->certificate, now - DAY));
    SUCCEEDS(gnutls_x509_crl_sign2(crl, ca->certificate, ca->key, GNUTLS_DIG_SHA256, 0));
    SUCCEEDS(gnutls_x509_crl_export2(crl, GNUTLS_X509_FMT_PEM, &pem));
    site_write(name, (char *)pem.data);
}

/* Each problem on a line, after "error: " or "warning: ". */
static inline char *site_problems(const GPtrArray *problems)
{
    GString *text = g_string_new("");

    for (unsigned i = 0; i < problems->len; i++) {
        const Problem *problem = problems->pdata[i];

        g_string_append_printf(text, "%s: %s\n",
                               problem->severity == SEVERITY_ERROR ? "error" : "warning",
                               problem->text);
    }
    return g_string_free(text, false);
}

/* Asserts that a line of @text matches the glob @pattern. */
static inline void assert_line(const char *text, const char *pattern)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);

    for (char **line = lines; *line; line++) {
        if (g_pattern_match_simple(pattern, *line))
            return;
    }
    test_fail("no line like \"%s\" in \"%s\"", pattern, text);
}
