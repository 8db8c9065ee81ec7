// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Lets NSS use a private key that this process does not have. NSS signs only through PKCS #11, so
 * this is the smallest possible module: one slot, whose keys ask the signer. A key's handle is the
 * address of its session.
 */
#include "tls/nss/state.h"
#include "tls/session/failure.h"

static const CK_MECHANISM_TYPE mechanisms[] = { CKM_ECDSA, CKM_RSA_PKCS_PSS };

/* This is set between C_SignInit() and C_Sign(). A worker has one thread. */
static Session *signing;

static Session *session_of(CK_OBJECT_HANDLE key)
{
    return (Session *)key; /* NOLINT(performance-no-int-to-ptr) */
}

static CK_RV initialize(CK_VOID_PTR arguments)
{
    return CKR_OK;
}

static CK_RV get_info(CK_INFO_PTR info)
{
    *info = (CK_INFO){ .cryptokiVersion = { 2, 40 } };
    return CKR_OK;
}

/* Answers in PKCS #11's way: a first call without room learns the count. */
static CK_RV copy_list(const CK_ULONG *list, CK_ULONG count, CK_ULONG *out, CK_ULONG *room)
{
    bool fits = !out || *room >= count;

    *room = count;
    if (out && fits)
        memcpy(out, list, count * sizeof(*list));
    return fits ? CKR_OK : CKR_BUFFER_TOO_SMALL;
}

static CK_RV get_slots(CK_BBOOL present, CK_SLOT_ID_PTR slots, CK_ULONG_PTR count)
{
    return copy_list(&(CK_SLOT_ID){ 1 }, 1, slots, count);
}

static CK_RV get_slot_info(CK_SLOT_ID slot, CK_SLOT_INFO_PTR info)
{
    *info = (CK_SLOT_INFO){ .flags = CKF_TOKEN_PRESENT };
    return CKR_OK;
}

static CK_RV get_token_info(CK_SLOT_ID slot, CK_TOKEN_INFO_PTR info)
{
    *info =
        (CK_TOKEN_INFO){ .label = "tlshd", .flags = CKF_TOKEN_INITIALIZED | CKF_WRITE_PROTECTED };
    return CKR_OK;
}

static CK_RV get_mechanisms(CK_SLOT_ID slot, CK_MECHANISM_TYPE_PTR list, CK_ULONG_PTR count)
{
    return copy_list(mechanisms, G_N_ELEMENTS(mechanisms), list, count);
}

static CK_RV open_session(CK_SLOT_ID slot, CK_FLAGS flags, CK_VOID_PTR application,
                          CK_NOTIFY notify, CK_SESSION_HANDLE_PTR handle)
{
    *handle = 1;
    return CKR_OK;
}

static CK_RV succeed(CK_SESSION_HANDLE handle)
{
    return CKR_OK;
}

static CK_RV begin_search(CK_SESSION_HANDLE handle, CK_ATTRIBUTE_PTR wanted, CK_ULONG count)
{
    return CKR_OK;
}

static CK_RV find_nothing(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE_PTR objects, CK_ULONG room,
                          CK_ULONG_PTR count)
{
    *count = 0;
    return CKR_OK;
}

/* NSS learns the size of a signature from one of these two. */
static CK_RV get_attribute(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE object,
                           CK_ATTRIBUTE_PTR attribute, CK_ULONG count)
{
    const SECKEYPublicKey *key = ((const NssState *)session_of(object)->engine_state)->public_key;
    bool is_rsa = key->keyType == rsaKey;
    const SECItem *value = is_rsa ? &key->u.rsa.modulus : &key->u.ec.DEREncodedParams;

    if (count != 1 || attribute->type != (is_rsa ? CKA_MODULUS : CKA_EC_PARAMS))
        return CKR_ATTRIBUTE_TYPE_INVALID;
    if (attribute->pValue && attribute->ulValueLen < value->len)
        return CKR_BUFFER_TOO_SMALL;
    if (attribute->pValue)
        memcpy(attribute->pValue, value->data, value->len);
    attribute->ulValueLen = value->len;
    return CKR_OK;
}

static CK_RV begin_signing(CK_SESSION_HANDLE handle, CK_MECHANISM_PTR mechanism,
                           CK_OBJECT_HANDLE key)
{
    signing = session_of(key);
    return CKR_OK;
}

/* DTLS 1.3 has one scheme for each type of key and size of hash. */
static gnutls_sign_algorithm_t scheme_for(bool is_rsa, size_t hash_size)
{
    switch (hash_size) {
    case 32:
        return is_rsa ? GNUTLS_SIGN_RSA_PSS_RSAE_SHA256 : GNUTLS_SIGN_ECDSA_SECP256R1_SHA256;
    case 48:
        return is_rsa ? GNUTLS_SIGN_RSA_PSS_RSAE_SHA384 : GNUTLS_SIGN_ECDSA_SECP384R1_SHA384;
    default:
        return is_rsa ? GNUTLS_SIGN_RSA_PSS_RSAE_SHA512 : GNUTLS_SIGN_ECDSA_SECP521R1_SHA512;
    }
}

/* PKCS #11 has an ECDSA signature as two bare numbers, and the signer has it in DER. */
static CK_RV put_signature(const Secret *signature, bool is_rsa, CK_BYTE_PTR out, CK_ULONG_PTR room)
{
    SECItem given = nss_item(signature->data, signature->size);
    SECItem *bare = is_rsa ? &given : nss.DSAU_DecodeDerSigToLen(&given, (unsigned)*room);
    bool fits = bare && bare->len <= *room;

    if (fits) {
        memcpy(out, bare->data, bare->len);
        *room = bare->len;
    }
    if (bare && !is_rsa)
        nss.SECITEM_FreeItem(bare, PR_TRUE);
    return fits ? CKR_OK : CKR_FUNCTION_FAILED;
}

static CK_RV sign(CK_SESSION_HANDLE handle, CK_BYTE_PTR hash, CK_ULONG size, CK_BYTE_PTR out,
                  CK_ULONG_PTR room)
{
    Session *session = g_steal_pointer(&signing);
    bool is_rsa = ((const NssState *)session->engine_state)->public_key->keyType == rsaKey;
    gnutls_datum_t data = datum_view(hash, size);
    g_autoptr(Secret) signature = NULL;
    GError *error = NULL;

    /* This is the placeholder's key. */
    if (!session->identity) {
        failure_psk_unused(session);
        return CKR_FUNCTION_FAILED;
    }
    signature = session->hooks->sign(session->owner, session->identity_ref,
                                     scheme_for(is_rsa, size), true, &data, &error);
    if (signature)
        return put_signature(signature, is_rsa, out, room);
    session_fail(session, error);
    return CKR_FUNCTION_FAILED;
}

static CK_RV unsupported(void)
{
    return CKR_FUNCTION_NOT_SUPPORTED;
}

static CK_RV get_functions(CK_FUNCTION_LIST_PTR_PTR list)
{
    static CK_FUNCTION_LIST functions = { .version = { 2, 40 } };
    CK_RV (*stub)(void) = unsupported;

    /* NSS calls any entry without looking. All that follows the version is a function. */
    for (size_t at = offsetof(CK_FUNCTION_LIST, C_Initialize); at < sizeof(functions);
         at += sizeof(stub))
        memcpy((char *)&functions + at, (void *)&stub, sizeof(stub));
    functions.C_Initialize = initialize;
    functions.C_GetInfo = get_info;
    functions.C_GetSlotList = get_slots;
    functions.C_GetSlotInfo = get_slot_info;
    functions.C_GetTokenInfo = get_token_info;
    functions.C_GetMechanismList = get_mechanisms;
    functions.C_OpenSession = open_session;
    functions.C_CloseSession = succeed;
    functions.C_FindObjectsInit = begin_search;
    functions.C_FindObjects = find_nothing;
    functions.C_FindObjectsFinal = succeed;
    functions.C_GetAttributeValue = get_attribute;
    functions.C_SignInit = begin_signing;
    functions.C_Sign = sign;
    *list = &functions;
    return CKR_OK;
}

SECKEYPrivateKey *nss_remote_key_new(Session *session, CERTCertificate *certificate, GError **error)
{
    static SECMODModule *module;
    NssState *state = session->engine_state;
    SECKEYPrivateKey *key;
    PLArenaPool *arena;

    if (!module)
        module = nss.SECMOD_LoadUserModuleWithFunction("tlshd", get_functions);
    if (!module || module->slotCount != 1)
        return fail_null(error, CAUSE_INTERNAL, "NSS does not take our signer: %s",
                         nss_error_name());
    state->public_key = nss.CERT_ExtractPublicKey(certificate);
    if (!state->public_key)
        return config_error_null(error, "NSS cannot read the key of our certificate: %s",
                                 nss_error_name());

    /* SECKEY_DestroyPrivateKey() frees the arena that the key is in. */
    arena = nss.PORT_NewArena(sizeof(*key));
    key = arena ? nss.PORT_ArenaZAlloc(arena, sizeof(*key)) : NULL;
    if (!key)
        g_error("NSS is out of memory");
    *key = (SECKEYPrivateKey){ .arena = arena,
                               .keyType = state->public_key->keyType,
                               .pkcs11Slot = nss.PK11_ReferenceSlot(module->slots[0]),
                               .pkcs11ID = (CK_OBJECT_HANDLE)session,
                               .staticflags = SECKEY_Attributes_Cached };
    return key;
}
