// SPDX-License-Identifier: GPL-2.0-or-later
#include "tls/session/padding.h"

#include <string.h>

bool padding_announce_none(const Session *session)
{
    return session->never_pads && session->params.role == ROLE_CLIENT &&
           !session->params.datagram && session->profile->expect_no_padding != EXPECT_NO_PADDING_NO;
}

bool padding_expect_none(const Session *session)
{
    ExpectNoPadding setting = session->profile->expect_no_padding;

    /* Padding would let any stranger double the cost of decryption, so only known peers count. */
    if (session->params.datagram ||
        !(session->outcome.certified || session->params.mode == MODE_PSK))
        return false;
    return setting == EXPECT_NO_PADDING_YES ||
           (setting == EXPECT_NO_PADDING_AUTO && session->peer_never_pads);
}

bool padding_kernel_is_safe(const char *release)
{
    /* These are the stable series that took the fix, and the first release of each that has it. */
    static const char *const backports[][2] = {
        { "6.12.", "6.12.114" },
        { "6.18.", "6.18.45" },
        { "7.1.", "7.1.9" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(backports); i++) {
        if (g_str_has_prefix(release, backports[i][0]))
            return strverscmp(release, backports[i][1]) >= 0;
    }
    return g_ascii_isdigit(*release) && strverscmp(release, "7.2") >= 0 &&
           !g_str_has_prefix(release, "7.2.0-rc");
}
