// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This is the network device, with its listener and its namespace. The sockets
 * stay in the namespace where the device was made, even if the device moves to
 * another.
 */

#include <linux/if_arp.h>
#include <linux/wait_bit.h>
#include <net/addrconf.h>
#include <net/ip_tunnels.h>
#include <net/netns/generic.h>
#include <net/rtnetlink.h>

#include "tunnel.h"

/*
 * This adds up IPv6, UDP, a DTLS 1.2 header, its explicit nonce, the tag and
 * the type byte.
 */
#define MOST_OVERHEAD (40 + 8 + 13 + 8 + KDTLS_TAG_LEN + 1)

#define FEATURES                                                               \
	(NETIF_F_SG | NETIF_F_HIGHDMA | NETIF_F_HW_CSUM | NETIF_F_TSO |        \
	 NETIF_F_TSO6 | NETIF_F_TSO_ECN | NETIF_F_GSO_UDP_L4)

struct tunnel_net {
	struct list_head tunnels;
	atomic_t sockets; /* See kdtls_conn_count_in(). */
};

static unsigned int net_id __read_mostly;

/* A peer that is called, or that has a program's socket, has no subject to match. */
static void accept_socket(struct kdtls_tunnel *tunnel, struct socket *sock)
{
	const struct kdtls_peer *verified = kdtls_conn_of(sock)->peer;
	const char *subject = verified ? verified->identity : "";
	struct kdtls_tunnel_peer *peer = kdtls_peer_find(tunnel, subject);

	if (peer && peer->kind == KDTLS_PEER_ACCEPT) {
		kdtls_peer_take_socket(peer, sock, true);
	} else {
		strscpy(tunnel->refused, subject);
		kdtls_tunnel_refuse(sock);
	}
}

static void accept_work(struct work_struct *work)
{
	struct kdtls_tunnel *tunnel = container_of(work, struct kdtls_tunnel,
						   accept_work);
	struct file *file;

	mutex_lock(&tunnel->lock);
	while (tunnel->listener &&
	       (file = kdtls_backlog_take(kdtls_listener_of(tunnel->listener))))
		accept_socket(tunnel, sock_from_file(file));
	mutex_unlock(&tunnel->lock);
}

/* If the new port cannot be had, the old one stays. Port 0 means none. */
static int listen_on(struct kdtls_tunnel *tunnel, u16 port)
{
	struct socket *sock = port ? kdtls_tunnel_listen(tunnel, port) : NULL;

	if (IS_ERR(sock))
		return PTR_ERR(sock);
	swap(tunnel->listener, sock);
	if (sock)
		sock_release(sock);
	return 0;
}

/* tunnel->lock is held. */
int kdtls_tunnel_configure(struct kdtls_tunnel *tunnel,
			   const struct kdtls_settings *settings)
{
	struct kdtls_tunnel_peer *peer;
	unsigned long id;
	int err;

	if (tunnel->running && settings->port != tunnel->settings.port) {
		err = listen_on(tunnel, settings->port);
		if (err)
			return err;
	}
	tunnel->settings = *settings;
	if (tunnel->listener) {
		WRITE_ONCE(tunnel->listener->sk->sk_mark, settings->mark);
		sk_dst_reset(tunnel->listener->sk);
	}
	xa_for_each(&tunnel->peers, id, peer)
		kdtls_peer_kick(peer);
	return 0;
}

static int device_open(struct net_device *dev)
{
	struct kdtls_tunnel *tunnel = netdev_priv(dev);
	struct inet6_dev *ipv6 = __in6_dev_get(dev);
	struct kdtls_tunnel_peer *peer;
	unsigned long id;
	int err;

	/* A link-local address would only bring router solicitations that no peer gets. */
	if (ipv6)
		ipv6->cnf.addr_gen_mode = IN6_ADDR_GEN_MODE_NONE;
	/* The listener pins the module, which must not be on its way out by then. */
	if (!try_module_get(THIS_MODULE))
		return -ENODEV;
	mutex_lock(&tunnel->lock);
	err = listen_on(tunnel, tunnel->settings.port);
	tunnel->running = !err;
	xa_for_each(&tunnel->peers, id, peer)
		kdtls_peer_call_soon(peer);
	mutex_unlock(&tunnel->lock);
	module_put(THIS_MODULE);
	return err;
}

/* tunnel->lock is held. */
static void close_sockets(struct kdtls_tunnel *tunnel)
{
	struct kdtls_tunnel_peer *peer;
	unsigned long id;

	listen_on(tunnel, 0);
	xa_for_each(&tunnel->peers, id, peer) {
		kdtls_peer_disconnect(peer);
		cond_resched();
	}
}

static int device_stop(struct net_device *dev)
{
	struct kdtls_tunnel *tunnel = netdev_priv(dev);

	mutex_lock(&tunnel->lock);
	tunnel->running = false;
	close_sockets(tunnel);
	mutex_unlock(&tunnel->lock);
	return 0;
}

static int device_init(struct net_device *dev)
{
	struct kdtls_tunnel *tunnel = netdev_priv(dev);
	int err = kdtls_prefixes_init(&tunnel->prefixes);

	if (err)
		return err;
	err = gro_cells_init(&tunnel->gro, dev);
	if (err)
		kdtls_prefixes_destroy(&tunnel->prefixes);
	return err;
}

/* The device is down, and a grace period has passed since. */
static void device_uninit(struct net_device *dev)
{
	struct kdtls_tunnel *tunnel = netdev_priv(dev);
	struct kdtls_tunnel_peer *peer;
	unsigned long id;

	list_del_init(&tunnel->list);
	disable_work_sync(&tunnel->accept_work);
	mutex_lock(&tunnel->lock);
	xa_for_each(&tunnel->peers, id, peer)
		kdtls_peer_remove(peer);
	mutex_unlock(&tunnel->lock);
	xa_destroy(&tunnel->peers);
	gro_cells_destroy(&tunnel->gro);
	kdtls_prefixes_destroy(&tunnel->prefixes);
}

static const struct net_device_ops device_ops = {
	.ndo_init = device_init,
	.ndo_uninit = device_uninit,
	.ndo_open = device_open,
	.ndo_stop = device_stop,
	.ndo_start_xmit = kdtls_tunnel_xmit,
	.ndo_features_check = kdtls_segment_features,
};

static const struct device_type device_type = { .name = KDTLS_TUNNEL_KIND };

static void device_setup(struct net_device *dev)
{
	struct kdtls_tunnel *tunnel = netdev_priv(dev);

	dev->netdev_ops = &device_ops;
	dev->header_ops = &ip_tunnel_header_ops;
	SET_NETDEV_DEVTYPE(dev, &device_type);
	dev->type = ARPHRD_NONE;
	dev->flags = IFF_POINTOPOINT | IFF_NOARP;
	dev->priv_flags |= IFF_NO_QUEUE;
	dev->lltx = true;
	dev->features |= FEATURES;
	dev->hw_features |= FEATURES;
	dev->mtu = ETH_DATA_LEN - MOST_OVERHEAD;
	dev->min_mtu = ETH_MIN_MTU;
	dev->max_mtu = KDTLS_MAX_RECORD - 1;
	dev->pcpu_stat_type = NETDEV_PCPU_STAT_TSTATS;
	dev->needs_free_netdev = true;
	/* ICMP errors need the route that the packet came by. */
	netif_keep_dst(dev);

	tunnel->dev = dev;
	tunnel->settings.probe_s = KDTLS_DEFAULT_PROBE_S;
	tunnel->settings.renew_s = KDTLS_DEFAULT_RENEW_S;
	INIT_LIST_HEAD(&tunnel->list);
	mutex_init(&tunnel->lock);
	xa_init_flags(&tunnel->peers, XA_FLAGS_ALLOC);
	INIT_WORK(&tunnel->accept_work, accept_work);
}

static int device_new(NEWLINK_PARAMETERS)
{
	struct tunnel_net *tunnel_net = net_generic(NEWLINK_NET, net_id);
	struct kdtls_tunnel *tunnel = netdev_priv(dev);
	int err;

	/* The daemon acts with the host's keys, whoever owns the namespace. */
	if (!capable(CAP_NET_ADMIN))
		return -EPERM;
	tunnel->net = NEWLINK_NET;
	tunnel->sockets = &tunnel_net->sockets;
	err = register_netdevice(dev);
	if (!err)
		list_add(&tunnel->list, &tunnel_net->tunnels);
	return err;
}

static struct rtnl_link_ops link_ops = {
	.kind = KDTLS_TUNNEL_KIND,
	.priv_size = sizeof(struct kdtls_tunnel),
	.setup = device_setup,
	.newlink = device_new,
};

/* Returns NULL if @dev is of another kind. */
struct kdtls_tunnel *kdtls_tunnel_of(struct net_device *dev)
{
	return dev->netdev_ops == &device_ops ? netdev_priv(dev) : NULL;
}

static int __net_init tunnel_net_init(struct net *net)
{
	struct tunnel_net *tunnel_net = net_generic(net, net_id);

	INIT_LIST_HEAD(&tunnel_net->tunnels);
	return 0;
}

/*
 * A device that has moved elsewhere stays there with its routes, and drops what
 * they bring. The daemon gives a socket back by the handshake's deadline.
 */
static void __net_exit tunnel_net_pre_exit(struct net *net)
{
	struct tunnel_net *tunnel_net = net_generic(net, net_id);
	struct kdtls_tunnel *tunnel, *next;

	rtnl_lock();
	list_for_each_entry_safe(tunnel, next, &tunnel_net->tunnels, list) {
		list_del_init(&tunnel->list);
		mutex_lock(&tunnel->lock);
		tunnel->net = NULL;
		close_sockets(tunnel);
		mutex_unlock(&tunnel->lock);
	}
	rtnl_unlock();
	wait_var_event(&tunnel_net->sockets,
		       !atomic_read(&tunnel_net->sockets));
}

static struct pernet_operations pernet_ops = {
	.init = tunnel_net_init,
	.pre_exit = tunnel_net_pre_exit,
	.id = &net_id,
	.size = sizeof(struct tunnel_net),
};

int kdtls_device_init(void)
{
	int err = register_pernet_device(&pernet_ops);

	if (err)
		return err;
	err = rtnl_link_register(&link_ops);
	if (err)
		unregister_pernet_device(&pernet_ops);
	return err;
}

void kdtls_device_exit(void)
{
	rtnl_link_unregister(&link_ops);
	unregister_pernet_device(&pernet_ops);
	kdtls_output_exit();
}
