// SPDX-License-Identifier: GPL-2.0-or-later
/* What a child sends to the supervisor, as far as its text reaches the log. */
#include "ipc/message.h"
#include "base/text.h"
#include "fuzz.h"

#include <string.h>

static void check_text(const char *text, size_t size)
{
    g_autofree char *line = text_escape(text, size);

    g_assert(g_utf8_validate(line, -1, NULL) && !strpbrk(line, "\n\r\033"));
}

static void check_outcome(Outcome *outcome)
{
    if (!outcome_sanitize(outcome))
        return;
    g_assert(cause_info((Cause)outcome->cause)->name);
    g_assert(strlen(outcome->identity) < sizeof(outcome->identity));
    g_assert(strlen(outcome->detail) < sizeof(outcome->detail));
    check_text(outcome->detail, strlen(outcome->detail));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Secret) flat = NULL;
    static Inbox inbox;
    Message message;

    if (size < 1 || size > sizeof(inbox.bytes))
        return 0;
    inbox.size = size - 1;
    memcpy(inbox.bytes, data + 1, inbox.size);
    if (!message_parse(&inbox, data[0] & 1, &message))
        return 0;
    flat = message_flatten(&message);
    g_assert(flat->size == inbox.size && memcmp(flat->data, data + 1, flat->size) == 0);

    if (message.type == MESSAGE_LOG)
        check_text(message.tail, message.tail_size);
    if (message.type == MESSAGE_RESULT)
        check_outcome(&((ResultBody *)message.body)->outcome);
    if (message.type == MESSAGE_REPLY) {
        secret_free(message_reply_result(&message, &error));
        g_assert(cause_info(cause_of(error))->name);
    }
    return 0;
}
