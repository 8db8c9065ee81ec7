// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A worker that sends whatever the test tells it to, as one that a peer has taken over would. It
 * starts and is confined like any other. fake_worker.py is the other end of this file.
 */
#include "stand_in.h"

#include "base/fd.h"
#include "base/text.h"
#include "sandbox/startup.h"
#include "worker/worker.h"

#include <gnutls/gnutls.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

STAND_IN(worker_main);
REAL(worker_main);

typedef enum {
    ORDER_SIGN, /* numbers: profile, kind of identity */

    ORDER_PSK,            /* text: the identity */
    ORDER_RESULT,         /* numbers: certified, size of the chain; text: the identity */
    ORDER_RECHECK_RESULT, /* numbers: banned */
    ORDER_READY,
} Verb;

typedef struct {
    uint64_t subject; /* the request, or the cookie of a connection */
    uint32_t verb;
    uint32_t numbers[2];
    char cause[20];
    char text[PSK_IDENTITY_SIZE];
} Order;

/* N_CAUSES for a name that none has. */
static Cause cause_named(const char *name)
{
    Cause cause = 0;

    while (cause < N_CAUSES && !g_str_equal(cause_info(cause)->name, name))
        cause++;
    return cause;
}

static void obey(const Order *order)
{
    static const uint8_t zeroes[64];
    const uint32_t *n = order->numbers;
    Cause cause = cause_named(order->cause);
    SignCallBody sign = {
        1, order->subject, n[0], n[1], { GNUTLS_SIGN_ECDSA_SECP256R1_SHA256, false }
    };

    PskCallBody psk = { .call = 1, .request = order->subject };
    ResultBody result = { .request = order->subject,
                          .outcome = { .cause = cause, .certified = n[0] } };
    RecheckResultBody recheck_result = { .cookie = order->subject, .cause = cause, .banned = n[0] };
    const Message messages[] = {
        [ORDER_SIGN] = { MESSAGE_SIGN_CALL, &sign, zeroes, sizeof(zeroes), -1 },

        [ORDER_PSK] = { MESSAGE_PSK_CALL, &psk, NULL, 0, -1 },
        [ORDER_RESULT] = { MESSAGE_RESULT, &result, zeroes, MIN(n[1], sizeof(zeroes)), -1 },
        [ORDER_RECHECK_RESULT] = { MESSAGE_RECHECK_RESULT, &recheck_result, NULL, 0, -1 },
        [ORDER_READY] = { MESSAGE_READY, NULL, NULL, 0, -1 },
    };

    TEXT_SET(psk.identity, order->text);
    TEXT_SET(result.outcome.identity, order->text);
    send_to_supervisor(&messages[order->verb]);
}

/* NULL for a message that the test has no use for. */
static char *describe(const Message *message)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Secret) recheck_result = NULL;
    g_autofree char *encoded = NULL;

    if (message->type == MESSAGE_JOB)
        return g_strdup_printf("job %" G_GUINT64_FORMAT, ((JobBody *)message->body)->request);
    if (message->type == MESSAGE_RECHECK)
        return g_strdup_printf("job %" G_GUINT64_FORMAT, ((RecheckBody *)message->body)->cookie);
    if (message->type != MESSAGE_REPLY)
        return NULL;
    recheck_result = message_reply_result(message, &error);
    if (!recheck_result)
        return g_strconcat("refused ", error->message, NULL);
    encoded = g_base64_encode(recheck_result->data, recheck_result->size);
    return g_strconcat("granted ", encoded, NULL);
}

static void pass_on(int from, int test, Inbox *inbox)
{
    g_autofree char *text = NULL;
    Message message;

    if (message_receive(from, inbox, &message, 0) < 0)
        _Exit(EXIT_SUCCESS);
    text = describe(&message);
    inbox_clear(inbox);
    if (text) {
        struct iovec bytes = { text, strlen(text) };

        sendmsg(test, &(struct msghdr){ .msg_iov = &bytes, .msg_iovlen = 1 }, 0);
    }
}

static int connect_to_test(const char *lane)
{
    g_autofree char *name = g_strconcat("fake-", lane, NULL), *path = stand_in_path(name);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

    g_strlcpy(address.sun_path, path, sizeof(address.sun_path));
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        fd_clear(&fd);
    return fd;
}

int stand_in_worker_main(const char *lane)
{
    int test = connect_to_test(lane);
    struct pollfd fds[] = { { test, POLLIN, 0 },
                            { FD_CHANNEL, POLLIN, 0 },
                            { FD_REPLIES, POLLIN, 0 } };
    static Inbox inbox;
    SetupBody setup;
    Order order;

    if (test < 0)
        return real_worker_main(lane);
    startup_child(SANDBOX_WORKER, &inbox, &setup);
    while (poll(fds, G_N_ELEMENTS(fds), -1) > 0) {
        if (fds[1].revents || fds[2].revents)
            pass_on(fds[1].revents ? FD_CHANNEL : FD_REPLIES, test, &inbox);
        else if (recv(test, &order, sizeof(order), 0) == sizeof(order))
            obey(&order);
        else
            break;
    }
    exit(EXIT_FAILURE);
}
