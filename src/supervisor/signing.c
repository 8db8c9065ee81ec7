// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/signing.h"

#include "base/log.h"
#include "supervisor/pool.h"
#include "supervisor/request.h"
#include "supervisor/store.h"

#include <string.h>

/* Far longer than any key in memory takes. */
#define STUCK_US (5 * SEC)

struct Signing {
    Supervisor *supervisor;
    Child *child;   /* NULL between one signer and the next */
    GQueue pending; /* of Pending, in the order in which the signer answers */
    GPtrArray
        *held; /* the Materials whose keys the signer has; each one's number is its index + 1 */
};

typedef struct {
    uint64_t request;
    uint64_t call; /* the worker's number for it */
    uint64_t sent_us;
} Pending;

static void answer_next(Signing *signing, const Secret *signature, const GError *error)
{
    g_autofree Pending *pending = g_queue_pop_head(&signing->pending);
    Request *request = g_hash_table_lookup(signing->supervisor->requests, &pending->request);

    if (!request || !request->worker)
        return;
    request->awaited_call = 0;
    child_reply(worker_child(request->worker), pending->call, signature, error);
}

static bool on_message(void *owner, const Message *message)
{
    Signing *signing = owner;
    const Pending *next = g_queue_peek_head(&signing->pending);
    g_autoptr(Secret) signature = NULL;
    g_autoptr(GError) error = NULL;

    if (message->type != MESSAGE_REPLY || !next ||
        ((const ReplyBody *)message->body)->call != next->request)
        return false;
    signature = message_reply_result(message, &error);
    answer_next(signing, signature, error);
    return true;
}

static void on_signer_exit(void *owner)
{
    g_autoptr(GError) error =
        g_error_new_literal(CAUSE_ERROR, CAUSE_CHILD_DIED, "the signer ended");
    Signing *signing = owner;

    while (signing->pending.length)
        answer_next(signing, NULL, error);
    g_ptr_array_set_size(signing->held, 0);
    g_clear_pointer(&signing->child, child_free);
}

bool signing_start(Signing *signing, GError **error)
{
    static const ChildHandlers handlers = { on_message, on_signer_exit };

    if (!signing->child)
        signing->child = child_new(signing->supervisor->spawner, NULL, &handlers, signing, error);
    return signing->child != NULL;
}

static bool is_current(const Signing *signing, const Material *identity)
{
    return g_ptr_array_find(signing->supervisor->store->snapshot->materials, identity, NULL);
}

/* The signer's number for the key, or 0 if it is not to keep it. True if it needs to be sent. */
static bool number_key(Signing *signing, Material *identity, uint64_t *number)
{
    unsigned index;

    if (g_ptr_array_find(signing->held, identity, &index)) {
        *number = index + 1;
        return false;
    }
    *number = 0;
    if (is_current(signing, identity)) {
        g_ptr_array_add(signing->held, material_ref(identity));
        *number = signing->held->len;
    }
    return true;
}

void signing_submit(Signing *signing, Request *request, Material *identity, const Message *call)
{
    const SignCallBody *asked = call->body;
    SignBody body = { .call = request->id,
                      .how = asked->how,
                      .data_size = (uint32_t)call->tail_size };
    Pending pending = { request->id, asked->call, loop_now_us() };
    g_autoptr(GError) error = NULL;
    g_autoptr(Secret) tail = NULL;
    size_t key_size;

    if (!signing_start(signing, &error)) {
        child_reply(worker_child(request->worker), asked->call, NULL, error);
        return;
    }
    key_size = number_key(signing, identity, &body.key) ? identity->key->size : 0;
    tail = secret_new(NULL, call->tail_size + key_size);
    memcpy(mempcpy(tail->data, call->tail, call->tail_size), identity->key->data, key_size);
    request->awaited_call = asked->call;
    g_queue_push_tail(&signing->pending, g_memdup2(&pending, sizeof(pending)));
    child_send(signing->child, &(Message){ .type = MESSAGE_SIGN,
                                           .body = &body,
                                           .tail = tail->data,
                                           .tail_size = tail->size });
}

void signing_tend(Signing *signing)
{
    const Pending *oldest = g_queue_peek_head(&signing->pending);
    g_autoptr(GError) error = NULL;

    if (!signing_start(signing, &error)) {
        log_warning("%s", error->message);
        return;
    }
    if (oldest &&
        loop_now_us() > MAX(oldest->sent_us, child_last_heard_us(signing->child)) + STUCK_US)
        child_kill(signing->child, "it does not answer");
    for (unsigned i = 0; i < signing->held->len; i++) {
        if (!is_current(signing, signing->held->pdata[i])) {
            child_send(signing->child, &(Message){ .type = MESSAGE_FORGET });
            g_ptr_array_set_size(signing->held, 0);
        }
    }
}

Signing *signing_new(Supervisor *supervisor)
{
    Signing *signing = g_new0(Signing, 1);

    signing->supervisor = supervisor;
    signing->held = g_ptr_array_new_with_free_func((GDestroyNotify)material_unref);
    return signing;
}

void signing_free(Signing *signing)
{
    child_free(signing->child);
    g_queue_clear_full(&signing->pending, g_free);
    g_ptr_array_unref(signing->held);
    g_free(signing);
}
