// SPDX-License-Identifier: GPL-2.0-or-later
/* This is the generic netlink family of uapi/kdtls_tunnel.h. */

#include <linux/file.h>
#include <net/genetlink.h>

#include "tunnel.h"

static struct genl_family family;

static const struct netlink_range_validation interval = {
	1, KDTLS_MAX_INTERVAL_S
};
static const struct netlink_range_validation port = { 0, U16_MAX };

static const struct nla_policy policy[__KDTLS_A_COUNT] = {
	[KDTLS_A_IFINDEX] = { .type = NLA_U32 },
	[KDTLS_A_PORT] = NLA_POLICY_FULL_RANGE(NLA_U32, &port),
	[KDTLS_A_MARK] = { .type = NLA_U32 },
	[KDTLS_A_PROBE_S] = NLA_POLICY_FULL_RANGE(NLA_U32, &interval),
	[KDTLS_A_RENEW_S] = NLA_POLICY_FULL_RANGE(NLA_U32, &interval),
	[KDTLS_A_RENEW_PACKETS] = { .type = NLA_U32 },
	[KDTLS_A_NAME] = { .type = NLA_NUL_STRING, .len = KDTLS_MAX_NAME },
	[KDTLS_A_ENDPOINT] = NLA_POLICY_RANGE(NLA_BINARY,
					      sizeof(struct sockaddr_in),
					      sizeof(struct sockaddr_in6)),
	[KDTLS_A_SOCKET] = { .type = NLA_U32 },
	[KDTLS_A_PREFIXES] = NLA_POLICY_MAX(
		NLA_BINARY, KDTLS_MAX_PREFIXES * sizeof(struct kdtls_prefix)),
};

#define refuse(info, err, message)                                             \
	({                                                                     \
		GENL_SET_ERR_MSG(info, message);                               \
		(err);                                                         \
	})

/* Takes RTNL, which keeps the device, and then the tunnel's lock. Errors are ERR_PTRs. */
static struct kdtls_tunnel *lock_tunnel(const struct genl_info *info)
{
	const struct nlattr *ifindex = info->attrs[KDTLS_A_IFINDEX];
	struct kdtls_tunnel *tunnel;
	struct net_device *dev;

	rtnl_lock();
	dev = ifindex ? __dev_get_by_index(genl_info_net(info),
					   nla_get_u32(ifindex)) :
			NULL;
	tunnel = dev ? kdtls_tunnel_of(dev) : NULL;
	if (!tunnel) {
		rtnl_unlock();
		return ERR_PTR(refuse(info, -ENODEV,
				      "the device is not a kdtls tunnel"));
	}
	mutex_lock(&tunnel->lock);
	return tunnel;
}

static void unlock_tunnel(struct kdtls_tunnel *tunnel)
{
	mutex_unlock(&tunnel->lock);
	rtnl_unlock();
}

static int pre_doit(const struct genl_split_ops *ops, struct sk_buff *skb,
		    struct genl_info *info)
{
	info->user_ptr[0] = lock_tunnel(info);
	return PTR_ERR_OR_ZERO(info->user_ptr[0]);
}

static void post_doit(const struct genl_split_ops *ops, struct sk_buff *skb,
		      struct genl_info *info)
{
	unlock_tunnel(info->user_ptr[0]);
}

static void read_u32(const struct genl_info *info, int type, u32 *value)
{
	if (info->attrs[type])
		*value = nla_get_u32(info->attrs[type]);
}

static int set_tunnel(struct sk_buff *skb, struct genl_info *info)
{
	struct kdtls_tunnel *tunnel = info->user_ptr[0];
	struct kdtls_settings settings = tunnel->settings;

	read_u32(info, KDTLS_A_PORT, &settings.port);
	read_u32(info, KDTLS_A_MARK, &settings.mark);
	read_u32(info, KDTLS_A_PROBE_S, &settings.probe_s);
	read_u32(info, KDTLS_A_RENEW_S, &settings.renew_s);
	read_u32(info, KDTLS_A_RENEW_PACKETS, &settings.renew_packets);
	return kdtls_tunnel_configure(tunnel, &settings);
}

static int listener_error(const struct kdtls_tunnel *tunnel)
{
	if (!tunnel->net)
		return ENONET;
	return tunnel->listener ?
		       READ_ONCE(kdtls_listener_of(tunnel->listener)->error) :
		       0;
}

static bool put_tunnel(struct sk_buff *msg, const struct kdtls_tunnel *tunnel)
{
	const struct kdtls_settings *settings = &tunnel->settings;
	u64 drops[__KDTLS_DROP_COUNT];
	int i;

	for (i = 0; i < ARRAY_SIZE(drops); i++)
		drops[i] = atomic_long_read(&tunnel->drops[i]);
	return !nla_put_u32(msg, KDTLS_A_PORT, settings->port) &&
	       !nla_put_u32(msg, KDTLS_A_MARK, settings->mark) &&
	       !nla_put_u32(msg, KDTLS_A_PROBE_S, settings->probe_s) &&
	       !nla_put_u32(msg, KDTLS_A_RENEW_S, settings->renew_s) &&
	       !nla_put_u32(msg, KDTLS_A_RENEW_PACKETS,
			    settings->renew_packets) &&
	       !nla_put_u32(msg, KDTLS_A_ERROR, listener_error(tunnel)) &&
	       !nla_put_string(msg, KDTLS_A_REFUSED, tunnel->refused) &&
	       !nla_put(msg, KDTLS_A_DROPS, sizeof(drops), drops);
}

static int get_tunnel(struct sk_buff *skb, struct genl_info *info)
{
	struct sk_buff *msg = genlmsg_new(GENLMSG_DEFAULT_SIZE, GFP_KERNEL);
	void *header = msg ? genlmsg_iput(msg, info) : NULL;

	if (!header || !put_tunnel(msg, info->user_ptr[0])) {
		nlmsg_free(msg);
		return -ENOMEM;
	}
	genlmsg_end(msg, header);
	return genlmsg_reply(msg, info);
}

static int set_endpoint(struct kdtls_tunnel_peer *peer,
			const struct genl_info *info)
{
	const struct nlattr *attribute = info->attrs[KDTLS_A_ENDPOINT];
	union kdtls_address endpoint = {};

	memcpy(&endpoint, nla_data(attribute), nla_len(attribute));
	if ((endpoint.any.sa_family != AF_INET &&
	     endpoint.any.sa_family != AF_INET6) ||
	    nla_len(attribute) != kdtls_address_len(&endpoint) ||
	    !endpoint.v4.sin_port)
		return refuse(info, -EINVAL,
			      "the endpoint is not an IP address and a port");
	if (strlen(peer->name) > KDTLS_MAX_SERVER_NAME)
		return refuse(info, -EINVAL, "the server's name is too long");
	/* A handshake that is under way may use the old certificate, so it starts again too. */
	if (memcmp(&peer->endpoint, &endpoint, sizeof(endpoint)) ||
	    !kdtls_peer_active(peer))
		kdtls_peer_disconnect(peer);
	peer->endpoint = endpoint;
	kdtls_peer_call_soon(peer);
	return 0;
}

static int set_socket(struct kdtls_tunnel_peer *peer,
		      const struct genl_info *info)
{
	struct kdtls_conn *conn;
	struct socket *sock;
	int err;

	if (!peer->tunnel->running)
		return refuse(info, -ENETDOWN,
			      "set the device up before giving it a socket");
	sock = sockfd_lookup(nla_get_u32(info->attrs[KDTLS_A_SOCKET]), &err);
	if (!sock)
		return err;
	conn = kdtls_conn_of(sock);
	if (!conn || kdtls_check_ready(conn))
		err = refuse(info, -ENOTCONN, "the socket is not keyed");
	else if (READ_ONCE(conn->via))
		err = refuse(info, -EOPNOTSUPP,
			     "a tunnel cannot follow KDTLS_MIGRATE");
	else
		err = kdtls_peer_take_socket(peer, sock, false);
	sockfd_put(sock);
	return err;
}

static int configure_peer(struct kdtls_tunnel_peer *peer,
			  const struct genl_info *info)
{
	const struct nlattr *prefixes = info->attrs[KDTLS_A_PREFIXES];
	int err;

	if (prefixes) {
		err = nla_len(prefixes) % sizeof(struct kdtls_prefix) ?
			      -EINVAL :
			      kdtls_prefixes_set(
				      peer, nla_data(prefixes),
				      nla_len(prefixes) /
					      sizeof(struct kdtls_prefix));
		if (err)
			return refuse(info, err, "the prefixes cannot be set");
	}
	if (peer->kind == KDTLS_PEER_CONNECT)
		return set_endpoint(peer, info);
	return peer->kind == KDTLS_PEER_SOCKET ? set_socket(peer, info) : 0;
}

static const char *read_name(const struct genl_info *info)
{
	return info->attrs[KDTLS_A_NAME] ? nla_data(info->attrs[KDTLS_A_NAME]) :
					   "";
}

static int set_peer(struct sk_buff *skb, struct genl_info *info)
{
	struct kdtls_tunnel *tunnel = info->user_ptr[0];
	enum kdtls_peer_kind kind = KDTLS_PEER_ACCEPT;
	const char *name = read_name(info);
	struct kdtls_tunnel_peer *peer = kdtls_peer_find(tunnel, name);
	int err;

	if (!*name ||
	    (info->attrs[KDTLS_A_ENDPOINT] && info->attrs[KDTLS_A_SOCKET]))
		return refuse(
			info, -EINVAL,
			"a peer needs a name, and cannot have both an endpoint and a socket");
	if (info->attrs[KDTLS_A_ENDPOINT])
		kind = KDTLS_PEER_CONNECT;
	else if (info->attrs[KDTLS_A_SOCKET])
		kind = KDTLS_PEER_SOCKET;
	if (peer && peer->kind != kind)
		return refuse(info, -EEXIST,
			      "a peer of another kind has this name");
	if (peer)
		return configure_peer(peer, info);

	peer = kdtls_peer_add(tunnel, name, kind);
	if (IS_ERR(peer))
		return refuse(info, PTR_ERR(peer),
			      "there is no room for another peer");
	err = configure_peer(peer, info);
	if (err)
		kdtls_peer_remove(peer);
	return err;
}

static int del_peer(struct sk_buff *skb, struct genl_info *info)
{
	struct kdtls_tunnel_peer *peer = kdtls_peer_find(info->user_ptr[0],
							 read_name(info));

	if (!peer)
		return refuse(info, -ENOENT, "no peer has this name");
	kdtls_peer_remove(peer);
	return 0;
}

static bool put_peer(struct sk_buff *msg, const struct kdtls_tunnel_peer *peer)
{
	const struct kdtls_channel *active = kdtls_peer_active(peer);
	struct nlattr *prefixes = nla_reserve(
		msg, KDTLS_A_PREFIXES,
		kdtls_prefixes_get(peer, NULL) * sizeof(struct kdtls_prefix));

	if (!prefixes)
		return false;
	kdtls_prefixes_get(peer, nla_data(prefixes));
	if (peer->endpoint.any.sa_family &&
	    nla_put(msg, KDTLS_A_ENDPOINT, kdtls_address_len(&peer->endpoint),
		    &peer->endpoint))
		return false;
	if (active && (nla_put_u32(msg, KDTLS_A_VERSION,
				   active->conn->session.tx.format.version) ||
		       nla_put_u32(msg, KDTLS_A_CIPHER, active->cipher)))
		return false;
	return !nla_put_string(msg, KDTLS_A_NAME, peer->name) &&
	       !nla_put_u32(msg, KDTLS_A_KIND, peer->kind) &&
	       !nla_put_u32(msg, KDTLS_A_SESSIONS, peer->sessions) &&
	       !nla_put_u32(msg, KDTLS_A_FAILURES, peer->failures) &&
	       !nla_put_u32(msg, KDTLS_A_ERROR, peer->error) &&
	       !nla_put_u64_64bit(msg, KDTLS_A_HANDSHAKE_TIME,
				  peer->handshake_time, KDTLS_A_PAD) &&
	       !nla_put_u64_64bit(msg, KDTLS_A_RX_BYTES,
				  atomic64_read(&peer->rx_bytes),
				  KDTLS_A_PAD) &&
	       !nla_put_u64_64bit(msg, KDTLS_A_TX_BYTES,
				  atomic64_read(&peer->tx_bytes), KDTLS_A_PAD);
}

/* cb->args[0] is the ID of the next peer. */
static int get_peers(struct sk_buff *msg, struct netlink_callback *cb)
{
	const struct genl_info *info = genl_info_dump(cb);
	struct kdtls_tunnel *tunnel = lock_tunnel(info);
	struct kdtls_tunnel_peer *peer;
	unsigned long id;
	int err = 0;

	if (IS_ERR(tunnel))
		return PTR_ERR(tunnel);
	xa_for_each_start(&tunnel->peers, id, peer, cb->args[0]) {
		void *header = genlmsg_put(msg, info->snd_portid, info->snd_seq,
					   &family, NLM_F_MULTI,
					   KDTLS_CMD_GET_PEERS);

		if (!header || !put_peer(msg, peer)) {
			genlmsg_cancel(msg, header);
			err = -EMSGSIZE;
			break;
		}
		genlmsg_end(msg, header);
		cb->args[0] = id + 1;
	}
	unlock_tunnel(tunnel);
	return err;
}

static const struct genl_small_ops ops[] = {
	{ .cmd = KDTLS_CMD_SET_DEVICE,
	  .doit = set_tunnel,
	  .flags = GENL_ADMIN_PERM },
	{ .cmd = KDTLS_CMD_GET_DEVICE,
	  .doit = get_tunnel,
	  .flags = GENL_ADMIN_PERM },
	{ .cmd = KDTLS_CMD_SET_PEER,
	  .doit = set_peer,
	  .flags = GENL_ADMIN_PERM },
	{ .cmd = KDTLS_CMD_DEL_PEER,
	  .doit = del_peer,
	  .flags = GENL_ADMIN_PERM },
	{ .cmd = KDTLS_CMD_GET_PEERS,
	  .dumpit = get_peers,
	  .flags = GENL_ADMIN_PERM },
};

static struct genl_family family __ro_after_init = {
	.name = KDTLS_TUNNEL_FAMILY,
	.version = KDTLS_TUNNEL_VERSION,
	.maxattr = __KDTLS_A_COUNT - 1,
	.policy = policy,
	.netnsok = true,
	.parallel_ops = true,
	.pre_doit = pre_doit,
	.post_doit = post_doit,
	.small_ops = ops,
	.n_small_ops = ARRAY_SIZE(ops),
	.module = THIS_MODULE,
};

int kdtls_netlink_init(void)
{
	return genl_register_family(&family);
}

void kdtls_netlink_exit(void)
{
	genl_unregister_family(&family);
}
