// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps the counters of /proc/net/kdtls_stat for each network namespace. */

#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <net/net_namespace.h>
#include <net/netns/generic.h>

#include "stats.h"

struct kdtls_net {
	struct kdtls_stats __percpu *stats;
};

static unsigned int net_id __read_mostly;

static const char *const names[__KDTLS_STAT_COUNT] = {
	[KDTLS_STAT_CURR_SOCKETS] = "DtlsCurrSockets",
	[KDTLS_STAT_KEYED] = "DtlsKeyed",
	[KDTLS_STAT_TX_RECORDS] = "DtlsTxRecords",
	[KDTLS_STAT_RX_RECORDS] = "DtlsRxRecords",
	[KDTLS_STAT_DECRYPT_ERROR] = "DtlsDecryptError",
	[KDTLS_STAT_RX_REPLAY] = "DtlsRxReplay",
	[KDTLS_STAT_RX_MALFORMED] = "DtlsRxMalformed",
	[KDTLS_STAT_RX_PLAINTEXT] = "DtlsRxPlaintext",
	[KDTLS_STAT_RX_NO_KEY] = "DtlsRxNoKey",
	[KDTLS_STAT_RX_UNEXPECTED] = "DtlsRxUnexpected",
	[KDTLS_STAT_RX_NO_MEMORY] = "DtlsRxNoMemory",
	[KDTLS_STAT_RX_TICKETS] = "DtlsRxTickets",
	[KDTLS_STAT_TX_REKEY_OK] = "DtlsTxRekeyOk",
	[KDTLS_STAT_TX_REKEY_RESENT] = "DtlsTxRekeyResent",
	[KDTLS_STAT_RX_REKEY_OK] = "DtlsRxRekeyOk",
	[KDTLS_STAT_FINAL_FLIGHT_RESENT] = "DtlsFinalFlightResent",
	[KDTLS_STAT_RX_HELLOS] = "DtlsRxHellos",
	[KDTLS_STAT_LISTEN_DROPS] = "DtlsListenDrops",
	[KDTLS_STAT_LISTEN_ERRORS] = "DtlsListenErrors",
	[KDTLS_STAT_ADMITTED] = "DtlsAdmitted",
	[KDTLS_STAT_MIGRATED] = "DtlsMigrated",
};

struct kdtls_stats __percpu *kdtls_stats_of(const struct net *net)
{
	const struct kdtls_net *kn = net_generic(net, net_id);

	return kn->stats;
}

static int stats_show(struct seq_file *seq, void *unused)
{
	struct kdtls_stats __percpu *stats = kdtls_stats_of(seq->private);
	int i, cpu;

	for (i = 0; i < __KDTLS_STAT_COUNT; i++) {
		unsigned long sum = 0;

		for_each_possible_cpu(cpu)
			sum += READ_ONCE(per_cpu_ptr(stats, cpu)->count[i]);
		seq_printf(seq, "%-32s\t%lu\n", names[i], sum);
	}
	return 0;
}

static int __net_init stats_net_init(struct net *net)
{
	struct kdtls_net *kn = net_generic(net, net_id);

	kn->stats = alloc_percpu(struct kdtls_stats);
	if (!kn->stats)
		return -ENOMEM;
	if (!proc_create_net_single("kdtls_stat", 0444, net->proc_net,
				    stats_show, NULL)) {
		free_percpu(kn->stats);
		return -ENOMEM;
	}
	return 0;
}

static void __net_exit stats_net_exit(struct net *net)
{
	remove_proc_entry("kdtls_stat", net->proc_net);
	free_percpu(kdtls_stats_of(net));
}

static struct pernet_operations stats_net_ops = {
	.init = stats_net_init,
	.exit = stats_net_exit,
	.id = &net_id,
	.size = sizeof(struct kdtls_net),
};

int kdtls_stats_init(void)
{
	return register_pernet_subsys(&stats_net_ops);
}

void kdtls_stats_exit(void)
{
	unregister_pernet_subsys(&stats_net_ops);
}
