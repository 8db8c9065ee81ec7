// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes a PKCS #11 URL apart, keeps its PIN out of sight, and holds the answer of its token. */
#include "creds/token.h"

#include "base/text.h"

#include <gnutls/crypto.h>
#include <p11-kit/uri.h>
#include <string.h>

#define SCHEME "pkcs11:"

static void uri_free(P11KitUri *uri)
{
    const char *pin = p11_kit_uri_get_pin_value(uri);

    if (pin)
        explicit_bzero((char *)pin, strlen(pin));
    p11_kit_uri_free(uri);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(P11KitUri, uri_free)

static uint8_t pin_key[PIN_KEY_SIZE];
static bool has_pin_key;

const uint8_t *token_pin_key(void)
{
    if (!has_pin_key && gnutls_rnd(GNUTLS_RND_KEY, pin_key, sizeof(pin_key)) < 0)
        g_error("no random numbers");
    has_pin_key = true;
    return pin_key;
}

void token_set_pin_key(const uint8_t *key)
{
    memcpy(pin_key, key, sizeof(pin_key));
    has_pin_key = true;
}

static char *keyed_hash(const void *data, size_t size)
{
    return g_compute_hmac_for_data(G_CHECKSUM_SHA256, token_pin_key(), PIN_KEY_SIZE, data, size);
}

bool token_is_url(const char *value)
{
    return value && (g_ascii_strncasecmp(value, SCHEME, strlen(SCHEME)) == 0 ||
                     strcasestr(value, "pin-value="));
}

/* Returns where a PIN may start, even in a URL with a mistake in it; or NULL. */
static const char *find_pin(const char *url)
{
    for (const char *at = url; (at = strcasestr(at, "pin")); at++) {
        bool starts_name =
            (at == url || strchr(":;?&, \t", at[-1])) && at[strcspn(at, ";?&=")] == '=';

        if (g_ascii_strncasecmp(at, "pin-value", strlen("pin-value")) == 0 ||
            (starts_name && !g_str_has_prefix(at, "pin-source=file:/") &&
             !g_str_has_prefix(at, "pin-source=/")))
            return at;
    }
    return NULL;
}

char *token_redact(const char *value)
{
    const char *pin = token_is_url(value) ? find_pin(value) : NULL;
    g_autofree char *mark = NULL;

    if (!pin)
        return g_strdup(value);
    mark = keyed_hash(pin, strlen(pin));
    return g_strdup_printf("%.*s(PIN withheld, mark %.8s)", (int)(pin - value), value, mark);
}

/* p11-kit would drop the blank from a label such as "My Token". */
static Secret *encode_blanks(const char *url)
{
    Secret *encoded = secret_new(NULL, 3 * strlen(url));
    char *out = (char *)encoded->data;

    for (; *url; url++)
        out = *url == ' ' ? stpcpy(out, "%20") : mempcpy(out, url, 1);
    return encoded;
}

static bool parse(P11KitUri *uri, const char *url, GError **error)
{
    g_autoptr(Secret) encoded = encode_blanks(url);
    int result = p11_kit_uri_parse((const char *)encoded->data, P11_KIT_URI_FOR_ANY, uri);

    if (result != P11_KIT_URI_OK)
        return config_error(error, "not a PKCS #11 URL (%s); copy it from p11tool --list-all",
                            p11_kit_uri_message(result));
    if (p11_kit_uri_any_unrecognized(uri))
        return config_error(
            error,
            "the URL has an unknown attribute or type, or too long a label; copy it from p11tool --list-all");
    /* Else a PIN may have become part of a label, which would be shown. */
    if (!find_pin(url) || p11_kit_uri_get_pin_value(uri) || p11_kit_uri_get_pin_source(uri))
        return true;
    return config_error(error, "end the URL with ?pin-source=FILE or ?pin-value=PIN");
}

static bool set_field(char *field, size_t size, const char *text, const char *what, GError **error)
{
    if (g_strlcpy(field, text, size) >= size)
        return config_error(error, "%s is longer than the limit of %zu bytes", what, size - 1);
    return true;
}

static bool format(P11KitUri *uri, P11KitUriType part, char *field, GError **error)
{
    g_autofree char *text = NULL;

    if (p11_kit_uri_format(uri, part, &text) != P11_KIT_URI_OK)
        g_error("out of memory");
    return set_field(field, TOKEN_URL_SIZE, text, "the URL", error);
}

/* A wrong guess at what the file means would cost one of the token's few tries. */
static bool read_pin(TokenSpec *spec, const char *source, Stamps *stamps, GError **error)
{
    const char *path = source + (g_str_has_prefix(source, "file:") ? strlen("file:") : 0);
    g_autoptr(Secret) file = NULL;
    char *pin, *end;

    if (*path != '/')
        return config_error(error, "pin-source must be the full path of a file");
    file = file_read(path, MIB, stamps, error);
    pin = file ? text_of_file(path, (char *)file->data, file->size, error) : NULL;
    if (!pin)
        return false;
    end = pin + strcspn(pin, "\r\n");
    if (end == pin || end[strspn(end, "\r\n")] || stamps_half_written(stamps))
        return config_error(error, "%s: must hold the PIN alone, on one line", path);
    *end = '\0';
    return set_field(spec->pin, sizeof(spec->pin), pin, "the PIN", error);
}

/* Moves to @spec the attributes that GnuTLS would ignore, or act on without our limits. */
static bool take_query(TokenSpec *spec, P11KitUri *uri, Stamps *stamps, GError **error)
{
    const char *pin = p11_kit_uri_get_pin_value(uri), *source = p11_kit_uri_get_pin_source(uri);
    const char *module = p11_kit_uri_get_module_path(uri);

    if (pin && source)
        return config_error(error, "give pin-source or pin-value, not both");
    if (module && *module != '/')
        return config_error(error, "module-path must be a full path");
    return (!pin || set_field(spec->pin, sizeof(spec->pin), pin, "the PIN", error)) &&
           (!source || read_pin(spec, source, stamps, error)) &&
           (!module || set_field(spec->module, sizeof(spec->module), module, "module-path", error));
}

/* Returns the object that @uri names, and nothing from its query, where a misspelt PIN could be. */
static P11KitUri *object_only(P11KitUri *uri, CK_OBJECT_CLASS class)
{
    CK_ATTRIBUTE type = { CKA_CLASS, &class, sizeof(class) };
    P11KitUri *bare = p11_kit_uri_new();
    CK_ULONG count;
    CK_ATTRIBUTE *attributes = p11_kit_uri_get_attributes(uri, &count);

    if (!bare || p11_kit_uri_set_attributes(bare, attributes, count) != P11_KIT_URI_OK ||
        p11_kit_uri_set_attribute(bare, &type) != P11_KIT_URI_OK)
        g_error("out of memory");
    *p11_kit_uri_get_module_info(bare) = *p11_kit_uri_get_module_info(uri);
    *p11_kit_uri_get_slot_info(bare) = *p11_kit_uri_get_slot_info(uri);
    *p11_kit_uri_get_token_info(bare) = *p11_kit_uri_get_token_info(uri);
    p11_kit_uri_set_slot_id(bare, p11_kit_uri_get_slot_id(uri));
    return bare;
}

bool token_spec_add(TokenSpec *spec, const char *url, bool is_key, Stamps *stamps, GError **error)
{
    g_autoptr(P11KitUri) uri = p11_kit_uri_new();
    g_autoptr(P11KitUri) bare = NULL;
    const CK_TOKEN_INFO *token;

    if (!uri)
        g_error("out of memory");
    if (!parse(uri, url, error) || !take_query(spec, uri, stamps, error))
        return false;
    token = p11_kit_uri_get_token_info(uri);
    if (!token->label[0] && !token->serialNumber[0])
        return config_error(
            error, "the URL needs token= or serial=, so that no other token is sent the PIN");
    bare = object_only(uri, is_key ? CKO_PRIVATE_KEY : CKO_CERTIFICATE);
    return format(bare, P11_KIT_URI_FOR_ANY, is_key ? spec->key : spec->certificate, error) &&
           format(bare, P11_KIT_URI_FOR_TOKEN, spec->token, error);
}

void token_spec_wipe(TokenSpec *spec)
{
    explicit_bzero(spec, sizeof(*spec));
}

void token_spec_terminate(TokenSpec *spec)
{
    TEXT_TERMINATE(spec->key);
    TEXT_TERMINATE(spec->certificate);
    TEXT_TERMINATE(spec->token);
    TEXT_TERMINATE(spec->module);
    TEXT_TERMINATE(spec->pin);
}

TokenIdentity *token_identity_new(const TokenSpec *spec, GVariant *given)
{
    TokenIdentity *identity = g_rc_box_new0(TokenIdentity);
    g_autofree char *pin = keyed_hash(spec->pin, strlen(spec->pin));

    identity->spec = *spec;
    identity->given = given ? g_variant_ref_sink(given) : NULL;
    identity->login = g_strjoin(" ", pin, spec->token, spec->module, NULL);
    return identity;
}

static void identity_clear(void *data)
{
    TokenIdentity *identity = data;

    token_spec_wipe(&identity->spec);
    g_clear_pointer(&identity->given, g_variant_unref);
    g_free(identity->login);
    g_clear_pointer(&identity->chain, g_variant_unref);
    g_clear_error(&identity->error);
}

TokenIdentity *token_identity_ref(TokenIdentity *identity)
{
    return identity ? g_rc_box_acquire(identity) : NULL;
}

void token_identity_unref(TokenIdentity *identity)
{
    if (identity)
        g_rc_box_release_full(identity, identity_clear);
}

static bool same_chain(GVariant *a, GVariant *b)
{
    return a && b ? g_variant_equal(a, b) : a == b;
}

bool token_identity_equal(const TokenIdentity *a, const TokenIdentity *b)
{
    return g_str_equal(a->login, b->login) && g_str_equal(a->spec.key, b->spec.key) &&
           g_str_equal(a->spec.certificate, b->spec.certificate) && same_chain(a->given, b->given);
}

bool token_identity_same_answer(const TokenIdentity *a, const TokenIdentity *b)
{
    return same_chain(a->chain, b->chain) &&
           g_strcmp0(a->error ? a->error->message : NULL, b->error ? b->error->message : NULL) == 0;
}

bool token_identity_answer(TokenIdentity *identity, GVariant *chain, const GError *error)
{
    if (chain ? same_chain(chain, identity->chain)
              : identity->error && g_str_equal(error->message, identity->error->message))
        return false;
    g_clear_pointer(&identity->chain, g_variant_unref);
    g_clear_error(&identity->error);
    if (chain)
        identity->chain = g_variant_ref(chain);
    else
        identity->error = g_error_copy(error);
    return true;
}
