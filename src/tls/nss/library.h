// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * NSS is loaded at run time, so that only DTLS workers map it. Each function is called through the
 * table: nss.SSL_OptionSet(...). NSS's experimental functions are macros, and work as they stand.
 */
#pragma once

#include "base/cause.h"

#include <cert.h>
#include <cryptohi.h>
#include <keyhi.h>
#include <nss.h>
#include <pk11pub.h>
#include <prerror.h>
#include <prio.h>
#include <secerr.h>
#include <secmod.h>
#include <ssl.h>
#include <sslerr.h>
#include <sslexp.h>
#include <sslproto.h>

/* cert.h has this without the underscores, but the library exports only this name. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__typeof__(CERT_DecodeDERCertificate) __CERT_DecodeDERCertificate;

/* clang-format off */
#define NSS_FUNCTIONS(X) \
    X(CERT_DestroyCertList) X(CERT_DestroyCertificate) X(CERT_DupCertificate) \
    X(CERT_ExtractPublicKey) X(CERT_GetDefaultCertDB) X(CERT_NewTempCertificate) \
    X(__CERT_DecodeDERCertificate) X(DSAU_DecodeDerSigToLen) \
    X(DTLS_GetHandshakeTimeout) X(DTLS_ImportFD) \
    X(NSS_NoDB_Init) X(NSS_VersionCheck) \
    X(PK11_ExtractKeyValue) X(PK11_FreeSlot) X(PK11_FreeSymKey) X(PK11_GetInternalSlot) \
    X(PK11_GetKeyData) X(PK11_ImportSymKey) X(PK11_ReferenceSlot) \
    X(PORT_ArenaZAlloc) X(PORT_NewArena) \
    X(PR_Close) X(PR_CreateIOLayerStub) X(PR_ErrorToName) X(PR_GetDefaultIOMethods) \
    X(PR_GetError) X(PR_GetUniqueIdentity) X(PR_IntervalToMilliseconds) X(PR_SetError) \
    X(SECITEM_FreeItem) X(SECKEY_DestroyPrivateKey) X(SECKEY_DestroyPublicKey) \
    X(SECMOD_LoadUserModuleWithFunction) X(SSL_ExportKeyingMaterial) \
    X(SSL_AlertReceivedCallback) X(SSL_AlertSentCallback) X(SSL_AuthCertificateHook) \
    X(SSL_ConfigServerCert) X(SSL_ForceHandshake) X(SSL_GetChannelInfo) \
    X(SSL_GetClientAuthDataHook) X(SSL_GetExperimentalAPI) X(SSL_GetNextProto) \
    X(SSL_GetPreliminaryChannelInfo) X(SSL_NamedGroupConfig) X(SSL_OptionSet) \
    X(SSL_PeerCertificateChain) X(SSL_ResetHandshake) X(SSL_SetNextProtoNego) X(SSL_SetURL) \
    X(SSL_SignatureSchemePrefSet) X(SSL_VersionRangeSet)
/* clang-format on */

typedef struct {
#define NSS_POINTER(name) __typeof__(name) *(name);
    NSS_FUNCTIONS(NSS_POINTER)
#undef NSS_POINTER
} NssLibrary;

extern NssLibrary nss;

/* Loads and starts NSS, which reads files. If that fails, each handshake says why. */
void nss_prepare(void);

/* Returns whether nss_prepare() has run and succeeded. Until then the table is of no use. */
MUST_CHECK bool nss_is_ready(GError **error);

/* Returns the name of NSS's last error. */
const char *nss_error_name(void);

/* Passes on an NSS result. If it is a failure: false, with @cause and "@what: NSS's error". */
MUST_CHECK bool nss_check(SECStatus status, Cause cause, const char *what, GError **error);

static inline SECItem nss_item(const void *data, size_t size)
{
    return (SECItem){ siBuffer, (unsigned char *)data, (unsigned)size };
}

/* NSS's experimental macros call this. */
#define SSL_GetExperimentalAPI(name) nss.SSL_GetExperimentalAPI(name)
#define PORT_SetError(code) nss.PR_SetError(code, 0)
