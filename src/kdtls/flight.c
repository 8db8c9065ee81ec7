// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The handshake's final flight. If it was lost, the peer repeats its own after
 * the library has gone, so the module answers. See KDTLS_FINAL_FLIGHT.
 */

#include <linux/sched/mm.h>

#include "conn.h"
#include "xmit.h"

#define LIFETIME (240 * HZ) /* RFC 9147 section 5.8.1 */
#define INTERVAL (HZ / 10)

static void flight_work(struct work_struct *work)
{
	struct kdtls_conn *conn = container_of(work, struct kdtls_conn,
					       flight.work);
	struct kdtls_flight *flight = &conn->flight;
	unsigned int noio = memalloc_noio_save();

	kdtls_count(conn, KDTLS_STAT_FINAL_FLIGHT_RESENT);
	mutex_lock(&conn->lock);
	if (kdtls_is_13(&conn->tx.format))
		kdtls_send_control(conn, KDTLS_ACK, flight->data, flight->len);
	else
		kdtls_send_raw(conn->sk, flight->data, flight->len,
			       MSG_DONTWAIT);
	mutex_unlock(&conn->lock);
	memalloc_noio_restore(noio);
}

void kdtls_flight_init(struct kdtls_conn *conn)
{
	INIT_WORK(&conn->flight.work, flight_work);
}

/* Takes @data, which is from kmalloc(), even if it fails. */
int kdtls_flight_set(struct kdtls_conn *conn, u8 *data, unsigned int len)
{
	int err = -EISCONN;

	mutex_lock(&conn->lock);
	if (conn->state == KDTLS_STATE_HANDSHAKE) {
		swap(conn->flight.data, data);
		conn->flight.len = len;
		err = 0;
	}
	mutex_unlock(&conn->lock);
	kfree(data);
	return err;
}

/* The flight's lifetime counts from when the socket is keyed. */
void kdtls_flight_start(struct kdtls_conn *conn)
{
	conn->flight.next = jiffies;
	conn->flight.until = jiffies + LIFETIME;
}

/* Anyone can fake the trigger, hence the limits. For the owner of conn->rx. */
void kdtls_flight_repeated(struct kdtls_conn *conn)
{
	struct kdtls_flight *flight = &conn->flight;

	if (!flight->data ||
	    !time_in_range(jiffies, flight->next, flight->until))
		return;
	flight->next = jiffies + INTERVAL;
	queue_work(kdtls_wq, &flight->work);
}
