// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * If the handshake's final flight was lost, the peer repeats its own after the
 * library has gone, so the module answers. See KDTLS_FINAL_FLIGHT.
 */

#include <linux/sched/mm.h>

#include "session.h"

#define LIFETIME (240 * HZ) /* RFC 9147 section 5.8.1 */
#define INTERVAL (HZ / 10)

static void flight_work(struct work_struct *work)
{
	struct kdtls_session *session = container_of(work, struct kdtls_session,
						     flight.work);
	struct kdtls_flight *flight = &session->flight;
	unsigned int noio = memalloc_noio_save();

	kdtls_count(session, KDTLS_STAT_FINAL_FLIGHT_RESENT);
	mutex_lock(&session->lock);
	if (kdtls_is_13(&session->tx.format))
		kdtls_send_control(session, KDTLS_ACK, flight->data,
				   flight->len);
	else
		session->front->transmit(session, flight->data, flight->len);
	mutex_unlock(&session->lock);
	memalloc_noio_restore(noio);
}

void kdtls_flight_init(struct kdtls_session *session)
{
	INIT_WORK(&session->flight.work, flight_work);
}

/* Takes @data, which is from kmalloc(), even if it fails. */
int kdtls_flight_set(struct kdtls_session *session, u8 *data, unsigned int len)
{
	int err = -EISCONN;

	mutex_lock(&session->lock);
	if (!session->keyed) {
		swap(session->flight.data, data);
		session->flight.len = len;
		err = 0;
	}
	mutex_unlock(&session->lock);
	kfree(data);
	return err;
}

/* The flight's lifetime counts from when the socket is keyed. */
void kdtls_flight_start(struct kdtls_session *session)
{
	session->flight.next = jiffies;
	session->flight.until = jiffies + LIFETIME;
}

/*
 * Call this when the peer has begun a new handshake, which the flight would
 * disturb.
 */
void kdtls_flight_cancel(struct kdtls_session *session)
{
	WRITE_ONCE(session->flight.cancelled, true);
}

/*
 * Anyone can fake the trigger, so the answers are limited. The caller owns
 * session->rx.
 */
void kdtls_flight_repeated(struct kdtls_session *session)
{
	struct kdtls_flight *flight = &session->flight;

	if (!flight->data || READ_ONCE(flight->cancelled) ||
	    !time_in_range(jiffies, flight->next, flight->until))
		return;
	flight->next = jiffies + INTERVAL;
	queue_work(kdtls_wq, &flight->work);
}
