// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A PKCS #11 module that passes everything on to SoftHSM, which never locks. It notes each login in
 * one file, and says that the token has one try left for as long as another exists.
 */
#include <dlfcn.h>
#include <p11-kit/pkcs11.h>
#include <stdio.h>
#include <unistd.h>

#define TOKENS "/var/lib/softhsm/tokens/"

static CK_FUNCTION_LIST *real;

static CK_RV login(CK_SESSION_HANDLE session, CK_USER_TYPE user, CK_UTF8CHAR *pin, CK_ULONG size)
{
    CK_RV result = real->C_Login(session, user, pin, size);
    FILE *notes = fopen(TOKENS "logins", "ae");

    if (!notes)
        return CKR_GENERAL_ERROR;
    fputs(result == CKR_PIN_INCORRECT ? "refused\n" : "other\n", notes);
    return fclose(notes) == 0 ? result : CKR_GENERAL_ERROR;
}

static CK_RV get_token_info(CK_SLOT_ID slot, CK_TOKEN_INFO *info)
{
    CK_RV result = real->C_GetTokenInfo(slot, info);

    if (result == CKR_OK && access(TOKENS "last-try", F_OK) == 0)
        info->flags |= CKF_USER_PIN_FINAL_TRY;
    return result;
}

CK_RV C_GetFunctionList(CK_FUNCTION_LIST **out)
{
    static CK_FUNCTION_LIST ours;
    void *module = dlopen("/usr/lib/softhsm/libsofthsm2.so", RTLD_NOW);
    CK_C_GetFunctionList get =
        module ? (CK_C_GetFunctionList)dlsym(module, "C_GetFunctionList") : NULL;

    if (!get || get(&real) != CKR_OK)
        return CKR_GENERAL_ERROR;
    ours = *real;
    ours.C_Login = login;
    ours.C_GetTokenInfo = get_token_info;
    *out = &ours;
    return CKR_OK;
}
