// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This is the layer between NSS and the wire. From the application's epoch, NSS gets only alerts.
 * The rest is for kdtls, which is holding it: NSS would swallow data and act on a key update.
 */
#include "kdtls/uapi/kdtls.h"
#include "tls/nss/state.h"

#define ACK_ENTRY_SIZE 16

static Session *session_of(const PRFileDesc *layer)
{
    return (Session *)layer->secret;
}

/*
 * NSS's own ACK leaves out the records that brought the first part of a client's certificate, so
 * the client would go on sending them. Ours names every record, the newest if there are too many.
 */
static void add_to_ack(GByteArray *ack, uint64_t sequence)
{
    uint16_t size;

    if (ack->len + ACK_ENTRY_SIZE > KDTLS_MAX_FINAL_FLIGHT)
        g_byte_array_remove_range(ack, sizeof(size), ACK_ENTRY_SIZE);
    record_append_number(ack, 8, EPOCH_HANDSHAKE);
    record_append_number(ack, 8, sequence);
    size = GUINT16_TO_BE(ack->len - sizeof(size));
    memcpy(ack->data, &size, sizeof(size));
}

/* NSS keeps the server's record_size_limit to itself. */
static void read_extensions(NssState *state, Cursor content)
{
    Reassembly *message = &state->extensions;
    Fragment fragment;

    while (fragment_take(&content, &fragment)) {
        if (fragment.type == GNUTLS_HANDSHAKE_ENCRYPTED_EXTENSIONS &&
            reassembly_add(message, &fragment))
            hello_parse_extensions(&state->hello, (Cursor){ message->data, message->size });
    }
}

static bool is_for_nss(Session *session, const Record *record)
{
    NssState *state = session->engine_state;
    Opened opened;

    if (record->type != CONTENT_HIDDEN)
        return record->epoch == EPOCH_PLAIN &&
               (record->type == CONTENT_HANDSHAKE || record->type == CONTENT_ALERT);
    if (!protection_open(&state->receive[record->epoch].protection, record, &opened))
        return false;
    if (opened.type == CONTENT_ACK)
        nss_flight_take_ack(state, opened.content);
    if (opened.type != CONTENT_HANDSHAKE || record->epoch != EPOCH_HANDSHAKE)
        return opened.type == CONTENT_ALERT;
    if (session->params.role == ROLE_SERVER)
        add_to_ack(state->ack, opened.sequence);
    else
        read_extensions(state, opened.content);
    return true;
}

static bool next_record(Session *session, Cursor *bytes)
{
    NssState *state = session->engine_state;
    Record record;

    if (session->params.role == ROLE_SERVER && !session->cookie_returned) {
        const GByteArray *hello = g_steal_pointer(&state->next_hello);

        *bytes = hello ? (Cursor){ hello->data, hello->len } : (Cursor){ 0 };
        return hello != NULL;
    }
    while (!session->error && wire_read(session->wire, &record)) {
        *bytes = record.whole;
        if (is_for_nss(session, &record))
            return true;
    }
    return false;
}

static PRInt32 on_receive(PRFileDesc *layer, void *data, PRInt32 size, PRIntn flags,
                          PRIntervalTime timeout)
{
    Cursor bytes;

    while (next_record(session_of(layer), &bytes)) {
        if (bytes.size <= (size_t)size) {
            memcpy(data, bytes.data, bytes.size);
            return (PRInt32)bytes.size;
        }
    }
    nss.PR_SetError(PR_WOULD_BLOCK_ERROR, 0);
    return -1;
}

/* Once the session has failed for a reason of ours, we choose the alert, and NSS is not heard. */
static PRInt32 on_send(PRFileDesc *layer, const void *data, PRInt32 size, PRIntn flags,
                       PRIntervalTime timeout)
{
    Session *session = session_of(layer);
    NssState *state = session->engine_state;
    Cursor records = { data, (size_t)size };
    Record record;

    if (state->closing)
        return size;
    while (!session->error && record_take(&records, &record))
        nss_flight_send(session, &record);
    return size;
}

/* NSS wants an address, for a session cache that we never fill. */
static PRStatus on_peer_name(PRFileDesc *layer, PRNetAddr *address)
{
    *address = (PRNetAddr){ .inet.family = PR_AF_INET };
    return PR_SUCCESS;
}

static PRStatus on_get_option(PRFileDesc *layer, PRSocketOptionData *option)
{
    option->value.non_blocking = PR_TRUE;
    return option->option == PR_SockOpt_Nonblocking ? PR_SUCCESS : PR_FAILURE;
}

static PRStatus on_set_option(PRFileDesc *layer, const PRSocketOptionData *option)
{
    return PR_FAILURE;
}

static PRStatus on_shutdown(PRFileDesc *layer, PRIntn how)
{
    return PR_SUCCESS;
}

static PRStatus on_close(PRFileDesc *layer)
{
    layer->secret = NULL;
    layer->dtor(layer);
    return PR_SUCCESS;
}

PRFileDesc *nss_transport_new(Session *session)
{
    static PRIOMethods methods;
    static PRDescIdentity identity;
    PRFileDesc *layer;

    if (!identity) {
        identity = nss.PR_GetUniqueIdentity("tlshd");
        methods = *nss.PR_GetDefaultIOMethods();
        methods.recv = on_receive;
        methods.send = on_send;
        methods.getpeername = on_peer_name;
        methods.getsocketoption = on_get_option;
        methods.setsocketoption = on_set_option;
        methods.shutdown = on_shutdown;
        methods.close = on_close;
    }
    layer = nss.PR_CreateIOLayerStub(identity, &methods);
    if (layer)
        layer->secret = (PRFilePrivate *)session;
    return layer;
}
