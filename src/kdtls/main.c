// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * kdtls gives UDP sockets the record layers of DTLS 1.2 and 1.3. Start at
 * session.h.
 */

#include <linux/module.h>

#include "tunnel/tunnel.h"

struct workqueue_struct *kdtls_wq __ro_after_init;

static int __init kdtls_init(void)
{
	int err;

	/* A consumer may be writing back memory while it waits for a record. */
	kdtls_wq = alloc_workqueue("kdtls", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	if (!kdtls_wq)
		return -ENOMEM;
	err = kdtls_stats_init();
	if (err)
		goto err_workqueue;
	err = kdtls_sockopt_init();
	if (err)
		goto err_stats;
	err = kdtls_device_init();
	if (err)
		goto err_sockopt;
	err = kdtls_netlink_init();
	if (err)
		goto err_device;
	return 0;

err_device:
	kdtls_device_exit();
err_sockopt:
	kdtls_sockopt_exit();
err_stats:
	kdtls_stats_exit();
err_workqueue:
	destroy_workqueue(kdtls_wq);
	return err;
}

static void __exit kdtls_exit(void)
{
	kdtls_netlink_exit();
	kdtls_device_exit();
	kdtls_sockopt_exit();
	/* Open sockets pin the module; closed ones may still await their freeing. */
	rcu_barrier();
	destroy_workqueue(kdtls_wq);
	kdtls_stats_exit();
}

module_init(kdtls_init);
module_exit(kdtls_exit);
MODULE_DESCRIPTION("DTLS for UDP sockets, and an IP tunnel on it");
MODULE_LICENSE("GPL");
