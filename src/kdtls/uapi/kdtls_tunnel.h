/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The kdtls tunnel: a network device that carries IP packets in DTLS records.
 * See kdtls-tunnel(8).
 *
 * rtnetlink makes the device, with the kind "kdtls". This generic netlink family
 * configures it. Every command needs CAP_NET_ADMIN in the initial user namespace
 * and names a device by KDTLS_A_IFINDEX. The interface is stable.
 */
#ifndef _UAPI_KDTLS_TUNNEL_H
#define _UAPI_KDTLS_TUNNEL_H

#include <linux/types.h>

#define KDTLS_TUNNEL_KIND "kdtls"
#define KDTLS_TUNNEL_FAMILY "kdtls_tunnel"
#define KDTLS_TUNNEL_VERSION 1
#define KDTLS_TUNNEL_ALPN "kdtls-tunnel"

#define KDTLS_MAX_PEERS 4096
#define KDTLS_MAX_PREFIXES 128 /* for each peer */
#define KDTLS_MAX_NAME 512
#define KDTLS_MAX_SERVER_NAME 255

#define KDTLS_DEFAULT_PROBE_S 10
#define KDTLS_DEFAULT_RENEW_S 3600
#define KDTLS_MAX_INTERVAL_S (7 * 24 * 3600)

/* The first byte of each record, as in OpenConnect's DTLS channel. */
enum kdtls_tunnel_record {
	KDTLS_RECORD_PACKET = 0,
	KDTLS_RECORD_PROBE = 3,
	KDTLS_RECORD_ECHO = 4, /* It repeats what followed in the probe. */
	KDTLS_RECORD_DISCONNECT = 5,
	KDTLS_RECORD_KEEPALIVE = 7,
};

/* After KDTLS_RECORD_DISCONNECT, this byte means "you are not one of my peers". */
#define KDTLS_NOT_A_PEER 0xe1

enum kdtls_tunnel_command {
	KDTLS_CMD_SET_DEVICE = 1, /* It changes the settings that are given. */
	KDTLS_CMD_GET_DEVICE,
	KDTLS_CMD_SET_PEER, /* It adds or changes the peer with that name. */
	KDTLS_CMD_DEL_PEER,
	KDTLS_CMD_GET_PEERS, /* This is a dump. */
};

/* How a peer gets its sessions. KDTLS_CMD_SET_PEER tells by the attributes. */
enum kdtls_peer_kind {
	KDTLS_PEER_ACCEPT =
		1, /* It calls us. Its name is its certificate's subject. */
	KDTLS_PEER_CONNECT, /* We call KDTLS_A_ENDPOINT, and expect that name. */
	KDTLS_PEER_SOCKET, /* A program gives us KDTLS_A_SOCKET. */
};

enum kdtls_tunnel_attribute {
	KDTLS_A_PAD = 1,
	KDTLS_A_IFINDEX, /* u32 */

	/* The device's settings. Each is a u32. */
	KDTLS_A_PORT, /* to listen on; 0 for none */
	KDTLS_A_MARK, /* for the outer packets of new sessions */
	KDTLS_A_PROBE_S, /* Silence brings probes, and twice as much ends a session. */
	KDTLS_A_RENEW_S, /* We call anew when a session is this old, */
	KDTLS_A_RENEW_PACKETS, /* or has carried this many; 0 for the cipher's limit. */

	/* What KDTLS_CMD_GET_DEVICE adds. */
	KDTLS_A_DROPS, /* an array of u64, by enum kdtls_tunnel_drop */
	KDTLS_A_REFUSED, /* string: the last subject that matched no peer */

	/* A peer's settings. */
	KDTLS_A_NAME, /* string */
	KDTLS_A_ENDPOINT, /* struct sockaddr_in or struct sockaddr_in6 */
	/*
	 * u32: the descriptor of a KEYED socket. The device takes its packets and
	 * probes, and the program can read all other records, and send any. The
	 * peer keeps its addresses when the program closes the socket.
	 */
	KDTLS_A_SOCKET,
	KDTLS_A_PREFIXES, /* an array of struct kdtls_prefix, which replaces the old */

	/* What KDTLS_CMD_GET_PEERS adds. */
	KDTLS_A_KIND, /* u32: enum kdtls_peer_kind */
	KDTLS_A_VERSION, /* u32: KDTLS_1_2 or KDTLS_1_3; absent without a session */
	KDTLS_A_CIPHER, /* u32: KDTLS_AES_128_GCM and so on; likewise */
	KDTLS_A_SESSIONS, /* u32: how many it has had */
	KDTLS_A_HANDSHAKE_TIME, /* u64: when the last began, in seconds since 1970 */
	KDTLS_A_RX_BYTES, /* u64 */
	KDTLS_A_TX_BYTES, /* u64 */
	KDTLS_A_FAILURES, /* u32: how many of its handshakes and sessions failed */

	/*
	 * u32: the errno of the last failure since a session began, for a peer or
	 * for the device's listener. It is the handshake's result, or:
	 *
	 * EPERM         the other end does not have us as a peer
	 * ECONNRESET    the other end closed the session
	 * ECONNABORTED  tlshd closed it, as for a revoked certificate
	 * ETIME         probes got no answer
	 * EKEYEXPIRED   it had twice the age or the packets at which it is renewed
	 * ESHUTDOWN     the program closed its socket
	 * ENONET        the namespace that had the device's sockets is gone
	 */
	KDTLS_A_ERROR,
	__KDTLS_A_COUNT
};

/* Inner addresses that a peer may send from, and whose packets it gets. */
struct kdtls_prefix {
	__u8 version; /* 4 or 6 */
	__u8 len;
	__u8 reserved[2];
	__u8 address[16]; /* The bits after the first @len must be zero. */
};

enum kdtls_tunnel_drop {
	KDTLS_DROP_TX_MALFORMED,
	KDTLS_DROP_TX_NO_PEER,
	KDTLS_DROP_TX_NO_SESSION,
	KDTLS_DROP_TX_NO_ROUTE,
	KDTLS_DROP_TX_LOOP,
	KDTLS_DROP_TX_TOO_BIG,
	KDTLS_DROP_TX_NO_MEMORY,
	KDTLS_DROP_RX_MALFORMED,
	KDTLS_DROP_RX_WRONG_SOURCE,
	KDTLS_DROP_RX_ECN,
	KDTLS_DROP_RX_UNKNOWN_TYPE,
	KDTLS_DROP_RX_NO_MEMORY,
	__KDTLS_DROP_COUNT
};

#endif /* _UAPI_KDTLS_TUNNEL_H */
