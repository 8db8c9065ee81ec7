// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/signing/key_signer.h"

#include "base/log.h"
#include "supervisor/children/call_queue.h"

#include <string.h>

/* This is far longer than any key in memory takes. */
#define STUCK_US (5 * SEC)

struct KeySigner {
    Spawner *spawner;
    const Loader *loader;
    SignatureSink sink;
    Child *child;      /* This is NULL between one process and the next. */
    CallQueue pending; /* Each call's id is its request. */
    /* The signer has the keys of these Credentials. Its number for each is the index plus 1. */
    GPtrArray *held;
};

static bool on_message(void *owner, const Message *message)
{
    KeySigner *signer = owner;
    g_autoptr(Secret) signature = NULL;
    g_autoptr(GError) error = NULL;
    PendingCall call;

    if (!call_queue_take_answered(&signer->pending, message, &call))
        return false;
    signature = message_reply_result(message, &error);
    signer->sink.deliver(signer->sink.owner, call.id, signature, error);
    return true;
}

static void on_signer_exit(void *owner)
{
    g_autoptr(GError) error =
        g_error_new_literal(CAUSE_ERROR, CAUSE_CHILD_DIED, "the signer ended");
    KeySigner *signer = owner;
    PendingCall call;

    while (call_queue_take(&signer->pending, &call))
        signer->sink.deliver(signer->sink.owner, call.id, NULL, error);
    g_ptr_array_set_size(signer->held, 0);
    g_clear_pointer(&signer->child, child_free);
}

bool key_signer_start(KeySigner *signer, GError **error)
{
    static const ChildHandlers handlers = { on_message, on_signer_exit };

    if (!signer->child)
        signer->child =
            child_new(signer->spawner, CHILD_KEY_SIGNER, NULL, &handlers, signer, error);
    return signer->child != NULL;
}

static bool is_current(const KeySigner *signer, const Credential *identity)
{
    return g_ptr_array_find(signer->loader->snapshot->credentials, identity, NULL);
}

/*
 * Sets *@number to the signer's number for the key, or to 0 if it is not to keep the key. Returns
 * true if the key must be sent.
 */
static bool number_key(KeySigner *signer, Credential *identity, uint64_t *number)
{
    unsigned index;

    if (g_ptr_array_find(signer->held, identity, &index)) {
        *number = index + 1;
        return false;
    }
    *number = 0;
    if (is_current(signer, identity)) {
        g_ptr_array_add(signer->held, credential_ref(identity));
        *number = signer->held->len;
    }
    return true;
}

void key_signer_submit(KeySigner *signer, Credential *identity, const Message *call)
{
    const SignCallBody *asked = call->body;
    SignBody body = { .call = asked->request,
                      .how = asked->how,
                      .data_size = (uint32_t)call->tail_size };
    g_autoptr(GError) error = NULL;
    g_autoptr(Secret) tail = NULL;
    size_t key_size;

    if (!key_signer_start(signer, &error)) {
        signer->sink.deliver(signer->sink.owner, asked->request, NULL, error);
        return;
    }
    key_size = number_key(signer, identity, &body.key) ? identity->key->size : 0;
    tail = secret_new(NULL, call->tail_size + key_size);
    memcpy(mempcpy(tail->data, call->tail, call->tail_size), identity->key->data, key_size);
    call_queue_add(&signer->pending, (PendingCall){ .id = asked->request });
    child_send(signer->child, &(Message){ .type = MESSAGE_SIGN,
                                          .body = &body,
                                          .tail = tail->data,
                                          .tail_size = tail->size });
}

void key_signer_tick(KeySigner *signer)
{
    g_autoptr(GError) error = NULL;

    if (!key_signer_start(signer, &error)) {
        log_warning("%s", error->message);
        return;
    }
    if (call_queue_silence_us(&signer->pending, signer->child) > STUCK_US)
        child_kill(signer->child, "it does not answer");
    for (unsigned i = 0; i < signer->held->len; i++) {
        if (!is_current(signer, signer->held->pdata[i])) {
            child_send(signer->child, &(Message){ .type = MESSAGE_FORGET });
            g_ptr_array_set_size(signer->held, 0);
        }
    }
}

KeySigner *key_signer_new(Spawner *spawner, const Loader *loader, SignatureSink sink)
{
    KeySigner *signer = g_new0(KeySigner, 1);

    signer->spawner = spawner;
    signer->loader = loader;
    signer->sink = sink;
    signer->held = g_ptr_array_new_with_free_func((GDestroyNotify)credential_unref);
    return signer;
}

void key_signer_free(KeySigner *signer)
{
    if (!signer)
        return;
    child_free(signer->child);
    call_queue_clear(&signer->pending);
    g_ptr_array_unref(signer->held);
    g_free(signer);
}
